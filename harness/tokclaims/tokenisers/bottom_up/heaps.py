"""Binary max-heaps of candidate merges, ordered by key and then by the smallest (left, right)."""

from typing import Any

import numpy as np

from tokclaims.engine.jit import inline, to_int64

#: Deletion is lazy: an entry is stale once its `version` differs from its pair's.
ENTRY_DTYPE = np.dtype([("key", "f8"), ("tie_break", "i8"), ("pair", "i4"), ("version", "i4")])


@inline
def _has_higher_priority(
    key: float, tie_break: int, other_key: float, other_tie_break: int
) -> bool:
    return (key > other_key) | ((key == other_key) & (tie_break < other_tie_break))


@inline
def _sift_up(
    heap: np.ndarray, index: int, key: float, tie_break: int, pair: int, version: int
) -> None:
    """Insert an entry at the vacant `index` or at one of its ancestors."""
    while index:
        parent = heap[np.uint64(index - 1 >> 1)]
        if not _has_higher_priority(key, tie_break, parent.key, parent.tie_break):
            break
        heap[np.uint64(index)] = parent
        index = index - 1 >> 1
    entry = heap[index]
    entry.key = key
    entry.tie_break = tie_break
    entry.pair = pair
    entry.version = version


@inline
def push_entry(heap: np.ndarray, size: int, key: float, pair_index: int, pair: Any) -> None:
    """Add the record `pair` to a `heap` of `size` entries. The caller increments the size."""
    tie_break = to_int64(pair.left) << 32 | pair.right
    _sift_up(heap, size, key=key, tie_break=tie_break, pair=pair_index, version=pair.version)


@inline
def pop_entry(heap: np.ndarray, size: int) -> None:
    """Remove the root of a `heap` of `size` entries. The caller decrements the size."""
    index = 0
    child = 1
    while child < size - 1:
        left, right = heap[np.uint64(child)], heap[np.uint64(child + 1)]
        child += _has_higher_priority(right.key, right.tie_break, left.key, left.tie_break)
        heap[np.uint64(index)] = heap[np.uint64(child)]
        index = child
        child = 2 * child + 1
    if index < size - 1:
        last = heap[size - 1]
        _sift_up(
            heap,
            index,
            key=last.key,
            tie_break=last.tie_break,
            pair=to_int64(last.pair),
            version=last.version,
        )
