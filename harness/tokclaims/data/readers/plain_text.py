"""Readers for plain text and for WikiExtractor's <doc> elements."""

import io
import re
from collections.abc import Iterator

import pyarrow as pa

from tokclaims.data.documents import build_string_array, iter_document_bytes
from tokclaims.data.readers.corpus_file import CorpusFile
from tokclaims.data.readers.lines import LineBlock, LineReader, check_length, is_utf8
from tokclaims.errors import InputError

_CONTROL_BYTES = bytes(range(0x20)).replace(b"\n", b"")
# 16 NULs, or 16 UTF-16 code units: in most alphabets, the high byte is a control character.
_NUL_RUN = re.compile(rb"(?s)\0(?:\0{15}|(?:.[%b]){15})" % re.escape(_CONTROL_BYTES))
_TAG = re.compile(rb"\n(?:(?P<opening><doc id=[^\n]*>)|</doc>)[ \t]*(?=\n|\Z)")


def check_for_nuls(lines: LineReader, data: bytes | bytearray, start: int = 0) -> None:
    """Raise `InputError` if `data`, at byte offset `start` of `lines`, looks like UTF-16 or binary.

    UTF-16 can be valid UTF-8, so validation does not detect it. An isolated NUL is valid text, and
    an explicit encoding disables the check.
    """
    if lines.encoding or b"\0" not in data:
        return
    nul_run = _NUL_RUN.search(data)
    if nul_run or 2 * len(data.translate(None, _CONTROL_BYTES)) <= len(data):
        line_number = lines.find_line_number(start + (nul_run.start() if nul_run else data.find(0)))
        raise InputError(
            f"{lines.path}, line {line_number}: full of NUL bytes, so not UTF-8 text. If all of "
            "it is UTF-16, add --encoding utf-16, or utf-16-le if it has no byte-order mark; if "
            "only a part is, save that part as UTF-8. --exclude it if it is not text, or keep the "
            "NULs with --encoding utf-8."
        )


def read_text(file: CorpusFile) -> Iterator[pa.Array]:
    """Yield each piece of `LineReader.iter_blocks` as a document, with universal newlines."""
    lines = LineReader(file.path, file.options.encoding, universal_newlines=True)
    for block in lines.iter_blocks():
        check_for_nuls(lines, block.data, block.start)
        if is_utf8(block.pieces):
            yield block.pieces
        else:
            yield build_string_array(_drop_invalid_lines(file, lines, block))


def _drop_invalid_lines(file: CorpusFile, lines: LineReader, block: LineBlock) -> Iterator[bytes]:
    """Yield each piece of `block`, handling each line that is not UTF-8 as a bad record."""
    line_index = 0
    for piece in iter_document_bytes([block.pieces]):
        valid_lines = []
        for line in io.BytesIO(piece):
            try:
                line.decode()
                valid_lines.append(line)
            except UnicodeDecodeError:
                location = file.locate_bad_line(lines, block, line_index)
                file.handle_bad_record(location, file.build_decode_error())
            line_index += 1
        yield b"".join(valid_lines)


def read_wikiextractor(file: CorpusFile) -> Iterator[pa.Array]:
    """Yield the content of each <doc> element, without leading and trailing newlines."""
    pending = b""  # the text after the last tag
    line_number = 0  # `pending` starts at the end of this line
    is_in_doc = False
    for pieces in read_text(file):
        text = b"".join([pending or b"\n", *iter_document_bytes([pieces])])
        articles = []
        offset = 0
        for tag in _TAG.finditer(text):
            content = text[offset : tag.start()]
            if is_in_doc and not tag["opening"]:
                articles.append(content.strip(b"\n"))
            elif content.strip():
                _handle_text_outside_doc(file, line_number + text.count(b"\n", 0, offset))
            offset = tag.end()
            is_in_doc = bool(tag["opening"])
        pending = text[offset:]
        line_number += text.count(b"\n", 0, offset)
        check_length(file.path, f"line {line_number}", len(pending))
        yield build_string_array(articles)
    if pending.strip():
        _handle_text_outside_doc(file, line_number)


def _handle_text_outside_doc(file: CorpusFile, line_number: int) -> None:
    file.handle_bad_record(
        f"after line {line_number}",
        "text that is not between <doc ...> and </doc>, so the file may be cut off. Copy it again, "
        "or use --format text.",
    )
