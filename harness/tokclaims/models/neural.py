"""The base class of families trained by gradient descent: their budget and schedule."""

from abc import abstractmethod
from typing import Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from tokclaims.models.family import ModelSpec, Precision
lazy from tokclaims.models.networks import Network, load_network

# Typical of English at 8k to 32k tokens. Used only for estimates, never for results.
BYTES_PER_TOKEN = 4


class NeuralFamily(ModelSpec):
    hidden: PositiveInt
    layers: PositiveInt
    context: PositiveInt

    batch: PositiveInt
    micro_batch: PositiveInt | None = None
    steps: PositiveInt
    budget: Literal["tokens", "text"] = "tokens"
    chunk_bytes: int | None = Field(default=None, ge=16)
    shuffle: Literal["shard", "corpus"] = "shard"

    rate: PositiveFloat
    warmup_steps: NonNegativeInt = 0
    decay_steps: NonNegativeInt = 0
    decay_to: float = Field(default=0.0, ge=0, le=1)
    weight_decay: float = Field(default=0.1, ge=0)
    embedding_weight_decay: float | None = Field(default=None, ge=0)  # by default, weight_decay
    clipping: PositiveFloat = 1.0
    precision: Precision = "float32"

    @model_validator(mode="after")
    def _check_run(self) -> Self:
        if (self.budget == "text") != (self.chunk_bytes is not None):
            raise ValueError('budget = "text" needs chunk_bytes, and no other budget takes it')
        if self.chunk_bytes and self.chunk_bytes > self.context:
            raise ValueError(
                f"chunk_bytes ({self.chunk_bytes}) must not exceed context ({self.context}), "
                "because a byte may take a whole token"
            )
        if self.budget == "text" and self.shuffle == "corpus":
            raise ValueError('shuffle = "corpus" packs documents, so it needs budget = "tokens"')
        if self.micro_batch and self.micro_batch > self.batch:
            raise ValueError(
                f"micro_batch ({self.micro_batch}) must not exceed batch ({self.batch})"
            )
        if self.warmup_steps + self.decay_steps > self.steps:
            raise ValueError(
                f"warmup_steps ({self.warmup_steps}) and decay_steps ({self.decay_steps}) "
                f"do not fit in steps ({self.steps})"
            )
        return self

    def get_learning_rate(self, step: int) -> float:
        """Return the rate at zero-based `step`: linear warm-up, constant, then linear decay."""
        if step < self.warmup_steps:
            return self.rate * (step + 1) / self.warmup_steps
        steps_left = self.steps - step
        fraction = min(1.0, steps_left / self.decay_steps) if self.decay_steps else 1.0
        return self.rate * (self.decay_to + (1 - self.decay_to) * fraction)

    def get_training_budget(self) -> tuple[str, int]:
        unit = "text_bytes" if self.chunk_bytes else "tokens"
        return unit, self.steps * self.batch * (self.chunk_bytes or self.context)

    def estimate_training_tokens(self) -> int:
        """Return the number of training tokens, which is exact only for a token budget."""
        return self.steps * self.batch * self.estimate_tokens_per_row()

    def estimate_tokens_per_row(self) -> int:
        return self.chunk_bytes // BYTES_PER_TOKEN if self.chunk_bytes else self.context

    def get_trainer_name(self) -> str:
        """Return the `module:Class` of the `Trainer` that runs the steps."""
        return "tokclaims.models.training:Trainer"

    def list_dynamic_modules(self) -> tuple[str, ...]:
        return (*super().list_dynamic_modules(), self.get_trainer_name().partition(":")[0])

    def has_unigram_output_bias(self) -> bool:
        """Return whether the output bias is initialised to the log token frequencies."""
        return False

    @abstractmethod
    def network(self, vocab_size: int) -> Network:
        """Return an untrained float32 model, initialised from torch's global random state."""

    def load(self, vocab_size: int, weights: bytes) -> Network:
        return load_network(self, vocab_size, weights)
