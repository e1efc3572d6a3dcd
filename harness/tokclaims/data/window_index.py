"""A hash index of fixed-length windows of text, which ignores ASCII whitespace.

Indexed documents contribute one window every `STRIDE_BYTES`, and scanned documents are probed at
every offset. So any shared passage of `WINDOW_BYTES + STRIDE_BYTES - 1` non-whitespace bytes
contains a match. The index takes about 21 bytes a window; scanned text is not retained.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokclaims.data.documents import get_buffers, iter_document_batches
from tokclaims.data.passages import is_whitespace
from tokclaims.engine.jit import inline, kernel, prefetch, to_int64

WINDOW_BYTES = 64  # about 13 English words
STRIDE_BYTES = 16

_MAX_LOAD_FACTOR = 0.8
_WINDOWS_PER_FILTER_WORD = 4
_HASH_BASE = 0x2545F4914F6CDD1D
_OUTGOING_FACTOR = int(np.uint64(pow(_HASH_BASE, WINDOW_BYTES, 2**64)).view(np.int64))
_BLOCK_WINDOWS = 128  # hashed and prefetched together, so that their cache misses overlap
_EMPTY_KEY = 0  # stored keys are odd


class _HashTable(NamedTuple):
    keys: np.ndarray  # int64 [slots], with linear probing
    last_documents: np.ndarray  # int32 [slots]: the highest document id that contains the window
    bloom_filter: np.ndarray  # int64: rejects most absent keys from the processor's cache


class WindowIndex:
    """For each window of `documents`, the highest id of a document that contains a copy of it.

    A document's id is its index in `documents`. The windows of document `i` are numbered from
    `window_offsets[i]` to `window_offsets[i + 1]`.
    """

    def __init__(self, documents: Sequence[bytes]) -> None:
        lengths = [
            np.diff(_strip_whitespace(batch)[1]) for batch in iter_document_batches(documents)
        ]
        window_counts = (np.concatenate([[0], *lengths]) - WINDOW_BYTES) // STRIDE_BYTES + 1
        self.window_offsets = np.cumsum(np.maximum(window_counts, 0))
        window_count = int(self.window_offsets[-1])
        slot_count = int(window_count / _MAX_LOAD_FACTOR) + 1
        self._window_slots = np.empty(window_count, np.uint32)
        self._table = _HashTable(
            keys=np.full(slot_count, _EMPTY_KEY, np.int64),
            last_documents=np.zeros(slot_count, np.int32),
            bloom_filter=np.zeros(window_count // _WINDOWS_PER_FILTER_WORD + 1, np.int64),
        )
        self._block = np.empty(_BLOCK_WINDOWS, np.int64)
        inserted_count = 0
        for batch in iter_document_batches(documents):
            slots = self._window_slots[inserted_count:]
            text, offsets = _strip_whitespace(batch)
            inserted_count += _insert_windows(text, offsets, self._table, self._block, slots)
        first_id = 0
        for batch in iter_document_batches(documents):
            self.scan_documents(batch, np.arange(first_id, first_id + len(batch)))
            first_id += len(batch)

    def scan_documents(self, batch: pa.Array, document_ids: np.ndarray) -> None:
        """Record the indexed windows that occur in `batch`, whose rows have `document_ids`."""
        if len(self._window_slots):
            _mark_matches(*_strip_whitespace(batch), document_ids, self._table, self._block)

    def get_last_documents(self) -> np.ndarray:
        """Return, for each window, the highest id of a document that contains it."""
        return self._table.last_documents[self._window_slots]


def _strip_whitespace(batch: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the text and document offsets of `batch` without its ASCII whitespace."""
    text, offsets = get_buffers(batch)
    stripped_text = np.empty_like(text)
    stripped_offsets = np.zeros_like(offsets)
    _copy_non_whitespace(text, offsets, stripped_text, stripped_offsets)
    return stripped_text, stripped_offsets


@kernel
def _copy_non_whitespace(
    text: np.ndarray, offsets: np.ndarray, output: np.ndarray, output_offsets: np.ndarray
) -> None:
    """Copy each document of `text` to `output` without its ASCII whitespace.

    `text` and `output` are uint8 [bytes], and `offsets` and `output_offsets` are [documents + 1].

    Example: b"a bc d" with offsets [0, 3, 6] gives b"abcd" with offsets [0, 2, 4].
    """
    length = 0
    for row in range(len(offsets) - 1):
        for byte in text[offsets[row] : offsets[row + 1]]:
            output[np.uint64(length)] = byte  # unconditional: a branch here is mispredicted
            length += not is_whitespace(byte)
        output_offsets[row + 1] = length


