"""The units of held-out text that are resampled for confidence intervals."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from tokclaims.data.passages import split_into_passages
from tokclaims.metrics.intervals import MIN_RESAMPLING_UNITS
from tokclaims.metrics.roundtrip import find_lossy_texts
from tokclaims.tokenisers.tokeniser_file import TokeniserFile

MIN_UNIT_BYTES = 200  # shorter passages are too correlated with their neighbours


class ResamplingUnits:
    """Distinct documents, or passages if there are too few documents. Duplicates are one unit."""

    segments: list[bytes]  # the documents or their passages, in order and with duplicates
    document_offsets: np.ndarray  # [documents + 1], into `segments`
    unit_ids: np.ndarray  # [segments]
    raw_bytes: np.ndarray  # [units], including duplicates

    def __init__(self, documents: Sequence[bytes]) -> None:
        distinct = set(documents)
        unit_bytes = sum(map(len, distinct)) / MIN_RESAMPLING_UNITS
        self.in_passages = len(distinct) < MIN_RESAMPLING_UNITS and unit_bytes >= MIN_UNIT_BYTES
        # Halved, because a passage can exceed its target size to reach the end of a word.
        passage_bytes = max(unit_bytes / 2, MIN_UNIT_BYTES)
        segments_by_document = [
            split_into_passages(document, passage_bytes) if self.in_passages else [document]
            for document in documents
        ]
        self.segments = [segment for segments in segments_by_document for segment in segments]
        self.document_offsets = np.cumsum([0, *map(len, segments_by_document)])
        unit_ids = {segment: index for index, segment in enumerate(dict.fromkeys(self.segments))}
        self.unit_ids = np.array([unit_ids[segment] for segment in self.segments], np.int64)
        self.raw_bytes = self.sum_by_unit([len(segment) for segment in self.segments]).astype(int)

    def sum_by_unit(self, values: ArrayLike) -> np.ndarray:
        """Sum `values` [segments] over the duplicates of each unit."""
        return np.bincount(self.unit_ids, np.asarray(values))

    def list_lossy_units(self, file: TokeniserFile) -> list[int]:
        """Return the indices of the units that `file` does not round-trip."""
        return np.flatnonzero(self.sum_by_unit(find_lossy_texts(file, self.segments))).tolist()


def sum_segments(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return the sum of each `values[offsets[i]:offsets[i + 1]]`, which is 0 if it is empty."""
    segment_count = len(offsets) - 1
    return np.bincount(np.repeat(np.arange(segment_count), np.diff(offsets)), values, segment_count)
