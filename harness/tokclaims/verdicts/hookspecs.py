"""The hooks that a suite's top-level `conftest.py` may implement. All are optional."""

from pathlib import Path
from typing import Any

import pytest

from tokclaims.verdicts.claims import Provenance, Study


@pytest.hookspec(firstresult=True)
def pytest_claims_study(config: pytest.Config) -> Study | None:
    """Return the study. Every process calls this at start-up, so it should be fast."""


@pytest.hookspec(firstresult=True)
def pytest_claims_provenance(config: pytest.Config) -> Provenance | None:
    """Return the study's provenance. Called once, on the controller, after a complete run."""


@pytest.hookspec(firstresult=True)
def pytest_claims_render(report: dict[str, Any], study_directory: Path) -> dict[str, bytes] | None:
    """Return the files to write for `report`, by path relative to `study_directory`.

    The default implementation renders a findings page.
    """
