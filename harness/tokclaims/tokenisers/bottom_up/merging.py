"""The merge loop: merge the pair with the highest gain until the vocabulary is full.

Under likelihood, a merge raises the gain of every other pair that contains one of its tokens, and
there are too many to update. So the search runs in stages with a decreasing gain threshold. Each
token has a lower bound on its count, which gives each pair an upper bound on its gain. A pair whose
upper bound is below the threshold is *inactive*: it is not updated until one of its tokens' counts
falls below its lower bound. The few *active* pairs are kept exact, in heaps. The merges equal those
of a search that recounts every pair at every step.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tokclaims.data.pretokens.counts import PretokenCounts
from tokclaims.engine.jit import inline, kernel, resize_array, to_int64
from tokclaims.tokenisers.bottom_up import heaps
from tokclaims.tokenisers.bottom_up.gains import (
    COMPRESSION,
    OBJECTIVES,
    compute_pair_gain,
    compute_shared_gain,
)
from tokclaims.tokenisers.bottom_up.pairs import (
    MIN_PAIR_COUNT,
    Segmentation,
    build_byte_segmentation,
    has_pair_capacity,
    merge_pair,
)
from tokclaims.tokenisers.recipes import Recipe

# The next three constants affect only the speed, never the result.
_THRESHOLD_DECAY = 0.85  # the ratio of a stage's threshold to the previous one
_LOWER_BOUND_RATIO = 0.6  # the ratio of a token's count lower bound to its count
# Thousands of rare pairs tie, and each merge would invalidate all their gains. So heap k holds the
# pairs with count k, keyed without the shared term. Heap 0 holds the rest, keyed by total gain.
_HEAP_COUNT = 24

# Mathematically equal gains can differ in their last bits, and must still tie.
_GAIN_RESOLUTION = 2.0**-35

# Each token has two linked lists of the pairs that contain it.
_ALL_PAIRS, _ACTIVE_PAIRS = range(2)
# The status that ends a stage.
_FINISHED, _PAIRS_FULL, _HEAPS_FULL = range(3)
_MERGE_DTYPE = np.dtype([("left", "i4"), ("right", "i4"), ("gain", "f8")])


class _MergeQueue(NamedTuple):
    """A priority queue of pairs. A list node is 2 * pair index + side; -1 ends a list."""

    objective: int
    threshold: float
    heaps: np.ndarray  # ENTRY_DTYPE (_HEAP_COUNT, heap capacity)
    heap_sizes: np.ndarray  # int64 (_HEAP_COUNT,): above the capacity after an overflow
    shared_gains: np.ndarray  # float64 (_HEAP_COUNT,): scratch, the term that a heap's keys omit
    gain_upper_bounds: np.ndarray  # float64 (pair capacity,): infinite for an active pair
    count_lower_bounds: np.ndarray  # int64 (vocab size,)
    list_heads: np.ndarray  # int32 (vocab size, 2): the first node of each of a token's lists
    next_nodes: np.ndarray  # int32 (2 * pair capacity, 2): a node's successor in each list


def find_merges(
    recipe: Recipe,
    pretokens: PretokenCounts,
    max_merges: int,
    progress: Callable[[int, int], None],
) -> np.ndarray:
    """Return up to `max_merges` records of (left, right, gain), in order.

    Tokens 0 to 255 are the bytes, and merge n creates token 256 + n.
    """
    vocab_size = 256 + max_merges
    corpus = build_byte_segmentation(pretokens, vocab_size, recipe.self_pairs == "overlapping")
    totals = corpus.totals[0]
    merges = np.empty(max_merges, _MERGE_DTYPE)
    queue = _MergeQueue(
        objective=OBJECTIVES[recipe.objective],
        threshold=float(corpus.pairs["count"][: totals["pair_count"]].max()),
        heaps=np.empty((_HEAP_COUNT, 1 << 12), heaps.ENTRY_DTYPE),
        heap_sizes=np.zeros(_HEAP_COUNT, np.int64),
        shared_gains=np.zeros(_HEAP_COUNT),
        gain_upper_bounds=np.empty(len(corpus.pairs)),
        count_lower_bounds=np.empty(vocab_size, np.int64),
        list_heads=np.full((vocab_size, 2), -1, np.int32),
        next_nodes=np.empty((2 * len(corpus.pairs), 2), np.int32),
    )
    while totals["vocab_size"] < vocab_size:
        status = _run_stage(corpus, queue, merges)
        progress(int(totals["vocab_size"]) - 256, max_merges)
        if status == _PAIRS_FULL:
            capacity = 2 * len(corpus.pairs)
            corpus = corpus._replace(pairs=resize_array(corpus.pairs, capacity))
            queue = queue._replace(
                gain_upper_bounds=resize_array(queue.gain_upper_bounds, capacity),
                next_nodes=resize_array(queue.next_nodes, 2 * capacity),
            )
        elif status == _HEAPS_FULL:
            capacity = 2 * queue.heaps.shape[1]
            queue = queue._replace(heaps=np.empty((_HEAP_COUNT, capacity), heaps.ENTRY_DTYPE))
        elif queue.threshold == -np.inf:
            break
        else:
            # A gain is convex in the pair's count and zero at zero, so an upper bound stays valid
            # as the count decreases only if it is positive. The last stage activates every pair.
            threshold = queue.threshold * _THRESHOLD_DECAY
            queue = queue._replace(threshold=threshold if threshold > 1 else -np.inf)
    return merges[: totals["vocab_size"] - 256]


@inline
def _compute_gains(
    corpus: Segmentation, queue: _MergeQueue, pair_index: int, left_count: int, right_count: int
) -> tuple[float, float]:
    """Return the pair-specific and total gain at token counts `left_count` and `right_count`."""
    pair = corpus.pairs[pair_index]
    is_self_pair = pair.left == pair.right and not corpus.overlapping
    pair_gain = compute_pair_gain(
        queue.objective, k=pair.count, a=left_count, b=right_count, is_self_pair=is_self_pair
    )
    shared_gain = compute_shared_gain(queue.objective, pair.count, corpus.totals[0].token_count)
    return (
        np.rint(pair_gain / _GAIN_RESOLUTION) * _GAIN_RESOLUTION,
        np.rint((pair_gain + shared_gain) / _GAIN_RESOLUTION) * _GAIN_RESOLUTION,
    )


@inline
def _compute_heap_entry(
    corpus: Segmentation, queue: _MergeQueue, pair_index: int
) -> tuple[int, float, float]:
    """Return the index of the pair's heap, its key in that heap, and its total gain."""
    pair = corpus.pairs[pair_index]
    pair_gain, total_gain = _compute_gains(
        corpus,
        queue,
        pair_index,
        left_count=corpus.tokens[pair.left].count,
        right_count=corpus.tokens[pair.right].count,
    )
    if pair.count < _HEAP_COUNT and queue.objective != COMPRESSION:
        return pair.count, pair_gain, total_gain
    return 0, total_gain, total_gain