@inline
def _hash_bytes(data: np.ndarray) -> int:
    """Return the polynomial hash of `data`, modulo 2 ** 64."""
    value = 0
    for byte in data:
        value = (value + to_int64(byte)) * _HASH_BASE
    return value


@inline
def _reduce_key(key: int, size: int) -> int:
    """Map the high 32 bits of `key` to an index below `size`."""
    return to_int64((np.uint64(key) >> np.uint64(32)) * np.uint64(size) >> np.uint64(32))


@inline
def _get_filter_mask(key: int) -> int:
    return 1 << (key >> 26 & 63) | 1 << (key >> 20 & 63) | 1 << (key >> 14 & 63)


@inline
def _find_slot(keys: np.ndarray, key: int) -> int:
    """Return the slot that holds `key`, or the empty slot where it belongs."""
    slot = _reduce_key(key, len(keys))
    while keys[slot] != key and keys[slot] != _EMPTY_KEY:
        slot = slot + 1 if slot + 1 < len(keys) else 0
    return slot


@kernel
def _insert_windows(
    text: np.ndarray, offsets: np.ndarray, table: _HashTable, block: np.ndarray, slots: np.ndarray
) -> int:
    """Insert each document's windows, write their slots to `slots`, and return their count.

    `text` is uint8 [bytes] without whitespace, `offsets` [documents + 1], `block` int64 scratch
    space [_BLOCK_WINDOWS] and `slots` uint32 [windows].

    Example: one document of 96 bytes has windows at offsets 0, 16 and 32, and returns 3.
    """
    keys, _, bloom_filter = table
    window_count = 0
    for row in range(len(offsets) - 1):
        start = offsets[row]
        while start + WINDOW_BYTES <= offsets[row + 1]:
            key_count = 0
            while key_count < len(block) and start + WINDOW_BYTES <= offsets[row + 1]:
                key = _hash_bytes(text[start : start + WINDOW_BYTES]) | 1
                prefetch(keys, _reduce_key(key, len(keys)))
                prefetch(bloom_filter, _reduce_key(key, len(bloom_filter)))
                block[key_count] = key
                key_count += 1
                start += STRIDE_BYTES
            for key in block[:key_count]:
                slot = _find_slot(keys, key)
                keys[slot] = key
                bloom_filter[_reduce_key(key, len(bloom_filter))] |= _get_filter_mask(key)
                slots[window_count] = slot
                window_count += 1
    return window_count


@inline
def _mark_block(block: np.ndarray, document_id: int, table: _HashTable) -> None:
    """Raise `last_documents` to `document_id` for each hash in `block` that is in `table`."""
    keys, last_documents, bloom_filter = table
    candidate_count = 0
    for value in block:
        mask = _get_filter_mask(value)
        if bloom_filter[_reduce_key(value, len(bloom_filter))] & mask == mask:
            prefetch(keys, _reduce_key(value, len(keys)))
            prefetch(last_documents, _reduce_key(value, len(keys)))
            block[candidate_count] = value | 1
            candidate_count += 1
    for key in block[:candidate_count]:
        slot = _find_slot(keys, key)
        if keys[slot] == key:
            last_documents[slot] = max(last_documents[slot], document_id)


@kernel
def _mark_matches(
    text: np.ndarray,
    offsets: np.ndarray,
    document_ids: np.ndarray,
    table: _HashTable,
    block: np.ndarray,
) -> None:
    """Roll the hash over every offset of each document, and record the matches in `table`.

    `text` is uint8 [bytes] without whitespace, `offsets` [documents + 1], `document_ids`
    [documents] and `block` int64 scratch space [_BLOCK_WINDOWS].

    Example: if document 7 contains an indexed window at any offset, and the window's entry in
    `table.last_documents` is 2, that entry becomes 7.
    """
    bloom_filter = table.bloom_filter
    for row in range(len(offsets) - 1):
        document = text[offsets[row] : offsets[row + 1]]
        value = _hash_bytes(document[: WINDOW_BYTES - 1])
        outgoing_term = 0
        for start in range(0, len(document) - WINDOW_BYTES + 1, len(block)):
            outgoing = document[start:]
            incoming = outgoing[WINDOW_BYTES - 1 :][: len(block)]
            for index in range(len(incoming)):
                value = (value + (to_int64(incoming[index]) - outgoing_term)) * _HASH_BASE
                outgoing_term = to_int64(outgoing[index]) * _OUTGOING_FACTOR
                prefetch(bloom_filter, _reduce_key(value, len(bloom_filter)))
                block[index] = value
            _mark_block(block[: len(incoming)], document_ids[row], table)
