"""Splitting documents at special tokens and applying NFC, before the pattern is applied."""

from typing import NamedTuple

import numpy as np
from tokenizers import normalizers

from tokclaims.data.pretokens.characters import (
    NFC_UNSTABLE_BIT,
    decode_character,
    get_character_flags,
)
from tokclaims.data.pretokens.config import PreTokeniserConfig
from tokclaims.engine.jit import kernel, load_int64

PADDING_BYTES = 16  # after every text, because kernels load 8 bytes at a time

_SPAN_CONTEXT_BYTES = 16  # NFC-unstable characters this close together share one span
_HIGH_BITS = ~0x7F7F7F7F7F7F7F7F


class Segments(NamedTuple):
    text: np.ndarray  # uint8 [bytes + PADDING_BYTES]
    offsets: np.ndarray  # [segments + 1], into `text`
    is_special: np.ndarray  # bool [segments]
    document_offsets: np.ndarray  # [documents + 1], into `text`


def split_and_normalise(
    text: np.ndarray, document_offsets: np.ndarray, config: PreTokeniserConfig
) -> Segments:
    """Split documents into special tokens and the text between them, and normalise the latter."""
    matches = _find_special_tokens(text, document_offsets, config.special_tokens)
    offsets = np.union1d(document_offsets, matches) if len(matches) else document_offsets
    is_special = np.zeros(len(offsets) - 1, bool)
    is_special[np.searchsorted(offsets, matches[:, 0])] = True

    spans = np.empty((len(text) // _SPAN_CONTEXT_BYTES + len(offsets), 2), np.int64)
    span_count = 0
    if config.nfc:
        span_count = _find_unstable_spans(text, offsets, is_special, get_character_flags(), spans)
    spans = spans[:span_count]
    normalised_text, shifts = _normalise_spans(text.data, spans)
    return Segments(
        text=normalised_text,
        offsets=offsets + shifts[np.searchsorted(spans[:, 0], offsets)],
        is_special=is_special,
        document_offsets=document_offsets + shifts[np.searchsorted(spans[:, 0], document_offsets)],
    )


def _normalise_spans(source: memoryview, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `source`, padded and with NFC applied to `spans`, and the cumulative length changes.

    The second array is [spans + 1]: entry `i` is the change in bytes due to the first `i` spans.
    """
    normalise = normalizers.NFC().normalize_str
    parts: list[bytes | memoryview] = []
    shifts = [0]
    offset = 0
    for start, stop in spans.tolist():
        normalised = normalise(str(source[start:stop], "utf-8")).encode()
        parts += (source[offset:start], normalised)
        shifts.append(shifts[-1] + len(normalised) - (stop - start))
        offset = stop
    text = np.frombuffer(b"".join([*parts, source[offset:], bytes(PADDING_BYTES)]), np.uint8)
    return text, np.array(shifts)


def _find_special_tokens(
    text: np.ndarray, document_offsets: np.ndarray, tokens: tuple[str, ...]
) -> np.ndarray:
    """Return the (start, stop) of each leftmost-longest match of `tokens`, as the library does."""
    encoded = sorted((token.encode() for token in tokens), key=len, reverse=True)
    occurrences = [np.flatnonzero(text == byte) for byte in {token[0] for token in encoded}]
    starts = np.sort(np.concatenate([document_offsets[:0], *occurrences]))
    matches = np.empty((len(starts), 2), np.int64)
    if not len(starts):
        return matches
    document_ends = document_offsets[np.searchsorted(document_offsets, starts, "right")]
    token_text = np.frombuffer(b"".join(encoded), np.uint8)
    token_offsets = np.cumsum([0, *map(len, encoded)])
    count = _match_special_tokens(text, starts, document_ends, token_text, token_offsets, matches)
    return matches[:count]


@kernel
def _match_special_tokens(
    text: np.ndarray,
    starts: np.ndarray,
    document_ends: np.ndarray,
    token_text: np.ndarray,
    token_offsets: np.ndarray,
    matches: np.ndarray,
) -> int:
    """Write non-overlapping (start, stop) rows to `matches`, and return their count.

    `text` and `token_text` are uint8 [bytes]. `starts` (sorted) and `document_ends` are
    [candidates], and `matches` is [candidates, 2]. `token_offsets` is [tokens + 1], longest first.

    Example: "a<s>><s>" with the tokens "<s>>" and "<s>" and starts [1, 5] gives [[1, 5], [5, 8]].
    """
    count = 0
    previous_stop = 0
    for candidate in range(len(starts)):
        for token in range(len(token_offsets) - 1):
            offset = starts[candidate]
            cursor, token_end = token_offsets[token], token_offsets[token + 1]
            while (
                cursor < token_end
                and previous_stop <= offset < document_ends[candidate]
                and text[offset] == token_text[cursor]
            ):
                offset += 1
                cursor += 1
            if cursor == token_end:
                matches[count, 0], matches[count, 1] = starts[candidate], offset
                count += 1
                previous_stop = offset
    return count


@kernel
def _find_unstable_spans(
    text: np.ndarray,
    segment_offsets: np.ndarray,
    is_special: np.ndarray,
    character_flags: np.ndarray,
    spans: np.ndarray,
) -> int:
    """Write the (start, stop) byte ranges that NFC may change to `spans`, and return their count.

    `text` is uint8 [bytes], `segment_offsets` [segments + 1], `is_special` bool [segments],
    `character_flags` uint8 [code points] and `spans` int64 [capacity, 2]. A span starts up to
    `_SPAN_CONTEXT_BYTES` early, so that it includes the base character.

    Example: 20 ASCII letters and then a two-byte combining accent give [[4, 22]].
    """
    count = 0
    for segment in range(len(is_special)):
        offset, end = segment_offsets[segment], segment_offsets[segment + 1]
        first_span = count
        while offset < end and not is_special[segment]:
            if offset + 8 <= end and not load_int64(text, offset) & _HIGH_BITS:
                offset += 8
                continue
            flags, width = decode_character(text, offset, character_flags)
            if flags & NFC_UNSTABLE_BIT:
                start = max(offset - _SPAN_CONTEXT_BYTES, segment_offsets[segment])
                while text[start] & 0xC0 == 0x80:
                    start -= 1
                if count == first_span or start > spans[count - 1, 1]:
                    spans[count, 0] = start
                    count += 1
                spans[count - 1, 1] = offset + width
            offset += width
    return count
