"""Seed vocabularies: the pieces that a top-down search starts from.

`complete`: every substring of a pretoken that occurs at least twice, by length x corpus count.
`frequent`: the complete seed without its rare pieces. See `build_frequent_seeds`.
`branching`: the substrings of distinct pretokens that are followed by at least two different
symbols (a byte, or the end), by length x occurrences among distinct pretokens. This is the seed of
the `tokenizers` library. It omits any word, however frequent, that no longer pretoken continues.
`branching+words`: the branching seed, then every pretoken of at most `MAX_PIECE_BYTES` that occurs
at least twice.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from tokclaims.data.pretokens.alphabet import BYTES
from tokclaims.data.pretokens.counts import BYTE_TO_TOKEN_ID, PretokenCounts, merge_counts
from tokclaims.engine.jit import inline, kernel, resize_array
from tokclaims.tokenisers.recipes import MAX_SEED_PIECES, SeedVocabulary

BYTE_PIECE_COUNT = 256  # the bytes are the first pieces of every seed, and are never pruned
MAX_PIECE_BYTES = 16

# The seed size that a frequent seed aims for, as a multiple of the vocabulary size.
_CANDIDATES_PER_PIECE = 6

_END_SYMBOL = 0  # follows each pretoken; a byte's symbol is its token id plus one
_SCORE_HISTOGRAM_SIZE = 1 << 16
_MAX_INSERTION_SORT_SIZE = 24

_SUFFIX_DTYPE = np.dtype([("start", "i4"), ("weight_index", "i4")])
_CANDIDATE_DTYPE = np.dtype([("score", "i8"), ("start", "i4"), ("length", "i4")])
# The suffixes[start:stop], which share their first `prefix_length` symbols.
_GROUP_DTYPE = np.dtype([("start", "i8"), ("stop", "i8"), ("prefix_length", "i8")])
_COUNTERS_DTYPE = np.dtype(
    [
        ("stack_size", "i8"),
        ("candidate_count", "i8"),
        ("min_score", "i8"),  # a candidate with a lower score is discarded
        ("above_min_score_count", "i8"),  # candidates with a strictly higher score
    ]
)


class SeedPieces(NamedTuple):
    """A seed's pieces, including the 256 bytes, sorted by their ByteLevel characters."""

    strings: PretokenCounts  # `counts` holds each piece's score
    ids: np.ndarray  # each piece's index in seed order: the bytes, then by descending score

    def select_pieces(self, ids: np.ndarray) -> PretokenCounts:
        """Return the pieces with the seed ids `ids`, in that order."""
        id_to_row = np.empty_like(self.ids)
        id_to_row[self.ids] = np.arange(len(id_to_row))
        return self.strings.take_rows(id_to_row[ids])


class SubstringFilter(NamedTuple):
    """The criteria that a substring must meet to be a candidate."""

    limit: int = MAX_SEED_PIECES  # the maximum number of candidates
    branching: bool = False
    max_length: int = MAX_PIECE_BYTES
    min_count: int = 2
    require_two_positions: bool = False  # it must occur at least twice among distinct pretokens
    min_score: int = 0


class _SuffixSortState(NamedTuple):
    """The state of a depth-first MSD radix sort of the suffixes of all distinct pretokens."""

    symbols: np.ndarray  # uint16 (bytes + pretokens,)
    weights: np.ndarray  # int64: the distinct pretoken counts, ascending
    suffixes: np.ndarray  # _SUFFIX_DTYPE (bytes,)
    scratch: np.ndarray  # _SUFFIX_DTYPE (bytes,)
    next_symbols: np.ndarray  # uint16 (bytes,): each suffix's symbol after its group's prefix
    bucket_offsets: np.ndarray  # int64 (258,)
    group_stack: np.ndarray  # _GROUP_DTYPE (257 * max_length,)
    score_histogram: np.ndarray  # int64 (_SCORE_HISTOGRAM_SIZE,): candidates with each score
    counters: np.ndarray  # _COUNTERS_DTYPE (1,)
    criteria: SubstringFilter


