"""The interface of a language model family. Importing a family must not import torch."""

import importlib.util
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from tokenizers import Tokenizer

from tokclaims.errors import Unavailable
from tokclaims.settings import Settings
lazy from tokclaims.models.networks import LanguageModel

Precision = Literal["float32", "bfloat16"]
Device = Literal["cpu", "cuda"]
Shards = Sequence[Sequence[str]]  # of documents

END_OF_TEXT_ID = 0
PADDING_ID = 1


def require_transformers() -> None:
    """Raise `Unavailable` unless the optional `transformers` library is installed."""
    if not importlib.util.find_spec("transformers"):
        raise Unavailable(needs="transformers", remedy="install tokclaims with its `llama` extra")


class LossPoint(NamedTuple):
    step: int
    tokens: int
    text_bytes: int  # exact under a text budget, and pro rata under a token budget
    nats: float  # mean loss per token over the steps since the previous point


class TrainedModel(NamedTuple):
    data: bytes  # the weights, as the family's `load` takes them
    losses: Sequence[LossPoint] = ()
    tokens: int = 0
    epochs: float = 0


class ModelSpec(Settings, ABC):
    """A subclass's fields are the keys of a `[models.NAME]` table that decide a training run."""

    title: ClassVar[str]
    architecture: str  # its key in the registry
    device: Device = "cpu"  # where it is trained and scored

    @abstractmethod
    def parameters(self, vocab_size: int) -> int:
        """Return the parameter count."""

    @abstractmethod
    def load(self, vocab_size: int, weights: bytes) -> LanguageModel:
        """Return the model with `weights` on the CPU. The scorer moves it to `device`."""

    def require_libraries(self) -> None:
        """Raise `Unavailable` if a required optional library is not installed."""

    def estimate_training_tokens(self) -> int:
        """Return the number of training tokens, or 0 if a run reads all the text."""
        return 0

    def get_training_budget(self) -> tuple[str, int]:
        """Return the unit ("tokens", "text_bytes" or "epochs") and amount of a run's budget."""
        return "epochs", 1

    def estimate_flops(self, vocab_size: int) -> int:
        """Estimate a run's floating-point operations, at six per parameter per token."""
        return 6 * self.parameters(vocab_size) * self.estimate_training_tokens()

    def list_dynamic_modules(self) -> tuple[str, ...]:
        """Return the modules that a run imports by name, for its cache key."""
        return (type(self).__module__,)


class Family(ModelSpec):
    """A model with its own training procedure, which is given the text and the tokeniser."""

    @abstractmethod
    def train(
        self, tokeniser: Tokenizer, text: Shards, seed: int, checkpoint: Path | None = None
    ) -> TrainedModel:
        """Train on `text`. A long run may save its state at `checkpoint` and resume from it."""
