"""Load existing tokenisers from files, directories, the Hugging Face Hub or memory."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tokenizers import Tokenizer
lazy import huggingface_hub

from tokclaims.api.paths import expand_user
from tokclaims.data.readers.discovery import COMPARISON_FILE_PATTERN
from tokclaims.data.sources.hub_models import HUB_NAME_PATTERN
from tokclaims.errors import InputError
from tokclaims.tokenisers.tokeniser_file import TokeniserFile

TokeniserArgument = str | os.PathLike[str] | Tokenizer

TOKENISER_FILE_NAME = "tokenizer.json"


class LoadedTokeniser(NamedTuple):
    file: TokeniserFile  # whose `name` is the argument as the user wrote it
    label: str  # short, for tables
    path: Path | None  # None for a tokeniser in memory


def load_tokenisers(
    sources: Sequence[TokeniserArgument] | Mapping[str, TokeniserArgument], fetch: bool
) -> list[LoadedTokeniser]:
    """Load each of `sources`, downloading from the Hub only if `fetch` is true.

    A label is the mapping's key, or else the base name, or the full name where base names clash.
    """
    if isinstance(sources, Mapping):
        return [
            _load_tokeniser(source, str(name), fetch)._replace(label=str(name))
            for name, source in sources.items()
        ]
    # The glob `tokenisers/*` also matches the table and plot that `compare` writes.
    sources = [source for source in sources if not _is_comparison_file(source)] or sources
    tokenisers = []
    for number, source in enumerate(sources, 1):
        name = str(source) if isinstance(source, str | os.PathLike) else f"tokeniser {number}"
        tokenisers.append(_load_tokeniser(source, name, fetch))
    label_counts = Counter(tokeniser.label for tokeniser in tokenisers)
    return [
        tokeniser._replace(label=tokeniser.file.name)
        if label_counts[tokeniser.label] > 1
        else tokeniser
        for tokeniser in tokenisers
    ]


def _is_comparison_file(source: TokeniserArgument) -> bool:
    return COMPARISON_FILE_PATTERN.fullmatch(Path(str(source)).name) is not None


def _escape_surrogates(name: str) -> str:
    """Escape the surrogates of a file `name` that is not UTF-8: a DataFrame cannot hold them."""
    return name.encode(errors="backslashreplace").decode()


def _load_tokeniser(source: TokeniserArgument, name: str, fetch: bool) -> LoadedTokeniser:
    name = _escape_surrogates(name)
    if not isinstance(source, str | os.PathLike):
        backend = getattr(source, "backend_tokenizer", source)  # unwrap a `transformers` tokeniser
        if not isinstance(backend, Tokenizer):
            raise InputError(f"{name} is a {type(source).__name__}, not a Tokenizer or a path.")
        return LoadedTokeniser(TokeniserFile(backend.to_str().encode(), name), name, None)
    source_path = expand_user(source)
    if source_path.is_dir():
        file_path = source_path / TOKENISER_FILE_NAME
    elif (
        isinstance(source, str) and HUB_NAME_PATTERN.fullmatch(source) and not source_path.exists()
    ):
        file_path = _resolve_hub_file(source, fetch)
    else:
        file_path = source_path
    if not file_path.is_file():
        raise InputError(
            f"{file_path}: no such file. Give a {TOKENISER_FILE_NAME}, its directory or a Hub name."
        )
    base_name = source_path.name
    if base_name == TOKENISER_FILE_NAME:
        base_name = source_path.absolute().parent.name
    label = _escape_surrogates(base_name.removesuffix(".json")) or name
    return LoadedTokeniser(TokeniserFile(file_path.read_bytes(), name), label, file_path)


def _resolve_hub_file(name: str, fetch: bool) -> Path:
    """Return the cached tokenizer.json of the Hub repository `name`; `fetch` allows a download."""
    try:
        return Path(
            huggingface_hub.hf_hub_download(name, TOKENISER_FILE_NAME, local_files_only=not fetch)
        )
    except Exception as error:  # the library's and its HTTP client's have no common base class
        if fetch:
            detail = f"Downloading it from the Hub failed too ({type(error).__name__})."
        else:
            detail = "If it is a name on the Hugging Face Hub, add --fetch to download it."
        raise InputError(f"{name}: no such file or directory. {detail}") from None