def build_seed(
    pretokens: PretokenCounts, kind: SeedVocabulary, limit: int = MAX_SEED_PIECES
) -> SeedPieces:
    """Build a complete or branching seed. `limit` excludes the bytes and any added words."""
    criteria = SubstringFilter(limit, branching=kind.startswith("branching"))
    seed = find_substrings(pretokens, criteria)
    if kind != "branching+words":
        return seed
    is_word = (np.diff(pretokens.offsets) <= MAX_PIECE_BYTES) & (pretokens.counts >= 2)
    return extend_seed(seed, pretokens.take_rows(np.flatnonzero(is_word)))


def build_frequent_seeds(
    pretokens: PretokenCounts, targets: Sequence[int], limit: int = MAX_SEED_PIECES
) -> list[tuple[int, SeedPieces]]:
    """Return (minimum count, the seed of the pieces with that count) for each of `targets`.

    While whole rare words are in the vocabulary, their substrings are unused and get pruned
    irreversibly. So a piece must occur five times as often as a rare pretoken, or as near to that
    as leaves enough candidates. A rare pretoken occurs once, or twice if documents are duplicated.
    """
    counts = pretokens.counts
    rare_count = int(np.quantile(counts, 0.3, method="lower")) if counts.size else 1

    @cache
    def get_seed(min_count: int) -> SeedPieces:
        return find_substrings(pretokens, SubstringFilter(limit, min_count=min_count))

    def choose_min_count(target: int) -> int:
        for multiple in (5, 4, 3, 2):
            required_size = target if multiple == 2 else _CANDIDATES_PER_PIECE * target
            if len(get_seed(multiple * rare_count).ids) >= min(required_size, limit):
                return multiple * rare_count
        return 2

    return [(min_count, get_seed(min_count)) for min_count in map(choose_min_count, targets)]


def find_substrings(pretokens: PretokenCounts, criteria: SubstringFilter) -> SeedPieces:
    """Return the bytes and the highest-scoring substrings that meet `criteria`.

    Of two substrings with equal scores, the lexicographically greater ranks first.
    """
    state = _init_suffix_sort(pretokens, criteria)
    candidates = np.empty(1 << 16, _CANDIDATE_DTYPE)
    while not _find_candidates(state, candidates):
        candidates = resize_array(candidates, 2 * len(candidates))
    counters = state.counters[0]
    candidates = candidates[: counters["candidate_count"]]
    candidates = candidates[candidates["score"] >= counters["min_score"]]
    best_indices = np.argsort(candidates["score"], kind="stable")[::-1][: criteria.limit]
    ranks = np.full(len(candidates), -1)
    ranks[best_indices] = np.arange(len(best_indices))
    return _add_byte_pieces(
        pretokens, state.symbols, candidates=candidates[ranks >= 0], ranks=ranks[ranks >= 0]
    )


def extend_seed(seed: SeedPieces, words: PretokenCounts) -> SeedPieces:
    """Append the `words` that are not in `seed`. All scores are 0, for the caller to recount."""
    # Summing counts deduplicates. A piece's count is its id + 1 and a word's is 2**32, so after
    # truncation to 32 bits an existing piece keeps its id, and a new word gets -1.
    numbered_pieces = replace(seed.strings, counts=seed.ids.astype(np.int64) + 1)
    marked_words = replace(words, counts=np.full(len(words.counts), 1 << 32))
    union = merge_counts([numbered_pieces, marked_words]).to_sorted()
    ids = (union.counts - 1).astype(np.int32)
    ids[ids < 0] = np.arange(len(seed.ids), len(ids))
    return SeedPieces(replace(union, counts=np.zeros_like(union.counts)), ids)


def build_seed_from_pieces(pieces: Sequence[bytes]) -> SeedPieces:
    """Return a seed of the bytes followed by `pieces`, which must be distinct and not bytes."""
    all_pieces = [bytes([byte]) for byte in BYTES] + list(pieces)
    piece_to_id = {piece: piece_id for piece_id, piece in enumerate(all_pieces)}
    strings = PretokenCounts.from_dict(piece_to_id).to_sorted()
    return SeedPieces(strings, strings.counts.astype(np.int32))


