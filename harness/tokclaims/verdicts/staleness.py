"""Marker files that say a saved report is older than the last run.

A run that does not finish keeps the earlier report, and the gate must not pass on it. A marker in
a study's directory covers that study. One in the reports directory covers every study: it is left
by a run that failed before it knew its study.
"""

from contextlib import suppress
from pathlib import Path

from tokclaims.verdicts.serialization import REPORT_FILE_NAME

MARKER = REPORT_FILE_NAME + ".stale"


def mark_study_stale(study_directory: Path) -> None:
    if (study_directory / REPORT_FILE_NAME).is_file():
        _create_marker(study_directory)


def mark_all_studies_stale(reports_directory: Path) -> None:
    if any(reports_directory.glob(f"*/{REPORT_FILE_NAME}")):
        _create_marker(reports_directory)


def _create_marker(directory: Path) -> None:
    # The file is empty, so it fits on a full disk. A read-only directory is reported when the run
    # writes its report.
    with suppress(OSError):
        (directory / MARKER).touch()


def find_stale_markers(report_path: Path) -> list[Path]:
    """Return the markers that cover `report_path`. A copy under another name has none."""
    if report_path.name != REPORT_FILE_NAME:
        return []
    study_directory = report_path.parent.resolve()
    markers = (directory / MARKER for directory in (study_directory, study_directory.parent))
    return [marker for marker in markers if marker.exists()]


def clear_stale_markers(study_directory: Path) -> None:
    for marker in find_stale_markers(study_directory / REPORT_FILE_NAME):
        marker.unlink(missing_ok=True)
