"""Rounding of the relaxation's fractional solution to a vocabulary."""

from typing import NamedTuple

import numpy as np

from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.tokenisers.recipes import Recipe
from tokclaims.tokenisers.top_down.lattice import (
    Lattice,
    build_lattice,
    copy_lattice,
    filter_lattice,
)
from tokclaims.tokenisers.top_down.pruning import prune_lattice
from tokclaims.tokenisers.top_down.seeds import BYTE_PIECE_COUNT, build_seed_from_pieces
from tokclaims.tokenisers.top_down.segmenting import compute_viterbi_counts

_PRUNING_RECIPE = Recipe("top-down", "compression", rate="1")
_SURPLUS_PERCENTS = (0, 5, 10)


class _PrunedPool(NamedTuple):
    seed_ids: np.ndarray
    counts: np.ndarray  # the Viterbi count of each of `seed_ids`
    token_count: float


def round_solution(
    pretokens: PretokenCounts,
    ranked_pieces: PretokenCounts,
    greedy_pieces: PretokenCounts,
    budget: int,
) -> list[bytes]:
    """Prune several pools to `budget` pieces, and return the one that gives the fewest tokens.

    The pools are the first `budget` of `ranked_pieces`, with each of `_SURPLUS_PERCENTS` more;
    `greedy_pieces`, so that the result is never worse than those; and the union of both. The result
    has the bytes first, and then the pieces by descending count. `pretokens` must be sorted.
    """
    greedy_list = list(greedy_pieces.as_dict())
    pieces = list(dict.fromkeys([*ranked_pieces.as_dict(), *greedy_list]))
    piece_to_id = {piece: piece_id for piece_id, piece in enumerate(pieces, BYTE_PIECE_COUNT)}
    greedy_ids = np.array([piece_to_id[piece] for piece in greedy_list], int)
    seed = build_seed_from_pieces(pieces)
    lattice = build_lattice(pretokens, seed)
    pools = [
        np.arange(BYTE_PIECE_COUNT + budget * (100 + surplus) // 100)
        for surplus in _SURPLUS_PERCENTS
    ]
    pools += [np.union1d(pools[0], greedy_ids), np.union1d(np.arange(BYTE_PIECE_COUNT), greedy_ids)]
    best = min(
        (_prune_pool(lattice, pool_ids, BYTE_PIECE_COUNT + budget) for pool_ids in pools),
        key=lambda pool: (-len(pool.seed_ids), pool.token_count),  # a full vocabulary comes first
    )
    best.counts[:BYTE_PIECE_COUNT] = np.inf
    order = np.argsort(-best.counts, kind="stable")
    return list(seed.select_pieces(best.seed_ids[order]).as_dict())


def _prune_pool(lattice: Lattice, pool_ids: np.ndarray, target: int) -> _PrunedPool:
    """Prune the pieces `pool_ids` of an unfiltered `lattice` to `target`, leaving it unchanged."""
    all_ids = lattice.seed_ids
    pool_lattice = filter_lattice(copy_lattice(lattice), np.isin(all_ids, pool_ids))
    seed_ids = prune_lattice(
        _PRUNING_RECIPE, pool_lattice, initial_counts=np.ones(len(all_ids)), targets=[target]
    )[target].seed_ids
    counts = compute_viterbi_counts(lattice, np.where(np.isin(all_ids, seed_ids), -1.0, -np.inf))
    return _PrunedPool(seed_ids, counts[seed_ids], counts.sum())
