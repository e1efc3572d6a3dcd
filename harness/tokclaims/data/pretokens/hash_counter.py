"""An open-addressing hash table that counts byte strings."""

from typing import NamedTuple

import numpy as np

from tokclaims.data.pretokens.segments import PADDING_BYTES
from tokclaims.engine.jit import inline, kernel, load_int64, prefetch, resize_array, to_int64

# (head, tail) is the 128-bit key. A string of under 16 bytes is stored in the key itself, so that
# nearly every lookup reads only one slot.
_SLOT = np.dtype([("head", "i8"), ("tail", "i8"), ("index", "i8"), ("count", "i8")])
_BYTE_MASKS = np.array([(1 << 8 * width) - 1 for width in range(8)] + [-1])
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D
_BLOCK_SIZE = 64  # keys hashed together, so that the prefetches of their slots overlap
_EMPTY = np.empty(0, np.int64)


class _Table(NamedTuple):
    slots: np.ndarray  # _SLOT [a power of two], with linear probing; empty if `count` is 0
    text: np.ndarray  # uint8 [byte capacity]: the distinct strings, concatenated
    offsets: np.ndarray  # int64 [slots / 2]: string `i` is text[offsets[i]:offsets[i + 1]]
    keys: (
        np.ndarray
    )  # int64 [_BLOCK_SIZE, 3]: scratch space for each key's head, tail and home slot


