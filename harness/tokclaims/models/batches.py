"""Padded batches of token ids."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from tokclaims.models.family import PADDING_ID


class Batch(NamedTuple):
    """Rows padded on the right, where a causal model needs no mask to ignore it."""

    inputs: torch.Tensor  # (rows, width)
    positions: torch.Tensor  # indices of the scored predictions in the flattened inputs
    targets: torch.Tensor  # the token that follows each of those positions


def collate_batch(rows: Sequence[np.ndarray], skips: Sequence[int], device: torch.device) -> Batch:
    """Pad `rows` into a next-token batch. Row i's first `skips[i]` predictions are unscored."""
    width = max(map(len, rows)) - 1
    inputs = np.full((len(rows), width), PADDING_ID, dtype=np.int64)
    positions, targets = [], []
    for row_index, (ids, skip) in enumerate(zip(rows, skips, strict=True)):
        inputs[row_index, : len(ids) - 1] = ids[:-1]
        positions.append(row_index * width + np.arange(skip, len(ids) - 1))
        targets.append(ids[1 + skip :])
    arrays = inputs, np.concatenate(positions), np.concatenate(targets)
    return Batch(*(torch.as_tensor(array, dtype=torch.int64, device=device) for array in arrays))
