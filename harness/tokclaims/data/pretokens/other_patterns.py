"""Pre-tokenisation by patterns other than GPT-2's, using the `tokenizers` library.

The library is slow, so for a named pattern the text is first split into chunks, at offsets that no
pretoken of any named pattern crosses. Only the distinct chunks are passed to the library.
"""

from functools import cache
from itertools import chain, pairwise

import numpy as np
from tokenizers import Regex, Tokenizer, models, pre_tokenizers

from tokclaims.data.pretokens.characters import (
    CLASS_MASK,
    LETTER,
    MARK_BIT,
    NUMBER,
    OTHER,
    SPACE,
    WHITESPACE_BIT,
    decode_character,
    get_character_flags,
)
from tokclaims.engine.jit import kernel, to_int64

_JOINER_CLASS = 3  # a mark or an apostrophe, which may continue a word
_START_CLASS = 6  # the previous class at the start of a segment
_GROUP_BYTES = 20_000  # per input to `encode_batch`, which parallelises over its inputs
_GROUP_BATCH_SIZE = 64


def _is_chunk_start(previous_class: int, current_class: int) -> bool:
    if previous_class == LETTER:
        return current_class not in (LETTER, _JOINER_CLASS)
    if previous_class == NUMBER:
        return current_class != NUMBER
    return previous_class == _START_CLASS or (
        current_class == SPACE and not previous_class & WHITESPACE_BIT
    )


# `_is_chunk_start` as a bit table, which avoids a branch in the kernel.
_START_BITS = sum(
    _is_chunk_start(previous, current) << (8 * previous + current)
    for previous in range(7)
    for current in range(6)
)


def find_chunk_offsets(
    text: np.ndarray, segment_offsets: np.ndarray, is_special: np.ndarray
) -> np.ndarray:
    """Return the chunk offsets of the segments: "It's 1984, no?" gives It's| 1984|,| no|?."""
    offsets = np.empty(len(text), np.int32)
    count = _fill_chunk_offsets(
        text, segment_offsets, is_special, _get_character_classes(), offsets
    )
    return offsets[:count]


@cache
def _get_character_classes() -> np.ndarray:
    classes = get_character_flags() & CLASS_MASK
    classes[(classes == OTHER) & (get_character_flags() & MARK_BIT > 0)] = _JOINER_CLASS
    classes[ord("'")] = _JOINER_CLASS
    return classes


@kernel
def _fill_chunk_offsets(
    text: np.ndarray,
    segment_offsets: np.ndarray,
    is_special: np.ndarray,
    classes: np.ndarray,
    offsets: np.ndarray,
) -> int:
    """Write each chunk's start and the final end to `offsets`, and return the number written.

    `text` is uint8 [bytes + padding], `segment_offsets` [segments + 1], `is_special` bool
    [segments], `classes` uint8 [code points] and `offsets` int32 [bytes + padding].

    Example: the one segment "It's 1984" writes [0, 4, 9] and returns 3.
    """
    count = 0
    for segment in range(len(is_special)):
        offset, end = segment_offsets[segment], segment_offsets[segment + 1]
        previous_class = _START_CLASS
        while offset < end:
            current_class, width = decode_character(text, offset, classes)
            offsets[np.uint64(count)] = offset
            count += _START_BITS >> (8 * previous_class + current_class) & 1
            offset = end if is_special[segment] else offset + width
            previous_class = to_int64(current_class)
    offsets[count] = segment_offsets[-1]
    return count + 1


def mark_unsplittable_chunks(text: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return a mask of the chunks such as " Word" and "word", which no named pattern splits."""
    starts = offsets[:-1] + (text[offsets[:-1]] == ord(" "))
    is_letter = (text[starts] | 0x20) - np.uint8(ord("a")) < 26
    non_lowercase_counts = np.cumsum(text - np.uint8(ord("a")) >= 26, dtype=np.uint32)
    return (
        is_letter
        & (starts < offsets[1:])
        & (non_lowercase_counts[offsets[1:] - 1] == non_lowercase_counts[starts])
    )


def split_with_backend(
    text: np.ndarray, segment_offsets: np.ndarray, is_unsplittable: np.ndarray, pattern: str
) -> np.ndarray:
    """Split each segment of `text` by `pattern`, and return the pretoken offsets.

    A segment marked in `is_unsplittable` is one pretoken. So is text between matches.
    """
    splitter = _build_splitter(pattern)
    is_boundary = np.zeros(segment_offsets[-1] + 1, bool)
    is_boundary[segment_offsets] = True
    batch_bytes = _GROUP_BYTES * _GROUP_BATCH_SIZE
    batch_starts = np.searchsorted(segment_offsets, np.arange(0, segment_offsets[-1], batch_bytes))
    for first, last in pairwise(np.union1d(batch_starts, [len(is_unsplittable)]).tolist()):
        offsets = segment_offsets[first : last + 1]
        lengths = np.diff(offsets)
        is_split = ~is_unsplittable[first:last]
        batch_text = text[offsets[0] : offsets[-1]]
        is_lead_byte = batch_text & 0xC0 != 0x80  # the library's offsets count characters
        character_offsets = np.flatnonzero(np.repeat(is_split, lengths) & is_lead_byte)
        spans = zip(offsets[:-1][is_split].tolist(), offsets[1:][is_split].tolist(), strict=True)
        segments = [str(text.data[start:stop], "utf-8") for start, stop in spans]
        group_starts = np.flatnonzero(np.diff(np.cumsum(lengths[is_split]) // _GROUP_BYTES)) + 1
        inputs = [
            segments[start:stop]
            for start, stop in pairwise([0, *group_starts.tolist(), len(segments)])
        ]
        encodings = splitter.encode_batch(inputs, is_pretokenized=True)
        span_bounds = chain.from_iterable(
            span for encoding in encodings for span in encoding.offsets
        )
        widths = np.diff(np.fromiter(span_bounds, np.int64).reshape(-1, 2))[:, 0]
        is_boundary[offsets[0] + character_offsets[np.cumsum(widths) - widths]] = True
    return np.flatnonzero(is_boundary).astype(np.int32)


def _build_splitter(pattern: str) -> Tokenizer:
    """Build a tokeniser that encodes each pretoken as one unknown token, to report its offsets.

    Unlike a bare pre-tokeniser, a `Tokenizer` processes a batch on all the library's threads.
    """
    splitter = Tokenizer(models.WordLevel({"": 0}, ""))
    splitter.pre_tokenizer = pre_tokenizers.Split(Regex(pattern), "isolated")
    return splitter
