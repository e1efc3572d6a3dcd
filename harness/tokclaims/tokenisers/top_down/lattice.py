"""All segmentations of all pretokens, stored as one integer for each node of the pretokens' trie.

A node stores the longest piece that ends there. Each piece's `suffix` is its longest proper suffix
that is also a piece, so following `suffix` enumerates all pieces that end at a node. Nodes are in
depth-first order: during a traversal, a node's ancestors are the latest node at each smaller depth.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.engine.jit import inline, kernel, map_in_threads, to_int64
from tokclaims.tokenisers.top_down.seeds import SeedPieces

NO_PIECE = -1
#: `value` is a probability or a score, depending on the pass.
PIECE_DTYPE = np.dtype([("value", "f8"), ("suffix", "i4"), ("length", "i4")])

# The block count depends only on the corpus, so that every machine sums in the same order.
_MAX_BLOCK_COUNT = 4
_MIN_BLOCK_BYTES = 100_000


class Trie(NamedTuple):
    """A trie in depth-first order, without its root."""

    depth: np.ndarray  # int32 (nodes,)
    longest_piece: np.ndarray  # int32 (nodes,)
    counts: np.ndarray  # int64 (nodes,): the count of the string that ends at each node, or 0
    height: int


class Lattice(NamedTuple):
    pieces: np.ndarray  # PIECE_DTYPE (pieces,), in seed order
    seed_ids: np.ndarray  # int64 (pieces,): each piece's id in the seed
    blocks: list[Trie]  # tries of consecutive ranges of pretokens
    piece_trie: Trie  # the trie of the pieces, used to find each piece's replacement


class _Automaton(NamedTuple):
    """The Aho-Corasick automaton of the pieces. State 0 is the root; state n + 1 is trie node n."""

    transitions: np.ndarray  # int64 (a power of two,): hash table of (parent, byte) << 31 | child
    failure_links: np.ndarray  # int32 (states,)
    longest_piece: np.ndarray  # int32 (states,)


def build_lattice(pretokens: PretokenCounts, seed: SeedPieces) -> Lattice:
    """Find every occurrence of the pieces of `seed` in `pretokens`, which must be sorted."""
    piece_trie, piece_labels, end_nodes = _build_trie(seed.strings, 0, len(seed.ids))
    pieces = np.zeros(len(seed.ids), PIECE_DTYPE)
    pieces["length"][seed.ids] = np.diff(seed.strings.offsets)
    node_count = len(piece_labels)
    automaton = _Automaton(
        transitions=np.zeros(1 << (2 * node_count).bit_length(), np.int64),
        failure_links=np.zeros(node_count + 1, np.int32),
        longest_piece=np.full(node_count + 1, NO_PIECE, np.int32),
    )
    automaton.longest_piece[end_nodes + 1] = seed.ids
    _build_suffix_links(
        automaton,
        trie=piece_trie,
        labels=piece_labels,
        nodes_by_depth=np.argsort(piece_trie.depth.astype(np.uint8), kind="stable"),
        parents=np.zeros_like(piece_trie.depth),
        path=allocate_path(piece_trie),
        pieces=pieces,
    )

    def build_block(row_range: tuple[int, int]) -> Trie:
        trie, labels, _ = _build_trie(pretokens, *row_range)
        _match_pieces(automaton, trie, labels, path=allocate_path(trie))
        return trie

    byte_count = int(pretokens.offsets[-1])
    block_count = min(_MAX_BLOCK_COUNT, 1 + byte_count // _MIN_BLOCK_BYTES)
    row_offsets = np.searchsorted(pretokens.offsets, np.linspace(0, byte_count, block_count + 1))
    return Lattice(
        pieces=pieces,
        seed_ids=np.arange(len(pieces)),
        blocks=map_in_threads(build_block, pairwise(row_offsets.tolist())),
        piece_trie=piece_trie._replace(
            longest_piece=automaton.longest_piece[1:], counts=piece_trie.counts[:0]
        ),
    )


def filter_lattice(lattice: Lattice, keep_mask: np.ndarray) -> Lattice:
    """Return the lattice of the pieces in `keep_mask`. This overwrites `lattice` in place."""
    new_ids = np.empty(len(lattice.pieces), np.int32)
    piece_count = _renumber_pieces(lattice.pieces, keep_mask, new_ids)
    map_in_threads(
        lambda trie: _update_longest_pieces(trie.longest_piece, new_ids),
        [*lattice.blocks, lattice.piece_trie],
    )
    first_node = _trim_piece_trie(lattice.piece_trie, lattice.pieces)
    return lattice._replace(
        pieces=lattice.pieces[:piece_count],
        seed_ids=lattice.seed_ids[keep_mask],
        piece_trie=_slice_trie(lattice.piece_trie, slice(first_node, None)),
    )


def copy_lattice(lattice: Lattice) -> Lattice:
    """Copy the arrays of `lattice` that `filter_lattice` overwrites, and share the rest."""
    piece_trie = lattice.piece_trie
    return lattice._replace(
        pieces=lattice.pieces.copy(),
        blocks=[trie._replace(longest_piece=trie.longest_piece.copy()) for trie in lattice.blocks],
        piece_trie=piece_trie._replace(
            depth=piece_trie.depth.copy(), longest_piece=piece_trie.longest_piece.copy()
        ),
    )


def split_trie(trie: Trie) -> list[Trie]:
    """Split the piece trie `trie` into a few disjoint groups of subtrees of similar size."""
    node_count = len(trie.depth)
    roots = np.append(np.flatnonzero(trie.depth == 1), node_count)
    even_offsets = np.linspace(0, node_count, _MAX_BLOCK_COUNT + 1)
    offsets = np.unique(roots[np.searchsorted(roots, even_offsets)])
    return [_slice_trie(trie, slice(start, stop)) for start, stop in pairwise(offsets)]


def allocate_path(trie: Trie) -> np.ndarray:
    """Return a scratch array with one int32 for each depth of `trie`, including the root's."""
    return np.zeros(trie.height + 1, np.int32)


