"""Reader for Common Crawl's WET files: WARC records whose bodies are plain text."""

import re
from collections.abc import Iterator

from tokclaims.data.documents import DocumentBatch
from tokclaims.data.readers.corpus_file import CorpusFile
from tokclaims.data.readers.lines import LineReader, check_length
from tokclaims.data.readers.records import Row, iter_row_batches
from tokclaims.errors import InputError

_MAX_HEADER_BYTES = 1_000_000
_HEADER = re.compile(rb"[\r\n]*+WARC/\d+\.\d+\r?\n((?:[^\r\n]++\r?\n)++)\r?\n")
_CONTENT_LENGTH = re.compile(rb"(?im)^Content-Length:[ \t]*(\d{1,18})\s*$")
_RECORD_TYPE = re.compile(rb"(?im)^WARC-Type:[ \t]*(\w+)")


def read_wet(file: CorpusFile) -> Iterator[DocumentBatch]:
    """Yield the body of each `conversion` record as a document."""
    return iter_row_batches(file, _parse_rows(file))


def _parse_rows(file: CorpusFile) -> Iterator[Row]:
    for number, record_type, body in _iter_records(file):
        if record_type == "conversion":
            try:
                body.decode()
            except UnicodeDecodeError:
                file.handle_bad_record(f"record {number}", "not UTF-8, which a WET file must be.")
            else:
                yield [body], 1
        elif record_type != "warcinfo":
            raise InputError(
                f"{file.path}, record {number}: a WARC record of type {record_type!r}, which is "
                "not extracted text. Give the crawl's WET files, or extract the text as JSON Lines."
            )


def _iter_records(file: CorpusFile) -> Iterator[tuple[int, str, bytes]]:
    """Yield each record's number, WARC-Type and body. A body may itself contain WARC headers."""
    buffer = bytearray()
    number = 1
    for chunk in LineReader(file.path).iter_chunks():
        buffer += chunk
        offset = 0
        while header := _HEADER.match(buffer, offset):
            length = _CONTENT_LENGTH.search(header[1])
            record_type = _RECORD_TYPE.search(header[1])
            if not (length and record_type):
                raise _build_corruption_error(file, number)
            check_length(file.path, f"record {number}", int(length[1]))
            end = header.end() + int(length[1])
            if end > len(buffer):
                break
            yield number, record_type[1].decode().lower(), bytes(buffer[header.end() : end])
            offset = end
            number += 1
        del buffer[:offset]
        if not header and len(buffer) > _MAX_HEADER_BYTES:
            raise _build_corruption_error(file, number)
    if buffer.strip():
        raise _build_corruption_error(file, number)


def _build_corruption_error(file: CorpusFile, number: int) -> InputError:
    return InputError(
        f"{file.path}, record {number}: not a complete WARC record, so the file is cut off or a "
        "Content-Length is wrong. Copy or download the file again."
    )