@inline
def _enqueue_pair(corpus: Segmentation, queue: _MergeQueue, pair_index: int) -> None:
    """Push an active pair with its current gain, and invalidate its earlier heap entries."""
    pair = corpus.pairs[pair_index]
    pair.version += 1
    if pair.count >= MIN_PAIR_COUNT:
        heap_index, key, gain = _compute_heap_entry(corpus, queue, pair_index)
        size = queue.heap_sizes[heap_index]
        if gain >= queue.threshold:
            queue.heap_sizes[heap_index] += 1
            if size < queue.heaps.shape[1]:
                heap = queue.heaps[heap_index]
                heaps.push_entry(heap, size, key=key, pair_index=pair_index, pair=pair)


@inline
def _link_pair(corpus: Segmentation, queue: _MergeQueue, pair_index: int, list_kind: int) -> None:
    """Prepend the pair to the `list_kind` list of each of its two tokens."""
    if queue.objective != COMPRESSION:  # under compression, no gain ever increases
        pair = corpus.pairs[pair_index]
        for side, token in enumerate((pair.left, pair.right)):
            queue.next_nodes[2 * pair_index + side, list_kind] = queue.list_heads[token, list_kind]
            queue.list_heads[token, list_kind] = 2 * pair_index + side


@inline
def _update_gain_upper_bound(corpus: Segmentation, queue: _MergeQueue, pair_index: int) -> None:
    """Recompute the pair's upper bound, and activate the pair if that reaches the threshold."""
    pair = corpus.pairs[pair_index]
    if pair.count < MIN_PAIR_COUNT:
        queue.gain_upper_bounds[pair_index] = np.nan  # compares false even with -inf
        return
    _, upper_bound = _compute_gains(
        corpus,
        queue,
        pair_index,
        left_count=queue.count_lower_bounds[pair.left],
        right_count=queue.count_lower_bounds[pair.right],
    )
    queue.gain_upper_bounds[pair_index] = upper_bound
    if upper_bound >= queue.threshold:
        queue.gain_upper_bounds[pair_index] = np.inf
        _link_pair(corpus, queue, pair_index, list_kind=to_int64(_ACTIVE_PAIRS))
        _enqueue_pair(corpus, queue, pair_index)


@inline
def _reset_count_lower_bound(corpus: Segmentation, queue: _MergeQueue, token: int) -> None:
    queue.count_lower_bounds[token] = max(1, int(corpus.tokens[token].count * _LOWER_BOUND_RATIO))


@inline
def _update_token_pairs(corpus: Segmentation, queue: _MergeQueue, token: int) -> None:
    """Update the active pairs of `token` after its count decreased.

    If the count is now below its lower bound, update the inactive pairs too. Pairs that have become
    too rare to merge are unlinked during the traversal.
    """
    for list_kind in (_ACTIVE_PAIRS, _ALL_PAIRS):
        if list_kind == _ALL_PAIRS:
            if corpus.tokens[token].count >= queue.count_lower_bounds[token]:
                return
            _reset_count_lower_bound(corpus, queue, token)
        node = queue.list_heads[token, list_kind]
        previous_node = -1
        while node >= 0:
            pair_index = node >> 1
            next_node = queue.next_nodes[node, list_kind]
            if list_kind == _ACTIVE_PAIRS:
                _enqueue_pair(corpus, queue, pair_index)
            elif queue.gain_upper_bounds[pair_index] != np.inf:
                _update_gain_upper_bound(corpus, queue, pair_index)
            if corpus.pairs[pair_index].count >= MIN_PAIR_COUNT:
                previous_node = node
            elif previous_node < 0:
                queue.list_heads[token, list_kind] = next_node
            else:
                queue.next_nodes[previous_node, list_kind] = next_node
            node = next_node


