"""Dynamic programming over a lattice: each piece's count, and the score of its replacement.

Each pass is a depth-first traversal of a trie. The forward recurrence runs on entering a node and
the backward one on leaving it, so a prefix shared by many pretokens is segmented once.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tokclaims.engine.jit import inline, kernel, map_in_threads, prefetch
from tokclaims.tokenisers.top_down.lattice import NO_PIECE, Lattice, Trie, split_trie
from tokclaims.tokenisers.top_down.seeds import MAX_PIECE_BYTES

# The traversal's stack frame for one depth of the current path. `value` is the forward score or
# probability of the prefix, and `flow` is the count of segmentations with a boundary at the node.
_FRAME_DTYPE = np.dtype(
    [("value", "f8"), ("flow", "f8"), ("piece", "i4"), ("is_rescaled", "i4"), ("node", "i8")]
)
_UNDERFLOW_SCALE = 2.0**-200  # a power of two, so that scaling is exactly reversible
_PREFETCH_DISTANCE = 16


def compute_viterbi_counts(
    lattice: Lattice, scores: np.ndarray, last_pieces: Sequence[np.ndarray] | None = None
) -> np.ndarray:
    """Count each piece in the segmentations with the highest total of `scores`.

    `last_pieces` is an optional output: for each node of each block, the piece that those
    segmentations end there, or 0 if none does.
    """
    outputs = last_pieces or [np.empty(0, np.int32)] * len(lattice.blocks)
    kernels = [partial(_count_viterbi, last_pieces=output) for output in outputs]
    return _run_corpus_pass(kernels, lattice, scores)


def compute_expected_counts(lattice: Lattice, probabilities: np.ndarray) -> np.ndarray:
    """Return each piece's expected count over all segmentations, by forward-backward."""
    return _run_corpus_pass([_count_expected] * len(lattice.blocks), lattice, probabilities)


def count_occurrences(lattice: Lattice, in_corpus: bool) -> np.ndarray:
    """Count each piece as a substring: of the corpus if `in_corpus`, else of distinct pretokens."""
    counts = np.zeros(len(lattice.pieces))
    for block in lattice.blocks:
        trie = block if in_corpus else block._replace(counts=np.minimum(block.counts, 1))
        subtree_counts = np.zeros(trie.height + 2)
        _count_substrings(trie, lattice.pieces, subtree_counts=subtree_counts, counts=counts)
    return counts


def compute_replacement_scores(lattice: Lattice, scores: np.ndarray) -> np.ndarray:
    """Return the total score of each piece's best segmentation into other pieces."""
    return _run_piece_pass(lattice, scores, counts=np.empty(0))


