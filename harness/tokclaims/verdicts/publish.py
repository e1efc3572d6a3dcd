"""Writing a study's directory safely against a crash, a full disk or a concurrent run."""

import tempfile
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

lazy from filelock import FileLock

from tokclaims.atomic import atomic_write
from tokclaims.errors import InputError
from tokclaims.verdicts import snapshots
from tokclaims.verdicts.claims import is_file_name
from tokclaims.verdicts.digests import compute_digest
from tokclaims.verdicts.serialization import (
    BASELINE_FILE_NAME,
    REPORT_FILE_NAME,
    JsonObject,
    encode_json,
    read_report,
)
from tokclaims.verdicts.staleness import clear_stale_markers

_MANAGED_PREFIXES = ("tables/", "figures/")


def publish_report(
    study_directory: Path,
    report: JsonObject,
    rendered_files: Mapping[str, bytes],
    accepted_files: Mapping[str, bytes],
    removed_files: Iterable[str] = (),
) -> None:
    """Write `report` and its `rendered_files` to `study_directory`.

    `accepted_files` are the baseline and snapshots that the user asked to write, and
    `removed_files` the snapshots to delete. All names are relative to `study_directory`. Raise
    `ValueError` if a rendered file is outside it or has a reserved name.
    """
    for name in rendered_files:
        if not _is_safe_relative_path(name) or name.split("/")[0] in (
            REPORT_FILE_NAME,
            BASELINE_FILE_NAME,
            snapshots.DIRECTORY_NAME,
        ):
            raise ValueError(f"pytest_claims_render may not write {name!r}")
    encoded = encode_json(report | {"files": sorted(rendered_files)})
    # The directory is under version control, so the lock file is outside it.
    lock_path = Path(
        tempfile.gettempdir(), f"claims-{compute_digest(study_directory.resolve())}.lock"
    )
    with FileLock(lock_path):
        for partial_file in study_directory.rglob(".*.partial"):  # from a run that was killed here
            partial_file.unlink()
        obsolete_files = [
            name for name in _list_managed_files(study_directory) if name not in rendered_files
        ]
        # Nothing is replaced until everything is on disk, and the report goes last.
        with atomic_write(study_directory / REPORT_FILE_NAME) as report_path:
            report_path.write_bytes(encoded)
            with ExitStack() as staged:
                for name, data in {**rendered_files, **accepted_files}.items():
                    staged.enter_context(atomic_write(study_directory / name)).write_bytes(data)
            for name in (*obsolete_files, *removed_files):
                (study_directory / name).unlink(missing_ok=True)
        clear_stale_markers(study_directory)


def _list_managed_files(study_directory: Path) -> list[str]:
    """Return the tables and figures that the previous report lists. Others belong to the user."""
    try:
        names = read_report(study_directory / REPORT_FILE_NAME)["files"]
    except InputError:
        return []
    return [
        name
        for name in names
        if name.startswith(_MANAGED_PREFIXES) and _is_safe_relative_path(name)
    ]


def _is_safe_relative_path(name: str) -> bool:
    return all(map(is_file_name, name.split("/")))
