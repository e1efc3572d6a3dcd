"""Documents from Python iterables: lists, generators, pandas columns and Arrow arrays."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from tokclaims.api.paths import expand_user
from tokclaims.errors import InputError

_SAMPLE_SIZE = 1000  # strings that are tested for being file names
_MAX_PATH_LENGTH = 4096
_PATH_SHAPE = re.compile(r"\S*(\w\.\w{1,8}|/\w+)")
_CORPUS_FILE_NAME = re.compile(
    r"(?i)(?!https?://)\S+\.(txt|md|jsonl?|ndjson|[ct]sv|parquet|arrow|gz|zst|xz|bz2)"
)


def encode_documents(items: Iterable[Any], paths: list[Path]) -> Iterator[bytes]:
    """Yield each non-empty string of `items` in UTF-8, and append each path object to `paths`.

    Missing values are skipped, as nulls in a file are. Raise `InputError` for any other type, or
    if the strings are file names.
    """
    sample: list[str] = []
    for number, item in enumerate(items, 1):
        if type(item) is not str and isinstance(item, pa.Scalar):
            item = item.as_py()
        if isinstance(item, str):
            if item and len(sample) < _SAMPLE_SIZE:
                sample.append(item[: _MAX_PATH_LENGTH + 1])
                if len(sample) == _SAMPLE_SIZE:
                    _reject_file_names(sample)
            try:
                yield from filter(None, [item.encode()])
            except UnicodeEncodeError:
                raise InputError(f"Document {number:,} holds half of a surrogate pair.") from None
        elif isinstance(item, os.PathLike):
            paths.append(expand_user(item))
        elif not _is_missing(item):
            raise InputError(f"Document {number:,} is a {type(item).__name__}, not a string.")
    if len(sample) < _SAMPLE_SIZE:
        _reject_file_names(sample)


def _is_missing(item: object) -> bool:
    """Return whether `item` is None, NaN or `pandas.NA`, without importing pandas."""
    is_nan = isinstance(item, float) and math.isnan(item)
    return item is None or is_nan or type(item).__name__ == "NAType"


def _reject_file_names(strings: Sequence[str]) -> None:
    """Raise `InputError` if `strings` are mostly file names, even mistyped or relative ones.

    A word list may contain "." or "data", so existing directories count only if all strings
    exist.
    """
    stripped = (string.strip() for string in strings if len(string) <= _MAX_PATH_LENGTH)
    candidates = [string for string in stripped if string and "\n" not in string]
    names = [candidate for candidate in candidates if Path(candidate).exists()]
    if len(names) < len(strings):
        files = {name for name in names if Path(name).is_file() or "/" in name.strip("/")}
        pattern = _PATH_SHAPE if files else _CORPUS_FILE_NAME
        names = [name for name in candidates if name in files or pattern.fullmatch(name)]
    if names and 2 * len(names) >= len(strings):
        raise InputError(
            f"Strings in an iterable are documents, but these name files, such as "
            f"{names[0]!r:.200}. Give them as Paths. To read the names as text, save them in a "
            "JSON Lines file."
        )
