"""Training a neural model on stored token ids."""

from collections import UserList
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from tokclaims.engine.artifacts import Artifact
from tokclaims.errors import InputError
from tokclaims.models.family import TrainedModel
from tokclaims.models.neural import NeuralFamily
from tokclaims.models.token_ids import TokenIds
lazy from tokclaims.models.devices import use_device
lazy from tokclaims.models.training import train_network

_MAX_MAPPED_SHARDS = 128  # each holds a file descriptor


class _MappedShards(UserList[Any]):
    """Stored `TokenIds`, memory-mapped on access because a corpus can exceed memory."""

    def __init__(self, shards: tuple[Artifact[bytes], ...]) -> None:
        super().__init__(shards)
        self._map_shard = lru_cache(_MAX_MAPPED_SHARDS)(_map_shard)

    def __getitem__(self, index: Any) -> Any:
        return self._map_shard(self.data[index])


def train_neural_model(
    spec: NeuralFamily, shards: tuple[Artifact[bytes], ...], seed: int, checkpoint: Path
) -> TrainedModel:
    try:
        with use_device(spec.device):
            return train_network(spec, _MappedShards(shards), seed, checkpoint)
    except FloatingPointError as error:
        raise InputError(str(error)) from None


def _map_shard(shard: Artifact[bytes]) -> TokenIds:
    return TokenIds.from_buffer(np.memmap(shard.path, mode="r"))
