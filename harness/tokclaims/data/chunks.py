"""Splitting a document into chunks of nearly equal size, for a training budget in text."""

from itertools import pairwise


def split_into_chunks(document: bytes, chunk_bytes: int) -> list[bytes]:
    """Split the UTF-8 `document` into parts of about `chunk_bytes`, before spaces if possible."""
    chunk_count = max(1, round(len(document) / chunk_bytes))
    boundaries = (
        _find_boundary(document, len(document) * index // chunk_count, chunk_bytes)
        for index in range(1, chunk_count)
    )
    return [document[start:stop] for start, stop in pairwise([0, *boundaries, len(document)])]


def _find_boundary(document: bytes, offset: int, chunk_bytes: int) -> int:
    """Return the last space within `chunk_bytes / 4` before `offset`, or a character boundary."""
    space_offset = document.rfind(b" ", offset - chunk_bytes // 4, offset + 1)
    if space_offset > 0:
        return space_offset
    while document[offset] & 0xC0 == 0x80:  # UTF-8 continuation byte
        offset -= 1
    return offset