def _slice_trie(piece_trie: Trie, nodes: slice) -> Trie:
    return piece_trie._replace(
        depth=piece_trie.depth[nodes], longest_piece=piece_trie.longest_piece[nodes]
    )


def _build_trie(
    strings: PretokenCounts, start_row: int, stop_row: int
) -> tuple[Trie, np.ndarray, np.ndarray]:
    """Return the trie of a range of sorted `strings`, each node's byte and each string's node."""
    offsets = strings.offsets[start_row : stop_row + 1]
    capacity = int(offsets[-1] - offsets[0])
    depths = np.empty(capacity, np.int32)
    labels = np.empty(capacity, np.uint8)
    end_nodes = np.empty(stop_row - start_row, np.int64)
    node_count = _fill_trie_nodes(
        strings.text, offsets, depths=depths, labels=labels, end_nodes=end_nodes
    )
    counts = np.zeros(node_count, np.int64)
    counts[end_nodes] = strings.counts[start_row:stop_row]
    trie = Trie(
        depth=depths[:node_count],
        longest_piece=np.empty(node_count, np.int32),
        counts=counts,
        height=int(np.diff(offsets).max(initial=0)),
    )
    return trie, labels[:node_count], end_nodes


@kernel
def _fill_trie_nodes(
    text: np.ndarray,
    offsets: np.ndarray,
    depths: np.ndarray,
    labels: np.ndarray,
    end_nodes: np.ndarray,
) -> int:
    """Write the trie of the sorted strings in `text`, and return its node count.

    text: uint8 (bytes,). offsets: int64 (strings + 1,).
    Outputs: depths int32 (bytes,), labels uint8 (bytes,), end_nodes int64 (strings,).

    Example: "ab", "abc" and "ad" give depths [1, 2, 3, 2], labels "abcd" and end_nodes [1, 2, 3].
    """
    node_count = 0
    for row in range(len(end_nodes)):
        start = offsets[row]
        prefix_length = 0  # of the prefix shared with the previous string
        if row:
            previous_start = offsets[row - 1]
            while (
                previous_start + prefix_length < start
                and text[previous_start + prefix_length] == text[start + prefix_length]
            ):
                prefix_length += 1
        for offset in range(start + prefix_length, offsets[row + 1]):
            depths[node_count] = offset - start + 1
            labels[node_count] = text[offset]
            node_count += 1
        end_nodes[row] = node_count - 1
    return node_count


@inline
def _find_slot(transitions: np.ndarray, key: int) -> int:
    """Return the slot that holds `key`, or else the empty slot for it, by linear probing."""
    slot = key * 0x2545F4914F6CDD1D >> 32 & len(transitions) - 1
    while transitions[slot] and transitions[slot] >> 31 != key:
        slot = slot + 1 & len(transitions) - 1
    return slot


@inline
def _follow_transition(automaton: _Automaton, state: int, byte: int) -> int:
    """Return the state after reading `byte` in `state`. One exists, as every byte is a piece."""
    transitions = automaton.transitions
    while True:
        entry = transitions[_find_slot(transitions, to_int64(state) << 8 | byte)]
        if entry:
            return entry & (1 << 31) - 1
        state = automaton.failure_links[state]


