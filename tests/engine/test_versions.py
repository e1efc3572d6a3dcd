import pytest

from tokclaims.engine import versions

DOCUMENTED_SOURCE = '''"""Module."""
class Model:
    """Class."""
    def train(self):
        """Method."""
        return "text"  # comment
'''


def clear_caches():
    for function in (versions.compute_code_version, versions._read_source, versions._load_summary):
        function.cache_clear()


@pytest.fixture
def compute_version(tmp_path, monkeypatch):
    """A function that writes modules into `tokclaims.jobs` and versions one, as a new process."""

    def write_and_version(module="tokclaims.jobs.train", **sources):
        for name, source in sources.items():
            (tmp_path / "jobs" / f"{name}.py").write_text(source)
        clear_caches()
        return versions.compute_code_version(module)

    (tmp_path / "jobs").mkdir()
    monkeypatch.setattr(versions, "PACKAGE_DIRECTORY", tmp_path)
    monkeypatch.setenv("TOKCLAIMS_CACHE", str(tmp_path / "store"))
    yield write_and_version
    clear_caches()


@pytest.mark.parametrize(
    "statement",
    [
        "from . import helper",
        "from .helper import LIMIT",
        "from ..jobs.helper import *",
        "import os, tokclaims.jobs.helper as helper",
        "lazy from .helper import LIMIT",
        "lazy import tokclaims.jobs.helper",
        "def train():\n    if True: from tokclaims.jobs import other, \\\n helper",
    ],
)
def test_every_import_form_is_followed(compute_version, statement):
    original = compute_version(train=statement, helper="LIMIT = 1")
    assert compute_version(helper="LIMIT = 2") != original


def test_relative_imports_in_a_package_init_resolve_against_the_package(compute_version):
    original = compute_version("tokclaims.jobs", __init__="from . import helper", helper="A = 1")
    assert compute_version("tokclaims.jobs", helper="A = 2") != original


def test_an_import_inside_a_string_is_not_followed(compute_version):
    original = compute_version(train='A = """\nimport tokclaims.jobs.helper\n"""', helper="B = 1")
    assert compute_version(helper="B = 2") == original


def test_comments_docstrings_and_formatting_are_ignored_but_other_strings_are_not(compute_version):
    original = compute_version(train=DOCUMENTED_SOURCE)
    assert compute_version(train="class Model:\n\n  def train(self): return 'text'") == original
    assert compute_version(train=DOCUMENTED_SOURCE.replace("text", "edited")) != original


def test_imported_numerical_libraries_are_versioned(compute_version):
    assert list(compute_version(train="import os, numpy.linalg").libraries) == ["numpy"]


def test_unchanged_source_is_parsed_once_per_store(compute_version, monkeypatch):
    expected = compute_version(train=DOCUMENTED_SOURCE)
    monkeypatch.setattr(versions, "_parse_summary", lambda _: pytest.fail("parsed again"))
    assert compute_version() == expected


def test_an_unusable_store_gives_the_same_version(compute_version, tmp_path, monkeypatch):
    expected = compute_version(train=DOCUMENTED_SOURCE)
    monkeypatch.setenv("TOKCLAIMS_CACHE", str(tmp_path / "jobs/train.py"))
    assert compute_version() == expected
