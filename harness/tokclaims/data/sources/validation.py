"""Validation of a downloaded file, so that a sign-in page with status 200 is never cached."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

lazy from tokenizers import Tokenizer

from tokclaims.data.sources.benchmarks import read_pairs
from tokclaims.data.sources.catalogue import SourceFile
from tokclaims.engine.store import hash_file
from tokclaims.errors import InputError

# Every source with a file that has no pinned digest needs a parser here.
_PARSERS: dict[str, Callable[[Path], object]] = {
    "gpt2": lambda path: Tokenizer.from_buffer(path.read_bytes()),
    "multiblimp": partial(read_pairs, "multiblimp"),
}


def is_valid_copy(file: SourceFile, path: Path) -> bool:
    """Return whether `path` has the pinned digest of `file` or, if it has none, parses."""
    if not path.is_file():
        return False
    if file.sha256:
        return hash_file(path) == file.sha256
    try:
        _PARSERS[file.source.name](path)
    except InputError, ValueError:
        return False
    return True
