"""Streaming of a corpus's files as batches of documents."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokclaims.data.documents import (
    BATCH_BYTES,
    DocumentBatch,
    WeightedBatch,
    iter_document_bytes,
    take_rows,
    unpack_batch,
    wrap_string_array,
)
from tokclaims.data.readers.columnar import read_arrow, read_parquet
from tokclaims.data.readers.columns import NoCountColumn
from tokclaims.data.readers.corpus_file import CorpusFile, RecordError, SkippedRecords
from tokclaims.data.readers.delimited import read_delimited
from tokclaims.data.readers.discovery import discover_files
from tokclaims.data.readers.formats import COUNT_TABLE, OTHER_JSON
from tokclaims.data.readers.json_files import read_json, read_json_lines
from tokclaims.data.readers.lines import get_offsets
from tokclaims.data.readers.options import DELIMITED_FORMATS, ReaderOptions
from tokclaims.data.readers.plain_text import read_text, read_wikiextractor
from tokclaims.data.readers.warnings import ReaderWarning
from tokclaims.data.readers.wet import read_wet
from tokclaims.errors import InputError
lazy from tokclaims.data.pretokens.counts import count_pretokens

_READERS: dict[str, Callable[[CorpusFile], Iterator[DocumentBatch]]] = {
    "text": read_text,
    "wikiextractor": read_wikiextractor,
    "wet": read_wet,
    "jsonl": read_json_lines,
    "arrow": read_arrow,
    **dict.fromkeys(("json", OTHER_JSON), read_json),
    **dict.fromkeys(DELIMITED_FORMATS, read_delimited),
    **dict.fromkeys(("parquet", COUNT_TABLE), read_parquet),
}
_PROBE_BATCH_COUNT = 2
_PROBE_MAX_BAD_RECORDS = 10_000
_TOLERATED_BAD_RECORDS = 10


class CorpusReader:
    """The documents in the files and directories `paths`, except for `excluded_paths`.

    Files are discovered on construction, and can then be read any number of times.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        options: ReaderOptions | None = None,
        excluded_paths: Sequence[Path] = (),
    ) -> None:
        self.name = ", ".join(map(str, paths))
        self._discovered = discover_files(paths, options or ReaderOptions(), excluded_paths)
        self.files = self._discovered.files
        _require_redundant_tables(self._discovered.count_tables, self.files)

    @property
    def paths(self) -> list[Path]:
        return [file.path for file in self.files]

    @property
    def is_weighted(self) -> bool:
        return any(file.options.count_column for file in self.files)

    def iter_batches(self) -> Iterator[DocumentBatch]:
        """Yield the documents in order, in batches of about `BATCH_BYTES`.

        Documents are complete, non-empty and valid UTF-8. Raise `InputError` if there are none.
        """
        is_empty = True
        for batch in iter_file_batches(self.files):
            yield batch
            is_empty = False
        self._require_nested_columns()
        if is_empty:
            raise self.build_empty_corpus_error()

    def _require_nested_columns(self) -> None:
        """Reject a misspelt COLUMN.KEY. One list item, or one file, may lack a correct key."""
        match_counts = Counter[str]()
        for file in self.files:
            match_counts.update(file.nested_column_matches)
        for column, match_count in match_counts.items():
            if not match_count:
                raise InputError(f"{self.name}: no record has {column}. Correct --text-column.")

    def build_empty_corpus_error(self) -> InputError:
        return InputError(
            f"{self.name}: the corpus holds no text. Give at least one document that is not empty."
        )

    def get_warnings(self) -> list[ReaderWarning]:
        """Return the warnings about how the files were read. Call this after reading them."""
        paths_by_kind = {
            "not_text": self._discovered.not_text,
            "count_tables": [file.path for file in self._discovered.count_tables],
            "json_as_text": self._discovered.json_as_text,
        }
        for dialect in ("tsv-quoted", "tsv-unquoted"):
            paths_by_kind[dialect] = [
                file.path for file in self.files if file.is_ambiguous and file.dialect == dialect
            ]
        warnings = [
            ReaderWarning(kind, len(paths), str(paths[0]))
            for kind, paths in paths_by_kind.items()
            if paths
        ]
        if skipped := [file.skipped_records for file in self.files if file.skipped_records.count]:
            skipped_count = sum(records.count for records in skipped)
            warnings.append(ReaderWarning("skipped", skipped_count, skipped[0].first_error))
        return warnings


