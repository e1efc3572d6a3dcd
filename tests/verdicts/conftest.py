"""A toy suite about boiling water, run inside pytester."""

import json
import textwrap
from functools import partial

# pytester unloads the modules that an inner run imports. Some of these cannot be imported twice,
# and importing the others for every run is slow.
import filelock  # noqa: F401
import jinja2
import numpy  # noqa: F401
import pandas  # noqa: F401
import pytest

import tokclaims.verdicts.schema  # noqa: F401
from tokclaims.report import render

MODULE_HEADER = """\
import os
import pytest
from tokclaims.errors import InputError, Unavailable
from tokclaims.verdicts import *
"""

BOILING_SOURCE = """
    @pytest.mark.parametrize("printed", ["100", "100.4", "101", "103"])
    @expect(lambda printed: Within(percent="1", unit="C").of(printed))
    def test_point(printed, check, evidence):
        evidence.rests_on("one kettle")
        check(100.5, detail="at sea level")

    @expect(Below("90"))
    def test_altitude(check):
        untested(needs="a mountain", remedy="climb one")
"""

FREEZING_SOURCE = """
    @expect(AtMost("0"))
    def test_point(check):
        check(-0.1)
"""


class ToySuite:
    def __init__(self, pytester):
        self.pytester = pytester
        self.root = pytester.path
        self.study_directory = self.root / "reports" / "default"
        self.options = []

    def write_module(self, path, body):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(MODULE_HEADER + textwrap.dedent(body), encoding="utf-8")

    def write_claim(self, name, body, extra_arguments="", directory="claims"):
        declaration = f"CLAIM = Claim({name!r}, 'Water does it'{extra_arguments})\n"
        self.write_module(f"{directory}/test_{name}.py", declaration + textwrap.dedent(body))

    def replace_text(self, path, old, new):
        file = self.root / path
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def run_pytest(self, *arguments, target="claims"):
        targets = [target] if target else []
        return self.pytester.runpytest(*targets, *self.options, *arguments, no_reraise_ctrlc=True)

    def read_report(self):
        return json.loads((self.study_directory / "verdicts.json").read_bytes())

    def read_claim_entry(self, name):
        return next(claim for claim in self.read_report()["claims"] if claim["id"] == name)

    def read_report_files(self):
        """Return the content of each file under reports/ by path, except for stale markers."""
        paths = (path for path in self.study_directory.parent.rglob("*") if path.is_file())
        paths = (path for path in paths if path.suffix != ".stale")
        return {
            path.relative_to(self.study_directory.parent).as_posix(): path.read_bytes()
            for path in paths
        }


@pytest.fixture(scope="session")
def template_cache(tmp_path_factory):
    """Shared compiled templates: compiling them takes most of the time of a toy run."""
    return jinja2.FileSystemBytecodeCache(tmp_path_factory.mktemp("templates"))


@pytest.fixture
def suite(pytester, monkeypatch, template_cache):
    """Two claims: `boiling` (3 checks held, 1 missed, 1 untested) and `freezing` (1 held)."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # tests edit a module within one second
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    environment = partial(jinja2.Environment, bytecode_cache=template_cache)
    monkeypatch.setattr(render, "Environment", environment)
    pytester.makeini(
        "[pytest]\naddopts = --assert=plain -p xdist -p syrupy -p tokclaims.verdicts.plugin"
    )
    suite = ToySuite(pytester)
    suite.write_claim("boiling", BOILING_SOURCE)
    suite.write_claim("freezing", FREEZING_SOURCE)
    return suite


@pytest.fixture(params=["-n0", "-n1"])
def suite_in_each_mode(suite, request):
    """The suite, run serially and on a worker, for scenarios that cannot share a run.

    Starting workers is slow, so the other scenarios share the `-n2` runs of test_workers.py.
    """
    suite.options.append(request.param)
    return suite
