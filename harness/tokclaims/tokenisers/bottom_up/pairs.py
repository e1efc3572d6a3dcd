"""The corpus during a bottom-up search: pair counts, pair positions and the merge operation.

Each byte of each distinct pretoken has a cell. A token's first cell stores the index of the pair
that it forms with the next token, so merging needs no hashing. A span that no merge has crossed is
segmented as it would be in isolation, so no two merges produce the same string. Each pair is
therefore created by one merge, the one that creates its newer token, and its count then only falls.
"""

from typing import NamedTuple

import numpy as np

from tokclaims.data.pretokens.counts import BYTE_TO_TOKEN_ID, PretokenCounts
from tokclaims.engine.jit import inline, kernel, prefetch, to_int64

MIN_PAIR_COUNT = 2
BYTE_PAIR_COUNT = 256 * 256

# In a token's first cell, `pair` is a pair index, or _NO_PAIR for a pretoken's last token. In the
# last cell of a token of two or more bytes, it is minus the token's length.
_CELL_DTYPE = np.dtype([("pair", "i4"), ("weight_index", "i4")])
_NO_PAIR = -1
_PAIR_DTYPE = np.dtype(
    [
        ("count", "i8"),
        ("left", "i4"),
        ("right", "i4"),
        ("position_offset", "i8"),
        ("position_count", "i4"),
        ("version", "i4"),
    ]
)
# `pair_as_left` and `pair_as_right` index the pairs that a token forms with the newest token.
_TOKEN_DTYPE = np.dtype(
    [("count", "i8"), ("length", "i8"), ("pair_as_left", "i4"), ("pair_as_right", "i4")]
)
_TOTALS_DTYPE = np.dtype(
    [(name, "i8") for name in ("token_count", "vocab_size", "pair_count", "position_count")]
)
_PREFETCH_DISTANCE = 12


class Segmentation(NamedTuple):
    """The current segmentation of the distinct pretokens. A position is an index into `cells`."""

    cells: np.ndarray  # _CELL_DTYPE (bytes + 1,): cell 0 is a sentinel
    weights: np.ndarray  # int64: the distinct pretoken counts, ascending
    pairs: np.ndarray  # _PAIR_DTYPE (pair capacity,)
    #: int32: one ascending slice for each pair, of its positions when it was created. Some may
    #: have become stale since.
    positions: np.ndarray
    tokens: np.ndarray  # _TOKEN_DTYPE (vocab size,)
    totals: np.ndarray  # _TOTALS_DTYPE (1,)
    new_occurrences: np.ndarray  # int32 (capacity, 2): scratch, the (pair, position) a merge forms
    overlapping: bool  # whether "aaa" contains the pair (a, a) twice


