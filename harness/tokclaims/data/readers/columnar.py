"""Readers for Parquet and Arrow files."""

from collections.abc import Callable, Iterator
from typing import BinaryIO

import numpy as np
import pyarrow as pa
lazy import pyarrow.parquet as pq

from tokclaims.data.documents import BATCH_BYTES, DocumentBatch, WeightedBatch
from tokclaims.data.readers.columns import ColumnSelection, select_columns
from tokclaims.data.readers.corpus_file import BadRecord, CorpusFile
from tokclaims.data.readers.lines import (
    MAX_DOCUMENT_BYTES,
    check_expansion,
    check_length,
    has_empty_cells,
    is_utf8,
)
from tokclaims.data.readers.records import MAX_COUNT, Row, iter_row_batches, parse_row
from tokclaims.data.readers.serialised import has_serialised_cells
from tokclaims.errors import InputError

_BatchReader = Callable[[CorpusFile, BinaryIO], Iterator[tuple[pa.RecordBatch, ColumnSelection]]]
_STRING_TYPES = (pa.string(), pa.large_string())
_MAX_BATCH_ROWS = 65_536


def read_parquet(file: CorpusFile) -> Iterator[DocumentBatch]:
    return _read_columnar(file, _iter_parquet_batches, "Parquet")


def read_arrow(file: CorpusFile) -> Iterator[DocumentBatch]:
    return _read_columnar(file, _iter_arrow_batches, "Arrow")


def _read_columnar(
    file: CorpusFile, read_batches: _BatchReader, format_name: str
) -> Iterator[DocumentBatch]:
    row_count = 0
    expanded_bytes = 0
    file_bytes = file.path.stat().st_size
    with file.path.open("rb") as stream:  # Arrow cannot open a path that is not UTF-8
        try:
            for batch, columns in read_batches(file, stream):
                arrays = {name: _to_string_array(batch.column(name)) for name in columns.text_names}
                batch_bytes = sum(array.nbytes for array in arrays.values())
                expanded_bytes += batch_bytes
                check_expansion(file.path, file_bytes, expanded_bytes)
                if columns.count_column:
                    arrays[columns.count_column] = batch.column(columns.count_column)
                if (
                    batch_bytes <= MAX_DOCUMENT_BYTES
                    and (documents := _get_document_view(file, arrays, columns)) is not None
                ):
                    yield documents
                else:
                    _check_text_types(arrays, columns)
                    rows = _parse_rows(file, arrays, columns, row_offset=row_count)
                    yield from iter_row_batches(file, rows)
                row_count += len(batch)
        except BadRecord as error:
            raise InputError(f"{file.path}: {error}") from error
        except MemoryError:  # Arrow's is also an ArrowException, but does not imply corruption
            raise
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            location = f"after row {row_count}" if row_count else "at the start"
            raise InputError(
                f"{file.path}, {location}: cut off, damaged or not {format_name} "
                f"({str(error).strip()}). Copy or download the file again."
            ) from None


def _iter_arrow_batches(
    file: CorpusFile, stream: BinaryIO
) -> Iterator[tuple[pa.RecordBatch, ColumnSelection]]:
    if stream.peek(6).startswith(b"ARROW1"):  # type: ignore[attr-defined]
        reader = pa.ipc.open_file(stream)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    else:
        reader = batches = pa.ipc.open_stream(stream)
    columns = select_columns(reader.schema.names, file.options)
    for batch in batches:
        batch.validate(full=True)  # offsets come from the file, and may be out of bounds
        # A null may have a non-empty byte range, which would be read as a document.
        texts = batch.column(columns.text_names[0])
        has_null_rows = texts.null_count and len(columns.text_names) == 1
        yield batch.filter(texts.is_valid()) if has_null_rows else batch, columns


def _iter_parquet_batches(
    file: CorpusFile, stream: BinaryIO
) -> Iterator[tuple[pa.RecordBatch, ColumnSelection]]:
    reader = pq.ParquetFile(
        stream, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
    )
    columns = select_columns(reader.schema_arrow.names, file.options)
    for group_index in range(reader.num_row_groups):
        row_group = reader.metadata.row_group(group_index)
        batch_size = min(
            _choose_batch_size(file, row_group, group_index=group_index, column=column)
            for column in columns.text_names
        )
        for batch in reader.iter_batches(
            batch_size, row_groups=[group_index], columns=columns.names, use_threads=False
        ):
            yield batch, columns