def _init_suffix_sort(pretokens: PretokenCounts, criteria: SubstringFilter) -> _SuffixSortState:
    """Return a state whose stack holds one group of all suffixes, with the empty prefix."""
    byte_count = int(pretokens.offsets[-1])
    byte_symbols = BYTE_TO_TOKEN_ID[pretokens.text[:byte_count]].astype(np.uint16) + 1
    symbols = np.insert(byte_symbols, pretokens.offsets[1:], _END_SYMBOL)
    del byte_symbols  # lowers the peak memory
    counts = np.ones_like(pretokens.counts) if criteria.branching else pretokens.counts
    weights = np.unique(counts)
    weight_indices = np.searchsorted(weights, counts)
    suffixes = np.empty(byte_count, _SUFFIX_DTYPE)
    suffixes["start"] = np.flatnonzero(symbols)
    suffixes["weight_index"] = np.repeat(weight_indices, np.diff(pretokens.offsets))
    group_stack = np.zeros(257 * criteria.max_length, _GROUP_DTYPE)
    group_stack["stop"][0] = byte_count
    counters = np.zeros(1, _COUNTERS_DTYPE)
    counters["stack_size"] = 1
    counters["min_score"] = min(criteria.min_score, _SCORE_HISTOGRAM_SIZE - 2)
    return _SuffixSortState(
        symbols=symbols,
        weights=weights,
        suffixes=suffixes,
        scratch=np.empty_like(suffixes),
        next_symbols=np.empty(byte_count, np.uint16),
        bucket_offsets=np.empty(258, np.int64),
        group_stack=group_stack,
        score_histogram=np.zeros(_SCORE_HISTOGRAM_SIZE, np.int64),
        counters=counters,
        criteria=criteria,
    )


def _add_byte_pieces(
    pretokens: PretokenCounts, symbols: np.ndarray, candidates: np.ndarray, ranks: np.ndarray
) -> SeedPieces:
    """Insert the 256 bytes among the sorted `candidates`, which are spans of `symbols`."""
    alphabet = np.frombuffer(BYTES, np.uint8)
    weights = np.repeat(pretokens.counts, np.diff(pretokens.offsets))
    byte_counts = np.bincount(pretokens.text[: pretokens.offsets[-1]], weights, 256)[alphabet]
    byte_rows = np.searchsorted(symbols[candidates["start"]], np.arange(1, 257))
    # The alphabet is appended to the text, so that a byte that never occurs also has a span.
    symbol_to_byte = np.insert(alphabet, _END_SYMBOL, 0)
    text = np.concatenate((symbol_to_byte[symbols], alphabet))
    byte_starts = len(symbols) + np.arange(256)
    strings = PretokenCounts.gather_spans(
        text,
        np.insert(candidates["start"].astype(np.int64), byte_rows, byte_starts),
        lengths=np.insert(candidates["length"], byte_rows, 1),
        counts=np.insert(candidates["score"], byte_rows, byte_counts),
        raw_bytes=0,
    )
    ids = np.insert(ranks + BYTE_PIECE_COUNT, byte_rows, np.arange(BYTE_PIECE_COUNT))
    return SeedPieces(strings, ids.astype(np.int32))


