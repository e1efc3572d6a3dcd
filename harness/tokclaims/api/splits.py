"""Split a corpus for `compare` into training counts, an n-gram sample and held-out text."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tokclaims.api.corpus_arguments import LabelledPaths
from tokclaims.api.progress import iter_with_progress, wrap_with_progress
from tokclaims.data.documents import DocumentBatch, iter_document_bytes
from tokclaims.data.hash_index import BottomKSampler, RankedBatch
from tokclaims.data.pretokens.config import PreTokeniserConfig
from tokclaims.data.pretokens.counts import PretokenCounts, count_pretokens
from tokclaims.data.readers.stream import CorpusFiles, CorpusReader, iter_file_batches
from tokclaims.data.splits import SplitLimits, split_corpus, split_with_held_out

SPLIT_LIMITS = SplitLimits(held_out_share=0.1, train_bytes=math.inf, held_out_bytes=10_000_000)
NGRAM_SAMPLE_BYTES = 10_000_000


class TrainingSplit(NamedTuple):
    pretokens: PretokenCounts
    ngram_sample: list[bytes]  # empty if the corpus is counts


class DatasetSplits(NamedTuple):
    training: TrainingSplit
    held_out: list[bytes]  # empty if the held-out corpus is counts
    held_out_labels: list[str]  # of each held-out document
    in_passages: bool = False
    removed_bytes: int = 0


class _LabelledBatchReader:
    """Reads a corpus so that no batch spans two parts, and records the label of each batch."""

    def __init__(self, corpus: CorpusReader, parts: LabelledPaths) -> None:
        self._corpus = corpus
        self._path_labels = {path: label for label, paths in parts.items() for path in paths}
        self.batch_labels: list[str] = []  # set when `iter_batches` is exhausted

    def _get_label(self, path: Path) -> str:
        """Return the label of `path`, or of its nearest labelled directory."""
        labelled_path = next(filter(self._path_labels.__contains__, (path, *path.parents)))
        return self._path_labels[labelled_path]

    def iter_batches(self) -> Iterator[DocumentBatch]:
        batch_labels = []
        for label, files in groupby(self._corpus.files, lambda file: self._get_label(file.path)):
            for batch in wrap_with_progress(iter_file_batches(list(files))):
                batch_labels.append(label)
                yield batch
        if not batch_labels:
            raise self._corpus.build_empty_corpus_error()
        self.batch_labels = batch_labels


def build_splits(
    files: CorpusFiles, parts: LabelledPaths, pretokeniser_config: PreTokeniserConfig
) -> DatasetSplits:
    """Read `files` into training and held-out splits.

    `parts` labels `files.held_out` if there is one, and otherwise `files.train`. The size limit
    does not apply to `files.held_out`. If either is a count table, there is no n-gram sample, and
    held-out text that also occurs in training cannot be detected.
    """
    iter_training_batches = partial(iter_with_progress, files.train)
    consume_batches = partial(_build_training_split, pretokeniser_config)
    reader = _LabelledBatchReader(files.held_out or files.train, parts)
    if not files.held_out:
        split = split_corpus(reader.iter_batches, SPLIT_LIMITS, consume_batches)
    elif files.held_out.is_weighted or files.train.is_weighted:
        documents, labels = ([], []) if files.held_out.is_weighted else _read_documents(reader)
        pretokens = count_pretokens(iter_training_batches(), pretokeniser_config)
        return DatasetSplits(TrainingSplit(pretokens, ngram_sample=[]), documents, labels)
    else:
        limits = SPLIT_LIMITS._replace(held_out_bytes=math.inf)
        split = split_with_held_out(
            iter_training_batches, reader.iter_batches, limits, consume_batches
        )
    return DatasetSplits(
        training=split.train,
        held_out=split.held_out,
        held_out_labels=[reader.batch_labels[index] for index in split.source_batch_indices],
        in_passages=split.in_passages,
        removed_bytes=split.removed_bytes,
    )


def _read_documents(reader: _LabelledBatchReader) -> tuple[list[bytes], list[str]]:
    """Return all documents of `reader`, sorted, and the label of each."""
    entries = sorted(
        (document, batch_index)
        for batch_index, batch in enumerate(reader.iter_batches())
        for document in iter_document_bytes([batch])
    )
    documents = [document for document, _ in entries]
    return documents, [reader.batch_labels[batch_index] for _, batch_index in entries]


def _build_training_split(
    pretokeniser_config: PreTokeniserConfig, batches: Iterator[RankedBatch]
) -> TrainingSplit:
    """Count the pretokens of `batches`, and sample up to `NGRAM_SAMPLE_BYTES` of them.

    The sample is the distinct documents of lowest SHA-256, so it does not depend on their order.
    """
    sampler = BottomKSampler(NGRAM_SAMPLE_BYTES)

    def sample_batch(batch: RankedBatch) -> DocumentBatch:
        sampler.add_batch(batch.ranks.astype(np.uint64), batch.documents)
        return batch.documents

    pretokens = count_pretokens(map(sample_batch, batches), pretokeniser_config)
    sample = []
    remaining_bytes = NGRAM_SAMPLE_BYTES
    for _, document in sorted(sampler.documents.items()):
        if remaining_bytes > 0:
            sample.append(document[:remaining_bytes].decode(errors="ignore").encode())
            remaining_bytes -= len(document)
    return TrainingSplit(pretokens, sample)