def _choose_batch_size(
    file: CorpusFile, row_group: pq.RowGroupMetaData, *, group_index: int, column: str
) -> int:
    """Return the number of rows of `column` in `row_group` that decode in bounded memory.

    Raise `InputError` if the metadata shows that the length or expansion limit is exceeded.
    """
    row_count = _MAX_BATCH_ROWS
    for chunk in map(row_group.column, range(row_group.num_columns)):
        if not (chunk.num_values and f"{chunk.path_in_schema}.".startswith(f"{column}.")):
            continue
        expanded_bytes = chunk.total_uncompressed_size
        compressed_bytes = chunk.total_compressed_size
        location = f"a document in row group {group_index}"
        check_length(file.path, location, expanded_bytes / chunk.num_values)
        check_expansion(file.path, compressed_bytes, expanded_bytes)
        row_count = min(row_count, BATCH_BYTES * row_group.num_rows // max(expanded_bytes, 1))
        if chunk.has_dictionary_page:  # every row might repeat the dictionary's longest entry
            page_bytes = chunk.data_page_offset - chunk.dictionary_page_offset
            dictionary_bytes = page_bytes * expanded_bytes // compressed_bytes
            row_count = min(row_count, 2 * MAX_DOCUMENT_BYTES // max(dictionary_bytes, 1))
    return max(row_count, 1)


def _to_string_array(column: pa.Array) -> pa.Array:
    """Convert a string-like `column` to one of `_STRING_TYPES`, without validating UTF-8.

    Other types are only dictionary-decoded.
    """
    if column.type in _STRING_TYPES:
        return column
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if column.type in (pa.null(), pa.string_view(), pa.binary_view()):
        column = column.cast(pa.large_binary())
    if column.type in (pa.binary(), pa.large_binary()):
        column = column.view(pa.string() if column.type == pa.binary() else pa.large_string())
    return column


def _check_text_types(arrays: dict[str, pa.Array], columns: ColumnSelection) -> None:
    for name, _ in columns.text_fields:
        data_type = arrays[name].type
        if data_type not in _STRING_TYPES and not pa.types.is_nested(data_type):
            raise BadRecord(
                f"the {name} column holds {data_type}. Name another with --text-column."
            )


def _get_document_view(
    file: CorpusFile, arrays: dict[str, pa.Array], columns: ColumnSelection
) -> DocumentBatch | None:
    """Return the batch without a copy, or None if its rows must be parsed one by one."""
    if (name := columns.single_text_column) is None:
        return None
    texts = arrays[name]
    counts = arrays[columns.count_column] if columns.count_column else None
    if texts.type not in _STRING_TYPES or not is_utf8(texts):
        return None
    if columns.fallback_chats and has_empty_cells(texts):
        return None
    if not file.count_table and has_serialised_cells(texts, name):
        return None
    if counts is None:
        return texts
    if not pa.types.is_integer(counts.type) or counts.null_count or not len(counts):
        return None
    count_values = np.from_dlpack(counts)
    is_in_range = count_values.min() >= 0 and count_values.max() <= MAX_COUNT
    return WeightedBatch(texts, count_values.astype(np.int64)) if is_in_range else None


def _parse_rows(
    file: CorpusFile, arrays: dict[str, pa.Array], columns: ColumnSelection, *, row_offset: int
) -> Iterator[Row]:
    """Parse `arrays` row by row. `row_offset` is the number of preceding rows in `file`."""
    for row_number, cells in enumerate(zip(*arrays.values(), strict=True), row_offset + 1):
        try:
            record = {name: cell.as_py() for name, cell in zip(arrays, cells, strict=True)}
            yield parse_row(file, record, columns)
        except UnicodeDecodeError:
            file.handle_bad_record(f"row {row_number}", "not UTF-8. Save the text as UTF-8.")
        except BadRecord as error:
            file.handle_bad_record(f"row {row_number}", error)