class CorpusFiles(NamedTuple):
    """The readers of a corpus and, if it has separate files, of its held-out text."""

    train: CorpusReader
    held_out: CorpusReader | None = None

    @classmethod
    def from_paths(
        cls, corpus: Sequence[Path], options: ReaderOptions, held_out: Sequence[Path] = ()
    ) -> CorpusFiles:
        """Build the readers. Files under `held_out` are excluded from `corpus`.

        Raise `InputError` if `options.count_column` is set and no file is a table.
        """
        held_out_reader = CorpusReader(held_out, options) if held_out else None
        for file in held_out_reader.files if held_out_reader else ():
            if _is_count_column_missing(file):  # a weighted corpus may have raw held-out text
                file.options = replace(file.options, count_column=None)
        train = CorpusReader(corpus, options, held_out_reader.paths if held_out_reader else ())
        files = cls(train, held_out_reader)
        if options.count_column and not any(reader.is_weighted for reader in files if reader):
            raise InputError(f"{train.name}: --count-column needs a table, and this is plain text.")
        return files

    @property
    def paths(self) -> list[Path]:
        return [path for reader in self if reader for path in reader.paths]

    def require_splittable(self) -> None:
        """Raise `InputError` if `train` is weighted and there is no `held_out` reader."""
        if self.train.is_weighted and not self.held_out:
            raise InputError(
                f"{self.train.name}: counts cannot be split into training and held-out text. Give "
                "other text, or its counts, with --held-out PATH."
            )

    def get_warnings(self) -> list[ReaderWarning]:
        return [warning for reader in self if reader for warning in reader.get_warnings()]