@inline
def _sort_group(state: _SuffixSortState, start: int, stop: int) -> None:
    """Stably sort suffixes `start` to `stop` by next symbol, by insertion or counting sort."""
    suffixes = state.suffixes[start:stop]
    next_symbols = state.next_symbols[start:stop]
    scratch = state.scratch
    if len(suffixes) <= _MAX_INSERTION_SORT_SIZE:
        for i in range(1, len(suffixes)):
            scratch[0] = suffixes[i]  # a copy: a local variable would be a view of the record
            symbol = next_symbols[i]
            while i and next_symbols[i - 1] > symbol:
                suffixes[i] = suffixes[i - 1]
                next_symbols[i] = next_symbols[i - 1]
                i -= 1
            suffixes[i] = scratch[0]
            next_symbols[i] = symbol
        return
    bucket_offsets = state.bucket_offsets
    for symbol in range(258):
        bucket_offsets[symbol] = 0
    for symbol in next_symbols:
        bucket_offsets[symbol + 1] += 1
    for symbol in range(257):
        bucket_offsets[symbol + 1] += bucket_offsets[symbol]
    for i in range(len(suffixes)):
        scratch[np.uint64(bucket_offsets[next_symbols[i]])] = suffixes[i]
        bucket_offsets[next_symbols[i]] += 1
    symbol = 0
    for i in range(len(suffixes)):
        while bucket_offsets[symbol] <= i:
            symbol += 1
        suffixes[i] = scratch[i]
        next_symbols[i] = symbol


@inline
def _record_candidate(
    state: _SuffixSortState, candidates: np.ndarray, start: int, length: int, weight: int
) -> None:
    """Append a substring to `candidates`, unless `limit` candidates already score higher."""
    counters = state.counters[0]
    score = length * weight
    if length < 2 or score < counters.min_score:
        return
    candidate = candidates[counters.candidate_count]
    candidate.score = score
    candidate.start = start
    candidate.length = length
    counters.candidate_count += 1
    counters.above_min_score_count += score > counters.min_score
    state.score_histogram[min(score, _SCORE_HISTOGRAM_SIZE - 1)] += 1
    while (
        counters.above_min_score_count >= state.criteria.limit
        and counters.min_score < _SCORE_HISTOGRAM_SIZE - 2
    ):
        counters.min_score += 1
        counters.above_min_score_count -= state.score_histogram[counters.min_score]


@kernel
def _find_candidates(state: _SuffixSortState, candidates: np.ndarray) -> bool:
    """Append the substrings that meet `state.criteria` to `candidates`, in lexicographic order.

    Returns False if `candidates` is full; the caller enlarges it and calls again to resume.

    candidates: _CANDIDATE_DTYPE (capacity,), output. See `_SuffixSortState` for its arrays.

    Example: {b"abc": 1, b"abd": 2} with the default criteria gives "ab" (score 6), "abd" (6) and
    "bd" (4). "abc" and "bc" occur only once.
    """
    suffixes = state.suffixes
    next_symbols = state.next_symbols
    criteria = state.criteria
    counters = state.counters[0]
    while counters.stack_size:
        if counters.candidate_count == len(candidates):
            return False
        counters.stack_size -= 1
        group = state.group_stack[counters.stack_size]
        start, stop = group.start, group.stop
        length = group.prefix_length
        weight = 0
        is_branching = False
        for i in range(start, stop):
            suffix = suffixes[np.uint64(i)]
            next_symbols[np.uint64(i)] = state.symbols[np.uint64(suffix.start + length)]
            is_branching |= next_symbols[np.uint64(i)] != next_symbols[start]
            weight += state.weights[np.uint64(suffix.weight_index)]
        if weight < criteria.min_count or weight * criteria.max_length < counters.min_score:
            continue
        if is_branching or not criteria.branching:
            _record_candidate(
                state, candidates, start=suffixes[start].start, length=length, weight=weight
            )
        if length == criteria.max_length:
            continue
        if is_branching:
            _sort_group(state, start, stop)
        # Push the subgroups in reverse, so that they are popped in lexicographic order.
        while stop > start and next_symbols[stop - 1] != _END_SYMBOL:
            child_start = stop - 1 if is_branching else start
            while child_start > start and next_symbols[child_start - 1] == next_symbols[stop - 1]:
                child_start -= 1
            is_frequent = state.weights[suffixes[child_start].weight_index] >= criteria.min_count
            if stop - child_start > 1 or (is_frequent and not criteria.require_two_positions):
                child = state.group_stack[counters.stack_size]
                child.start, child.stop = child_start, stop
                child.prefix_length = length + 1
                counters.stack_size += 1
            stop = child_start
    return True
