"""Readers for JSON Lines, and for JSON files that hold an array or concatenated objects."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress

import pyarrow as pa
lazy import pyarrow.json

from tokclaims.data.documents import DocumentBatch
from tokclaims.data.readers.columns import select_columns
from tokclaims.data.readers.corpus_file import BadRecord, CorpusFile
from tokclaims.data.readers.lines import (
    MAX_DOCUMENT_BYTES,
    NOT_UTF8,
    LineBlock,
    LineReader,
    has_empty_cells,
)
from tokclaims.data.readers.records import Row, extract_documents, iter_row_batches, parse_row
from tokclaims.data.readers.serialised import CHAT_COLUMNS, has_serialised_cells
from tokclaims.errors import InputError

_FORMAT_HINT = 'Write one object a line, such as {"text": "A document."}, or use --format text.'
_VALUE_SEPARATOR = re.compile(r"[\s,]*")


def read_json_lines(file: CorpusFile) -> Iterator[DocumentBatch]:
    lines = LineReader(file.path, file.options.encoding, universal_newlines=True)
    for block in lines.iter_blocks():
        if (column := _parse_with_arrow(file, block)) is not None:
            yield from column.chunks
        else:
            yield from iter_row_batches(file, _parse_block_rows(file, lines, block))


def _parse_with_arrow(file: CorpusFile, block: LineBlock) -> pa.ChunkedArray | None:
    """Return the text column of `block`, or None if its records must be parsed one by one.

    This fast path requires every record to have a string under the same key.
    """
    with suppress(BadRecord, ValueError, RecursionError):  # Arrow's errors have no line number
        first_record = _parse_record(file, block.data[: block.data.find(b"\n") + 1 or None])
        columns = select_columns(list(first_record), file.options)
        key = columns.single_text_column
        if key is None or columns.count_column:
            return None
        schema = {key: pa.string()}
        if not (file.options.text_columns or columns.fallback_chats):
            # A null type makes Arrow reject a block in which a later record has a chat.
            schema = dict.fromkeys(CHAT_COLUMNS, pa.null()) | schema
        column = pyarrow.json.read_json(
            pa.py_buffer(block.data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(block.data) + 1),
            pyarrow.json.ParseOptions(pa.schema(schema), unexpected_field_behavior="ignore"),
        ).column(key)
        column.validate(full=True)
        # Arrow does not distinguish a null value from a missing key.
        if column.null_count or any(has_serialised_cells(chunk, key) for chunk in column.chunks):
            return None
        if columns.fallback_chats and any(map(has_empty_cells, column.chunks)):
            return None
        return column
    return None


def _parse_block_rows(file: CorpusFile, lines: LineReader, block: LineBlock) -> Iterator[Row]:
    for line_index, line in enumerate(io.BytesIO(block.data)):
        try:
            if not line.isspace():
                record = _parse_record(file, line)
                yield parse_row(file, record, select_columns(list(record), file.options))
        except BadRecord as error:
            file.handle_bad_record(file.locate_bad_line(lines, block, line_index), error)


def _parse_record(file: CorpusFile, line: bytes | bytearray) -> dict[str, object]:
    try:
        # Concatenated files can have a byte-order mark on any line.
        record = json.loads(line.decode().removeprefix("\ufeff"))
    except UnicodeDecodeError:
        raise file.build_decode_error() from None
    except (ValueError, RecursionError) as error:
        raise BadRecord(f"not JSON ({getattr(error, 'msg', error)}). {_FORMAT_HINT}") from None
    if not isinstance(record, dict):
        raise BadRecord(f"not a JSON object. {_FORMAT_HINT}")
    return record


def read_json(file: CorpusFile) -> Iterator[DocumentBatch]:
    return iter_row_batches(file, _parse_json_rows(file))


def _parse_json_rows(file: CorpusFile) -> Iterator[Row]:
    for record_number, (value, source) in enumerate(_iter_json_values(file), 1):
        try:
            if not source.isascii() and NOT_UTF8.search(source):
                raise file.build_decode_error()
            if isinstance(value, dict):
                yield parse_row(file, value, select_columns(list(value), file.options))
            else:
                yield extract_documents(file, value, "text"), 1
        except BadRecord as error:
            file.handle_bad_record(f"record {record_number}", error)


def _iter_json_values(file: CorpusFile) -> Iterator[tuple[object, str]]:
    """Yield each top-level value, or each item of a top-level array, with its source text.

    Values are parsed one at a time, because an array can be larger than memory. ijson is no
    substitute: its C backend silently replaces lone surrogates, and it rejects NaN, reports no
    line numbers and cannot skip a record that is not UTF-8.
    """
    lines = LineReader(file.path, file.options.encoding, universal_newlines=True)
    chunks = codecs.iterdecode(lines.iter_chunks(), "utf-8", "surrogateescape")
    decoder = json.JSONDecoder()
    buffer = ""
    offset = 0
    line_number = 1  # of the start of `buffer`
    is_in_array = False
    while True:
        offset = _VALUE_SEPARATOR.match(buffer, offset).end()  # type: ignore[union-attr]
        if buffer.startswith("]" if is_in_array else "[", offset):
            offset += 1
            is_in_array = not is_in_array
            continue
        try:
            value, end = decoder.raw_decode(buffer, offset)
        except (ValueError, RecursionError) as error:
            # The value may only be incomplete, so retry with the next chunk.
            if len(buffer) - offset <= MAX_DOCUMENT_BYTES and (chunk := next(chunks, "")):
                line_number += buffer.count("\n", 0, offset)
                buffer = buffer[offset:] + chunk
                offset = 0
                continue
            if offset == len(buffer) and not is_in_array:
                return
            line_number += buffer.count("\n", 0, getattr(error, "pos", offset))
            raise InputError(
                f"{file.path}, line {line_number}: not JSON, or cut off "
                f"({getattr(error, 'msg', error)}). {_FORMAT_HINT}"
            ) from None
        yield value, buffer[offset:end]
        offset = end
