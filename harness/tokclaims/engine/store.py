"""The on-disk store: entries are named by their cache key, and end with a checksum."""

import errno
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from tokclaims.atomic import atomic_write

_SUBDIRECTORIES = (
    "characters",
    "contents",
    "kernels",
    "locks",
    "modules",
    "sources",
    "studies",
    "work",
)
_OWNER_ONLY = 0o700
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def get_cache_directory() -> Path:
    directory = Path(os.environ.get("TOKCLAIMS_CACHE") or user_cache_path("tokclaims")).absolute()
    _make_private(directory)
    return directory


@cache
def _make_private(directory: Path) -> None:
    """Create the store, which holds copies of corpora, with owner-only permissions.

    `directory` itself keeps its mode if it contains unrelated files.
    """
    with suppress(OSError):  # the first write reports an unwritable store
        directory.mkdir(parents=True, exist_ok=True)
        if {path.name for path in directory.iterdir()} <= set(_SUBDIRECTORIES):
            _restrict_to_owner(directory)
    for name in _SUBDIRECTORIES:
        with suppress(OSError):
            (directory / name).mkdir(_OWNER_ONLY, exist_ok=True)
            _restrict_to_owner(directory / name)


def _restrict_to_owner(directory: Path) -> None:
    """Only remove permissions, so that a read-only store stays read-only."""
    directory.chmod(directory.stat().st_mode & _OWNER_ONLY)


@contextmanager
def suppress_read_only_error() -> Iterator[None]:
    """Skip a write that the result does not depend on, if the store is read-only."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise


def hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_key(*parts: Any) -> str:
    """Return the SHA-256 of the JSON-serialisable `parts`."""
    return hash_bytes(json.dumps(parts, sort_keys=True).encode())


def create_private_directory(path: Path) -> Path:
    path.mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
    return path


def write_entry(path: Path, data: bytes) -> None:
    create_private_directory(path.parent)
    with atomic_write(path) as temporary:
        temporary.touch(0o600)
        temporary.write_bytes(data + _compute_checksum(path, data))


def read_entry(path: Path) -> bytes | None:
    """Return the entry at `path`, or None if it is missing, truncated, corrupt or renamed."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    data = content[:-_CHECKSUM_BYTES]
    return data if content[-_CHECKSUM_BYTES:] == _compute_checksum(path, data) else None


def get_or_create_entry(path: Path, create: Callable[[], bytes]) -> bytes:
    """Return the entry at `path`, first storing the result of `create` if it is missing."""
    data = read_entry(path)
    if data is None:
        data = create()
        with suppress_read_only_error():
            write_entry(path, data)
    return data


def _compute_checksum(path: Path, data: bytes) -> bytes:
    checksum = hashlib.sha256(path.name.encode())
    checksum.update(data)
    return checksum.digest()
