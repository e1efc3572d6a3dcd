"""Detection of a file's format from its name and, if that is inconclusive, its first bytes."""

import json
import re
from pathlib import Path

from tokclaims.data.count_metadata import METADATA_KEY
from tokclaims.data.readers.columns import has_text_column
from tokclaims.data.readers.lines import (
    CODECS,
    MAX_DOCUMENT_BYTES,
    MAX_UNSPLIT_FILE_BYTES,
    LineReader,
)
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.data.readers.plain_text import check_for_nuls
from tokclaims.data.readers.signatures import detect_delimited_format, detect_unsupported_format
from tokclaims.errors import InputError

# Internal formats, which --format does not accept.
COUNT_TABLE = "count table"  # written by `tokclaims count`
OTHER_JSON = "other JSON"  # a JSON file that holds no documents, such as a package.json
XML = "XML"  # read only as part of a source tree

_HEAD_BYTES = 16_000
# Some of these are valid UTF-8, and would otherwise be read as text, headers and all.
_UNSUPPORTED_SUFFIXES = {
    ".7z", ".docx", ".lz4", ".pdf", ".rar", ".tar", ".tgz", ".xls", ".xlsx", ".zip",
}  # fmt: skip
_FORMAT_ALIASES = {"ndjson": "jsonl", "pq": "parquet", "feather": "arrow"}
_TABLE_SUFFIX = re.compile(  # with an optional shard number, as in train.jsonl.00
    r"(?i)\.(jsonl|ndjson|json|csv|tsv|parquet|pq|arrow|feather)([-_.](part)?\d[\dof-]*|\.a[a-z])?$"
)
_JSON_ARRAY = re.compile(rb'\s*(\[\s*){1,2}\{\s*"')
_JSON_STRING_ARRAY = re.compile(rb'\s*\[\s*"(?:[^"\\\n]|\\.)*+"\s*(,\s*"|\]\s*(\[|\Z))')
_JSON_LINES_AFTER_BAD_LINE = re.compile(rb'[^\n]*+\n\{"[^\n]*\}\r?\n\{"')
_SOURCE_CODE_SUFFIX = re.compile(
    r"""(?ix) \. ( py[ix]? | [cm]?[jt]sx? | vue | svelte | s?css | html? | [ch](pp|xx)? | cc | cu
    | cs | fs | go | rs | java | kts? | scala | swift | mm? | rb | php | pm | lua | r | jl | hs
    | exs? | erl | clj | dart | zig | (ba|z)?sh | ps1 | sql | tex | toml | ya?ml | gradle )"""
)
_GIT_LFS_POINTER = re.compile(
    rb"(?s).{0,3}version https://git-lfs\S+\s+.*?oid \w+:\w+\s+size (\d+)\s*"
)
_TOKENISER_START = re.compile(
    rb'(?s).{0,3}\{\s*("version":\s*"[\d.]+",\s*)?'
    rb'("(truncation|added_tokens|normalizer|pre_tokenizer)":|"model":\s*\{\s*"(type|vocab)")'
)


def is_tokeniser(path: Path) -> bool:
    return path.is_file() and bool(_TOKENISER_START.match(_read_file_prefix(path)))


def is_binary(path: Path) -> bool:
    prefix = _read_file_prefix(path)
    return b"\0" in prefix or "\ufffd" in prefix.decode(errors="replace")[:-1]


def is_source_code(path: Path) -> bool:
    return bool(_SOURCE_CODE_SUFFIX.fullmatch(path.suffix))


