"""Writing a corpus to the store as shards, with bounded memory."""

import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokclaims.data.documents import get_buffers, iter_document_bytes
from tokclaims.data.hash_index import DocumentHashIndex, RankedBatch
from tokclaims.data.pretokens.counts import count_pretokens
from tokclaims.data.readers.stream import CorpusFiles, CorpusReader, iter_file_batches
from tokclaims.data.splits import SplitLimits, SplitResult, split_corpus, split_with_held_out
from tokclaims.data.text import Text
from tokclaims.engine.artifacts import store_artifact
from tokclaims.engine.store import create_private_directory

ShardList = list[tuple[str, int]]  # each shard's digest and text size in bytes


class StoredSplits(NamedTuple):
    train: ShardList
    held_out: ShardList
    in_passages: bool = False
    removed_bytes: int = 0


def write_corpus_shards(
    directory: Path, files: CorpusFiles, limits: tuple[float, ...] | None
) -> StoredSplits:
    """Split `files` and write their shards to `directory`.

    `limits` has the fields of `SplitLimits`; if it is None, all the text is training text. Count
    tables are never split or truncated, and get one shard per file.
    """
    train, held_out = files
    if limits is None:
        shards = _write_text_shards(directory, iter_document_bytes(train.iter_batches()))
        return StoredSplits(train=shards, held_out=[])
    limits = SplitLimits(*limits)
    consume = partial(_write_shards_by_rank, directory)
    if held_out is None:
        split = split_corpus(train.iter_batches, limits, consume)
    else:
        read_held_out = list if held_out.is_weighted else held_out.iter_batches
        if train.is_weighted:
            index = DocumentHashIndex(read_held_out, limits.held_out_bytes)
            rank_count = index.count_ranks_for_bytes(limits.held_out_bytes)
            documents, _ = index.get_first_documents(rank_count)
            shards = _write_count_shards(directory, train)
            split = SplitResult(shards, documents, in_passages=False, removed_bytes=0)
        else:
            split = split_with_held_out(train.iter_batches, read_held_out, limits, consume=consume)
    if held_out and held_out.is_weighted:
        return StoredSplits(train=split.train, held_out=_write_count_shards(directory, held_out))
    return StoredSplits(
        train=split.train,
        held_out=_write_text_shards(directory, split.held_out),
        in_passages=split.in_passages,
        removed_bytes=split.removed_bytes,
    )


def _write_text_shards(directory: Path, documents: Iterable[bytes]) -> ShardList:
    return [
        (part.shard.digest, part.stop) for part in Text.store_documents(documents, directory).slices
    ]


def _write_count_shards(directory: Path, reader: CorpusReader) -> ShardList:
    file_counts = (count_pretokens(iter_file_batches([file])) for file in reader.files)
    shards = [
        (store_artifact(counts.to_bytes(), directory).digest, counts.raw_bytes)
        for counts in file_counts
        if counts.raw_bytes
    ]
    if not shards:
        raise reader.build_empty_corpus_error()
    return shards


def _write_shards_by_rank(directory: Path, batches: Iterator[RankedBatch]) -> ShardList:
    """Spool `batches` to a temporary file, then write the documents to shards in rank order."""
    with tempfile.TemporaryFile(dir=create_private_directory(directory)) as spool:
        ranks = []
        lengths = []
        for documents, batch_ranks in batches:
            text, offsets = get_buffers(documents)
            spool.write(text.data)
            ranks.append(batch_ranks)
            lengths.append(np.diff(offsets).astype(np.int32))
        document_offsets = np.cumsum(np.concatenate([[0], *lengths]))

        def read_document(index: int) -> bytes:
            spool.seek(document_offsets[index])
            return spool.read(document_offsets[index + 1] - document_offsets[index])

        order = np.argsort(np.concatenate(ranks))
        return _write_text_shards(directory, map(read_document, order))
