"""Selection of the candidate pieces that the relaxation chooses among."""

from typing import NamedTuple

import numpy as np

from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.tokenisers.convex.graph import MAX_PRETOKEN_BYTES, SegmentationGraph, build_graph
from tokclaims.tokenisers.top_down import seeds
from tokclaims.tokenisers.top_down.lattice import build_lattice, filter_lattice
from tokclaims.tokenisers.top_down.seeds import BYTE_PIECE_COUNT
from tokclaims.tokenisers.top_down.segmenting import count_occurrences

# These limit memory. A corpus that exceeds them gets a looser bound.
MAX_PIECES = 6_000_000
MAX_OCCURRENCES = 120_000_000

# A candidate's minimum saving, as a fraction of the greedy estimate of the budget multiplier. The
# optimal multiplier is usually 0.75 to 0.9 of that estimate.
_MIN_SAVING_RATIO = 0.6
_MAX_UNFILTERED_BYTES = 100_000  # of distinct pretokens; up to this, there is no minimum saving


class CandidateSet(NamedTuple):
    graph: SegmentationGraph  # of the pretokens of at most MAX_PRETOKEN_BYTES
    max_excluded_saving: float  # no excluded piece could save more tokens than this
    seed: seeds.SeedPieces
    seed_ids: np.ndarray  # of the graph's pieces

    def select_top_pieces(self, thresholds: np.ndarray, max_count: int) -> PretokenCounts:
        """Return up to `max_count` multi-byte pieces, by descending `thresholds`."""
        top_indices = np.argsort(-thresholds, kind="stable")[:max_count]
        return self.seed.select_pieces(self.seed_ids[BYTE_PIECE_COUNT:][top_indices])


def select_candidates(
    pretokens: PretokenCounts, budget_multiplier: float, min_count: int = 1
) -> CandidateSet:
    """Select the pieces of any length whose saving could come near `budget_multiplier` tokens.

    `pretokens` must be sorted. A piece that occurs in only one pretoken saves no more than that
    whole pretoken would. So the candidates are the whole pretokens, and the substrings that occur
    at least twice among distinct pretokens. Each has a corpus count of at least `min_count`.
    """
    is_short = np.diff(pretokens.offsets) <= MAX_PRETOKEN_BYTES
    pretokens = pretokens.take_rows(np.flatnonzero(is_short))
    is_large = pretokens.offsets[-1] > _MAX_UNFILTERED_BYTES
    saving_cutoff = _MIN_SAVING_RATIO * budget_multiplier if is_large else 0
    criteria = seeds.SubstringFilter(
        limit=MAX_PIECES,
        max_length=MAX_PRETOKEN_BYTES,
        min_count=min_count,
        require_two_positions=True,
        min_score=int(saving_cutoff),
    )
    seed = seeds.find_substrings(pretokens, criteria)
    if len(seed.ids) == BYTE_PIECE_COUNT + MAX_PIECES:
        saving_cutoff = max(saving_cutoff, seed.strings.counts[seed.ids >= BYTE_PIECE_COUNT].min())
    pretoken_savings = pretokens.counts * (np.diff(pretokens.offsets) - 1)
    is_candidate = (pretoken_savings > saving_cutoff) & (pretokens.counts >= min_count)
    seed = seeds.extend_seed(seed, pretokens.take_rows(np.flatnonzero(is_candidate)))

    lattice = build_lattice(pretokens, seed)
    savings = count_occurrences(lattice, in_corpus=True) * (lattice.pieces["length"] - 1)
    edge_counts = count_occurrences(lattice, in_corpus=False)
    if edge_counts[savings > saving_cutoff].sum() > MAX_OCCURRENCES:
        order = np.argsort(-savings, kind="stable")
        first_excluded = np.searchsorted(np.cumsum(edge_counts[order]), MAX_OCCURRENCES, "right")
        saving_cutoff = savings[order[first_excluded]]
    keep_mask = savings > saving_cutoff
    keep_mask[:BYTE_PIECE_COUNT] = True
    lattice = filter_lattice(lattice, keep_mask)
    return CandidateSet(
        graph=build_graph(lattice),
        max_excluded_saving=float(saving_cutoff),
        seed=seed,
        seed_ids=lattice.seed_ids,
    )
