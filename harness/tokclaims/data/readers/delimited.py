"""Reader for CSV and TSV.

It uses `csv`, because Arrow silently reads everything after an unclosed quote as one cell.
"""

import csv
import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from tokclaims.data.documents import DocumentBatch
from tokclaims.data.readers.columns import has_text_column, select_columns
from tokclaims.data.readers.corpus_file import BadRecord, CorpusFile, SkippedRecords
from tokclaims.data.readers.lines import MAX_DOCUMENT_BYTES, NOT_UTF8, LineReader
from tokclaims.data.readers.records import Row, iter_row_batches, parse_row
from tokclaims.errors import InputError

MAX_TITLE_LINES = 10
_TOTAL_LABEL = re.compile(rb"(?i)\s*(grand )?(total|sum)")
_QUOTING_HINT = (
    "Put a cell that holds a delimiter, a quote or a line break in quotes, and write each quote "
    'inside it as "".'
)


class _Header(NamedTuple):
    line_number: int
    delimiter: str
    names: list[str]


class _DialectTrial(NamedTuple):
    """The result of parsing a TSV file in one dialect."""

    bad_record_count: int
    row_count: int
    document_hash: int


def read_delimited(file: CorpusFile) -> Iterator[DocumentBatch]:
    csv.field_size_limit(MAX_DOCUMENT_BYTES)
    if header := _find_header(file):
        if header.delimiter == "\t" and file.format in ("csv", "tsv") and not file.dialect:
            _choose_dialect(file, header)
        rows = _parse_rows(file, header)
        if file.options.count_column:
            rows = _reject_total_row(file, rows)
        yield from iter_row_batches(file, rows)


def _reject_total_row(file: CorpusFile, rows: Iterator[Row]) -> Iterator[Row]:
    """Yield `rows`, but raise `InputError` at a totals row, whose count would dominate training."""
    total = 0
    for row_index, (documents, count) in enumerate(rows):
        if count == total and row_index > 1 and any(map(_TOTAL_LABEL.match, documents)):
            raise InputError(f"{file.path}: a row holds the total of those above it. Delete it.")
        total += count
        yield documents, count


def _iter_lines(file: CorpusFile) -> Iterator[str]:
    return itertools.chain.from_iterable(
        io.TextIOWrapper(io.BytesIO(block.data), "utf-8", "surrogateescape", newline="")
        for block in LineReader(file.path, file.options.encoding).iter_blocks()
    )


def _find_header(file: CorpusFile) -> _Header | None:
    """Return the first line that names a text column, or else the first non-empty line.

    Empty rows, Excel's "sep=;" and up to `MAX_TITLE_LINES` titles may precede the header. Return
    None if `file` has only empty rows.
    """
    non_empty_lines = (
        (line_number, line)
        for line_number, line in enumerate(_iter_lines(file), 1)
        if line.strip(',;\t|" \r\n') not in ("", "sep=")
    )
    if not (candidates := list(itertools.islice(non_empty_lines, MAX_TITLE_LINES + 1))):
        return None
    default_delimiter = "," if file.format == "csv" else "\t"
    delimiters = dict.fromkeys((default_delimiter, *",;\t|"))
    for index, (line_number, line) in enumerate(candidates):
        for delimiter in delimiters:
            names = _parse_cells(line, delimiter)
            if not has_text_column(names, file.options):
                continue
            titles = (_parse_cells(title, delimiter) for _, title in candidates[:index])
            title_width = max((sum(map(bool, cells)) for cells in titles), default=0)
            # Below an equally wide line, this is a data row with the value "text".
            if title_width < max(len(names), 3):
                return _Header(line_number, delimiter, names)
    line_number, line = candidates[0]
    delimiter = max(delimiters, key=line.count)
    return _Header(line_number, delimiter, _parse_cells(line, delimiter))


def _parse_cells(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter))


def _choose_dialect(file: CorpusFile, header: _Header) -> None:
    """Set `file.dialect` and `file.is_ambiguous`, preferring the dialect with fewer bad records.

    Some TSV writers quote cells as CSV does, and others treat quotes as literal characters.
    """
    lines = LineReader(file.path, file.options.encoding, universal_newlines=True)
    if not any(_has_leading_quote(block.data) for block in lines.iter_blocks()):
        file.dialect = "tsv-quoted"
        return
    quoted = _try_dialect(file, header, "tsv-quoted")
    unquoted = _try_dialect(file, header, "tsv-unquoted")
    file.is_ambiguous = (
        quoted.bad_record_count == unquoted.bad_record_count
        and quoted.document_hash != unquoted.document_hash
    )
    # A newline inside a cell is unlikely to leave the header's tab count on both of its lines.
    merges_rows = (
        file.is_ambiguous and quoted.row_count < unquoted.row_count and len(header.names) > 1
    )
    is_unquoted = unquoted.bad_record_count < quoted.bad_record_count or merges_rows
    file.dialect = "tsv-unquoted" if is_unquoted else "tsv-quoted"


def _has_leading_quote(data: bytearray) -> bool:
    """Return whether any TSV cell in `data` starts with a quote."""
    return b'\t"' in data or b'\n"' in data or data.startswith(b'"')


def _try_dialect(file: CorpusFile, header: _Header, dialect: str) -> _DialectTrial:
    options = replace(file.options, skip_bad=True)
    trial_file = replace(file, dialect=dialect, options=options, skipped_records=SkippedRecords())
    row_count = 0
    document_hash = 0
    for documents, _ in _parse_rows(trial_file, header):
        row_count += 1
        document_hash = hash((document_hash, *documents))
    return _DialectTrial(trial_file.skipped_records.count, row_count, document_hash)


def _parse_rows(file: CorpusFile, header: _Header) -> Iterator[Row]:
    try:
        if any(map(NOT_UTF8.search, header.names)):
            raise file.build_decode_error()
        columns = select_columns(header.names, file.options)
    except BadRecord as error:
        raise InputError(f"{file.path}, line {header.line_number}: {error}") from error
    quoting: Any = (
        csv.QUOTE_NONE if "tsv-unquoted" in (file.format, file.dialect) else csv.QUOTE_MINIMAL
    )
    body = itertools.islice(_iter_lines(file), header.line_number, None)
    rows = csv.reader(body, delimiter=header.delimiter, quoting=quoting, strict=True)
    indices = {name: header.names.index(name) for name in columns.names}
    while True:
        lines_read = rows.line_num
        try:
            if (row := next(rows, None)) is None:
                return
            if len(row) == len(header.names):
                yield parse_row(file, {name: row[i] for name, i in indices.items()}, columns)
            elif "".join(row).strip():
                raise csv.Error(f"{len(row)} cells where the header has {len(header.names)}")
        except (csv.Error, BadRecord) as error:
            cause: object = f"{error}. {_QUOTING_HINT}"
            if isinstance(error, BadRecord):
                cause = file.build_decode_error() if NOT_UTF8.search("".join(row or ())) else error
            # An unclosed quote can consume any number of rows, so each line counts as a record.
            record_count = 1 if isinstance(error, BadRecord) else rows.line_num - lines_read
            file.handle_bad_record(
                f"line {header.line_number + lines_read + 1}", cause, record_count
            )
