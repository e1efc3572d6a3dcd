"""Encoding text as token ids, faster than the library by encoding each distinct pretoken once."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokclaims.data.pretokens.config import PreTokeniserConfig
from tokclaims.data.pretokens.pretoken_ids import PretokenSequence, build_pretoken_sequence
from tokclaims.engine.jit import kernel
from tokclaims.metrics.bpe_encoding import apply_merges
from tokclaims.metrics.roundtrip import RoundTripErrors
from tokclaims.metrics.token_counts import (
    PretokenCache,
    count_tokens_in_documents,
    count_tokens_with_backend,
)
from tokclaims.tokenisers.tokeniser_file import TokeniserFile


class EncodedText(NamedTuple):
    ids: np.ndarray  # int32 [tokens]
    document_offsets: np.ndarray  # [documents + 1], into `ids`
    round_trip_errors: RoundTripErrors


class PretokenSpans(NamedTuple):
    spans: np.ndarray  # int32 [pretokens, 2]: each pretoken's range of `ids`
    ids: np.ndarray  # int32
    round_trip_errors: RoundTripErrors

    @property
    def lengths(self) -> np.ndarray:
        """The number of tokens in each pretoken."""
        return np.diff(self.spans)[:, 0]


class TextEncoder:
    """Encodes one text with many tokenisers, pre-tokenising it once per configuration."""

    def __init__(self, read_batches: Callable[[], Iterable[pa.Array]]) -> None:
        self._read_batches = read_batches
        self._get_sequence_and_cache = cache(partial(_build_sequence_and_cache, read_batches))

    def encode_with(self, file: TokeniserFile) -> EncodedText:
        if file.pretokeniser_config:
            sequence, pretoken_cache = self._get_sequence_and_cache(file.pretokeniser_config)
            if encoded := encode_distinct_pretokens(file, pretoken_cache):
                spans, ids, errors = encoded
                output = np.empty(encoded.lengths @ sequence.pretokens.counts, np.int32)
                document_offsets = sequence.document_offsets.copy()
                _gather_token_ids(sequence.pretoken_ids, spans, ids, output, document_offsets)
                return EncodedText(output, document_offsets, errors)
        id_arrays: list[np.ndarray] = []
        token_counts = count_tokens_in_documents(file, self._read_batches(), id_arrays.append)
        return EncodedText(
            ids=np.concatenate(id_arrays).astype(np.int32),
            document_offsets=np.cumsum([0, *map(len, id_arrays)]),
            round_trip_errors=token_counts.round_trip_errors,
        )


def _build_sequence_and_cache(
    read_batches: Callable[[], Iterable[pa.Array]], config: PreTokeniserConfig
) -> tuple[PretokenSequence, PretokenCache]:
    sequence = build_pretoken_sequence(read_batches(), config)
    return sequence, PretokenCache(sequence.pretokens)


def encode_distinct_pretokens(
    file: TokeniserFile, pretoken_cache: PretokenCache
) -> PretokenSpans | None:
    """Return the token ids of each pretoken of `pretoken_cache`.

    For a model without a kernel, the library's output is aligned with the pretokens by cumulative
    byte length. So return None if its tokens do not concatenate to exactly the pretokens.
    """
    pretokens = pretoken_cache.pretokens
    if encoded := apply_merges(file, pretokens):
        starts = pretokens.offsets[:-1]
        spans = np.column_stack((starts, starts + encoded.lengths)).astype(np.int32)
        return PretokenSpans(spans, encoded.ids, encoded.round_trip_errors)
    chunks = pretoken_cache.byte_level_chunks
    id_arrays = [np.empty(0, np.int64)]
    errors = count_tokens_with_backend(file, chunks, id_arrays.append).round_trip_errors
    ids = np.concatenate(id_arrays)
    token_lengths = np.zeros(max(file.token_to_id.values()) + 1, np.int64)
    token_lengths[list(file.token_to_id.values())] = list(map(len, file.token_to_id))
    token_offsets = np.cumsum(np.append(0, token_lengths[ids]))
    pretoken_offsets = np.cumsum(np.append(0, np.diff(pretokens.offsets)[chunks.rows]))
    if not errors.is_lossless or token_offsets[-1] != pretoken_offsets[-1]:
        return None
    id_offsets = np.searchsorted(token_offsets, pretoken_offsets)
    spans = np.empty((len(pretokens.counts), 2), np.int32)
    spans[chunks.rows] = np.column_stack((id_offsets[:-1], id_offsets[1:]))
    for row, token in pretokens.find_special_rows().items():
        spans[row] = len(ids), len(ids) + 1
        ids = np.append(ids, file.token_to_id[token])
    return PretokenSpans(spans, ids.astype(np.int32), errors)


@kernel
def _gather_token_ids(
    pretoken_ids: np.ndarray,
    spans: np.ndarray,
    ids: np.ndarray,
    output: np.ndarray,
    document_offsets: np.ndarray,
) -> None:
    """Concatenate the token ids of `pretoken_ids` [occurrences] into `output`, int32 [tokens].

    `spans` [pretokens, 2] holds ranges of `ids`. `document_offsets` [documents + 1] is converted in
    place from pretoken offsets to token offsets.

    Example: pretoken_ids [1, 0, 1], spans [[0, 1], [1, 3]] and ids [7, 8, 9] give [8, 9, 7, 8, 9],
    and document_offsets [0, 1, 3] becomes [0, 2, 5].
    """
    start = length = 0
    for document in range(1, len(document_offsets)):
        for pretoken_id in pretoken_ids[start : document_offsets[document]]:
            for offset in range(spans[pretoken_id, 0], spans[pretoken_id, 1]):
                output[np.uint64(length)] = ids[np.uint64(offset)]
                length += 1
        start = document_offsets[document]
        document_offsets[document] = length