@kernel
def _build_suffix_links(
    automaton: _Automaton,
    trie: Trie,
    labels: np.ndarray,
    nodes_by_depth: np.ndarray,
    parents: np.ndarray,
    path: np.ndarray,
    pieces: np.ndarray,
) -> None:
    """Complete `automaton` from the piece trie `trie`, and set each piece's `suffix`.

    labels: uint8 (nodes,). nodes_by_depth: int64 (nodes,). pieces: PIECE_DTYPE (pieces,).
    Scratch: parents int32 (nodes,), path int32 (height + 1,), zeroed.

    Example: with the bytes, "abc" and "bc" as pieces, the suffix of "abc" is "bc", and that of "bc"
    is "c". State "ab" has a failure link to "b", which is also its longest piece.
    """
    transitions = automaton.transitions
    failure_links = automaton.failure_links
    longest_piece = automaton.longest_piece
    for node in range(len(labels)):
        parents[node] = path[trie.depth[node] - 1]
        path[trie.depth[node]] = node + 1
        key = to_int64(parents[node]) << 8 | labels[node]
        transitions[_find_slot(transitions, key)] = key << 31 | node + 1
    for node in nodes_by_depth:
        state = node + 1
        if parents[node]:
            failure_links[state] = _follow_transition(
                automaton, failure_links[parents[node]], labels[node]
            )
        suffix = longest_piece[failure_links[state]]
        if longest_piece[state] == NO_PIECE:
            longest_piece[state] = suffix
        else:
            pieces[longest_piece[state]].suffix = suffix


@kernel
def _match_pieces(automaton: _Automaton, trie: Trie, labels: np.ndarray, path: np.ndarray) -> None:
    """Fill `trie.longest_piece` by running `automaton` along every path of `trie`.

    labels: uint8 (nodes,). path: int32 (height + 1,), zeroed scratch for the state at each depth.

    Example: with the bytes and "bc" as pieces, the nodes of "abc" get "a", "b" and "bc".
    """
    for node in range(len(labels)):
        depth = trie.depth[node]
        path[depth] = _follow_transition(automaton, path[depth - 1], labels[node])
        trie.longest_piece[node] = automaton.longest_piece[path[depth]]


@kernel
def _renumber_pieces(pieces: np.ndarray, keep_mask: np.ndarray, new_ids: np.ndarray) -> int:
    """Compact the pieces in `keep_mask` to the front of `pieces`, and return their count.

    pieces: PIECE_DTYPE (pieces,). keep_mask: bool (pieces,).
    new_ids: int32 (pieces,), output. A removed piece gets the id of its longest surviving suffix.

    Example: removing "ab" from ["a", "b", "ab", "aab"] gives new_ids [0, 1, 1, 2], and the suffix
    of "aab" becomes "b".
    """
    piece_count = 0
    for piece_id in range(len(pieces)):
        new_ids[piece_id] = piece_count
        piece_count += keep_mask[piece_id]
    for piece_id in range(len(pieces)):
        surviving_suffix = piece_id
        while not keep_mask[surviving_suffix]:
            surviving_suffix = pieces[surviving_suffix].suffix
        new_ids[piece_id] = new_ids[surviving_suffix]
    for piece_id in range(len(pieces)):
        if keep_mask[piece_id]:
            pieces[new_ids[piece_id]] = pieces[piece_id]
            if pieces[piece_id].suffix != NO_PIECE:
                pieces[new_ids[piece_id]].suffix = new_ids[pieces[piece_id].suffix]
    return piece_count


@kernel
def _update_longest_pieces(longest_piece: np.ndarray, new_ids: np.ndarray) -> None:
    """Map `longest_piece` through `new_ids` in place.

    longest_piece: int32 (nodes,). new_ids: int32 (pieces,).

    Example: new_ids [0, 1, 1, 2] turns [0, 2, 3] into [0, 1, 2].
    """
    for node in range(len(longest_piece)):
        longest_piece[node] = new_ids[np.uint32(longest_piece[node])]


@kernel
def _trim_piece_trie(trie: Trie, pieces: np.ndarray) -> int:
    """Compact the nodes that are still a prefix of a piece to the end of the arrays of `trie`.

    Returns the index of the first such node. pieces: PIECE_DTYPE (pieces,), already renumbered.

    Example: for the nodes "a", "ab", "abc", "ad" after "abc" and "ab" were removed, it returns 2,
    and nodes 2 and 3 are "a" and "ad".
    """
    first_node = len(trie.depth)
    parent_depth = 0  # the depth of the parent of the latest retained node
    for node in range(len(trie.depth) - 1, -1, -1):
        depth = trie.depth[node]
        piece_id = trie.longest_piece[node]
        is_retained = (depth == parent_depth) | (pieces[np.uint32(piece_id)].length == depth)
        # Writing unconditionally avoids an unpredictable branch.
        trie.depth[first_node - 1] = depth
        trie.longest_piece[first_node - 1] = piece_id
        first_node -= is_retained
        parent_depth = depth - 1 if is_retained else parent_depth
    return first_node
