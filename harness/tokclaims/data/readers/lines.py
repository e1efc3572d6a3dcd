"""Block-wise reading of optionally compressed text files, and the size limits of all formats."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
from xopen import xopen

from tokclaims.data.documents import BATCH_BYTES, wrap_string_array
from tokclaims.errors import InputError

MAX_UNSPLIT_FILE_BYTES = 1_000_000
PIECE_BYTES = 64_000
MAX_DOCUMENT_BYTES = 128_000_000
MAX_EXPANSION = 200  # real text expands 3 to 10 times
FREE_EXPANSION_BYTES = 512_000_000

NOT_UTF8 = re.compile("[\udc80-\udcff]")  # invalid bytes, decoded with "surrogateescape"
CODECS = {".gz": "gz", ".gzip": "gz", ".zst": "zst", ".zstd": "zst", ".xz": "xz", ".bz2": "bz2"}


def format_length_error() -> str:
    return (
        f"longer than the limit of {MAX_DOCUMENT_BYTES / 1e6:g} MB. "
        "Break it into shorter lines or documents."
    )


def check_length(path: Path, location: str, byte_count: float) -> None:
    """Raise `InputError` if the line or document at `location` exceeds `MAX_DOCUMENT_BYTES`."""
    if byte_count > MAX_DOCUMENT_BYTES:
        raise InputError(f"{path}, {location}: {format_length_error()}")


def check_expansion(path: Path, compressed_bytes: int, expanded_bytes: int) -> None:
    """Raise `InputError` if `expanded_bytes` exceeds both the absolute and the relative limit."""
    if expanded_bytes > max(FREE_EXPANSION_BYTES, MAX_EXPANSION * compressed_bytes):
        raise InputError(
            f"{path}: expands to over {FREE_EXPANSION_BYTES / 1e6:g} MB and over {MAX_EXPANSION} "
            "times its size, as a decompression bomb does. If you trust it, save it uncompressed."
        )


def is_utf8(texts: pa.Array) -> bool:
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def get_offsets(cells: pa.Array) -> np.ndarray:
    """Return a view of the `len(cells) + 1` offsets of a string or large-string array."""
    dtype = np.int32 if cells.type == pa.string() else np.int64
    return np.frombuffer(cells.buffers()[1], dtype, cells.offset + len(cells) + 1)[cells.offset :]


def has_empty_cells(cells: pa.Array) -> bool:
    return bool(len(cells) and (cells.null_count or not np.diff(get_offsets(cells)).all()))


def _normalise_newlines(chunk: bytes) -> bytes:
    """Convert CR LF and lone CR to LF. `bytes.replace` alone is several times slower."""
    text = np.frombuffer(bytearray(chunk) + b" ", np.uint8)
    cr_indices = np.flatnonzero(text == ord("\r"))
    text[cr_indices[text[cr_indices + 1] != ord("\n")]] = ord("\n")
    return text[:-1].tobytes().replace(b"\r", b"")


class LineBlock(NamedTuple):
    """Consecutive complete lines of a file."""

    start: int  # byte offset of `data` in the output of `LineReader.iter_chunks`
    data: bytearray
    pieces: pa.LargeStringArray  # a view of `data`, split at line ends; not validated as UTF-8


def _build_block(start: int, data: bytearray, offsets: list[int]) -> LineBlock:
    return LineBlock(start, data, wrap_string_array(data, np.array(offsets, np.int64)))


@dataclass(frozen=True)
class LineReader:
    """A reader of an optionally compressed text file. Each method call reopens the file."""

    path: Path
    encoding: str | None = None  # None means UTF-8
    universal_newlines: bool = False

    def iter_blocks(self) -> Iterator[LineBlock]:
        """Yield blocks of about `BATCH_BYTES`.

        A file of up to `MAX_UNSPLIT_FILE_BYTES` is one piece. In a larger file, each piece ends at
        the first line end after `PIECE_BYTES`.
        """
        start = 0
        data = bytearray()
        for chunk in self.iter_chunks():
            data += chunk
            if start + len(data) <= MAX_UNSPLIT_FILE_BYTES:
                continue
            offsets = [0]
            while piece_end := data.find(b"\n", offsets[-1] + PIECE_BYTES - 1) + 1:
                self._check_piece_length(start + offsets[-1], start + piece_end)
                offsets.append(piece_end)
            self._check_piece_length(start + offsets[-1], start + len(data))
            if end := offsets[-1]:
                remainder = data[end:]
                del data[end:]
                yield _build_block(start, data, offsets)
                start += end
                data = remainder
        if data:
            yield _build_block(start, data, [0, len(data)])

    def read_head(self, size: int) -> bytes:
        """Return the first chunk of `iter_chunks(size)`, or no bytes if the file is empty."""
        return next(self.iter_chunks(size), b"")

    def find_line_number(self, offset: int) -> int:
        """Return the 1-based line number at byte `offset` of the output of `iter_chunks`.

        This rereads the file, so that valid files do not incur the cost of counting lines.
        """
        line_number = 1
        for chunk in self.iter_chunks():
            line_number += chunk.count(b"\n", 0, offset)
            offset -= len(chunk)
            if offset <= 0:
                break
        return line_number

    def iter_chunks(self, size: int | None = None) -> Iterator[bytes]:
        """Yield the text as unvalidated UTF-8, without a byte-order mark.

        Each read is of `size` bytes (default `BATCH_BYTES`), or characters if `encoding` is set.
        Raise `InputError` if the file is corrupt or exceeds the expansion limit.
        """
        is_after_cr = False
        for index, chunk in enumerate(self._iter_raw_chunks(size or BATCH_BYTES)):
            if index == 0:
                chunk = chunk.removeprefix(codecs.BOM_UTF8)
            if self.universal_newlines:
                if is_after_cr:
                    chunk = chunk.removeprefix(b"\n")
                is_after_cr = chunk.endswith(b"\r")
                if b"\r" in chunk:
                    chunk = _normalise_newlines(chunk)
            yield chunk

    def _check_piece_length(self, start: int, end: int) -> None:
        if end - start > MAX_DOCUMENT_BYTES:  # only a piece's last line can be long
            check_length(self.path, f"line {self.find_line_number(end - 1)}", end - start)

    def _iter_raw_chunks(self, size: int) -> Iterator[bytes]:
        """Yield decompressed UTF-8 chunks, with any byte-order mark and the original newlines."""
        codec = CODECS.get(self.path.suffix.lower())
        expanded_bytes = 0
        with self.path.open("rb") as file:
            try:
                stream: IO[Any] = xopen(file, "rb", threads=0, format=codec)
                if self.encoding:  # UTF-8 stays bytes: Arrow validates it many times faster
                    stream = _open_text(stream, self.encoding)
                while chunk := stream.read(size):
                    if isinstance(chunk, str):
                        # Surrogates become invalid UTF-8, which readers report or skip by record.
                        chunk = chunk.encode(errors="surrogatepass")
                    expanded_bytes += len(chunk)
                    check_expansion(self.path, file.tell(), expanded_bytes)
                    yield chunk
            except InputError, MemoryError:
                raise
            except UnicodeError as error:
                raise InputError(
                    f"{self.path}, near byte {file.tell():,}: cut off or not {self.encoding} "
                    f"({getattr(error, 'reason', error)}). Check --encoding. Without a byte-order "
                    "mark, name the byte order too, as in --encoding utf-16-le."
                ) from None
            except Exception as error:  # each decompressor has its own exception types
                raise InputError(
                    f"{self.path}, near byte {file.tell():,}: cut off, damaged or not "
                    f"{codec or 'readable'} ({error}). Copy or download the file again."
                ) from None


def _open_text(stream: IO[bytes], encoding: str) -> TextIO:
    """Wrap `stream` so that undecodable input becomes surrogates, and newlines are unchanged."""
    # "surrogateescape" cannot escape bytes below 0x80, which UTF-16 and UTF-32 code units contain.
    is_utf16_or_utf32 = codecs.lookup(encoding).name.startswith(("utf-16", "utf-32"))
    errors = "surrogatepass" if is_utf16_or_utf32 else "surrogateescape"
    return io.TextIOWrapper(stream, encoding, errors, newline="\n")
