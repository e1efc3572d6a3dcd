"""Text in the store: shards of documents, and byte ranges over them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import safetensors.numpy

from tokclaims.data.documents import get_buffers, iter_document_batches, wrap_string_array
from tokclaims.engine.artifacts import Artifact, store_artifact
from tokclaims.errors import Unavailable

SHARD_BYTES = 16_000_000


class ShardSlice(NamedTuple):
    """A byte range of `shard` between document boundaries, unless `stop` truncates a document."""

    shard: Artifact[bytes]
    start: int
    stop: int

    def load_batch(self) -> pa.Array:
        arrays = safetensors.numpy.load(self.shard.load_result())
        first, last = np.searchsorted(arrays["offsets"], [self.start, self.stop])
        return wrap_string_array(
            arrays["text"], np.append(arrays["offsets"][first:last], self.stop)
        )

    def find_document_start(self, offset: int) -> int:
        """Return the first document start at or after byte `offset`, clamped to this slice."""
        if not self.start < offset < self.stop:
            return min(max(offset, self.start), self.stop)
        offsets = _load_offsets(self.shard)
        return min(int(offsets[np.searchsorted(offsets, offset)]), self.stop)


@lru_cache(64)
def _load_offsets(shard: Artifact[bytes]) -> np.ndarray:
    return safetensors.numpy.load(shard.load_result())["offsets"]


@dataclass(frozen=True)
class Text:
    slices: tuple[ShardSlice, ...] = ()

    @classmethod
    def store_documents(cls, documents: Iterable[bytes], directory: Path) -> Text:
        slices = []
        for text, offsets in map(get_buffers, iter_document_batches(documents, SHARD_BYTES)):
            shard = store_artifact(
                safetensors.numpy.save({"text": text, "offsets": offsets}), directory
            )
            slices.append(ShardSlice(shard, 0, len(text)))
        return cls(tuple(slices))

    @property
    def size(self) -> int:
        """The size in bytes."""
        return sum(shard_slice.stop - shard_slice.start for shard_slice in self.slices)

    @property
    def digests(self) -> list[str]:
        return [shard_slice.shard.digest for shard_slice in self.slices]

    def __add__(self, other: Text) -> Text:
        return Text(self.slices + other.slices)

    def select_byte_range(self, start: float, stop: float) -> Text:
        """Return the documents that start in bytes [`start`, `stop`); ranges never share one."""
        slices = []
        preceding_bytes = 0
        for shard_slice in self.slices:
            first, last = (
                shard_slice.find_document_start(
                    shard_slice.start + math.ceil(bound) - preceding_bytes
                )
                for bound in (start, stop)
            )
            if first < last:
                slices.append(ShardSlice(shard_slice.shard, first, last))
            preceding_bytes += shard_slice.stop - shard_slice.start
        return Text(tuple(slices))

    def iter_batches(self) -> Iterator[pa.Array]:
        return (shard_slice.load_batch() for shard_slice in self.slices)

    def iter_documents(self) -> Iterator[str]:
        return (document for batch in self.iter_batches() for document in batch.to_pylist())


@dataclass(frozen=True)
class CountedText:
    """A corpus of which only the pretoken counts are stored, one artifact per file."""

    files: tuple[tuple[Artifact[bytes], int], ...]  # serialised counts, and their `raw_bytes`

    @property
    def size(self) -> int:
        return sum(size for _, size in self.files)

    @property
    def digests(self) -> list[str]:
        return [counts.digest for counts, _ in self.files]

    def take_first_fraction(self, fraction: float) -> CountedText:
        """Return the leading files whose total size is nearest, as a ratio, to `fraction`."""
        cumulative_bytes = np.cumsum([size for _, size in self.files])
        errors = np.abs(np.log(cumulative_bytes / (fraction * self.size)))
        return CountedText(self.files[: errors.argmin() + 1])


def require_raw_text(text: Text | CountedText) -> Text:
    """Return `text`, or raise `Unavailable` if only its counts are stored."""
    if isinstance(text, CountedText):
        raise Unavailable(needs="running text, not counts", remedy="give the text itself")
    return text
