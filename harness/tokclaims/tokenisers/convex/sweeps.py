"""The kernels of a sweep: an ascent step over the pretokens, and a projection over the pieces."""

from typing import NamedTuple

import numpy as np

from tokclaims.engine.jit import inline, kernel, prefetch
from tokclaims.tokenisers.convex.fast_math import exp2, log2
from tokclaims.tokenisers.convex.graph import CHUNK_NODES, SegmentationGraph
from tokclaims.tokenisers.top_down.seeds import BYTE_PIECE_COUNT

_F32 = np.float32
_MIN_PROBABILITY = _F32(2.0**-44)  # closer to 0 or 1, float64 rounding error dominates the odds
_PREFETCH_DISTANCE = 24


class ScratchBuffers(NamedTuple):
    """Working arrays for one chunk of a graph."""

    min_costs: np.ndarray  # float64 (CHUNK_NODES,): the shortest path cost to each node
    forward: np.ndarray  # float64 (CHUNK_NODES,): all paths' weight, relative to the shortest's
    backward: np.ndarray  # float64 (CHUNK_NODES,)
    edge_weights: np.ndarray  # float32 (edges of the largest chunk,)
    edge_probabilities: np.ndarray  # float64 (edges of the largest chunk,)

    @classmethod
    def allocate_for_graph(cls, graph: SegmentationGraph) -> ScratchBuffers:
        max_edge_count = np.diff(graph.chunk_edge_offsets).max()
        min_costs, forward, backward = np.empty((3, CHUNK_NODES))
        return cls(
            min_costs=min_costs,
            forward=forward,
            backward=backward,
            edge_weights=np.empty(max_edge_count, _F32),
            edge_probabilities=np.empty(max_edge_count),
        )


@inline
def _init_node_values(
    values: np.ndarray, last_nodes: np.ndarray, source_value: float, default: float
) -> None:
    """Set `values` to `source_value` at each pretoken's first node, and to `default` elsewhere."""
    for node in range(len(values)):
        values[node] = default
    values[0] = source_value
    for last_node in last_nodes[:-1]:
        values[last_node + 1] = source_value


