"""Training a `Family`, which reads the text itself."""

from collections import UserList
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from tokclaims.data.text import Text
from tokclaims.engine.artifacts import Artifact
from tokclaims.errors import InputError
from tokclaims.models.family import Family, TrainedModel
from tokclaims.tokenisers.trained import TrainedTokeniser
lazy from tokclaims.models.devices import use_device


class _LazyShards(UserList[Any]):
    """A sequence of `Text` shards that reads a shard's documents when it is indexed."""

    def __getitem__(self, index: Any) -> Any:
        return list(self.data[index].iter_documents())


def train_model(
    spec: Family,
    tokeniser: Artifact[TrainedTokeniser],
    shards: tuple[Text, ...],
    seed: int,
    checkpoint: Path,
) -> TrainedModel:
    backend_tokenizer = Tokenizer.from_buffer(tokeniser.load_result().data)
    try:
        with use_device(spec.device):
            return spec.train(backend_tokenizer, _LazyShards(shards), seed, checkpoint)
    except FloatingPointError as error:
        raise InputError(str(error)) from None
