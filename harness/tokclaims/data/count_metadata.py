"""The Parquet metadata of a count table: the pattern and special tokens that split its text."""

import json
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
lazy import pyarrow.parquet as pq

from tokclaims.data.pretokens.config import DEFAULT_PRETOKENISER_CONFIG, PreTokeniserConfig
from tokclaims.errors import InputError

METADATA_KEY = b"tokclaims.pretoken_counts"
_FORMAT_VERSION = 2


class CountTableInfo(NamedTuple):
    path: Path
    pretokeniser_config: PreTokeniserConfig


def encode_metadata(config: PreTokeniserConfig) -> dict[bytes, bytes]:
    fields = {
        "format": _FORMAT_VERSION,
        "pattern": config.pattern,
        "special_tokens": config.special_tokens,
    }
    return {METADATA_KEY: json.dumps(fields).encode()}


def read_table_info(path: Path) -> CountTableInfo:
    """Read the metadata of the count table at `path`, or raise `InputError`."""
    try:
        with path.open("rb") as file:  # Arrow cannot open a name that is not UTF-8
            fields = json.loads(pq.read_metadata(file).metadata[METADATA_KEY])
    except pa.ArrowException, OSError, ValueError, KeyError, TypeError:
        fields = None
    match fields:
        case 1:  # format 1 holds only its number, and had no options
            return CountTableInfo(path, DEFAULT_PRETOKENISER_CONFIG)
        case {"format": 2, "pattern": str(pattern), "special_tokens": list(tokens)}:
            return CountTableInfo(path, PreTokeniserConfig(pattern, tuple(map(str, tokens))))
        case {"format": int(version)} if version > _FORMAT_VERSION:
            raise InputError(f"{path}: a count table in format {version}. Upgrade tokclaims.")
    raise InputError(f"{path}: the count table's metadata is damaged. Copy the file again.")
