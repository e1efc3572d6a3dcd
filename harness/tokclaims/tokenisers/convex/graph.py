"""All segmentations of all pretokens, as paths through a directed acyclic graph.

A pretoken of n bytes has n + 1 nodes, and an edge for each occurrence of a byte or a piece. With
the piece "ab", "abc" has the edges 0-1, 0-2, 1-2 and 2-3. Unlike the lattice, the graph does not
share prefixes between pretokens, because each edge has its own dual variable.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tokclaims.data.pretokens.counts import PretokenCounts, merge_counts
from tokclaims.engine.jit import kernel
from tokclaims.tokenisers.top_down.lattice import NO_PIECE, Lattice, Trie, allocate_path
from tokclaims.tokenisers.top_down.seeds import BYTE_PIECE_COUNT
from tokclaims.tokenisers.top_down.segmenting import count_occurrences

MAX_PRETOKEN_BYTES = 255
CHUNK_NODES = 1024  # pretokens are processed in chunks that fit in the CPU cache

_EDGES_PER_TASK = 50_000
_MAX_TASKS = 64
# The next write position in the graph, carried from one block of the lattice to the next.
_CURSOR_DTYPE = np.dtype([(name, "i8") for name in ("chunk", "edge", "pretoken", "node")])


class SegmentationGraph(NamedTuple):
    """Nodes are numbered within their chunk."""

    starts: np.ndarray  # uint16 (edges,): each edge's source node
    stops: np.ndarray  # uint16 (edges,): each edge's target node, non-decreasing within a chunk
    last_nodes: np.ndarray  # uint16 (pretokens,): the next pretoken starts at the following node
    counts: np.ndarray  # int64 (pretokens,)
    chunk_edge_offsets: np.ndarray  # int64 (chunks + 1,): each chunk's first edge
    chunk_pretoken_offsets: np.ndarray  # int64 (chunks + 1,): each chunk's first pretoken
    #: int64 (pieces + 1,). The edges of piece t are piece_edges[piece_offsets[t] :
    #: piece_offsets[t + 1]]. A single byte's range is empty.
    piece_offsets: np.ndarray
    piece_edges: np.ndarray  # uint32 (multi-byte edges,)
    weights: np.ndarray  # float64 (multi-byte edges,): the pretoken count of each of `piece_edges`


def build_graph(lattice: Lattice) -> SegmentationGraph:
    """Build the graph of `lattice`, in which no pretoken may exceed `MAX_PRETOKEN_BYTES`."""
    edges_per_piece = count_occurrences(lattice, in_corpus=False).astype(np.int64)
    counts = np.concatenate([trie.counts[trie.counts > 0] for trie in lattice.blocks])
    edge_count = int(edges_per_piece.sum())
    byte_count = int(edges_per_piece[:BYTE_PIECE_COUNT].sum())
    edges_per_piece[:BYTE_PIECE_COUNT] = 0
    chunk_capacity = 2 * byte_count // (CHUNK_NODES - MAX_PRETOKEN_BYTES) + 2
    graph = SegmentationGraph(
        starts=np.empty(edge_count, np.uint16),
        stops=np.empty(edge_count, np.uint16),
        last_nodes=np.empty(len(counts), np.uint16),
        counts=counts,
        chunk_edge_offsets=np.zeros(chunk_capacity, np.int64),
        chunk_pretoken_offsets=np.zeros(chunk_capacity, np.int64),
        piece_offsets=np.append(0, np.cumsum(edges_per_piece)),
        piece_edges=np.empty(edge_count - byte_count, np.uint32),
        weights=np.empty(edge_count - byte_count),
    )
    piece_cursors = graph.piece_offsets.copy()
    cursors = np.zeros(1, _CURSOR_DTYPE)
    for trie in lattice.blocks:
        _fill_edges(
            trie,
            lattice.pieces,
            path=allocate_path(trie),
            graph=graph,
            piece_cursors=piece_cursors,
            cursors=cursors,
        )
    chunk_count = cursors["chunk"][0] + 1
    return graph._replace(
        chunk_edge_offsets=np.append(graph.chunk_edge_offsets[:chunk_count], edge_count),
        chunk_pretoken_offsets=np.append(graph.chunk_pretoken_offsets[:chunk_count], len(counts)),
    )


def split_long_pretokens(pretokens: PretokenCounts) -> PretokenCounts:
    """Return sorted `pretokens` with each one split every `MAX_PRETOKEN_BYTES` bytes.

    A pretoken of 600 bytes becomes segments of 255, 255 and 90 bytes, each with its count. No piece
    can span two segments, so the result is valid for selecting pieces, but not for a lower bound.
    """
    segment_counts = -(-np.diff(pretokens.offsets) // MAX_PRETOKEN_BYTES)
    if segment_counts.max(initial=0) <= 1:
        return pretokens
    rows = np.repeat(np.arange(len(segment_counts)), segment_counts)
    segment_indices = np.arange(len(rows)) - np.searchsorted(rows, rows)
    starts = pretokens.offsets[rows] + MAX_PRETOKEN_BYTES * segment_indices
    segments = PretokenCounts(
        text=pretokens.text,
        offsets=np.append(starts, pretokens.offsets[-1]),
        counts=pretokens.counts[rows],
        raw_bytes=pretokens.raw_bytes,
    )
    return merge_counts([segments]).to_sorted()


def split_into_tasks(edge_offsets: np.ndarray) -> list[range]:
    """Partition chunks or pieces, given their `edge_offsets`, into ranges of similar edge count."""
    edge_count = edge_offsets[-1]
    task_count = min(_MAX_TASKS, 1 + edge_count // _EDGES_PER_TASK)
    starts = np.searchsorted(edge_offsets, edge_count * np.arange(task_count) // task_count)
    boundaries = np.unique([*starts, len(edge_offsets) - 1]).tolist()
    return [range(start, stop) for start, stop in pairwise(boundaries)]


@kernel
def _fill_edges(
    trie: Trie,
    pieces: np.ndarray,
    path: np.ndarray,
    graph: SegmentationGraph,
    piece_cursors: np.ndarray,
    cursors: np.ndarray,
) -> None:
    """Append the pretokens of `trie` to `graph`, and advance both sets of cursors.

    pieces: PIECE_DTYPE (pieces,). path: int32 (height + 1,), scratch. cursors: _CURSOR_DTYPE (1,).
    piece_cursors: int64 (pieces + 1,), each piece's next free index in `graph.piece_edges`.

    Example: {b"abc": 5} with the piece "ab" gives starts [0, 0, 1, 2], stops [1, 2, 2, 3],
    last_nodes [3], piece_edges [1] and weights [5].
    """
    cursor = cursors[0]
    chunk = cursor.chunk
    edge = cursor.edge
    pretoken = cursor.pretoken
    node = cursor.node
    for trie_node in range(len(trie.depth)):
        length = trie.depth[trie_node]
        path[length] = trie.longest_piece[trie_node]
        if not trie.counts[trie_node]:
            continue
        if node + length >= CHUNK_NODES:
            chunk += 1
            node = 0
            graph.chunk_edge_offsets[chunk] = edge
            graph.chunk_pretoken_offsets[chunk] = pretoken
        for piece_id in path[1 : length + 1]:
            node += 1
            while piece_id != NO_PIECE:
                graph.starts[edge], graph.stops[edge] = node - pieces[piece_id].length, node
                if piece_id >= BYTE_PIECE_COUNT:
                    graph.piece_edges[piece_cursors[piece_id]] = edge
                    graph.weights[piece_cursors[piece_id]] = trie.counts[trie_node]
                    piece_cursors[piece_id] += 1
                edge += 1
                piece_id = pieces[piece_id].suffix
        graph.last_nodes[pretoken] = node
        pretoken += 1
        node += 1
    cursor.chunk = chunk
    cursor.edge = edge
    cursor.pretoken = pretoken
    cursor.node = node