def compute_stock_replacement_scores(
    lattice: Lattice, scores: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """Return the stock trainer's log-probability of each replacement, given Viterbi `counts`."""
    return _run_piece_pass(lattice, scores, counts)


def _run_corpus_pass(
    kernels: Sequence[Callable[..., None]], lattice: Lattice, values: np.ndarray
) -> np.ndarray:
    """Run each of `kernels` on its block, with `values` as the pieces' values. Sum the counts."""
    lattice.pieces["value"] = values

    def count_block(index: int) -> np.ndarray:
        trie = lattice.blocks[index]
        counts = np.zeros(len(values))
        kernels[index](trie, lattice.pieces, path=_allocate_frames(trie), counts=counts)
        return counts

    total, *other_counts = map_in_threads(count_block, range(len(kernels)))
    for counts in other_counts:
        total += counts
    return total


def _run_piece_pass(lattice: Lattice, scores: np.ndarray, counts: np.ndarray) -> np.ndarray:
    lattice.pieces["value"] = scores
    replacement_scores = np.full(len(scores), -np.inf)
    total_count = counts.sum()

    def score_block(trie: Trie) -> None:
        _score_replacements(
            trie,
            lattice.pieces,
            path=_allocate_frames(trie),
            counts=counts,
            total_count=total_count,
            out=replacement_scores,
        )

    map_in_threads(score_block, split_trie(lattice.piece_trie))
    return replacement_scores


def _allocate_frames(trie: Trie) -> np.ndarray:
    return np.zeros(trie.height + 1, _FRAME_DTYPE)


@inline
def _find_best_last_piece(
    pieces: np.ndarray, path: np.ndarray, depth: int, piece_id: int
) -> tuple[float, int]:
    """Return the best score at `depth` and its last piece, among `piece_id` and its suffixes.

    A tie goes to the longer piece, as in the Unigram model of `tokenizers`.
    """
    best_score = -np.inf
    best_id = piece_id
    while piece_id != NO_PIECE:
        piece = pieces[np.uint32(piece_id)]
        score = path[np.uint32(depth - piece.length)].value + piece.value
        best_id = piece_id if score > best_score else best_id
        best_score = max(best_score, score)
        piece_id = piece.suffix
    return best_score, best_id


@inline
def _get_node_depth(trie: Trie, pieces: np.ndarray, node: int) -> int:
    """Return the depth of `node`. A sentinel after the last has depth 1, to unwind the stack."""
    if node + _PREFETCH_DISTANCE < len(trie.depth):
        prefetch(pieces, trie.longest_piece[node + _PREFETCH_DISTANCE])
    return trie.depth[node] if node < len(trie.depth) else 1


@kernel
def _count_viterbi(
    trie: Trie, pieces: np.ndarray, path: np.ndarray, counts: np.ndarray, last_pieces: np.ndarray
) -> None:
    """Add each piece's count in the best segmentations of the strings in `trie` to `counts`.

    pieces: PIECE_DTYPE (pieces,), with scores as values. path: _FRAME_DTYPE (height + 1,), zeroed.
    counts: float64 (pieces,). last_pieces: int32 (nodes,), output, or empty to skip it.

    Example: {b"abc": 2} with the bytes, "ab" and "bc" all scoring -1 adds 2 to "a" and to "bc",
    because the tie with "ab" + "c" goes to the longer last piece.
    """
    stack_depth = 0
    for node in range(len(trie.depth) + 1):
        depth = _get_node_depth(trie, pieces, node)
        for exit_depth in range(stack_depth, depth - 1, -1):
            frame = path[np.uint32(exit_depth)]
            piece_id = frame.piece if frame.flow else 0
            counts[np.uint32(piece_id)] += frame.flow
            if len(last_pieces):
                last_pieces[frame.node] = piece_id
            path[np.uint32(exit_depth - pieces[np.uint32(frame.piece)].length)].flow += frame.flow
        if node < len(trie.depth):
            stack_depth = depth
            frame = path[np.uint32(depth)]
            frame.value, frame.piece = _find_best_last_piece(
                pieces, path, depth, piece_id=trie.longest_piece[node]
            )
            frame.flow = trie.counts[node]
            frame.node = node


@kernel
def _count_substrings(
    trie: Trie, pieces: np.ndarray, subtree_counts: np.ndarray, counts: np.ndarray
) -> None:
    """Add each piece's occurrences as a substring of the strings in `trie` to `counts`.

    pieces: PIECE_DTYPE (pieces,). counts: float64 (pieces,).
    subtree_counts: float64 (height + 2,), zeroed scratch, indexed by depth.

    Example: {b"aaa": 2} adds 6 to "a" and 4 to "aa".
    """
    for node in range(len(trie.depth) - 1, -1, -1):
        depth = trie.depth[node]
        piece_id = trie.longest_piece[node]
        prefix_count = trie.counts[node] + subtree_counts[depth + 1]
        subtree_counts[depth + 1] = 0
        subtree_counts[depth] += prefix_count
        while piece_id != NO_PIECE:
            counts[piece_id] += prefix_count
            piece_id = pieces[piece_id].suffix


@inline
def _scale_path(path: np.ndarray, depth: int, factor: float) -> None:
    """Multiply by `factor` the values of all frames within one piece's length of `depth`."""
    for frame in path[max(0, depth - MAX_PIECE_BYTES) : depth + 1]:
        frame.value *= factor


@kernel
def _count_expected(trie: Trie, pieces: np.ndarray, path: np.ndarray, counts: np.ndarray) -> None:
    """Add each piece's expected count over all segmentations of the strings in `trie` to `counts`.

    pieces: PIECE_DTYPE (pieces,), with probabilities as values.
    path: _FRAME_DTYPE (height + 1,), zeroed. counts: float64 (pieces,).

    Example: {b"ab": 3} with probability 0.5 for each of "a", "b" and "ab" adds 2 to "ab", and 1 to
    "a" and to "b", because the two segmentations have weights 0.5 and 0.25.
    """
    stack_depth = 0
    path[0].value = 1.0
    for node in range(len(trie.depth) + 1):
        depth = _get_node_depth(trie, pieces, node)
        for exit_depth in range(stack_depth, depth - 1, -1):
            frame = path[np.uint32(exit_depth)]
            piece_id = frame.piece
            backward = frame.flow / frame.value
            while piece_id != NO_PIECE:
                piece = pieces[np.uint32(piece_id)]
                start_frame = path[np.uint32(exit_depth - piece.length)]
                expected_count = start_frame.value * piece.value * backward
                counts[np.uint32(piece_id)] += expected_count
                start_frame.flow += expected_count
                piece_id = piece.suffix
            if frame.is_rescaled:
                _scale_path(path, exit_depth, _UNDERFLOW_SCALE)
        if node < len(trie.depth):
            stack_depth = depth
            piece_id = trie.longest_piece[node]
            frame = path[np.uint32(depth)]
            frame.piece = piece_id
            frame.flow = trie.counts[node]
            prefetch(counts, piece_id)
            forward = 0.0
            while piece_id != NO_PIECE:
                piece = pieces[np.uint32(piece_id)]
                forward += path[np.uint32(depth - piece.length)].value * piece.value
                piece_id = piece.suffix
            frame.value = forward
            frame.is_rescaled = forward < _UNDERFLOW_SCALE
            if frame.is_rescaled:  # a long pretoken would otherwise underflow
                _scale_path(path, depth, 1 / _UNDERFLOW_SCALE)


@kernel
def _score_replacements(
    trie: Trie,
    pieces: np.ndarray,
    path: np.ndarray,
    counts: np.ndarray,
    total_count: float,
    out: np.ndarray,
) -> None:
    """Score the best segmentation into other pieces of each piece in the piece trie `trie`.

    pieces: PIECE_DTYPE (pieces,), with scores as values. path: _FRAME_DTYPE (height + 1,), zeroed.
    counts: float64 (pieces,), Viterbi counts that sum to `total_count`, for the stock trainer's
    formula; or empty, to sum the scores. out: float64 (pieces,), output.

    Example: with the bytes, "ab" and "abcd" all scoring -1 and no counts, "ab" gets -2, "abcd" gets
    -3, and a byte gets -inf.
    """
    for node in range(len(trie.depth)):
        depth = _get_node_depth(trie, pieces, node)
        piece_id = trie.longest_piece[node]
        frame = path[depth]
        piece = pieces[piece_id]
        if piece.length < depth:  # the node is only a prefix of a piece
            frame.value, frame.piece = _find_best_last_piece(pieces, path, depth, piece_id=piece_id)
            continue
        out[piece_id], last_id = _find_best_last_piece(pieces, path, depth, piece_id=piece.suffix)
        frame.value = max(piece.value, out[piece_id])
        frame.piece = piece_id if piece.value >= out[piece_id] else last_id
        if len(counts) and counts[piece_id] and last_id != NO_PIECE:
            # The stock trainer multiplies by the vocabulary size where it means the length of the
            # replacement, which gives frequent pieces a higher cost than Lemma 3 does.
            log_total = math.log(total_count + counts[piece_id] * (len(pieces) - 1))
            out[piece_id] = 0.0
            while depth:
                out[piece_id] += math.log(counts[last_id] + counts[piece_id]) - log_total
                depth -= pieces[last_id].length
                last_id = path[depth].piece
