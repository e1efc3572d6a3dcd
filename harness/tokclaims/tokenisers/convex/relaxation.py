"""Projected dual ascent on the linear programming relaxation, with annealed smoothing.

The *budget* is the number of multi-byte pieces that the vocabulary may have. The *budget
multiplier* is that constraint's Lagrange multiplier: the tokens that one more piece would save.
Each edge of a multi-byte piece has a non-negative *dual variable*, and costs 1 plus that. A piece's
*dual sum* is the sum of its edges' dual variables, weighted by their pretokens' counts.

A sweep increases the dual variables of probable edges and decreases those of improbable ones. It
then projects them so that every dual sum equals the multiplier. The multiplier is adjusted until
the pieces in use just meet the budget. As the temperature decreases, the dual variables approach
the dual optimum.
"""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from operator import mul
from typing import NamedTuple

import numpy as np

from tokclaims.engine.jit import map_in_threads
from tokclaims.tokenisers.convex import sweeps
from tokclaims.tokenisers.convex.graph import SegmentationGraph, split_into_tasks
from tokclaims.tokenisers.top_down.seeds import BYTE_PIECE_COUNT

_INITIAL_TEMPERATURE = 0.14
# Both step sizes are multiplied by the temperature.
_DUAL_STEP_SIZE = 0.4
_MULTIPLIER_STEP_SIZE = 2.0
_MOMENTUM = 0.85
_MIN_BUDGET_MULTIPLIER = 1e-3
# (sweep count, temperature decay per sweep). A small graph can afford a lower final temperature.
_SHORT_SCHEDULE = (60, 0.95)
_LONG_SCHEDULE = (300, 0.985)
_SMALL_GRAPH_EDGES = 400_000
_DENSE_EDGES_PER_BYTE = 20  # prose has under 10
_MIN_SWEEP_COUNT = 10


class DualSolution(NamedTuple):
    dual_variables: np.ndarray  # float32 (edges,)
    #: float64 (multi-byte pieces,): the projection thresholds. Each is proportional to the log odds
    #: that its piece is in the vocabulary.
    thresholds: np.ndarray


def solve_relaxation(
    graph: SegmentationGraph,
    budget: int,
    initial_multiplier: float,
    min_multiplier: float,
    progress: Callable[[int, int], None],
) -> DualSolution:
    """Optimise the dual variables of `graph` for a vocabulary of `budget` multi-byte pieces.

    The budget multiplier starts at `initial_multiplier`, and never falls below `min_multiplier`.
    """
    piece_offsets = graph.piece_offsets[BYTE_PIECE_COUNT:]
    piece_count = len(piece_offsets) - 1
    dual_variables = np.zeros(len(graph.starts), np.float32)
    thresholds = np.zeros(piece_count)
    if not (piece_count and budget):
        return DualSolution(dual_variables, thresholds)
    active_weights = np.ones(piece_count)
    membership = np.empty(piece_count)
    chunk_tasks = split_into_tasks(graph.chunk_edge_offsets)
    piece_tasks = split_into_tasks(piece_offsets)
    max_edges_per_piece = {
        task: np.diff(piece_offsets[task.start : task.stop + 1]).max() for task in piece_tasks
    }

    def update_chunks(temperature: float, chunks: range) -> None:
        sweeps.take_dual_ascent_step(
            graph,
            start_chunk=chunks.start,
            stop_chunk=chunks.stop,
            dual_variables=dual_variables,
            previous_duals=previous_duals,
            temperature=temperature,
            step_size=_DUAL_STEP_SIZE * temperature,
            momentum=_MOMENTUM,
            scratch=sweeps.ScratchBuffers.allocate_for_graph(graph),
        )

    def project_pieces(pieces: range) -> None:
        sweeps.project_onto_simplex(
            graph,
            start_piece=pieces.start,
            stop_piece=pieces.stop,
            dual_variables=dual_variables,
            budget_multiplier=multiplier,
            thresholds=thresholds,
            active_weights=active_weights,
            scratch=np.empty(max_edges_per_piece[pieces], np.float32),
        )

    multiplier = max(initial_multiplier, min_multiplier, 1.0)
    multiplier_delta = previous_delta = 0.0
    map_in_threads(project_pieces, piece_tasks)
    previous_duals = dual_variables.copy()
    temperatures = _build_temperature_schedule(graph)
    for sweep, temperature in enumerate(temperatures):
        multiplier += multiplier_delta
        map_in_threads(partial(update_chunks, temperature), chunk_tasks)
        dual_variables, previous_duals = previous_duals, dual_variables
        map_in_threads(project_pieces, piece_tasks)
        # Changing the multiplier shifts the thresholds regardless of piece usage, so undo that.
        threshold_shifts = (multiplier_delta - _MOMENTUM * previous_delta) / active_weights
        corrected_thresholds = thresholds + threshold_shifts
        sweeps.compute_membership(corrected_thresholds, _DUAL_STEP_SIZE * temperature, membership)
        relative_excess = min(float(membership.sum()) / budget - 1, 1)
        next_multiplier = multiplier * (1 + _MULTIPLIER_STEP_SIZE * temperature * relative_excess)
        previous_delta = multiplier_delta
        multiplier_delta = max(next_multiplier, min_multiplier, _MIN_BUDGET_MULTIPLIER) - multiplier
        progress(sweep + 1, len(temperatures))
    return DualSolution(dual_variables, corrected_thresholds)


def _build_temperature_schedule(graph: SegmentationGraph) -> list[float]:
    """Return the temperature of each sweep.

    A run of n equal bytes, such as "-----", has about n * n / 2 edges. To limit the time on such
    text, a large and dense `graph` covers the same range of temperatures in fewer sweeps.
    """
    edge_count = len(graph.starts)
    is_small = edge_count < _SMALL_GRAPH_EDGES
    step_count, decay = _LONG_SCHEDULE if is_small else _SHORT_SCHEDULE
    temperatures = list(accumulate([_INITIAL_TEMPERATURE] + [decay] * (step_count - 1), mul))
    byte_count = edge_count - len(graph.piece_edges)  # `piece_edges` omits single bytes
    max_edge_count = _DENSE_EDGES_PER_BYTE * byte_count
    if is_small or edge_count <= max_edge_count:
        return temperatures
    sweep_count = max(step_count * max_edge_count**2 // edge_count**2, _MIN_SWEEP_COUNT)
    return [temperatures[sweep * step_count // sweep_count] for sweep in range(sweep_count)]
