"""Splitting a document into passages that concatenate to it and split no pretoken."""

from itertools import pairwise

import numpy as np

from tokclaims.engine.jit import inline, kernel

PASSAGE_BYTES = 2000
MIN_PASSAGE_BYTES = 8


def split_into_passages(document: bytes, target_bytes: float = PASSAGE_BYTES) -> list[bytes]:
    """Split `document` into runs of whole lines of up to about `target_bytes` each.

    A longer line is split between words.
    """
    ends = find_passage_ends(np.frombuffer(document, np.uint8), 0, len(document), target_bytes)
    return [document[start:stop] for start, stop in pairwise([0, *ends])]


def find_passage_ends(text: np.ndarray, start: int, stop: int, target_bytes: float) -> list[int]:
    """Return the end offset of each passage of `text[start:stop]`.

    `target_bytes` is clamped between `MIN_PASSAGE_BYTES` and `PASSAGE_BYTES`.
    """
    target_bytes = int(min(max(target_bytes, MIN_PASSAGE_BYTES), PASSAGE_BYTES))
    ends = []
    while start < stop:
        start = _find_passage_end_kernel(text, start, stop, target_bytes)
        ends.append(start)
    return ends


@inline
def is_whitespace(byte: int) -> bool:
    return byte == 32 or 9 <= byte <= 13


@inline
def _skip_run(text: np.ndarray, offset: int, limit: int, whitespace: bool) -> int:
    """Return the end of the run at `offset` of bytes for which `is_whitespace` is `whitespace`."""
    while offset < limit and is_whitespace(text[offset]) == whitespace:
        offset += 1
    return offset


@inline
def _is_line_end(text: np.ndarray, offset: int, stop: int) -> bool:
    end = _skip_run(text, offset, stop, True)
    while offset < end and (text[offset] == 32 or text[offset] == 9 or text[offset] == 13):
        offset += 1
    return end == stop or text[offset] == 10


@inline
def _find_split_offset(text: np.ndarray, start: int, stop: int, target_bytes: int) -> int:
    """Return the end of the last line that fits in `target_bytes`, else of a word or character."""
    limit = min(start + target_bytes, stop)
    for offset in range(limit, start, -1):
        if not is_whitespace(text[offset - 1]) and _is_line_end(text, offset, stop):
            return offset
    word_start = _skip_run(text, limit, min(limit + target_bytes, stop), True)
    end = _skip_run(text, word_start, min(word_start + target_bytes + 1, stop), False)
    if 0 < end - word_start <= target_bytes:
        return end
    for offset in range(min(limit, stop - 1), start + 1, -1):
        if is_whitespace(text[offset]) and not is_whitespace(text[offset - 1]):
            return offset
    while limit < stop and text[limit] & 0xC0 == 0x80:
        limit += 1
    return limit


@inline
def find_passage_end(text: np.ndarray, start: int, stop: int, target_bytes: int) -> int:
    """Return the end offset of the passage that begins at `start`.

    Whitespace belongs to the following passage, as it does in pretokens. `target_bytes` is counted
    from the first non-whitespace byte, so that copies of a long line are split at the same offsets.
    """
    content_start = _skip_run(text, start, min(start + target_bytes, stop), True)
    end = _find_split_offset(text, content_start, stop, target_bytes)
    return stop if _skip_run(text, end, min(end + target_bytes, stop), True) == stop else end


@kernel
def _find_passage_end_kernel(text: np.ndarray, start: int, stop: int, target_bytes: int) -> int:
    """Expose `find_passage_end` to Python. `text` is uint8 [bytes].

    Example: b"one two\\nthree four" with start 0, stop 18 and `target_bytes` 10 gives 7.
    """
    return find_passage_end(text, start, stop, target_bytes)
