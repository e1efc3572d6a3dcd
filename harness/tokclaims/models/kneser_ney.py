"""Interpolated modified Kneser-Ney (Chen and Goodman, 1998), trained and scored in one pass.

    p(w | h) = (c(hw) - D(c(hw)) + p(w | h') * sum of D(c(hv))) / sum of c(hv)

Here h' is the context h without its first token, and D a discount. At the model's own order, c
counts occurrences. Below it, c counts the distinct tokens that come before the n-gram, unless that
starts a document. Below unigrams is the uniform distribution.

No table of n-grams is built. The positions of both texts are sorted by the tokens that follow, so
that each n-gram is a run of records, and its held-out occurrences lie among its training ones.
"""

from collections.abc import Iterator

import numpy as np

from tokclaims.engine.jit import inline, kernel, prefetch, to_int64
from tokclaims.models.family import END_OF_TEXT_ID

_RECORD = np.dtype(
    [
        ("prefix_length", "u1"),  # tokens in common with the previous record
        ("training_length", "u1"),  # of the longest training n-gram that starts here, or 0
        ("held_out_length", "u1"),  # likewise for the held-out text
        # From this order on, the record adds one to its n-gram's continuation count.
        ("continuation_order", "u1"),
    ]
)
# Rows of the arrays that have one for each kind of count.
_OCCURRENCES, _CONTINUATIONS = 0, 1
_FALLBACK_DISCOUNTS = (0, 0.5, 1, 1.5)  # if there are too few n-grams to estimate them
_PREFETCH_DISTANCE = 24