def detect_format(path: Path, options: ReaderOptions) -> str:
    """Return the format of `path`: one of `FORMATS`, or `COUNT_TABLE`, `OTHER_JSON` or `XML`.

    `options.format` overrides detection. Raise `InputError` for a Git LFS pointer, an unsupported
    format, or a table that looks like UTF-16.
    """
    prefix = _read_file_prefix(path)
    if pointer := _GIT_LFS_POINTER.fullmatch(prefix):
        raise InputError(
            f"{path}: a Git LFS pointer to a file of {int(pointer[1]):,} bytes, not the file "
            "itself. Run `git lfs pull` in its repository, or --exclude it."
        )
    if prefix.startswith(b"PAR1\x15") and options.format in (None, "parquet"):
        return COUNT_TABLE if METADATA_KEY in _read_footer(path) else "parquet"
    if prefix.startswith((b"ARROW1\0\0", b"\xff\xff\xff\xff")) and not options.format:
        return "arrow"
    name = _get_format_name(path)
    if (suffix := Path(name).suffix.lower()) in _UNSUPPORTED_SUFFIXES and not options.format:
        raise InputError(
            f"{path}: {suffix} files are not read. Unpack it, save it as text, JSON, CSV or "
            "Parquet, or --exclude it. Files compressed with gzip, zstd, xz or bzip2 are fine."
        )
    suffix_format = match[1].lower() if (match := _TABLE_SUFFIX.search(name)) else "text"
    declared_format = options.format or _FORMAT_ALIASES.get(suffix_format, suffix_format)
    if declared_format in ("parquet", "arrow"):
        return declared_format
    lines = LineReader(path, options.encoding)
    head = lines.read_head(_HEAD_BYTES)
    if declared_format != "text":
        # Cells may contain NULs, so check only the first column name, after any UTF-16 BOM.
        check_for_nuls(lines, head[2:10])
    if options.format or declared_format in ("csv", "tsv"):
        return declared_format
    if re.match(rb'\s*<doc id="', head):
        return "wikiextractor"
    if re.match(rb"\s*WARC/\d+\.\d+\s+[\w-]+:", head):
        return "wet"
    if re.match(rb"\s*\[", head) if declared_format != "text" else _JSON_ARRAY.match(head):
        return "json"
    if re.match(rb'\s*\{\s*"', head) and (json_format := _detect_json_format(lines, options)):
        return "jsonl" if json_format == OTHER_JSON and declared_format == "jsonl" else json_format
    if declared_format != "text":
        return OTHER_JSON if declared_format == "json" else declared_format
    if is_source_code(path):
        return "text"
    return _detect_by_content(path, suffix=suffix, head=head, options=options)


def _get_format_name(path: Path) -> str:
    """Return the file name without a compression suffix. Resolve a symlink that has no suffix."""
    if not path.suffix and path.is_symlink():
        path = path.resolve()
    return path.stem if path.suffix.lower() in CODECS else path.name


def _detect_by_content(path: Path, suffix: str, head: bytes, options: ReaderOptions) -> str:
    if description := detect_unsupported_format(head):
        raise build_unsupported_error(path, description)
    if re.match(rb"\s*<\?xml\s", head):
        return XML
    if not suffix and _JSON_LINES_AFTER_BAD_LINE.match(head):
        return "jsonl"
    if _JSON_STRING_ARRAY.match(head):
        return "json"
    return detect_delimited_format(head, suffix, options) or "text"


def build_unsupported_error(path: Path, description: str) -> InputError:
    return InputError(
        f"{path}: {description} is structured data that has no reader. Extract its text as plain "
        "text, JSON Lines, CSV or Parquet. To read it with its markup, add --format text."
    )


def _detect_json_format(lines: LineReader, options: ReaderOptions) -> str | None:
    """Return the format of a file that starts with an object, or None if it is not JSON."""
    json_format = None
    for size in (_HEAD_BYTES, MAX_UNSPLIT_FILE_BYTES, MAX_DOCUMENT_BYTES):
        text = lines.read_head(size).decode(errors="replace").lstrip()
        try:
            first_record, end = json.JSONDecoder().raw_decode(text)
        except ValueError, RecursionError:
            continue
        has_second_object = text[end : end + 99].lstrip().startswith("{")
        if has_text_column(list(first_record), options) or has_second_object:
            return "json" if re.search("[\r\n]", text[:end]) else "jsonl"
        if text[end:].strip():
            return None
        json_format = OTHER_JSON
    return json_format


def _read_file_prefix(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(1024)


def _read_footer(path: Path) -> bytes:
    """Return a Parquet file's footer, which precedes a 4-byte length and the magic "PAR1"."""
    with path.open("rb") as file:
        footer_end = file.seek(max(path.stat().st_size - 8, 0))
        length = int.from_bytes(file.read(4), "little")
        if file.read() != b"PAR1" or length > footer_end:
            return b""
        file.seek(footer_end - length)
        return file.read(length)
