"""The rows of a training run, in order, from shards of token ids.

A shard's texts are whole documents under a token budget, and chunks under a text budget.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tokclaims.errors import InputError
from tokclaims.models.family import END_OF_TEXT_ID
from tokclaims.models.neural import NeuralFamily
from tokclaims.models.token_ids import TokenIds

# A shard's bytes per token are estimated from a multiple of this many documents.
_DOCUMENT_BLOCK_SIZE = 16
_SEPARATOR = np.array([END_OF_TEXT_ID], np.int32)


class DataLoaderState(NamedTuple):
    """A position in the training data, from which a run resumes without reading earlier shards."""

    shard_visit_index: int = 0  # shards finished, over all epochs
    shard_start_row: int = 0  # rows from those shards
    row_count: int = 0  # total rows read


class TrainingRow(NamedTuple):
    ids: np.ndarray  # every id but the first is a target
    text_bytes: float  # exact for a chunk; for a packed row, the mean of its shard's rows
    epochs: float  # fraction of the text read, including this row
    loader_state: DataLoaderState


class _ShardRow(NamedTuple):
    ids: np.ndarray
    text_bytes: float
    shard_fraction: float  # fraction of the shard read, including this row


def iter_training_rows(
    spec: NeuralFamily, shards: Sequence[TokenIds], seed: int, start: DataLoaderState
) -> Iterator[TrainingRow]:
    """Yield the run's rows after `start`. Only `seed` orders shards, documents and rows.

    Raise `InputError` if `shards` hold no text.
    """
    iter_rows = _iter_corpus_rows if spec.shuffle == "corpus" else _iter_shard_rows
    return iter_rows(spec, shards, seed, start)


def _iter_shard_rows(
    spec: NeuralFamily, shards: Sequence[TokenIds], seed: int, start: DataLoaderState
) -> Iterator[TrainingRow]:
    """Visit `shards` in a random order, and shuffle the rows within each."""
    total_rows = spec.steps * spec.batch
    row_count = start.shard_start_row
    empty_shards: set[int] = set()
    for visit_index in itertools.count(start.shard_visit_index):
        if row_count == total_rows:
            return
        if len(empty_shards) == len(shards):
            raise InputError("There is no text to train on: every document is empty.")
        epoch, index_in_epoch = divmod(visit_index, len(shards))
        shard_order = np.random.default_rng([seed, 0, epoch]).permutation(len(shards))
        shard_index = int(shard_order[index_in_epoch])
        if not len(shard := shards[shard_index]):
            empty_shards.add(shard_index)
            continue
        shard_start_row = row_count
        text_rng = np.random.default_rng([seed, 1, visit_index])
        max_rows = total_rows - shard_start_row
        if spec.budget == "text":
            rows = _iter_chunk_rows(shard, text_rng, max_rows)
        else:
            rows = _iter_packed_rows(shard, text_rng, max_rows, spec.context)
        for row in rows:
            row_count += 1
            if row_count > start.row_count:
                yield TrainingRow(
                    ids=row.ids,
                    text_bytes=row.text_bytes,
                    epochs=(visit_index + row.shard_fraction) / len(shards),
                    loader_state=DataLoaderState(visit_index, shard_start_row, row_count),
                )


def _iter_chunk_rows(
    chunks: TokenIds, rng: np.random.Generator, max_rows: int
) -> Iterator[_ShardRow]:
    """Yield at most `max_rows` of `chunks`, each after an end-of-text token."""
    for rows_read, index in enumerate(rng.permutation(len(chunks))[:max_rows], 1):
        yield _ShardRow(
            ids=np.concatenate([_SEPARATOR, chunks[index]]),
            text_bytes=int(chunks.raw_bytes[index]),
            shard_fraction=rows_read / len(chunks),
        )


def _iter_packed_rows(
    documents: TokenIds, rng: np.random.Generator, max_rows: int, context: int
) -> Iterator[_ShardRow]:
    """Yield at most `max_rows` rows of `context` targets, packed from `documents`."""
    order = rng.permutation(len(documents))
    token_ends = np.cumsum(np.diff(documents.offsets)[order] + 1)
    block_count = np.searchsorted(token_ends, max_rows * context) // _DOCUMENT_BLOCK_SIZE + 1
    order = order[: block_count * _DOCUMENT_BLOCK_SIZE]
    packed = np.concatenate([ids for index in order for ids in (_SEPARATOR, documents[index])])
    row_count = min(max_rows, -(-len(packed) // context))
    # The last row wraps round to the first document, so that the budget is met exactly.
    stream = np.resize(packed, row_count * context + 1)
    row_bytes = int(documents.raw_bytes[order].sum()) * context / len(packed)
    shard_bytes = int(documents.raw_bytes.sum())
    # Without shuffling, a small batch would contain only one document.
    for rows_read, row_index in enumerate(rng.permutation(row_count), 1):
        ids = stream[row_index * context : (row_index + 1) * context + 1]
        yield _ShardRow(ids, row_bytes, min(1.0, rows_read * row_bytes / shard_bytes))


def _iter_corpus_rows(
    spec: NeuralFamily, shards: Sequence[TokenIds], seed: int, start: DataLoaderState
) -> Iterator[TrainingRow]:
    """Shuffle the documents of all `shards`, cut them into disjoint rows, and shuffle the rows.

    With `context` 2, and "." for the end-of-text token, the documents "abcd" and "xy" give the
    rows "abc" and "d.x". The remainder, "y.", is dropped. Each epoch is shuffled afresh.
    """
    row_length = spec.context + 1
    lengths_by_shard = [np.diff(shard.offsets) + 1 for shard in shards]
    first_documents = np.cumsum([0, *map(len, lengths_by_shard)])
    lengths = np.concatenate([np.zeros(0, np.int64), *lengths_by_shard])
    token_count = int(lengths.sum())
    rows_per_epoch = token_count // row_length
    if not rows_per_epoch:
        raise InputError(
            f"There is no text to train on: its {token_count} tokens do not fill one row of "
            f"context + 1 = {row_length}."
        )
    row_bytes = sum(int(shard.raw_bytes.sum()) for shard in shards) * spec.context / token_count

    def read_document(index: int) -> np.ndarray:
        shard_index = int(np.searchsorted(first_documents, index, "right")) - 1
        return shards[shard_index][index - first_documents[shard_index]]

    total_rows = spec.steps * spec.batch
    row_count = start.row_count
    while row_count < total_rows:
        epoch, rows_read = divmod(row_count, rows_per_epoch)
        rng = np.random.default_rng([seed, 2, epoch])
        order = rng.permutation(len(lengths))
        token_offsets = np.cumsum(np.append(0, lengths[order]))
        row_indices = rng.permutation(rows_per_epoch)[rows_read:][: total_rows - row_count]
        row_starts = row_indices * row_length
        firsts = np.searchsorted(token_offsets, row_starts, "right") - 1
        stops = np.searchsorted(token_offsets, row_starts + row_length)
        for offset, first, stop in zip(
            row_starts - token_offsets[firsts], firsts, stops, strict=True
        ):
            parts = [
                ids for index in order[first:stop] for ids in (read_document(index), _SEPARATOR)
            ]
            row_count += 1
            yield TrainingRow(
                ids=np.concatenate(parts)[offset : offset + row_length].copy(),
                text_bytes=row_bytes,
                epochs=row_count / rows_per_epoch,
                loader_state=DataLoaderState(row_count=row_count),
            )