def build_byte_segmentation(
    pretokens: PretokenCounts, vocab_size: int, overlapping: bool
) -> Segmentation:
    """Segment `pretokens` into single bytes, with capacity for `vocab_size` tokens."""
    byte_count = int(pretokens.offsets[-1])
    weights = np.unique(pretokens.counts)
    corpus = Segmentation(
        cells=np.empty(byte_count + 1, _CELL_DTYPE),
        weights=weights,
        pairs=np.zeros(2 * BYTE_PAIR_COUNT + byte_count // 3, _PAIR_DTYPE),
        # Under `byte_count` occurrences are ever merged, and each forms at most two more.
        positions=np.empty(3 * byte_count + _PREFETCH_DISTANCE, np.int32),
        tokens=np.zeros(vocab_size, _TOKEN_DTYPE),
        totals=np.zeros(1, _TOTALS_DTYPE),
        new_occurrences=np.empty((0, 2), np.int32),
        overlapping=overlapping,
    )
    _count_byte_pairs(
        corpus,
        text=pretokens.text,
        offsets=pretokens.offsets,
        weight_indices=np.searchsorted(weights, pretokens.counts),
    )
    max_position_count = int(corpus.pairs["position_count"][:BYTE_PAIR_COUNT].max())
    return corpus._replace(new_occurrences=np.empty((2 * max_position_count, 2), np.int32))


@kernel
def _count_byte_pairs(
    corpus: Segmentation, text: np.ndarray, offsets: np.ndarray, weight_indices: np.ndarray
) -> None:
    """Initialise `corpus` with one token for each byte. Pair (a, b) has index 256 * a + b.

    text: uint8 (bytes + padding,). offsets: int64 (pretokens + 1,).
    weight_indices: int64 (pretokens,), into `corpus.weights`.

    Example: {b"aaab": 2} has 8 tokens. Pair (a, b) has count 2 and position 3. Pair (a, a) has
    positions 1 and 2, and count 4 if `corpus.overlapping`, or else 2.
    """
    cells = corpus.cells
    pairs = corpus.pairs
    totals = corpus.totals[0]
    cells[0].pair = _NO_PAIR
    for row in range(len(weight_indices)):
        weight = corpus.weights[weight_indices[row]]
        skip_self_pair = False
        for offset in range(offsets[row], offsets[row + 1]):
            left = BYTE_TO_TOKEN_ID[text[np.uint64(offset)]]
            right = BYTE_TO_TOKEN_ID[text[np.uint64(offset + 1)]]
            corpus.tokens[left].count += weight
            cell = cells[np.uint64(offset + 1)]
            cell.pair = _NO_PAIR
            cell.weight_index = weight_indices[row]
            if offset + 1 < offsets[row + 1]:
                cell.pair = 256 * left + right
                pair = pairs[np.uint64(cell.pair)]
                pair.position_count += 1
                pair.count += 0 if skip_self_pair and left == right else weight
                skip_self_pair = left == right and not (skip_self_pair or corpus.overlapping)
    for token in range(256):
        corpus.tokens[token].length = 1
        totals.token_count += corpus.tokens[token].count
    for pair_index in range(BYTE_PAIR_COUNT):
        pairs[pair_index].left, pairs[pair_index].right = pair_index >> 8, pair_index & 255
    totals.vocab_size = 256
    totals.pair_count = BYTE_PAIR_COUNT
    _reserve_positions(corpus, to_int64(0))
    for position in range(len(cells)):
        if cells[position].pair != _NO_PAIR:
            _record_position(corpus, to_int64(cells[position].pair), position)


@inline
def _reserve_positions(corpus: Segmentation, first_new_pair: int) -> None:
    """Give each pair from `first_new_pair` on an empty slice of `corpus.positions` to fill."""
    totals = corpus.totals[0]
    for pair in corpus.pairs[first_new_pair : totals.pair_count]:
        pair.position_offset = totals.position_count
        totals.position_count += pair.position_count
        pair.position_count = 0


@inline
def _record_position(corpus: Segmentation, pair_index: int, position: int) -> None:
    pair = corpus.pairs[np.uint64(pair_index)]
    corpus.positions[np.uint64(pair.position_offset + pair.position_count)] = position
    pair.position_count += 1


@inline
def _remove_pair_occurrence(
    corpus: Segmentation, position: int, weight: int, direction: int
) -> None:
    """Subtract `weight` from the count of the pair at `position`.

    A run of equal tokens loses a disjoint self-pair only if its length is even. `direction` is -1
    or 1: the side of `position` on which such a run continues.
    """
    cells = corpus.cells
    pair_index = cells[np.uint64(position)].pair
    pair = corpus.pairs[np.uint64(pair_index)]
    is_even = True
    if not corpus.overlapping and pair.left == pair.right:
        stride = direction * corpus.tokens[pair.left].length
        while position + stride > 0 and cells[position + stride].pair == pair_index:
            position += stride
            is_even = not is_even
    pair.count -= weight if is_even else 0


@inline
def _add_pair_occurrence(
    corpus: Segmentation,
    pair_index: int,
    first_new_pair: int,
    left: int,
    right: int,
    position: int,
    weight: int,
    occurrence_index: int,
) -> int:
    """Count the pair (`left`, `right`) at `position`, and return its index.

    A `pair_index` below `first_new_pair` is stale, from an earlier merge, so a pair is allocated.
    The occurrence is stored in row `occurrence_index` of `corpus.new_occurrences`.
    """
    totals = corpus.totals[0]
    if pair_index < first_new_pair:
        pair_index = totals.pair_count
        totals.pair_count += 1
        new_pair = corpus.pairs[pair_index]
        new_pair.left, new_pair.right = left, right
        new_pair.count = 0
        new_pair.position_count = 0
        new_pair.version = 0
    pair = corpus.pairs[np.uint64(pair_index)]
    pair.count += weight
    pair.position_count += 1
    corpus.cells[np.uint64(position)].pair = pair_index
    corpus.new_occurrences[occurrence_index, 0] = pair_index
    corpus.new_occurrences[occurrence_index, 1] = position
    return pair_index


@inline
def has_pair_capacity(corpus: Segmentation, pair_index: int) -> bool:
    """Return whether `corpus.pairs` can hold every pair that merging `pair_index` might create."""
    totals = corpus.totals[0]
    max_new_pairs = 2 * min(corpus.pairs[pair_index].position_count, totals.vocab_size + 1)
    return totals.pair_count + max_new_pairs <= len(corpus.pairs)


@inline
def merge_pair(corpus: Segmentation, pair_index: int) -> None:
    """Replace every occurrence of pair `pair_index` with a new token, from left to right."""
    cells = corpus.cells
    pairs = corpus.pairs
    tokens = corpus.tokens
    totals = corpus.totals[0]
    pair = pairs[pair_index]
    new_token = totals.vocab_size
    first_new_pair = totals.pair_count
    left_length = tokens[pair.left].length
    length = left_length + tokens[pair.right].length
    positions = corpus.positions[pair.position_offset :]
    for i in range(min(pair.position_count, _PREFETCH_DISTANCE)):
        prefetch(cells, positions[i])
    merged_count = 0
    occurrence_count = to_int64(0)
    skip_self_pair = False
    for i in range(pair.position_count):
        prefetch(cells, positions[i + _PREFETCH_DISTANCE])
        position = to_int64(positions[i])
        cell = cells[np.uint64(position)]
        if cell.pair != pair_index:  # a stale position
            continue
        weight = corpus.weights[np.uint64(cell.weight_index)]
        merged_count += weight

        # Replace the pair formed with the previous token.
        previous_position = position + min(cells[np.uint64(position - 1)].pair, -1)
        previous_pair = cells[np.uint64(previous_position)].pair
        if previous_pair == _NO_PAIR:
            skip_self_pair = False
        else:
            left = to_int64(pairs[np.uint64(previous_pair)].left)
            _remove_pair_occurrence(corpus, previous_position, weight, direction=to_int64(-1))
            neighbour = tokens[np.uint64(left)]
            neighbour.pair_as_left = _add_pair_occurrence(
                corpus,
                pair_index=neighbour.pair_as_left,
                first_new_pair=first_new_pair,
                left=left,
                right=new_token,
                position=previous_position,
                weight=0 if skip_self_pair and left == new_token else weight,
                occurrence_index=occurrence_count,
            )
            occurrence_count += 1
            skip_self_pair = left == new_token and not (skip_self_pair or corpus.overlapping)

        # Replace the pair formed with the next token.
        right_position = position + left_length
        next_pair = cells[np.uint64(right_position)].pair
        cell.pair = _NO_PAIR
        if next_pair != _NO_PAIR:
            right = to_int64(pairs[np.uint64(next_pair)].right)
            if next_pair != pair_index:
                _remove_pair_occurrence(corpus, right_position, weight, direction=to_int64(1))
            neighbour = tokens[np.uint64(right)]
            neighbour.pair_as_right = _add_pair_occurrence(
                corpus,
                pair_index=neighbour.pair_as_right,
                first_new_pair=first_new_pair,
                left=new_token,
                right=right,
                position=position,
                weight=weight,
                occurrence_index=occurrence_count,
            )
            occurrence_count += 1
        cells[np.uint64(right_position)].pair = -length
        cells[np.uint64(position + length - 1)].pair = -length

    _reserve_positions(corpus, first_new_pair)
    occurrences = corpus.new_occurrences
    for i in range(occurrence_count):
        _record_position(corpus, to_int64(occurrences[i, 0]), to_int64(occurrences[i, 1]))
    pair.count = 0
    tokens[pair.left].count -= merged_count
    tokens[pair.right].count -= merged_count
    tokens[new_token].count = merged_count
    tokens[new_token].length = length
    totals.token_count -= merged_count
    totals.vocab_size += 1
