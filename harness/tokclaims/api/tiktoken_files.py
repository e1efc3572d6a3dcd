"""Read and write tiktoken files: the ranks, and a JSON config of pattern and special tokens."""

import base64
import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

lazy import tiktoken

from tokclaims.api.outputs import FileKind, read_json_or_none
from tokclaims.api.paths import expand_user
from tokclaims.data.pretokens.alphabet import BYTES, from_byte_level
from tokclaims.data.pretokens.config import PreTokeniserConfig
from tokclaims.errors import InputError


def load_tiktoken(path: str | os.PathLike[str]) -> tiktoken.Encoding:
    """Load the .tiktoken file at `path`, with the pattern and special tokens saved beside it.

    Both files are read on every call, whereas tiktoken's own loader caches a file by its name.
    Raise `InputError` if either is missing, or if they come from different training runs.
    """
    ranks_path = expand_user(path)
    config_path = _get_config_path(ranks_path)
    try:
        ranks = ranks_path.read_bytes().replace(b"\r\n", b"\n")  # as git may check it out
        config = _read_config(config_path)
    except OSError as error:
        raise InputError(
            f"{error.filename}: {error.strerror}. `train` writes {ranks_path.name} and "
            f"{config_path.name} together, and both are needed."
        ) from None
    if not config or config["ranks_sha256"] != hashlib.sha256(ranks).hexdigest():
        raise InputError(
            f"{config_path} is not the config of {ranks_path}: one was replaced or edited. Copy "
            "both from the same training run."
        )
    return tiktoken.Encoding(
        ranks_path.stem,
        pat_str=config["pat_str"],
        mergeable_ranks=_parse_ranks(ranks.splitlines()),
        special_tokens=config["special_tokens"],
    )


def list_tiktoken_outputs(ranks_path: Path) -> dict[Path, FileKind]:
    return {
        ranks_path: FileKind("a tiktoken rank file", _is_rank_file),
        _get_config_path(ranks_path): FileKind(
            "a rank file's config", lambda path: bool(_read_config(path))
        ),
    }


def build_tiktoken_files(
    ranks_path: Path, tokeniser_json: bytes, pretokeniser_config: PreTokeniserConfig
) -> dict[Path, bytes]:
    ranks = _serialize_ranks(tokeniser_json)
    config = {
        **build_encoding_arguments(pretokeniser_config),
        "ranks_sha256": hashlib.sha256(ranks).hexdigest(),
    }
    return {ranks_path: ranks, _get_config_path(ranks_path): json.dumps(config, indent=2).encode()}


def build_encoding_arguments(pretokeniser_config: PreTokeniserConfig) -> dict[str, Any]:
    """Return the keywords of `tiktoken.Encoding` that the rank file does not hold."""
    return {
        "pat_str": pretokeniser_config.covering_pattern,
        "special_tokens": {
            token: index for index, token in enumerate(pretokeniser_config.special_tokens)
        },
    }


def _get_config_path(ranks_path: Path) -> Path:
    return ranks_path.with_name(f"{ranks_path.name}.json")


def _read_config(path: Path) -> dict[str, Any] | None:
    match read_json_or_none(path):
        case {"pat_str": str(), "special_tokens": dict(), "ranks_sha256": str()} as config:
            return config
    return None


def _serialize_ranks(tokeniser_json: bytes) -> bytes:
    """Return one line for each ordinary token: its bytes in base64, and its id."""
    content = json.loads(tokeniser_json)
    entries = list(content["model"]["vocab"].items())[len(content["added_tokens"]) :]
    return b"".join(
        b"%s %d\n" % (base64.b64encode(from_byte_level(token)), rank) for token, rank in entries
    )


def _parse_ranks(lines: Iterable[bytes]) -> dict[bytes, int]:
    rows = filter(None, map(bytes.split, lines))
    return {base64.b64decode(token, validate=True): int(rank) for token, rank in rows}


def _is_rank_file(path: Path) -> bool:
    # A list of words and counts can parse as ranks, but does not contain all 256 bytes.
    try:
        with path.open("rb") as file:
            return _parse_ranks(file).keys() >= {bytes([byte]) for byte in BYTES}
    except ValueError:
        return False
