"""Ranking a corpus's documents by SHA-256 in one pass, while retaining the lowest-ranked."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokclaims.data.documents import get_buffers, iter_document_bytes, take_rows
from tokclaims.errors import InputError

BatchSource = Callable[[], Iterable[pa.Array]]


class RankedBatch(NamedTuple):
    documents: pa.Array
    ranks: np.ndarray

    def filter_rows(self, mask: np.ndarray) -> RankedBatch:
        if mask.all():
            return self
        return RankedBatch(take_rows(self.documents, np.flatnonzero(mask)), self.ranks[mask])


class DocumentHashIndex:
    """The rank of each document by SHA-256. Duplicates share a rank.

    `read_batches` is called once per pass over the corpus. Only about `bytes_to_keep` bytes of
    text, those of the lowest ranks, stay in memory.
    """

    keys: np.ndarray  # uint64 [ranks]: the first 8 bytes of each digest
    ranks: np.ndarray  # [documents], in reading order
    bytes_by_rank: np.ndarray  # [ranks], including duplicates

    def __init__(self, read_batches: BatchSource, bytes_to_keep: float) -> None:
        self._read_batches = read_batches
        self._sampler = BottomKSampler(bytes_to_keep)
        keys = [np.empty(0, np.uint64)]
        lengths = [np.empty(0, np.int32)]
        for batch in _prefetch_batches(read_batches()):
            text, offsets = get_buffers(batch)
            view = text.data
            spans = pairwise(offsets.tolist())
            digests = b"".join([sha256(view[start:stop]).digest() for start, stop in spans])
            keys.append(np.frombuffer(digests, ">u8")[::4].astype(np.uint64))
            lengths.append(np.diff(offsets).astype(np.int32))
            self._sampler.add_batch(keys[-1], batch)
        self.keys, self.ranks = _rank_keys(keys)
        self._batch_ends = np.cumsum(list(map(len, lengths[1:])))
        self.bytes_by_rank = np.bincount(self.ranks, np.concatenate(lengths))

    def move_to_end(self, mask: np.ndarray) -> None:
        """Renumber the ranks so that those in `mask` come last, preserving relative order."""
        order = np.argsort(mask, kind="stable")
        self.ranks = np.argsort(order)[self.ranks]
        self.keys = self.keys[order]
        self.bytes_by_rank = self.bytes_by_rank[order]

    def count_ranks_for_bytes(self, byte_count: float) -> int:
        """Return how many of the lowest ranks total at least `byte_count`, or else all of them."""
        rank_count = int(np.searchsorted(np.cumsum(self.bytes_by_rank), byte_count)) + 1
        return min(rank_count, len(self.bytes_by_rank))

    def iter_batches(self) -> Iterator[RankedBatch]:
        """Reread the corpus. Raise `InputError` if its document count has changed."""
        document_count = 0
        for batch in self._read_batches():
            document_count += len(batch)
            if document_count > len(self.ranks):
                break
            yield RankedBatch(batch, self.ranks[document_count - len(batch) : document_count])
        if document_count != len(self.ranks):
            raise InputError(
                "The corpus changed while it was being read: it no longer has "
                f"{len(self.ranks):,} documents. Run again."
            )

    def get_first_documents(self, rank_count: int) -> tuple[list[bytes], np.ndarray]:
        """Return the documents ranked below `rank_count`, with duplicates, and their sorted ranks.

        The corpus is reread if any of them is not in memory.
        """
        by_rank = [self._sampler.documents.get(key, b"") for key in self.keys[:rank_count].tolist()]
        if not all(by_rank):
            for batch in self.iter_batches():
                subset = batch.filter_rows(batch.ranks < rank_count)
                documents = iter_document_bytes([subset.documents])
                for rank, document in zip(subset.ranks, documents, strict=True):
                    by_rank[rank] = document
        ranks = np.sort(self.ranks[self.ranks < rank_count])
        return [by_rank[rank] for rank in ranks.tolist()], ranks

    def get_source_batch_indices(self, rank_count: int) -> np.ndarray:
        """Return the input batch index of each document of `get_first_documents(rank_count)`."""
        indices = np.flatnonzero(self.ranks < rank_count)
        indices = indices[np.argsort(self.ranks[indices], kind="stable")]
        return np.searchsorted(self._batch_ends, indices, "right")


class BottomKSampler:
    """Retains the distinct documents with the lowest keys, up to at least `target_bytes`.

    The surplus is evicted only when the sample has doubled, which amortises the sort.
    """

    def __init__(self, target_bytes: float) -> None:
        self.documents: dict[int, bytes] = {}
        self._target_bytes = target_bytes
        self._sampled_bytes = 0.0
        self._max_key = np.iinfo(np.uint64).max if target_bytes else 0

    def add_batch(self, keys: np.ndarray, batch: pa.Array) -> None:
        if not len(rows := np.flatnonzero(keys <= self._max_key)):
            return
        subset = take_rows(batch, rows)
        self.documents.update(zip(keys[rows].tolist(), iter_document_bytes([subset]), strict=True))
        self._sampled_bytes += subset.nbytes
        if self._sampled_bytes > 2 * self._target_bytes:
            self._evict_surplus()

    def _evict_surplus(self) -> None:
        keys = np.sort(np.fromiter(self.documents, np.uint64)).tolist()
        cumulative_bytes = np.cumsum([len(self.documents[key]) for key in keys])
        if (last := int(np.searchsorted(cumulative_bytes, self._target_bytes))) < len(keys):
            self.documents = {key: self.documents[key] for key in keys[: last + 1]}
            self._max_key = keys[last]
        self._sampled_bytes = self._target_bytes


def _rank_keys(key_arrays: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return `np.unique(keys, return_inverse=True)` in half the memory. Clears `key_arrays`."""
    keys = np.concatenate(key_arrays)
    key_arrays.clear()
    order = np.argsort(keys)
    keys.sort()
    is_new = np.append(np.ones(min(len(keys), 1), bool), keys[1:] != keys[:-1])
    ranks = np.empty(len(keys), np.int32 if len(keys) < 2**31 else np.int64)
    ranks[order] = np.cumsum(is_new, dtype=ranks.dtype) - 1
    del order
    return keys[is_new], ranks


def _prefetch_batches(batches: Iterable[pa.Array]) -> Iterator[pa.Array]:
    """Yield `batches`, reading one ahead in a background thread."""
    stream = iter(batches)
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(next, stream, None)
        while (batch := future.result()) is not None:
            future = executor.submit(next, stream, None)
            yield batch