def compute_token_probabilities(
    training: tuple[np.ndarray, np.ndarray],
    held_out: tuple[np.ndarray, np.ndarray],
    vocab_size: int,
    max_order: int,
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each order from 2 to `max_order`, with the probability of each held-out token.

    `training` and `held_out` are (token ids, document offsets). Document ends are not scored.
    """
    training_stream, held_out_stream = (
        np.insert(ids, offsets, END_OF_TEXT_ID) for ids, offsets in (training, held_out)
    )
    held_out_ids, held_out_offsets = held_out
    is_text = np.insert(np.ones(len(held_out_ids), bool), held_out_offsets, False)[1:]
    for order, probs in compute_stream_probabilities(
        training_stream, held_out_stream, vocab_size=vocab_size, max_order=max_order
    ):
        yield order, probs[is_text]


def compute_stream_probabilities(
    training: np.ndarray, held_out: np.ndarray, vocab_size: int, max_order: int
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each order from 2 to `max_order`, with the probabilities of `held_out[1:]`.

    `training` and `held_out` are token ids that start and end with `END_OF_TEXT_ID`.
    """
    padding = np.full(max_order, vocab_size, np.int32)  # a sentinel id, which ends any n-gram
    text = np.concatenate((training, padding[:1], held_out, padding), dtype=np.int32)
    held_out_start = len(training) + 1
    positions = _sort_positions(
        text,
        position_count=held_out_start + len(held_out),
        depth=max_order,
        token_bits=vocab_size.bit_length(),
    )
    records = np.empty(len(positions), _RECORD)
    continuation_orders = np.full(len(text), 2, np.uint8)
    _fill_records(
        text,
        positions,
        held_out_start=held_out_start,
        max_order=max_order,
        sentinel_id=vocab_size,
        records=records,
        continuation_orders=continuation_orders,
    )
    records["continuation_order"] = continuation_orders[positions]
    probs = np.full((2, len(held_out)), 1 / vocab_size)
    for order in range(1, max_order + 1):
        histograms = np.zeros((2, 6), np.int64)
        _fill_count_histograms(records, order, histograms)
        # Both kinds interpolate with the lower order's continuation probabilities.
        probs[_OCCURRENCES] = probs[_CONTINUATIONS]
        _interpolate_probabilities(
            records,
            positions,
            held_out_start=held_out_start,
            order=order,
            discounts=np.array(list(map(estimate_discounts, histograms))),
            probs=probs,
        )
        if order > 1:
            yield order, probs[_OCCURRENCES, 1:].copy()


def estimate_discounts(histogram: np.ndarray) -> np.ndarray:
    """Return the discounts for counts 0, 1, 2 and 3+. `histogram[k]` n-grams have count k."""
    k = np.arange(1, 4)
    if histogram[1:4].all():
        n1, n2 = histogram[1:3]
        discounts = k - (k + 1) * n1 / (n1 + 2 * n2) * histogram[2:5] / histogram[1:4]
        if (discounts > 0).all():
            return np.append(0, discounts)
    return np.array(_FALLBACK_DISCOUNTS)


def _sort_positions(
    text: np.ndarray, position_count: int, depth: int, token_bits: int
) -> np.ndarray:
    """Return the first `position_count` positions of `text`, sorted by their `depth` tokens.

    This is a least-significant-digit radix sort. Each pass packs a few tokens and the current rank
    into one int64, because numpy sorts integers far faster than records.
    """
    rank_bits = position_count.bit_length()
    width = (63 - rank_bits) // token_bits
    positions = np.arange(position_count, dtype=np.uint32)
    keys = np.empty(position_count, np.int64)
    for start in reversed(range(0, depth, width)):
        _pack_sort_keys(
            text[start:],
            positions,
            width=min(width, depth - start),
            token_bits=token_bits,
            rank_bits=rank_bits,
            keys=keys,
        )
        keys.sort()
        keys &= (1 << rank_bits) - 1
        positions = positions.take(keys, mode="clip")
    return positions


@kernel
def _pack_sort_keys(
    text: np.ndarray,
    positions: np.ndarray,
    width: int,
    token_bits: int,
    rank_bits: int,
    keys: np.ndarray,
) -> None:
    """Set `keys[rank]` to the `width` tokens at `positions[rank]`, followed by `rank`.

    Shapes: `text` int32 (tokens,), `positions` uint32 (n,), `keys` int64 (n,).

    Example: text [1, 2, 3], positions [1, 0], width 2 and 4 bits for each token and for the rank
    give keys [0x230, 0x121].
    """
    for rank in range(len(positions)):
        prefetch(text, positions[min(rank + _PREFETCH_DISTANCE, len(positions) - 1)])
        key = 0
        for offset in range(width):
            key = key << token_bits | text[np.uint64(positions[rank] + offset)]
        keys[rank] = key << rank_bits | rank


@kernel
def _fill_records(
    text: np.ndarray,
    positions: np.ndarray,
    held_out_start: int,
    max_order: int,
    sentinel_id: int,
    records: np.ndarray,
    continuation_orders: np.ndarray,
) -> None:
    """Fill the lengths in `records`, by rank, and `continuation_orders`, by text position.

    Exactly one occurrence of an (n + 1)-gram shares at most n tokens with the previous training
    record. That one counts as a continuation for the n-gram at the next position.

    Shapes: `text` int32 (tokens,), `positions` uint32 (n,) in sorted order, `records` `_RECORD`
    (n,), `continuation_orders` uint8 (tokens,), initially 2.

    Example: training [0, 1, 1, 0], held-out [0, 1, 0], `sentinel_id` 2 and `max_order` 2 give

        text                 0 1 1 0 2 0 1 0 2 2
        continuation_orders  2 0 1 0 1 0 2 2 2 2

        positions            0 5 3 7 2 6 1 4
        prefix_length        0 2 1 2 0 2 1 0
        training_length      2 0 1 0 2 0 2 0
        held_out_length      0 2 0 1 0 2 0 0
    """
    previous = len(text) - max_order
    training_prefix = 0  # tokens in common with the previous training record
    for rank in range(len(positions)):
        upcoming = positions[min(rank + _PREFETCH_DISTANCE, len(positions) - 1)]
        prefetch(text, upcoming)
        prefetch(continuation_orders, upcoming)
        position = to_int64(positions[rank])
        prefix_length = 0
        length = 0
        is_same = True
        is_in_document = True
        for offset in range(max_order):
            token = text[np.uint64(position + offset)]
            is_same &= token == text[np.uint64(previous + offset)]
            is_in_document &= token != sentinel_id
            prefix_length += is_same
            length += is_in_document
            is_in_document &= (token != END_OF_TEXT_ID) | (offset == 0)
        record = records[rank]
        is_training = position < held_out_start
        record.prefix_length = prefix_length
        record.training_length = length * is_training
        record.held_out_length = length * (not is_training)
        previous = position
        training_prefix = min(training_prefix, prefix_length)
        if is_training:
            # Nothing precedes a document, so an n-gram that starts one counts every occurrence.
            starts_document = text[np.uint64(position + 1)] == END_OF_TEXT_ID
            continuation_orders[position + 1] = (
                min(training_prefix, 2) if starts_document else training_prefix
            )
            training_prefix = max_order


@kernel
def _fill_count_histograms(records: np.ndarray, order: int, histograms: np.ndarray) -> None:
    """Add to `histograms[kind, k]` the number of n-grams of `order` with count k, capped at 5.

    Shapes: `records` `_RECORD` (n,), `histograms` int64 (2, 6). Column 0 is not meaningful. The
    last run of records is the sentinel's, and is not counted.

    Example: in the example of `_fill_records`, both unigrams occur twice, so `order` 1 gives
    `histograms[_OCCURRENCES, 1:]` = [0, 2, 0, 0, 0].
    """
    occurrences = continuations = 0
    for record in records:
        is_new = record.prefix_length < order
        histograms[_OCCURRENCES, np.uint64(min(occurrences, 5))] += is_new
        histograms[_CONTINUATIONS, np.uint64(min(continuations, 5))] += is_new
        is_training = record.training_length >= order
        occurrences = occurrences * (not is_new) + is_training
        is_continuation = is_training & (record.continuation_order <= order)
        continuations = continuations * (not is_new) + is_continuation


@inline
def _scan_ngram(records: np.ndarray, start: int, order: int) -> tuple[int, int, int, bool]:
    """Return the end, both counts and held-out flag of the n-gram whose run begins at `start`."""
    end = start
    occurrences = continuations = 0
    is_held_out = False
    while end == start or (end < len(records) and records[np.uint64(end)].prefix_length >= order):
        record = records[np.uint64(end)]
        occurrences += record.training_length >= order
        continuations += (record.training_length >= order) & (record.continuation_order <= order)
        is_held_out |= record.held_out_length >= order
        end += 1
    return end, occurrences, continuations, is_held_out


@kernel
def _interpolate_probabilities(
    records: np.ndarray,
    positions: np.ndarray,
    held_out_start: int,
    order: int,
    discounts: np.ndarray,
    probs: np.ndarray,
) -> None:
    """Update `probs` in place from `order - 1` to `order`, for both kinds of count.

    Shapes: `records` `_RECORD` (n,), `positions` uint32 (n,), `discounts` float64 (2, 4), `probs`
    float64 (2, held-out tokens). A token whose context is not in the training text is unchanged.

    Example: in the example of `_fill_records`, the context [1] precedes 0 once and 1 once. With
    `order` 2, a discount of 0.5 and a lower-order probability of 0.2, the last held-out token gets
    (1 - 0.5 + (0.5 + 0.5) * 0.2) / 2 = 0.35.
    """
    context_end = 0
    while context_end < len(records):
        context_start = context_end
        context_end += 1
        if records[np.uint64(context_start)].held_out_length < order:
            continue
        # Extend the range to all records with the same context.
        while context_start and records[np.uint64(context_start)].prefix_length >= order - 1:
            context_start -= 1
        while (
            context_end < len(records)
            and records[np.uint64(context_end)].prefix_length >= order - 1
        ):
            context_end += 1

        occurrence_total = continuation_total = 0
        occurrence_backoff = continuation_backoff = 0.0  # sums of the discounts
        start = context_start
        while start < context_end:
            start, occurrences, continuations, _ = _scan_ngram(records, start, order)
            occurrence_total += occurrences
            occurrence_backoff += discounts[_OCCURRENCES, min(occurrences, 3)]
            continuation_total += continuations
            continuation_backoff += discounts[_CONTINUATIONS, min(continuations, 3)]

        start = context_start
        while occurrence_total and start < context_end:
            end, occurrences, continuations, is_held_out = _scan_ngram(records, start, order)
            for rank in range(start, end if is_held_out else start):
                if records[np.uint64(rank)].held_out_length >= order:
                    token_probs = probs[:, positions[rank] - held_out_start + order - 1]
                    token_probs[_OCCURRENCES] = (
                        occurrences
                        - discounts[_OCCURRENCES, min(occurrences, 3)]
                        + occurrence_backoff * token_probs[_OCCURRENCES]
                    ) / occurrence_total
                    token_probs[_CONTINUATIONS] = (
                        continuations
                        - discounts[_CONTINUATIONS, min(continuations, 3)]
                        + continuation_backoff * token_probs[_CONTINUATIONS]
                    ) / continuation_total
            start = end
