"""The result types of jobs, other than tokenisers and models."""

from typing import NamedTuple

import numpy as np


class IntrinsicMetrics(NamedTuple):
    """The measurements of one tokeniser on one text."""

    data: bytes  # `counts`, as little-endian int64
    raw_bytes: int
    dropped: dict[str, int]  # occurrences of each character that fails to round-trip
    metrics: dict[str, float]  # by column of Table 1
    is_lossless: bool = True  # whether decoding restores all of the text, up to NFC

    @property
    def counts(self) -> np.ndarray:
        """The occurrences of each vocabulary entry, by token id."""
        return np.frombuffer(self.data, "<i8")


class LowerBound(NamedTuple):
    token_count: int


class SeedAudit(NamedTuple):
    piece_count: int
    missing_pct: float  # of pretoken occurrences
    most_frequent_missing: dict[str, int]  # occurrences by pretoken, in decreasing order


class MergeAudit(NamedTuple):
    """One element per sampled merge: its gain by the lemma, and that gain recomputed."""

    merge: list[int]
    self_pair: list[bool]
    gain: list[float]
    recomputed: list[float]
