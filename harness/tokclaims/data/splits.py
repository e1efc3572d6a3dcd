"""Train/held-out splits that depend only on the documents, not on files, formats or order.

The held-out text is kept in memory. The training text is streamed to a `BatchConsumer`, which
counts or stores it.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import compress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokclaims.data.decontamination import Decontaminator
from tokclaims.data.documents import build_string_array, get_buffers, wrap_string_array
from tokclaims.data.hash_index import BatchSource, DocumentHashIndex, RankedBatch
from tokclaims.data.mixing import SIZE_TOLERANCE
from tokclaims.data.passages import find_passage_ends
from tokclaims.errors import InputError

type BatchConsumer[T] = Callable[[Iterator[RankedBatch]], T]

# Candidate bytes loaded per held-out byte, because decontamination removes some of them.
_CANDIDATE_FACTOR = 1.5
_CANDIDATE_BATCH_SIZE = 256  # documents


class SplitLimits(NamedTuple):
    held_out_share: float
    train_bytes: float
    held_out_bytes: float


class SplitResult[T](NamedTuple):
    train: T  # the consumer's return value
    held_out: list[bytes]
    in_passages: bool  # whether any document was large enough to be split into passages
    removed_bytes: int  # held-out bytes removed because they also occur in the training text
    source_batch_indices: Sequence[int] = ()  # the input batch of each held-out document


class _TooFewCandidates(Exception):
    """Decontamination left less than the target size, and more candidates can be loaded."""


def split_corpus[T](
    read_batches: BatchSource, limits: SplitLimits, consume: BatchConsumer[T]
) -> SplitResult[T]:
    """Order documents by SHA-256, hold out the first ones, and pass the next ones to `consume`.

    The held-out target is `limits.held_out_share` of the bytes, capped at `limits.held_out_bytes`.
    Duplicates stay in one split. `consume` is called again if an attempt has too few candidates.
    Raise `InputError` if the target cannot be met within `SIZE_TOLERANCE`.
    """
    index = DocumentHashIndex(read_batches, _CANDIDATE_FACTOR * limits.held_out_bytes)
    target_bytes = min(limits.held_out_share * index.bytes_by_rank.sum(), limits.held_out_bytes)
    max_rank_bytes = SIZE_TOLERANCE * target_bytes
    candidate_bytes = _CANDIDATE_FACTOR * target_bytes
    is_large = index.bytes_by_rank > max_rank_bytes
    in_passages = bool(is_large.any())
    if in_passages:
        passage_bytes = max_rank_bytes / 4 / np.bincount(index.ranks)[is_large].max()
        read_passages = partial(_split_large_documents, index, is_large, passage_bytes)
        index = DocumentHashIndex(read_passages, candidate_bytes)
        # A rank that is still too large has too many duplicates to be held out.
        index.move_to_end(index.bytes_by_rank > max_rank_bytes)
    train_start = min(index.count_ranks_for_bytes(target_bytes), len(index.bytes_by_rank) - 1)
    train_stop = index.count_ranks_for_bytes(
        index.bytes_by_rank[:train_start].sum() + limits.train_bytes
    )
    while True:
        candidate_stop = index.count_ranks_for_bytes(candidate_bytes)
        attempt = _SplitAttempt(
            index,
            target_bytes=target_bytes,
            train_start=train_start,
            train_stop=train_stop,
            candidate_stop=candidate_stop,
        )
        try:
            train = consume(attempt.iter_training_batches())
        except _TooFewCandidates:
            candidate_bytes *= 3
        else:
            batch_indices = index.get_source_batch_indices(candidate_stop)
            return SplitResult(
                train=train,
                held_out=list(attempt.held_out.values()),
                in_passages=in_passages,
                removed_bytes=attempt.removed_bytes,
                source_batch_indices=batch_indices[list(attempt.held_out)].tolist(),
            )


def split_with_held_out[T](
    read_train: BatchSource,
    read_held_out: BatchSource,
    limits: SplitLimits,
    consume: BatchConsumer[T],
) -> SplitResult[T]:
    """Truncate both corpora to `limits` in SHA-256 order, and decontaminate the held-out one.

    Raise `InputError` if all of the held-out text also occurs in the training text.
    """
    held_out_index = DocumentHashIndex(read_held_out, limits.held_out_bytes)
    train_index = DocumentHashIndex(read_train, 0)
    held_out_stop = held_out_index.count_ranks_for_bytes(limits.held_out_bytes)
    train_stop = train_index.count_ranks_for_bytes(limits.train_bytes)
    documents, ranks = held_out_index.get_first_documents(held_out_stop)
    is_unseen = ~np.isin(held_out_index.keys[ranks], train_index.keys[:train_stop])
    candidates = list(compress(documents, is_unseen))
    decontaminator = Decontaminator(candidates)

    def iter_training_batches() -> Iterator[RankedBatch]:
        for batch in train_index.iter_batches():
            subset = batch.filter_rows(batch.ranks < train_stop)
            yield subset
            decontaminator.scan_training_batch(subset.documents)

    train = consume(iter_training_batches())
    held_out_by_index = decontaminator.get_held_out(len(candidates))
    held_out = list(held_out_by_index.values())
    if documents and not any(map(bytes.strip, held_out)):
        raise InputError("All of the held-out text is also in the corpus. Give other text.")
    batch_indices = held_out_index.get_source_batch_indices(held_out_stop)[is_unseen]
    return SplitResult(
        train=train,
        held_out=held_out,
        in_passages=False,
        removed_bytes=sum(map(len, documents)) - sum(map(len, held_out)),
        source_batch_indices=batch_indices[list(held_out_by_index)].tolist(),
    )


class _SplitAttempt:
    """One pass over the corpus, with the ranks below `candidate_stop` as held-out candidates.

    The held-out text ends at rank `train_start` if decontamination leaves about `target_bytes` of
    it, and otherwise at another candidate. The training text ends at rank `train_stop`.
    """

    def __init__(
        self,
        index: DocumentHashIndex,
        *,
        target_bytes: float,
        train_start: int,
        train_stop: int,
        candidate_stop: int,
    ) -> None:
        self._index = index
        self._target_bytes = target_bytes
        self._train_start = train_start
        self._train_stop = train_stop
        self._candidate_stop = min(candidate_stop, train_stop - 1)  # leaves one rank for training
        self.held_out: dict[int, bytes] = {}
        self.removed_bytes = 0

    def iter_training_batches(self) -> Iterator[RankedBatch]:
        """Yield the training text, unused candidates last. Sets `held_out` and `removed_bytes`."""
        documents, ranks = self._index.get_first_documents(self._candidate_stop)
        decontaminator = Decontaminator(documents)
        for batch in self._index.iter_batches():
            is_training = (self._candidate_stop <= batch.ranks) & (batch.ranks < self._train_stop)
            subset = batch.filter_rows(is_training)
            yield subset
            decontaminator.scan_training_batch(subset.documents)
        rank_offsets = np.searchsorted(ranks, np.arange(self._candidate_stop + 1)).tolist()
        get_size = cache(lambda rank: decontaminator.count_held_out_bytes(rank_offsets[rank]))
        held_out_count = rank_offsets[self._select_rank(get_size)]
        self.held_out = decontaminator.get_held_out(held_out_count)
        held_out_bytes = sum(map(len, self.held_out.values()))
        self.removed_bytes = sum(map(len, documents[:held_out_count])) - held_out_bytes
        for start in range(held_out_count, len(documents), _CANDIDATE_BATCH_SIZE):
            rows = slice(start, start + _CANDIDATE_BATCH_SIZE)
            yield RankedBatch(build_string_array(documents[rows]), ranks[rows])

    def _select_rank(self, get_size: Callable[[int], int]) -> int:
        """Return the first training rank. `get_size(rank)` is the held-out bytes left before it."""

        def get_relative_error(rank: int) -> float:
            return abs(get_size(rank) / self._target_bytes - 1)

        if get_relative_error(self._train_start) <= SIZE_TOLERANCE:
            return self._train_start
        has_more_candidates = self._candidate_stop < self._train_stop - 1
        if get_size(self._candidate_stop) < self._target_bytes and has_more_candidates:
            raise _TooFewCandidates
        upper_rank = bisect_left(range(self._candidate_stop), self._target_bytes, key=get_size)
        rank = min(max(upper_rank - 1, 0), upper_rank, key=get_relative_error)
        if get_relative_error(rank) > SIZE_TOLERANCE:
            raise InputError(
                f"The corpus is too small or too repetitive to hold {self._target_bytes:,.0f} "
                "bytes of it out. Give at least a few kB of distinct text."
            )
        return rank


def _split_large_documents(
    index: DocumentHashIndex, is_large: np.ndarray, passage_bytes: float
) -> Iterator[pa.Array]:
    """Reread the corpus, splitting the documents whose rank is in `is_large` into passages."""
    for batch, ranks in index.iter_batches():
        text, offsets = get_buffers(batch)
        ends = []
        for row in np.flatnonzero(is_large[ranks]):
            start, stop = offsets[row : row + 2].tolist()
            ends += find_passage_ends(text, start, stop, passage_bytes)
        yield wrap_string_array(text, np.union1d(offsets, ends).astype(np.int64))