@inline
def _pop_best_pair(corpus: Segmentation, queue: _MergeQueue) -> tuple[int, float]:
    """Return (pair index, gain) of the best active pair, or (-1, status) if the stage must end."""
    sizes = queue.heap_sizes
    heap_count = 1 if queue.objective == COMPRESSION else _HEAP_COUNT
    for heap_index in range(MIN_PAIR_COUNT, heap_count):
        if sizes[heap_index]:
            queue.shared_gains[heap_index] = compute_shared_gain(
                queue.objective, heap_index, corpus.totals[0].token_count
            )
    while True:
        best_heap = -1
        best_gain = -np.inf
        best_tie_break = 0
        for heap_index in range(heap_count):
            if sizes[heap_index] > queue.heaps.shape[1]:
                return -1, _HEAPS_FULL
            root = queue.heaps[heap_index, 0]  # a view, so it follows each pop
            while sizes[heap_index] and root.version != corpus.pairs[root.pair].version:
                heaps.pop_entry(queue.heaps[heap_index], sizes[heap_index])
                sizes[heap_index] -= 1
            gain = root.key + queue.shared_gains[heap_index]
            is_tie = abs(gain - best_gain) <= 2 * _GAIN_RESOLUTION
            if sizes[heap_index] and (
                root.tie_break < best_tie_break if is_tie else gain > best_gain
            ):
                best_heap = heap_index
                best_gain = gain
                best_tie_break = root.tie_break
        if best_heap < 0 or best_gain < queue.threshold:
            return -1, _FINISHED
        pair_index = to_int64(queue.heaps[best_heap, 0].pair)
        key = queue.heaps[best_heap, 0].key
        heaps.pop_entry(queue.heaps[best_heap], sizes[best_heap])
        sizes[best_heap] -= 1
        # The pair's key may have decreased since it was pushed, notably in heap 0.
        if corpus.pairs[pair_index].count >= MIN_PAIR_COUNT:
            _, current_key, _ = _compute_heap_entry(corpus, queue, pair_index)
            if current_key == key:
                return pair_index, best_gain
        _enqueue_pair(corpus, queue, pair_index)


@kernel
def _run_stage(corpus: Segmentation, queue: _MergeQueue, merges: np.ndarray) -> int:
    """Merge pairs while the best gain is at least `queue.threshold`, and return a status.

    Each call rebuilds the heaps, so the caller can enlarge a full array and call again.

    merges: _MERGE_DTYPE (vocab size - 256,), output. See the two classes for their arrays.

    Example: for {b"abab": 3} under compression with threshold 6, it merges (a, b) with gain 6 and
    returns _FINISHED, because (ab, ab) gains only 3.
    """
    totals = corpus.totals[0]
    for heap_index in range(_HEAP_COUNT):
        queue.heap_sizes[heap_index] = 0
    for token in range(totals.vocab_size):
        queue.list_heads[token, _ACTIVE_PAIRS] = -1
    linked_pair_count = totals.pair_count
    if totals.vocab_size == 256:
        linked_pair_count = 0
        for token in range(256):
            queue.list_heads[token, _ALL_PAIRS] = -1
            _reset_count_lower_bound(corpus, queue, token)
    for pair_index in range(linked_pair_count):
        if queue.gain_upper_bounds[pair_index] >= queue.threshold:
            _update_gain_upper_bound(corpus, queue, pair_index)
    while True:
        for pair_index in range(linked_pair_count, totals.pair_count):
            _update_gain_upper_bound(corpus, queue, pair_index)
            if corpus.pairs[pair_index].count >= MIN_PAIR_COUNT:
                _link_pair(corpus, queue, pair_index, list_kind=to_int64(_ALL_PAIRS))
        linked_pair_count = totals.pair_count
        new_token = totals.vocab_size
        if new_token == len(corpus.tokens):
            return _FINISHED
        pair_index, gain_or_status = _pop_best_pair(corpus, queue)
        if pair_index < 0:
            return int(gain_or_status)
        if not has_pair_capacity(corpus, pair_index):
            return _PAIRS_FULL
        pair = corpus.pairs[pair_index]
        merge = merges[new_token - 256]
        merge.left, merge.right = pair.left, pair.right
        merge.gain = gain_or_status
        merge_pair(corpus, pair_index)
        _reset_count_lower_bound(corpus, queue, new_token)
        for token in (pair.left, pair.right):
            _update_token_pairs(corpus, queue, to_int64(token))
