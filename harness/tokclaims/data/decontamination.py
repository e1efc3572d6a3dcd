"""Removal of held-out passages that also occur in the training text, whatever their whitespace.

Scoring such a passage would measure memorisation. A passage is a run of matching windows of the
`WindowIndex`, extended to line, word or character boundaries.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from tokclaims.data.documents import (
    get_buffers,
    iter_document_batches,
    iter_document_bytes,
    wrap_string_array,
)
from tokclaims.data.passages import is_whitespace
from tokclaims.data.window_index import STRIDE_BYTES, WINDOW_BYTES, WindowIndex
from tokclaims.engine.jit import inline, kernel, to_int64


class Decontaminator:
    """Tracks which passages of the held-out candidates also occur in the training text.

    The first `held_out_count` of `documents` are held out. The rest are training text, as is every
    batch passed to `scan_training_batch`.
    """

    def __init__(self, documents: Sequence[bytes]) -> None:
        self._documents = documents
        self._index = WindowIndex(documents)

    def scan_training_batch(self, batch: pa.Array) -> None:
        self._index.scan_documents(batch, np.full(len(batch), len(self._documents)))

    def get_held_out(self, held_out_count: int) -> dict[int, bytes]:
        """Return the held-out documents by index, without shared passages or emptied documents."""
        documents = dict(enumerate(self._documents[:held_out_count]))
        documents.update(self._iter_modified_documents(held_out_count))
        return {index: document for index, document in documents.items() if document}

    def count_held_out_bytes(self, held_out_count: int) -> int:
        """Return the size of `get_held_out(held_out_count)`, monotonic in `held_out_count`."""
        return sum(map(len, self._documents[:held_out_count])) - sum(
            len(self._documents[index]) - len(document)
            for index, document in self._iter_modified_documents(held_out_count)
        )

    def _iter_modified_documents(self, held_out_count: int) -> Iterator[tuple[int, bytes]]:
        window_offsets = self._index.window_offsets[: held_out_count + 1]
        is_shared = self._index.get_last_documents()[: window_offsets[-1]] >= held_out_count
        indices = np.flatnonzero(np.diff(window_offsets))
        indices = indices[np.logical_or.reduceat(is_shared, window_offsets[indices])]
        row_count = 0
        for batch in iter_document_batches(self._documents[index] for index in indices.tolist()):
            batch_indices = indices[row_count : row_count + len(batch)]
            row_count += len(batch)
            text, offsets = get_buffers(batch)
            output = np.empty_like(text)
            output_offsets = np.zeros_like(offsets)
            _filter_documents(
                text, offsets, batch_indices, window_offsets, is_shared, output, output_offsets
            )
            documents = iter_document_bytes([wrap_string_array(output, output_offsets)])
            yield from zip(batch_indices.tolist(), documents, strict=True)


@inline
def _skip_non_whitespace(text: np.ndarray, offset: int, byte_count: int) -> int:
    """Return the offset just after the next `byte_count` non-whitespace bytes."""
    while byte_count:
        byte_count -= not is_whitespace(text[np.uint64(offset)])
        offset += 1
    return offset


@inline
def _extend_passage(text: np.ndarray, index: int, step: int) -> int:
    """Move `index`, a passage's first (`step` -1) or last (`step` 1) byte, to a boundary.

    A copy can reach `STRIDE_BYTES - 1` non-whitespace bytes beyond its last matching window. Within
    that distance, return the farthest edge of a line, so that a copied line is removed whole; or
    else the nearest edge of a word; or else the nearest edge of a character.
    """
    line_edge = word_edge = -1
    edge = cursor = index
    remaining = STRIDE_BYTES
    while remaining:
        cursor += step
        if not 0 <= cursor < len(text):
            return edge
        if is_whitespace(text[cursor]):
            if word_edge < 0:
                word_edge = edge
            if text[cursor] == 10 or text[cursor] == 13:
                line_edge = edge
        else:
            edge = cursor
            remaining -= 1
    if line_edge >= 0:
        return line_edge
    if word_edge >= 0:
        return word_edge
    for _ in range(3):  # the maximum number of continuation bytes in a UTF-8 character
        if text[index + (step > 0)] & 0xC0 == 0x80:
            index += step
    return index


@inline
def _append_bytes(source: np.ndarray, output: np.ndarray, length: int) -> int:
    for index in range(len(source)):
        output[np.uint64(length + index)] = source[index]
    return length + len(source)


@inline
def _filter_document(text: np.ndarray, is_shared: np.ndarray, output: np.ndarray) -> int:
    """Copy `text` to `output` without the windows in `is_shared`, and return the new length.

    A passage includes its leading whitespace, as a pretoken does: "a SHARED b" becomes "a b".
    """
    length = copy_start = cursor = skipped_count = window = to_int64(0)
    while window < len(is_shared):
        if not is_shared[window]:
            window += 1
            continue
        first = window * STRIDE_BYTES  # `first` and `stop` count non-whitespace bytes
        stop = first + WINDOW_BYTES
        while window < len(is_shared) and window * STRIDE_BYTES <= stop:
            if is_shared[window]:
                stop = window * STRIDE_BYTES + WINDOW_BYTES
            window += 1
        cursor = _skip_non_whitespace(text, cursor, first + 1 - skipped_count)
        copy_stop = _extend_passage(text, cursor - 1, to_int64(-1))
        while copy_stop > copy_start and is_whitespace(text[copy_stop - 1]):
            copy_stop -= 1
        length = _append_bytes(text[copy_start:copy_stop], output, length)
        cursor = _skip_non_whitespace(text, cursor, stop - first - 1)
        skipped_count = stop
        copy_start = _extend_passage(text, cursor - 1, to_int64(1)) + 1
    length = _append_bytes(text[copy_start:], output, length)
    for byte in output[:length]:
        if not is_whitespace(byte):
            return length
    return 0


@kernel
def _filter_documents(
    text: np.ndarray,
    offsets: np.ndarray,
    document_indices: np.ndarray,
    window_offsets: np.ndarray,
    is_shared: np.ndarray,
    output: np.ndarray,
    output_offsets: np.ndarray,
) -> None:
    """Copy each document of `text` to `output` without its shared passages.

    `text` and `output` are uint8 [bytes], and `offsets` and `output_offsets` are [rows + 1].
    `document_indices` [rows] indexes `window_offsets` [documents + 1], which indexes `is_shared`,
    bool [windows].

    Example: 64 "x", a space and 16 "y" have two windows. With `is_shared` [True, False], the output
    is the space and the 16 "y".
    """
    for row, index in enumerate(document_indices):
        output_offsets[row + 1] = output_offsets[row] + _filter_document(
            text[offsets[row] : offsets[row + 1]],
            is_shared[window_offsets[index] : window_offsets[index + 1]],
            output[output_offsets[row] :],
        )