@inline
def compute_min_path_costs(
    starts: np.ndarray,
    stops: np.ndarray,
    last_nodes: np.ndarray,
    dual_variables: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each node's shortest path cost to `out`. An edge costs 1 plus its dual variable.

    The inputs are one chunk's slices of the graph's arrays. out: float64 (CHUNK_NODES,).
    """
    _init_node_values(out, last_nodes, source_value=0.0, default=np.inf)
    for i in range(len(starts)):
        out[stops[i]] = min(out[stops[i]], out[starts[i]] + (1.0 + dual_variables[i]))


@kernel
def take_dual_ascent_step(
    graph: SegmentationGraph,
    start_chunk: int,
    stop_chunk: int,
    dual_variables: np.ndarray,
    previous_duals: np.ndarray,
    temperature: float,
    step_size: float,
    momentum: float,
    scratch: ScratchBuffers,
) -> None:
    """Overwrite `previous_duals` with the next iterate, for chunks `start_chunk` to `stop_chunk`.

    next = dual + step_size * log2(odds of the edge) + momentum * (dual - previous), or 0 for a
    single byte. A path's probability is proportional to 2 ** (-cost / temperature).

    dual_variables, previous_duals: float32 (edges,).

    Example: {b"ab": 1} with all duals 0 has paths of cost 1 and 2. At temperature 0.5 the edge of
    "ab" has odds 4, so step_size 0.1 gives it the dual variable 0.2.
    """
    min_costs = scratch.min_costs
    forward, backward = scratch.forward, scratch.backward
    weights = scratch.edge_weights
    probabilities = scratch.edge_probabilities
    pretoken_offsets = graph.chunk_pretoken_offsets
    for chunk in range(start_chunk, stop_chunk):
        edges = slice(graph.chunk_edge_offsets[chunk], graph.chunk_edge_offsets[chunk + 1])
        starts, stops = graph.starts[edges], graph.stops[edges]
        duals = dual_variables[edges]
        out = previous_duals[edges]
        last_nodes = graph.last_nodes[pretoken_offsets[chunk] : pretoken_offsets[chunk + 1]]

        # Weights use reduced costs, so that they cannot all underflow at a low temperature.
        compute_min_path_costs(starts, stops, last_nodes, dual_variables=duals, out=min_costs)
        for i in range(len(duals)):
            weights[i] = min_costs[stops[i]] - min_costs[starts[i]] - 1.0 - duals[i]
        for i in range(len(duals)):
            weights[i] = exp2(max(weights[i] * _F32(1 / temperature), _F32(-60)))

        # Forward-backward gives each edge's marginal probability.
        _init_node_values(forward, last_nodes, source_value=1.0, default=0.0)
        for i in range(len(duals)):
            forward[stops[i]] += forward[starts[i]] * weights[i]
        _init_node_values(backward, last_nodes, source_value=0.0, default=0.0)
        for node in last_nodes:
            backward[node] = 1 / forward[node]
        for i in range(len(duals)):
            edge = np.uint64(len(duals) - 1 - i)
            suffix_weight = backward[stops[edge]] * weights[edge]
            backward[starts[edge]] += suffix_weight
            probabilities[edge] = forward[starts[edge]] * suffix_weight

        for i in range(len(duals)):
            probability = max(_F32(probabilities[i]), _MIN_PROBABILITY)
            odds = probability / max(_F32(1 - probabilities[i]), _MIN_PROBABILITY)
            updated = duals[i] + _F32(step_size) * log2(odds) + _F32(momentum) * (duals[i] - out[i])
            out[i] = updated if stops[i] != starts[i] + 1 else _F32(0)


@kernel
def project_onto_simplex(
    graph: SegmentationGraph,
    start_piece: int,
    stop_piece: int,
    dual_variables: np.ndarray,
    budget_multiplier: float,
    thresholds: np.ndarray,
    active_weights: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Project each piece's `dual_variables` in place, so that its dual sum is `budget_multiplier`.

    Each becomes max(dual - threshold, 0). Pieces are numbered from the first after the bytes.

    dual_variables: float32 (edges,). scratch: float32 (edges of the most frequent piece,).
    thresholds: float64 (multi-byte pieces,), the initial guess and the output.
    active_weights: float64 (multi-byte pieces,), output: the weight of the edges above threshold.

    Example: duals [5, 2, 1] with unit weights and multiplier 4 have threshold 1.5 and active weight
    2, and become [3.5, 0.5, 0].
    """
    for piece in range(start_piece, stop_piece):
        start = graph.piece_offsets[BYTE_PIECE_COUNT + piece]
        stop = graph.piece_offsets[BYTE_PIECE_COUNT + piece + 1]
        edges = graph.piece_edges[start:stop]
        weights = graph.weights[start:stop]
        for i in range(len(edges)):
            prefetch_index = min(start + i + _PREFETCH_DISTANCE, len(graph.piece_edges) - 1)
            prefetch(dual_variables, graph.piece_edges[prefetch_index])
            scratch[i] = dual_variables[edges[i]]
        # Newton's method. After one step it is below the root, and then rises to it exactly.
        threshold = thresholds[piece]
        step_count = 0
        previous_weight = -1.0
        while True:
            dual_sum = 0.0
            active_weight = 0.0
            for i in range(len(edges)):
                weight = weights[i] * (scratch[i] > threshold)
                dual_sum += weight * scratch[i]
                active_weight += weight
            if active_weight == previous_weight or (
                step_count > 1 and not 0 < active_weight < previous_weight
            ):
                break
            threshold = (dual_sum - budget_multiplier) / active_weight if active_weight else -np.inf
            step_count += 1
            previous_weight = active_weight if active_weight else np.inf
        thresholds[piece] = threshold
        active_weights[piece] = previous_weight
        for i in range(len(edges)):
            dual_variables[edges[i]] = max(scratch[i] - threshold, 0.0)


@kernel
def compute_membership(thresholds: np.ndarray, step_size: float, out: np.ndarray) -> None:
    """Write each piece's fractional membership of the vocabulary, from 0 to 1, to `out`.

    Its log2 odds are threshold / `step_size`. thresholds, out: float64 (multi-byte pieces,).

    Example: thresholds [-1, 0, 1] with step_size 0.5 give [0.2, 0.5, 0.8].
    """
    for i in range(len(thresholds)):
        out[i] = 1 / (1 + exp2(_F32(min(max(-thresholds[i] / step_size, -60.0), 60.0))))
