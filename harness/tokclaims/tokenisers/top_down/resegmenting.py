"""Incremental updates of the Viterbi counts as pieces are dropped, valid while scores are constant.

Dropping a piece does not change a best segmentation that does not use it. So a round that drops few
pieces needs to segment only the few pretokens that used them.
"""

from typing import NamedTuple

import numpy as np

from tokclaims.engine.jit import kernel
from tokclaims.tokenisers.top_down.lattice import Lattice, Trie, allocate_path
from tokclaims.tokenisers.top_down.segmenting import compute_viterbi_counts

# Affected nodes are segmented twice, so above this fraction of all nodes a full pass is faster.
_MAX_AFFECTED_FRACTION = 0.3


class ViterbiState(NamedTuple):
    counts: np.ndarray  # of each piece
    #: For each node of each block: the seed id of the piece that a best segmentation may end there.
    last_pieces: list[np.ndarray]


def compute_viterbi_state(lattice: Lattice, scores: np.ndarray) -> ViterbiState:
    last_pieces = [np.empty(len(trie.depth), np.int32) for trie in lattice.blocks]
    counts = compute_viterbi_counts(lattice, scores, last_pieces)
    seed_ids = lattice.seed_ids.astype(np.int32)
    return ViterbiState(counts, [seed_ids[piece_ids] for piece_ids in last_pieces])


def update_viterbi_state(
    state: ViterbiState, lattice: Lattice, scores: np.ndarray, keep_mask: np.ndarray
) -> ViterbiState | None:
    """Return the state for the pieces in `keep_mask`, or None if a full pass would be faster.

    This overwrites and invalidates `state`.
    """
    is_dropped = np.zeros(lattice.seed_ids[-1] + 1, bool)
    is_dropped[lattice.seed_ids[~keep_mask]] = True
    if not (affected := _extract_affected_lattice(state, lattice, is_dropped)):
        return None
    sublattice, block_nodes = affected
    old_counts = compute_viterbi_counts(sublattice, scores)
    new_state = compute_viterbi_state(sublattice, np.where(keep_mask, scores, -np.inf))
    for last_pieces, nodes, new_pieces in zip(
        state.last_pieces, block_nodes, new_state.last_pieces, strict=True
    ):
        # A prefix that affected pretokens no longer use may still be used by unaffected ones.
        old_pieces = last_pieces[nodes]
        last_pieces[nodes] = np.where(new_pieces | is_dropped[old_pieces], new_pieces, old_pieces)
    counts = state.counts - old_counts + new_state.counts
    return ViterbiState(counts[keep_mask], state.last_pieces)


def compute_exact_cost(
    state: ViterbiState, lattice: Lattice, scores: np.ndarray, piece_id: int
) -> float:
    """Return the decrease in the corpus's best total score if `piece_id` is deleted."""
    is_dropped = np.zeros(lattice.seed_ids[-1] + 1, bool)
    is_dropped[lattice.seed_ids[piece_id]] = True
    new_scores = scores.copy()
    new_scores[piece_id] = -np.inf
    sublattice, _ = _extract_affected_lattice(state, lattice, is_dropped) or (lattice, None)
    old_counts = compute_viterbi_counts(sublattice, scores)
    return (old_counts - compute_viterbi_counts(sublattice, new_scores)) @ scores


def _extract_affected_lattice(
    state: ViterbiState, lattice: Lattice, is_dropped: np.ndarray
) -> tuple[Lattice, list[np.ndarray]] | None:
    """Return the sublattice of the pretokens that may use a dropped piece, and its node indices.

    Returns None if it exceeds `_MAX_AFFECTED_FRACTION` of any block.
    """
    blocks = []
    block_nodes = []
    for trie, last_pieces in zip(lattice.blocks, state.last_pieces, strict=True):
        nodes = np.empty(int(_MAX_AFFECTED_FRACTION * len(last_pieces)) + trie.height, np.int32)
        node_count = _find_affected_nodes(
            trie, last_pieces, is_dropped, path=allocate_path(trie), affected_nodes=nodes
        )
        if node_count < 0:
            return None
        nodes = nodes[:node_count]
        block_nodes.append(nodes)
        blocks.append(
            Trie(
                depth=trie.depth[nodes],
                longest_piece=trie.longest_piece[nodes],
                counts=trie.counts[nodes],
                height=trie.height,
            )
        )
    return lattice._replace(blocks=blocks), block_nodes


@kernel
def _find_affected_nodes(
    trie: Trie,
    last_pieces: np.ndarray,
    is_dropped: np.ndarray,
    path: np.ndarray,
    affected_nodes: np.ndarray,
) -> int:
    """List the nodes where a dropped piece ends, with their ancestors and descendants.

    Returns their count, or -1 if they might not fit in `affected_nodes`.

    last_pieces: int32 (nodes,), seed ids. is_dropped: bool, indexed by seed id.
    path: int32 (height + 1,), scratch. affected_nodes: int32 (capacity,), output, ascending.

    Example: for the nodes "a", "ab", "abc", "ad", a dropped piece ending at "ab" gives [0, 1, 2].
    """
    affected_count = 0
    last_listed = -1
    node = 0
    while node < len(last_pieces):
        depth = trie.depth[np.uint32(node)]
        path[np.uint32(depth)] = node
        node += 1
        if is_dropped[np.uint32(last_pieces[np.uint32(node - 1)])]:
            first_descendant = node
            while node < len(last_pieces) and trie.depth[node] > depth:
                node += 1
            if affected_count + depth + node - first_descendant > len(affected_nodes):
                return -1
            for ancestor in path[1 : depth + 1]:
                affected_nodes[affected_count] = ancestor
                affected_count += ancestor > last_listed
            for descendant in range(first_descendant, node):
                affected_nodes[affected_count] = descendant
                affected_count += 1
            last_listed = node - 1
    return affected_count
