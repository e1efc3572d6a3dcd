"""A findings page for any suite that does not render its own.

PYTEST_DONT_REWRITE: it has no asserts, and pytest would warn when it is already imported.
"""

from pathlib import Path
from typing import Any

import pytest

lazy from tokclaims.report.render import render_report

_PAGE_FILE_NAMES = ("README.md", "index.html")
_TITLE_PREFIX = b"Findings of the "


@pytest.hookimpl(trylast=True)
def pytest_claims_render(report: dict[str, Any], study_directory: Path) -> dict[str, bytes]:
    """Render `report`, without overwriting a README.md or index.html that the user wrote."""
    user_files = [
        name
        for name in _PAGE_FILE_NAMES
        if (path := study_directory / name).is_file()
        and _TITLE_PREFIX not in path.read_bytes()[:500]
    ]
    return {name: data for name, data in render_report(report).items() if name not in user_files}
