"""Pre-tokenisation of batches of UTF-8, with the same result as the `tokenizers` library."""

import numpy as np

from tokclaims.data.pretokens.characters import (
    CLASS_MASK,
    SPACE,
    WHITESPACE_BIT,
    decode_character,
    get_character_flags,
)
from tokclaims.data.pretokens.config import DEFAULT_PRETOKENISER_CONFIG, PreTokeniserConfig
from tokclaims.data.pretokens.other_patterns import find_chunk_offsets, split_with_backend
from tokclaims.data.pretokens.segments import split_and_normalise
from tokclaims.engine.jit import inline, kernel, to_int64

_START_CLASS = 3  # the previous class at the start of a segment, and after a contraction
_SLOW_PATH_BIT = 8  # set in the class of a byte that needs decoding or lookahead
_APOSTROPHE = ord("'")


def _is_pretoken_start(previous_class: int, current_class: int) -> bool:
    if previous_class == _START_CLASS:
        return True
    if current_class & WHITESPACE_BIT:
        return not previous_class & WHITESPACE_BIT
    return previous_class not in (current_class, SPACE)


# `_is_pretoken_start` as a bit table, which avoids a branch in the kernel.
_START_BITS = sum(
    _is_pretoken_start(previous, current) << (8 * previous + current)
    for previous in range(6)
    for current in range(6)
)


def pretokenise(
    text: np.ndarray,
    document_offsets: np.ndarray,
    config: PreTokeniserConfig = DEFAULT_PRETOKENISER_CONFIG,
    in_chunks: bool = False,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the normalised, padded text, and its pretoken offsets and document offsets.

    A special token is one pretoken. With `in_chunks`, return chunk offsets instead of pretoken
    offsets: the caller then applies the named pattern to each distinct chunk.
    """
    text, segment_offsets, is_special, document_offsets = split_and_normalise(
        text, document_offsets, config
    )
    if in_chunks:
        offsets = find_chunk_offsets(text, segment_offsets, is_special)
    elif config.has_gpt2_pattern:
        offsets = _find_gpt2_offsets(text, segment_offsets, is_special)
    else:
        offsets = split_with_backend(text, segment_offsets, is_special, pattern=config.pattern)
    return text, offsets, document_offsets


def _find_gpt2_offsets(
    text: np.ndarray, segment_offsets: np.ndarray, is_special: np.ndarray
) -> np.ndarray:
    character_flags = get_character_flags()
    byte_classes = character_flags[:256].copy()
    byte_classes[128:] = byte_classes[_APOSTROPHE] = _SLOW_PATH_BIT
    offsets = np.empty(len(text), np.int32)
    count = _split_gpt2(text, segment_offsets, is_special, character_flags, byte_classes, offsets)
    return offsets[:count]


@inline
def _get_contraction_width(text: np.ndarray, offset: int, end: int) -> int:
    """Return the width of 's, 't, 'm, 'd, 're, 've or 'll at the apostrophe at `offset`, or 0."""
    second, third = text[offset + 1], text[offset + 2]
    if offset + 2 <= end and second in (ord("s"), ord("t"), ord("m"), ord("d")):
        return 2
    has_two_letters = (
        second in (ord("r"), ord("v")) if third == ord("e") else second == third == ord("l")
    )
    return 3 if has_two_letters and offset + 3 <= end else 0


@kernel
def _split_gpt2(
    text: np.ndarray,
    segment_offsets: np.ndarray,
    is_special: np.ndarray,
    character_flags: np.ndarray,
    byte_classes: np.ndarray,
    offsets: np.ndarray,
) -> int:
    """Write the pretoken offsets under GPT-2's pattern to `offsets`, and return the number written.

    `text` is uint8 [bytes + padding], `segment_offsets` [segments + 1], `is_special` bool
    [segments], `character_flags` uint8 [code points], `byte_classes` uint8 [256] and `offsets`
    int32 [bytes + padding].

    Example: the one segment "It's 1984" writes [0, 2, 4, 9] and returns 4.
    """
    count = 0
    for segment in range(len(is_special)):
        offset, end = segment_offsets[segment], segment_offsets[segment + 1]
        previous_class = _START_CLASS
        if is_special[segment]:
            offsets[count] = offset
            count += 1
            continue
        while offset < end:
            byte = text[np.uint64(offset)]
            current_class = to_int64(byte_classes[byte])
            offsets[np.uint64(count)] = offset
            if not current_class & (_SLOW_PATH_BIT | previous_class & WHITESPACE_BIT):
                count += _START_BITS >> (8 * previous_class + current_class) & 1
                previous_class = current_class
                offset += 1
                continue
            flags, width = decode_character(text, offset, character_flags)
            current_class = flags & CLASS_MASK
            is_start = _START_BITS >> (8 * previous_class + current_class) & 1
            contraction_width = 0
            if byte == _APOSTROPHE and is_start:
                contraction_width = _get_contraction_width(text, offset, end)
            elif current_class & previous_class & WHITESPACE_BIT and offset + width < end:
                # \s+(?!\S) leaves the last whitespace character of a run to the next pretoken.
                next_flags, _ = decode_character(text, offset + width, character_flags)
                is_start = not next_flags & WHITESPACE_BIT
            if contraction_width:
                is_start = 1
                current_class = _START_CLASS
                width = contraction_width
            count += is_start
            previous_class = current_class
            offset += width
    offsets[count] = segment_offsets[-1]
    return count + 1
