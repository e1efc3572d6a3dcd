"""Batches of documents as Arrow string arrays, with zero-copy access to their buffers."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokclaims.data.count_metadata import CountTableInfo

BATCH_BYTES = 4_000_000


class WeightedBatch(NamedTuple):
    """Rows of a count table."""

    documents: pa.Array
    counts: np.ndarray
    table_info: CountTableInfo | None = None  # set if `tokclaims count` wrote the rows


type DocumentBatch = pa.Array | WeightedBatch


def unpack_batch(batch: DocumentBatch) -> tuple[pa.Array, np.ndarray | None]:
    """Return the documents of `batch`, and their counts or None if it is unweighted."""
    return (batch.documents, batch.counts) if isinstance(batch, WeightedBatch) else (batch, None)


def wrap_string_array(
    data: bytes | bytearray | np.ndarray, offsets: np.ndarray
) -> pa.LargeStringArray:
    """Wrap `data` and its int64 `offsets` as an array, without copying or validating UTF-8."""
    return pa.LargeStringArray.from_buffers(
        len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data)
    )


def build_string_array(documents: Iterable[bytes]) -> pa.LargeStringArray:
    parts = list(documents)
    return wrap_string_array(b"".join(parts), np.cumsum([0, *map(len, parts)], dtype=np.int64))


def to_int64_array(values: np.ndarray) -> pa.Array:
    """Convert `values` to an Arrow array without `pa.array`, which would import pandas."""
    data = pa.py_buffer(np.ascontiguousarray(values, np.int64))
    return pa.Array.from_buffers(pa.int64(), len(values), [None, data])


def take_rows(batch: pa.Array, rows: np.ndarray) -> pa.Array:
    return batch.take(to_int64_array(rows))


def get_buffers(batch: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the read-only UTF-8 bytes of `batch`, and its document offsets rebased to 0."""
    _, offset_buffer, data_buffer = batch.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64)[batch.offset : batch.offset + len(batch) + 1]
    text = np.frombuffer(data_buffer, np.uint8)[offsets[0] : offsets[-1]]
    text.flags.writeable = False  # one array type, so that kernels compile once
    return text, offsets - offsets[0]


def iter_document_batches(
    documents: Iterable[bytes], batch_bytes: int = BATCH_BYTES
) -> Iterator[pa.Array]:
    """Group UTF-8 `documents` into batches, ending each once it reaches `batch_bytes`."""
    pending: list[bytes] = []
    pending_bytes = 0
    for document in documents:
        pending.append(document)
        pending_bytes += len(document)
        if pending_bytes >= batch_bytes:
            yield build_string_array(pending)
            pending = []
            pending_bytes = 0
    if pending:
        yield build_string_array(pending)


def iter_document_bytes(batches: Iterable[pa.Array]) -> Iterator[bytes]:
    for batch in batches:
        text, offsets = get_buffers(batch)
        for start, stop in pairwise(offsets.tolist()):
            yield text.data[start:stop].tobytes()
