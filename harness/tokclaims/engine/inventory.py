"""Listing the store's entries, and pruning those of other code versions."""

import re
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from tokclaims.engine.versions import is_current_version
from tokclaims.errors import InputError

DOWNLOADS_AREA = "sources"
_REBUILDABLE_AREAS = ("contents", "work", "kernels", "characters")
# The store's directory may hold a user's files, so only names that tokclaims generates are removed.
_ENTRY_NAME_PATTERN = re.compile(
    r"[\w.+]+@[0-9a-f]{16}|\.?([0-9a-f]{16}|[0-9a-f]{64})(\.checkpoint|\.partial)?"
)


class CacheEntry(NamedTuple):
    area: str
    path: Path
    file_count: int
    size_bytes: int
    is_outdated: bool


def iter_cache_entries(store: Path) -> Iterator[CacheEntry]:
    for area in (DOWNLOADS_AREA, *_REBUILDABLE_AREAS):
        for path in (store / area).glob("*"):
            if area == DOWNLOADS_AREA or (
                _ENTRY_NAME_PATTERN.fullmatch(path.name) and not path.is_symlink()
            ):
                sizes = [
                    child.stat().st_size for child in (path, *path.rglob("*")) if child.is_file()
                ]
                is_outdated = area != DOWNLOADS_AREA and not is_current_version(path.name)
                yield CacheEntry(area, path, len(sizes), sum(sizes), is_outdated)


def prune_outdated_entries(store: Path) -> list[CacheEntry]:
    """Delete and return the outdated entries. Raise `InputError` if a study holds a lock."""
    with ExitStack() as locks:
        try:
            for path in (store / "locks").glob("[0-9a-f]" * 64):
                locks.enter_context(FileLock(path, timeout=0))
        except Timeout:
            raise InputError("A study is using the store. Prune it when that has ended.") from None
        outdated = [entry for entry in iter_cache_entries(store) if entry.is_outdated]
        for entry in outdated:
            if entry.path.is_dir():
                shutil.rmtree(entry.path)
            else:
                entry.path.unlink()
    return outdated