def iter_file_batches(files: Sequence[CorpusFile]) -> Iterator[DocumentBatch]:
    """Yield the documents of `files`, concatenating small unweighted batches.

    A batch is never a slice and has no nulls: its offsets run from 0 to the end of its data.
    """
    pending: list[pa.LargeStringArray] = []
    pending_bytes = 0
    for batch in (batch for file in files for batch in _read_file(file)):
        if not isinstance(batch, WeightedBatch):
            pending.append(batch)
            pending_bytes += batch.nbytes
        # The threshold is below BATCH_BYTES so that a nearly full batch is yielded without a copy.
        if pending and (pending_bytes >= BATCH_BYTES * 3 // 4 or isinstance(batch, WeightedBatch)):
            yield pending[0] if len(pending) == 1 else pa.concat_arrays(pending)
            pending = []
            pending_bytes = 0
        if isinstance(batch, WeightedBatch):
            yield batch
    if pending:
        yield pa.concat_arrays(pending)


def _require_redundant_tables(tables: Sequence[CorpusFile], files: Sequence[CorpusFile]) -> None:
    """Raise `InputError` unless `files` contain each pretoken of each table at least as often.

    `tables` share a directory with text, and may be excluded only if they add nothing to it.
    """
    text_files = [file for file in files if not file.count_table]
    count_text = cache(
        lambda config: count_pretokens(iter_file_batches(text_files), config).as_dict()
    )
    for table in tables:
        assert table.count_table
        config = table.count_table.pretokeniser_config
        text_counts = count_text(config)
        table_counts = count_pretokens(iter_file_batches([table]), config).as_dict()
        if any(text_counts.get(pretoken, 0) < count for pretoken, count in table_counts.items()):
            raise InputError(
                f"{table.path} is a count table, and its directory also has text files, such as "
                f"{text_files[0].path}, that do not hold all that it counts. Name the tables to "
                f"read, as in {table.path.with_name('*' + table.path.suffix)}, or --exclude the "
                "files that are no part of the corpus. To read both kinds, name each file."
            )


def _is_count_column_missing(file: CorpusFile) -> bool:
    try:
        if file.options.count_column:
            options = replace(file.options, skip_bad=False)
            probe = replace(file, options=options, skipped_records=SkippedRecords())
            next(_iter_raw_batches(probe), None)
    except InputError as error:
        return isinstance(error.__context__, NoCountColumn)
    return False


def _read_file(file: CorpusFile) -> Iterator[DocumentBatch]:
    """Yield the batches of `file`.

    Raise `InputError` if --skip-bad skips every record. The error for a bad record suggests
    --skip-bad only if that would keep most records.
    """
    file.skipped_records = SkippedRecords()
    has_text = False
    try:
        for batch in _iter_raw_batches(file):
            has_text = has_text or not file.skipped_records.count or _count_records(file, batch) > 0
            if isinstance(batch, WeightedBatch):
                batch = batch._replace(table_info=file.count_table)
            yield batch
    except RecordError as error:
        if _can_skip_bad_records(file):
            raise InputError(f"{error} Or add --skip-bad to skip and count such records.") from None
        raise
    if file.skipped_records.count and not has_text:
        raise InputError(
            f"Every record was skipped, starting at {file.skipped_records.first_error}"
        )


def _can_skip_bad_records(file: CorpusFile) -> bool:
    """Return whether --skip-bad keeps most records, judged by the first few megabytes."""
    skipped = SkippedRecords(limit=_PROBE_MAX_BAD_RECORDS)
    probe = replace(file, options=replace(file.options, skip_bad=True), skipped_records=skipped)
    try:
        batches = islice(_iter_raw_batches(probe), _PROBE_BATCH_COUNT)
        record_count = sum(_count_records(file, batch) for batch in batches)
    except InputError:
        return False
    return record_count > 0 and skipped.count <= max(record_count, _TOLERATED_BAD_RECORDS)


def _count_records(file: CorpusFile, batch: DocumentBatch) -> int:
    """Count the documents of `batch`; in plain text, where a record is a line, non-blank lines."""
    documents, _ = unpack_batch(batch)
    if file.format != "text":
        return len(documents)
    lines = (line for piece in iter_document_bytes([documents]) for line in piece.splitlines())
    return sum(bool(line.strip()) for line in lines)


def _iter_raw_batches(file: CorpusFile) -> Iterator[DocumentBatch]:
    """Yield the non-empty documents from the reader for `file.format`."""
    try:
        for batch in _READERS[file.format](file):
            yield from _drop_empty_documents(*unpack_batch(batch))
    except MemoryError:
        raise InputError(
            f"{file.path}: out of memory while reading. Break very long lines or documents up."
        ) from None
    except OSError as error:
        raise InputError(
            f"{file.path}: {error.strerror}. Check the path and its permissions."
        ) from None


def _drop_empty_documents(column: pa.Array, counts: np.ndarray | None) -> Iterator[DocumentBatch]:
    """Yield views of `column`, of about `BATCH_BYTES` each, without empty or zero-count rows.

    Nulls are dropped too, because the readers give them empty byte ranges.
    """
    if counts is not None and not counts.all():
        column = take_rows(column, np.flatnonzero(counts))
        counts = counts[counts > 0]
    if not len(column):
        return
    data = column.buffers()[2]
    offsets = get_offsets(column)
    is_non_empty = offsets[1:] != offsets[:-1]
    offsets = offsets[np.concatenate(([True], is_non_empty))].astype(np.int64)
    if counts is not None:
        counts = counts[is_non_empty]
    while len(offsets) > 1:
        start = offsets[0]
        row_count = len(offsets) - 1
        if offsets[-1] - start > BATCH_BYTES * 3 // 2:
            row_count = int(np.searchsorted(offsets, start + BATCH_BYTES))
        view = wrap_string_array(data[start : offsets[row_count]], offsets[: row_count + 1] - start)
        offsets = offsets[row_count:]
        if counts is None:
            yield view
        else:
            yield WeightedBatch(view, counts[:row_count])
            counts = counts[row_count:]