class HashCounter:
    """Counts distinct byte strings, and assigns them ids in order of first occurrence."""

    def __init__(self) -> None:
        self._size = 0
        self._table = _Table(
            slots=_allocate_slots(1 << 14),
            text=np.empty(1 << 16, np.uint8),
            offsets=np.zeros(1 << 13, np.int64),
            keys=np.empty((_BLOCK_SIZE, 3), np.int64),
        )

    def add_strings(
        self,
        text: np.ndarray,
        offsets: np.ndarray,
        counts: np.ndarray = _EMPTY,
        output_ids: np.ndarray = _EMPTY,
    ) -> None:
        """Add each string `text[offsets[i]:offsets[i + 1]]` once, or `counts[i]` times if given.

        `text` must end with `PADDING_BYTES` of padding. If given, `output_ids` receives each
        string's id.
        """
        row = 0
        while True:
            row, self._size = _insert_strings(
                self._table, self._size, text, offsets, counts, output_ids, row
            )
            if row == len(offsets) - 1:
                return
            self._grow_table(int(offsets[row + 1] - offsets[row]))

    def to_arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the padded text, the offsets and the counts of the distinct strings, by id."""
        slots, text, offsets, _ = self._table
        counts = np.empty(self._size, np.int64)
        _gather_counts(slots, counts)
        text_length = offsets[self._size]
        text[text_length : text_length + PADDING_BYTES] = 0
        return text[: text_length + PADDING_BYTES], offsets[: self._size + 1], counts

    def _grow_table(self, width: int) -> None:
        """Grow the slots if they are half full, or else the text buffer, to fit `width` bytes."""
        slots, text, offsets, keys = self._table
        if self._size + 1 == len(offsets):
            new_slots = _allocate_slots(len(slots) * (4 if len(slots) < 1 << 20 else 2))
            _rehash_slots(slots, new_slots)
            slots = new_slots
            offsets = resize_array(offsets, len(slots) // 2)
        else:
            text = resize_array(text, 2 * (len(text) + width))
        self._table = _Table(slots=slots, text=text, offsets=offsets, keys=keys)


def _allocate_slots(size: int) -> np.ndarray:
    """Allocate `size` empty slots, aligned so that none straddles two cache lines."""
    memory = np.zeros((size + 1) * _SLOT.itemsize, np.uint8)
    start = -memory.ctypes.data % _SLOT.itemsize
    return memory[start : start + size * _SLOT.itemsize].view(_SLOT)


@inline
def _compute_key(text: np.ndarray, start: int, width: int) -> tuple[int, int]:
    """Return the (head, tail) key of `text[start:start + width]`.

    Under 16 bytes, the key holds the bytes and `width`, and tail is positive. Otherwise head is a
    hash and tail is `-width`, so a match needs `_is_same_string`.
    """
    if width < 16:
        head = load_int64(text, start) & _BYTE_MASKS[np.uint64(min(width, 8))]
        tail = load_int64(text, start + 8) & _BYTE_MASKS[np.uint64(max(width - 8, 0))]
        return head, tail | width << 56
    head = load_int64(text, start + width - 8)
    for offset in range(start, start + width - 8, 8):
        head = (head ^ head >> 29) * _HASH_MULTIPLIER + load_int64(text, offset)
    return head, -width


@inline
def _get_home_slot(head: int, tail: int, slots: np.ndarray) -> int:
    mixed = head * _HASH_MULTIPLIER + tail
    return (mixed ^ mixed >> 32) * _HASH_MULTIPLIER >> 32 & len(slots) - 1


@inline
def _is_same_string(table: _Table, index: int, text: np.ndarray, start: int, width: int) -> bool:
    stored_start = table.offsets[index]
    difference = load_int64(table.text, stored_start + width - 8) ^ load_int64(
        text, start + width - 8
    )
    for offset in range(0, width - 8, 8):
        difference |= load_int64(table.text, stored_start + offset) ^ load_int64(
            text, start + offset
        )
    return not difference


@kernel
def _insert_strings(
    table: _Table,
    size: int,
    text: np.ndarray,
    offsets: np.ndarray,
    counts: np.ndarray,
    output_ids: np.ndarray,
    start_row: int,
) -> tuple[int, int]:
    """Insert the strings from `start_row` on, stopping early if `table` is full.

    `table` holds `size` strings. `text` is uint8 [bytes + padding] and `offsets` is [strings + 1].
    `counts` and `output_ids` are int64 [strings], or empty. Return the next row and the new size.

    Example: "a", "b", "a" in an empty table return (3, 2), with ids [0, 1, 0] and counts [2, 1].
    """
    slots = table.slots
    keys = table.keys
    has_fast_path = not (len(counts) or len(output_ids))
    for block_start in range(start_row, len(offsets) - 1, _BLOCK_SIZE):
        block = offsets[block_start : block_start + _BLOCK_SIZE + 1]
        for row in range(len(block) - 1):
            head, tail = _compute_key(text, to_int64(block[row]), block[row + 1] - block[row])
            keys[row, 0], keys[row, 1] = head, tail
            keys[row, 2] = _get_home_slot(head, tail, slots)
            prefetch(slots, keys[row, 2])
        for row in range(len(block) - 1):
            head, tail = keys[row, 0], keys[row, 1]
            slot_index = keys[row, 2]
            slot = slots[np.uint64(slot_index)]
            if has_fast_path and (slot.head == head) & (slot.tail == tail) & (tail > 0):
                slot.count += 1
                continue
            start = block[row]
            width = block[row + 1] - block[row]
            while True:
                slot = slots[np.uint64(slot_index)]
                if slot.head == head and slot.tail == tail:
                    if tail > 0 or _is_same_string(table, slot.index, text, start, width):
                        break
                elif not slot.count:
                    text_length = table.offsets[size]
                    required_bytes = text_length + width + PADDING_BYTES
                    if size + 1 == len(table.offsets) or required_bytes > len(table.text):
                        return block_start + row, size
                    for offset in range(width):
                        table.text[np.uint64(text_length + offset)] = text[
                            np.uint64(start + offset)
                        ]
                    slot.head, slot.tail = head, tail
                    slot.index = size
                    size += 1
                    table.offsets[size] = text_length + width
                    break
                slot_index = slot_index + 1 & len(slots) - 1
            slot.count += counts[block_start + row] if len(counts) else 1
            if len(output_ids):
                output_ids[block_start + row] = slot.index
    return len(offsets) - 1, size


@kernel
def _rehash_slots(slots: np.ndarray, new_slots: np.ndarray) -> None:
    """Move the occupied `slots` into the empty `new_slots`, both `_SLOT` [a power of two].

    On a collision, the key with the higher count keeps the home slot, so that most lookups probe
    once.

    Example: if keys with counts 1 and 9 both hash to slot 5, the count 9 ends in slot 5 and the
    count 1 in slot 6, in either order.
    """
    for slot in slots:
        if slot.count:
            home_index = slot_index = _get_home_slot(slot.head, slot.tail, new_slots)
            while new_slots[slot_index].count:
                slot_index = slot_index + 1 & len(new_slots) - 1
            if new_slots[home_index].count < slot.count:
                new_slots[slot_index] = new_slots[home_index]
                slot_index = home_index
            new_slots[slot_index] = slot


@kernel
def _gather_counts(slots: np.ndarray, counts: np.ndarray) -> None:
    """Write the count of each occupied slot to `counts`, int64 [strings], at the string's id.

    Example: slots with (index, count) of (1, 4), (0, 0) and (0, 7) give [7, 4].
    """
    for slot in slots:
        if slot.count:
            counts[slot.index] = slot.count
