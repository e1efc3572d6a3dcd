"""Giving a tokeniser the whole pretokens that it lacks, in place of entries that it never uses."""

import heapq
import json
import math
from collections.abc import Sequence
from typing import NamedTuple

from tokclaims.data.pretokens.alphabet import SPECIAL_TOKENS, to_byte_level
from tokclaims.errors import InputError
from tokclaims.metrics.encoding import encode_distinct_pretokens
from tokclaims.metrics.token_counts import PretokenCache, count_tokens_in_pretokens
from tokclaims.tokenisers.tokeniser_file import TokeniserFile

MAX_PRETOKEN_BYTES = 16  # the longest entry of a top-down file


class Swap(NamedTuple):
    token_id: int
    entry: str  # as stored, in ByteLevel characters
    log_frequency: float


class _Candidate(NamedTuple):
    pretoken: bytes
    occurrence_count: int


def plan_swaps(file: TokeniserFile, cache: PretokenCache, max_count: int) -> list[Swap]:
    """Return up to `max_count` swaps for the text of `cache`, the one that saves most first.

    Each replaces the last entry that the text does not use, other than bytes and special tokens.
    """
    token_counts = count_tokens_in_pretokens(file, cache).counts.tolist()
    total = sum(token_counts)
    unused_ids = [
        token_id
        for token_id, entry in enumerate(file.entries)
        if not token_counts[token_id] and len(entry) > 1 and entry not in SPECIAL_TOKENS
    ]
    candidates = _rank_missing_pretokens(file, cache, max_count)
    return [
        Swap(token_id, to_byte_level(pretoken), math.log(count / total))
        for token_id, (pretoken, count) in zip(reversed(unused_ids), candidates, strict=False)
    ]


def apply_swaps(data: bytes, swaps: Sequence[Swap], has_probabilities: bool) -> bytes:
    """Return the Unigram `tokenizer.json` in `data` with `swaps` made.

    A new entry's score is its log frequency if `has_probabilities`, and otherwise -1.
    """
    content = json.loads(data)
    for token_id, entry, log_frequency in swaps:
        content["model"]["vocab"][token_id] = [entry, log_frequency if has_probabilities else -1.0]
    return json.dumps(content, ensure_ascii=False).encode()


def count_tokens_with_additions(
    file: TokeniserFile,
    selection: PretokenCache,
    test: PretokenCache,
    addition_counts: Sequence[int],
) -> list[int]:
    """Return the tokens of `test` for each of `addition_counts`.

    That many of the best pretokens of `selection` count as one token each. No entry is removed.
    """
    occurrences = test.pretokens.as_dict()
    lengths = dict(zip(occurrences, _count_tokens_by_pretoken(file, test), strict=True))
    total = sum(count * lengths[pretoken] for pretoken, count in occurrences.items())
    savings = [
        occurrences.get(pretoken, 0) * (lengths.get(pretoken, 1) - 1)
        for pretoken, _ in _rank_missing_pretokens(file, selection, max(addition_counts))
    ]
    return [total - sum(savings[:count]) for count in addition_counts]


def _rank_missing_pretokens(
    file: TokeniserFile, cache: PretokenCache, max_count: int
) -> list[_Candidate]:
    """Return the `max_count` pretokens that would save most tokens as entries of `file`."""
    occurrences = cache.pretokens.as_dict()
    lengths = _count_tokens_by_pretoken(file, cache)
    sort_keys = [
        (-count * (length - 1), pretoken)
        for (pretoken, count), length in zip(occurrences.items(), lengths, strict=True)
        if length > 1
        and len(pretoken) <= MAX_PRETOKEN_BYTES
        and to_byte_level(pretoken) not in file.token_to_id
    ]
    return [
        _Candidate(pretoken, occurrences[pretoken])
        for _, pretoken in heapq.nsmallest(max_count, sort_keys)
    ]


def _count_tokens_by_pretoken(file: TokeniserFile, cache: PretokenCache) -> list[int]:
    if not (encoded := encode_distinct_pretokens(file, cache)):
        raise InputError(f"{file.name} alters the text, so its entries cannot be swapped.")
    return encoded.lengths.tolist()
