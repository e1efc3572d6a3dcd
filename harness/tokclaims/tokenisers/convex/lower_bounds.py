"""A lower bound on the token count of any vocabulary of a given size, by weak duality.

For any non-negative dual variables, a vocabulary's token count is the cost of its paths minus the
dual variables on those paths. No path costs less than the shortest, and k pieces contribute at most
the k largest piece dual sums. So the bound is valid for any dual variables; optimising them only
tightens it. `relaxation` defines the terms.
"""

import math
from collections.abc import Callable

import numpy as np

from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.engine.jit import kernel
from tokclaims.tokenisers.convex.candidates import CandidateSet, select_candidates
from tokclaims.tokenisers.convex.graph import CHUNK_NODES, SegmentationGraph
from tokclaims.tokenisers.convex.greedy import compute_greedy_solution
from tokclaims.tokenisers.convex.relaxation import solve_relaxation
from tokclaims.tokenisers.convex.sweeps import compute_min_path_costs
from tokclaims.tokenisers.top_down.seeds import BYTE_PIECE_COUNT
from tokclaims.tokenisers.trainer import prepare_training_counts

_ROUNDING_TOLERANCE = 1e-9  # relative; far above the rounding error of a float64 sum


def compute_lower_bound(
    pretokens: PretokenCounts,
    size: int,
    progress: Callable[[int, int], None] = lambda completed, total: None,
) -> int:
    """Return a lower bound on the tokens of `pretokens` under any vocabulary of `size` entries.

    A special token counts as one token, and so does a pretoken over `MAX_PRETOKEN_BYTES`.
    """
    training_counts = prepare_training_counts(pretokens, [size]).to_sorted()
    budget = size - pretokens.pretokeniser_config.min_vocab_size
    multiplier = compute_greedy_solution(training_counts, budget).budget_multiplier
    if budget:
        candidates = select_candidates(training_counts, multiplier)
    else:
        candidates = select_candidates(training_counts, 0, min_count=2**62)  # only the bytes
    solution = solve_relaxation(
        candidates.graph,
        budget,
        initial_multiplier=multiplier,
        min_multiplier=candidates.max_excluded_saving,
        progress=progress,
    )
    excluded_count = int(pretokens.counts.sum() - candidates.graph.counts.sum())
    return excluded_count + evaluate_dual_bound(candidates, solution.dual_variables, budget)


def evaluate_dual_bound(candidates: CandidateSet, dual_variables: np.ndarray, budget: int) -> int:
    """Return the bound that `dual_variables` give for the pretokens of `candidates.graph`.

    Each occurrence of an excluded piece implicitly has a dual variable equal to its saving. The
    piece then shortens no path, and its dual sum is at most `candidates.max_excluded_saving`.
    """
    graph = candidates.graph
    piece_count = len(graph.piece_offsets) - 1 - BYTE_PIECE_COUNT
    path_costs = np.empty(len(graph.counts))
    piece_dual_sums = np.zeros(piece_count + budget)  # the padding stands for excluded pieces
    _accumulate_dual_terms(
        graph,
        dual_variables,
        min_costs=np.empty(CHUNK_NODES),
        path_costs=path_costs,
        piece_dual_sums=piece_dual_sums,
    )
    largest_sums = np.maximum(
        np.sort(piece_dual_sums)[piece_count:], candidates.max_excluded_saving
    )
    bound = float(path_costs.sum()) * (1 - _ROUNDING_TOLERANCE) - float(largest_sums.sum())
    return max(math.ceil(bound), int(graph.counts.sum()))


@kernel
def _accumulate_dual_terms(
    graph: SegmentationGraph,
    dual_variables: np.ndarray,
    min_costs: np.ndarray,
    path_costs: np.ndarray,
    piece_dual_sums: np.ndarray,
) -> None:
    """Compute each pretoken's shortest path cost and each piece's dual sum, weighted by counts.

    dual_variables: float32 (edges,). min_costs: float64 (CHUNK_NODES,), scratch. Outputs:
    path_costs float64 (pretokens,); piece_dual_sums float64 (at least multi-byte pieces,), zeroed.

    Example: {b"abc": 5} with 0.5 on the edge of "ab" gives the path cost 5 * 2.5 = 12.5 and the
    dual sum 5 * 0.5 = 2.5.
    """
    for chunk in range(len(graph.chunk_edge_offsets) - 1):
        edges = slice(graph.chunk_edge_offsets[chunk], graph.chunk_edge_offsets[chunk + 1])
        start, stop = graph.chunk_pretoken_offsets[chunk], graph.chunk_pretoken_offsets[chunk + 1]
        compute_min_path_costs(
            graph.starts[edges],
            graph.stops[edges],
            last_nodes=graph.last_nodes[start:stop],
            dual_variables=dual_variables[edges],
            out=min_costs,
        )
        for pretoken in range(start, stop):
            path_costs[pretoken] = graph.counts[pretoken] * min_costs[graph.last_nodes[pretoken]]
    for piece_id in range(BYTE_PIECE_COUNT, len(graph.piece_offsets) - 1):
        for i in range(graph.piece_offsets[piece_id], graph.piece_offsets[piece_id + 1]):
            weighted_dual = graph.weights[i] * dual_variables[graph.piece_edges[i]]
            piece_dual_sums[piece_id - BYTE_PIECE_COUNT] += weighted_dual
