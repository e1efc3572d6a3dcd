"""The greedy solution, which initialises the relaxation and is a fallback when rounding.

It is normally TopDownComp's vocabulary. But TopDownComp's pieces have at most 16 bytes, which is
too few for runs such as "-----", and its pruning fails on text without words, such as DNA. Its
estimate of the budget multiplier is then wrong too, so BPE is used instead.
"""

from typing import NamedTuple

import numpy as np

from tokclaims.data.pretokens.alphabet import BYTES
from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.tokenisers.convex.graph import split_long_pretokens
from tokclaims.tokenisers.recipes import Recipe
from tokclaims.tokenisers.top_down.lattice import build_lattice
from tokclaims.tokenisers.top_down.pruning import prune_lattice
from tokclaims.tokenisers.top_down.seeds import (
    BYTE_PIECE_COUNT,
    build_frequent_seeds,
    build_seed_from_pieces,
)
from tokclaims.tokenisers.top_down.segmenting import compute_viterbi_counts
lazy from tokclaims.tokenisers.bottom_up import merging

# A piece's minimum count, as a fraction of the budget multiplier. A piece that saves enough tokens
# in fewer occurrences is often a phrase from a few documents.
_MIN_COUNT_RATIO = 0.5
_MAX_WORD_BYTES = 32
_MIN_NON_WORD_FRACTION = 0.01  # of the text's bytes; below this, BPE is not worth training
_MAX_TOKEN_RATIO = 0.95  # of BPE's tokens to TopDownComp's, above which TopDownComp is used


class GreedySolution(NamedTuple):
    pieces: PretokenCounts  # without the single bytes
    budget_multiplier: float  # an estimate: the tokens saved by the marginal piece
    min_count: int  # a piece with a lower count is rare


def compute_greedy_solution(pretokens: PretokenCounts, budget: int) -> GreedySolution:
    """Choose `budget` pieces for sorted `pretokens` by TopDownComp, or by BPE if clearly better."""
    target = BYTE_PIECE_COUNT + budget
    ((min_count, seed),) = build_frequent_seeds(pretokens, [target])
    result = prune_lattice(
        Recipe("top-down", "compression"),
        build_lattice(pretokens, seed),
        initial_counts=np.ones(len(seed.ids)),
        targets=[target],
    )[target]
    pieces = seed.select_pieces(result.seed_ids[BYTE_PIECE_COUNT:])
    multiplier = result.marginal_cost
    if budget and _has_non_word_text(pretokens):
        bpe_pieces, last_gain = _train_bpe(pretokens, budget)
        max_token_count = _MAX_TOKEN_RATIO * _count_tokens(pretokens, pieces)
        if _count_tokens(pretokens, bpe_pieces) <= max_token_count:
            pieces = bpe_pieces
            multiplier = last_gain
    return GreedySolution(pieces, multiplier, max(min_count, int(_MIN_COUNT_RATIO * multiplier)))


def _has_non_word_text(pretokens: PretokenCounts) -> bool:
    lengths = np.diff(pretokens.offsets)
    byte_counts = lengths * pretokens.counts
    non_word_bytes = byte_counts[lengths > _MAX_WORD_BYTES].sum()
    return bool(non_word_bytes > _MIN_NON_WORD_FRACTION * byte_counts.sum())


def _train_bpe(pretokens: PretokenCounts, budget: int) -> tuple[PretokenCounts, float]:
    """Return BPE's pieces, without the bytes, and the tokens saved by its last merge."""
    merges = merging.find_merges(
        Recipe("bottom-up", "compression"),
        split_long_pretokens(pretokens),  # keeps each piece within the lattice's length limit
        max_merges=budget,
        progress=lambda completed, total: None,
    )
    vocabulary = [bytes([byte]) for byte in BYTES]
    for left, right, _ in merges.tolist():
        vocabulary.append(vocabulary[left] + vocabulary[right])
    pieces = PretokenCounts.from_dict(dict.fromkeys(vocabulary[len(BYTES) :], 1))
    return pieces, float(merges["gain"][-1]) if len(merges) else 0.0


def _count_tokens(pretokens: PretokenCounts, pieces: PretokenCounts) -> float:
    lattice = build_lattice(pretokens, build_seed_from_pieces(list(pieces.as_dict())))
    return float(compute_viterbi_counts(lattice, np.full(len(lattice.pieces), -1.0)).sum())
