"""Extraction of documents and counts from table rows, and batching of the rows."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from tokclaims.data.documents import BATCH_BYTES, DocumentBatch, WeightedBatch, build_string_array
from tokclaims.data.readers.chats import extract_texts, is_message
from tokclaims.data.readers.columns import ColumnSelection, TextField
from tokclaims.data.readers.corpus_file import BadRecord, CorpusFile
from tokclaims.data.readers.lines import MAX_DOCUMENT_BYTES, format_length_error
from tokclaims.data.readers.options import DELIMITED_FORMATS
from tokclaims.data.readers.serialised import decode_cell, parse_literal

MAX_COUNT = 10**15

# "1.000" is a thousand in German, so only shorter runs of zeros are taken for decimals.
_INTEGER_PATTERN = re.compile(r"\s*([0-9]{1,16})([.,]00?)?\s*")

_DOCUMENT_OVERHEAD_BYTES = 40  # of a `bytes` object in a list, so that tiny rows fill a batch too

# A row's documents and their count. Not a NamedTuple, which is slower to build for every row.
Row = tuple[list[bytes], int]


def parse_row(file: CorpusFile, record: Mapping[str, Any], columns: ColumnSelection) -> Row:
    """Return the documents and count in `columns` of `record`, or raise `BadRecord`."""
    documents = []
    for field in columns.text_fields:
        if field.keys:
            documents += _extract_nested_documents(file, record[field.column], field)
        else:
            documents += extract_documents(file, record[field.column], field.column)
    for column in columns.fallback_chats:
        if not documents and str(record[column]).startswith("["):
            documents = extract_documents(file, record[column], column)
    if columns.system_prompt and isinstance(record[columns.system_prompt], str | list):
        prompts = extract_documents(file, record[columns.system_prompt], columns.system_prompt)
        documents = [prompt for prompt in prompts if prompt not in documents] + documents
    if columns.count_column and documents:
        return documents, parse_count(record[columns.count_column])
    return documents, 1


def extract_documents(file: CorpusFile, cell: object, column: str) -> list[bytes]:
    """Return the non-empty documents in `cell`, which is at the dotted path `column`.

    A string is a document. So is each string of a list, each text of a chat message, and each
    string of an object such as {"en": "Yes", "de": "Ja"}.
    """
    if isinstance(cell, str):
        cell = decode_cell(cell, column, file.format in DELIMITED_FORMATS)
        if isinstance(cell, str):
            return [encode_document(cell)] if cell else []
    cell = _convert_arrow_map(cell)
    if isinstance(cell, dict) and not is_message(cell):
        is_flat = all(isinstance(value, str | None) for value in cell.values())
        if cell and not (is_flat and file.options.text_columns):
            raise BadRecord(
                f"the {column} column holds an object with the keys {list(cell)!r:.200}. Name "
                f"each key that holds text, as in --text-column {column}.KEY."
            )
        cell = list(cell.values())
    try:
        return [encode_document(text) for text in extract_texts(cell, column) if text]
    except RecursionError:
        raise BadRecord(f"the {column} column is nested too deeply. Flatten it.") from None


def encode_document(text: str) -> bytes:
    """Return `text` as UTF-8. Raise `BadRecord` if it has a lone surrogate or is too long."""
    try:
        document = text.encode()
    except UnicodeEncodeError as error:
        raise BadRecord(
            f"the text holds a lone surrogate, {error.object[error.start]!a}, which is half of a "
            "character. Remove it."
        ) from None
    if len(document) > MAX_DOCUMENT_BYTES:
        raise BadRecord(format_length_error())
    return document


def _extract_nested_documents(file: CorpusFile, cell: object, field: TextField) -> list[bytes]:
    path = field.column
    values = [cell]
    for key in field.keys:
        values = [child for value in values for child in _select_key(value, key, path)]
        path += f".{key}"
    file.nested_column_matches[path] += len(values)
    return [document for value in values for document in extract_documents(file, value, path)]


def _select_key(value: object, key: str, path: str) -> list[object]:
    """Return `value[key]` in a list. For a list of objects, return it for each that has `key`."""
    if isinstance(value, str) and (literal := parse_literal(value)) is not None:
        value = literal
    value = _convert_arrow_map(value)
    if value is None or value == "":
        return []
    if isinstance(value, dict) and key in value:
        return [value[key]]
    if isinstance(value, list) and all(isinstance(item, dict | None) for item in value):
        return [item[key] for item in value if item and key in item]
    contents = f"has the keys {list(value)!r:.200}" if isinstance(value, dict) else "is no object"
    raise BadRecord(f"no {path}.{key} column: {path} {contents}. Correct --text-column.")


def _convert_arrow_map(value: object) -> object:
    """Convert an Arrow map, which arrives as a list of (key, value) tuples, to a dict."""
    if not (isinstance(value, list) and value):
        return value
    if all(type(item) is tuple and len(item) == 2 for item in value):
        return {str(key): item for key, item in value}
    return value


def parse_count(cell: object) -> int:
    """Return `cell` as an integer from 0 to `MAX_COUNT`, or raise `BadRecord`."""
    match = _INTEGER_PATTERN.fullmatch(str(cell))
    if not match or int(match[1]) > MAX_COUNT:
        raise BadRecord(
            f"the count {cell!r:.40} is not a whole number from 0 to {MAX_COUNT:.0e}. Write "
            "it in plain digits, such as 12000."
        )
    return int(match[1])


def iter_row_batches(file: CorpusFile, rows: Iterable[Row]) -> Iterator[DocumentBatch]:
    """Group `rows` into batches of about `BATCH_BYTES`, weighted if `file` has a count column."""
    documents: list[bytes] = []
    counts: list[int] = []
    byte_count = 0
    for row_documents, count in rows:
        for document in row_documents:
            documents.append(document)
            counts.append(count)
            byte_count += len(document) + _DOCUMENT_OVERHEAD_BYTES
        if byte_count >= BATCH_BYTES:
            yield _build_batch(file, documents, counts)
            documents = []
            counts = []
            byte_count = 0
    if documents:
        yield _build_batch(file, documents, counts)


def _build_batch(file: CorpusFile, documents: list[bytes], counts: list[int]) -> DocumentBatch:
    array = build_string_array(documents)
    return WeightedBatch(array, np.array(counts, np.int64)) if file.options.count_column else array
