"""The result types of the jobs that encode text for language models and score it."""

from typing import NamedTuple


class EvaluationIds(NamedTuple):
    """Held-out text, encoded in segments: documents, or their passages if documents are few."""

    data: bytes  # the `TokenIds` of the segments
    document_offsets: list[int]  # [documents + 1], into the segments
    unit_ids: list[int]  # the resampling unit of each segment; duplicates share one
    unit_bytes: list[int]
    in_passages: bool
    lossy_indices: list[int]  # units that the tokeniser does not round-trip


class DocumentScores(NamedTuple):
    """One score per distinct document, or per passage if there are too few documents."""

    nats: list[float]
    raw_bytes: list[int]
    in_passages: bool
    lossy_indices: list[int]  # units that the tokeniser does not round-trip


class PairCorrectness(NamedTuple):
    by_convention: dict[str, list[int]]  # for each pair, 1 if correct and 0 if not
