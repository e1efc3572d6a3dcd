"""Locate the claims suite, in the installed package or in the checkout, and its claim modules."""

import re
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

_PACKAGE_DIRECTORY = Path(__file__).parent
_BUNDLED_DIRECTORY = _PACKAGE_DIRECTORY / "_suite"  # exists only in a wheel
SUITE_DIRECTORY = (
    _BUNDLED_DIRECTORY if _BUNDLED_DIRECTORY.is_dir() else _PACKAGE_DIRECTORY.parent.parent
)


def is_claim_module(path: Path) -> bool:
    """Return whether the file at `path` declares a `CLAIM`, without importing it."""
    source = path.read_bytes() if path.is_file() else b""
    return b"tokclaims" in source and re.search(rb"(?m)^CLAIM\b", source) is not None


def list_suite_modules() -> list[Path]:
    return sorted(SUITE_DIRECTORY.glob("claims/test_*.py"))


def find_claim_modules() -> dict[str, Path]:
    """Return the suite's claim modules by name: the claim `a-b` is the module `test_a_b.py`."""
    return {
        path.stem.removeprefix("test_").replace("_", "-"): path
        for path in filter(is_claim_module, list_suite_modules())
    }


def list_tests(module: ModuleType) -> list[Any]:
    return [test for name, test in vars(module).items() if name.startswith("test_")]


def import_suite_tests() -> list[Any]:
    """Import every test module of the suite, and return its test functions."""
    # First on the path, so that a user's `claims` or `fixtures` does not shadow the suite's.
    sys.path.insert(0, str(SUITE_DIRECTORY))
    try:
        modules = [import_module(f"claims.{path.stem}") for path in list_suite_modules()]
    finally:
        sys.path.remove(str(SUITE_DIRECTORY))
    return [test for module in modules for test in list_tests(module)]
