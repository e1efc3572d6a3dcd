"""Snapshots as plain text files in the study's directory.

syrupy compares them. They are outside the directories that it searches for unused files, and its
writes are disabled: the controller adds and removes files only after a complete run without errors.
"""

import difflib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from syrupy.assertion import AssertionResult
from syrupy.extensions.single_file import SingleFileSnapshotExtension, WriteMode

from tokclaims.formatting import unescape_non_c0_controls
from tokclaims.verdicts.digests import compute_digest

DIRECTORY_NAME = "snapshots"
_MAX_DIFF_LINES = 12


def list_stored_snapshots(study_directory: Path) -> list[str]:
    return sorted(path.name for path in (study_directory / DIRECTORY_NAME).glob("[!.]*.txt"))


def hash_stored_snapshots(study_directory: Path) -> dict[str, str]:
    directory = study_directory / DIRECTORY_NAME
    return {
        name: hash_snapshot_text(_read_snapshot(directory / name))
        for name in list_stored_snapshots(study_directory)
    }


def hash_snapshot_text(text: object) -> str:
    return compute_digest(_normalise_text(text))


def _read_snapshot(path: Path) -> str:
    return path.read_bytes().decode(errors="replace")


def _normalise_text(text: object) -> str:
    """Remove a byte-order mark from `text`, and convert CRLF to LF.

    Earlier releases stored some control characters unescaped. Comparing and hashing that form
    keeps their snapshots, and the digests in their baselines, valid.
    """
    return unescape_non_c0_controls(str(text).removeprefix("\ufeff").replace("\r\n", "\n"))


def create_snapshot_extension(path: Path) -> type[SingleFileSnapshotExtension]:
    """Create a syrupy extension that compares text with the UTF-8 file at `path`."""

    class TextFileExtension(SingleFileSnapshotExtension):
        _write_mode = WriteMode.TEXT

        @classmethod
        def get_location(cls, **_: Any) -> str:
            return str(path)

        def read_snapshot_data_from_location(self, **_: Any) -> str | None:
            return _read_snapshot(path) if path.exists() else None

        def matches(self, *, serialized_data: object, snapshot_data: object) -> bool:
            return _normalise_text(serialized_data) == _normalise_text(snapshot_data)

        def diff_lines(self, *_: Any, **__: Any) -> Iterator[str]:
            """Skip syrupy's diff, which is slow: `format_snapshot_diff` replaces it."""
            return iter(())

        @classmethod
        def write_snapshot(cls, **_: Any) -> None:
            """Do nothing: the text is sent to the controller with the test's result."""

    return TextFileExtension


def format_snapshot_diff(
    comparison: AssertionResult, describe: Callable[[str, str], str] | None
) -> str:
    """Describe a failed `comparison` by `describe(old, new)`, or else by a short line diff."""
    if comparison.recalled_data is None:
        return "it is new"
    old, new = map(_normalise_text, (comparison.recalled_data, comparison.asserted_data))
    if describe and (description := describe(old, new)):
        return description
    diff = list(difflib.unified_diff(old.split("\n"), new.split("\n"), n=0, lineterm=""))[2:]
    lines = [line for line in diff if not line.startswith("@@")]
    removed = [line for line in lines if line.startswith("-")]
    added = [line for line in lines if line.startswith("+")]
    if len(lines) > _MAX_DIFF_LINES:
        lines = [*removed[: _MAX_DIFF_LINES // 2], *added[: _MAX_DIFF_LINES // 2], "..."]
    return "\n".join([f"lines: {len(removed)} removed, {len(added)} added", *lines])
