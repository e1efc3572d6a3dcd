"""The installed plugin does not affect unrelated runs, and imports no heavy library."""

import re
import subprocess
import sys

import pytest

PLUGIN = "tokclaims.verdicts.plugin"
UNRELATED_TESTS = """
    from tokclaims.errors import Unavailable
    import pytest

    CLAIM = "not one of ours"

    def test_passes(): assert True
    def test_fails(): raise Unavailable("an ordinary failure here")
    @pytest.mark.xfail
    def test_xfails(): assert False
    def test_skips(): pytest.skip("because")
"""


def list_imported_modules(script, cwd):
    script += "\nimport sys; print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return set(result.stdout.splitlines()[-1].split())


def test_unrelated_runs_are_unchanged(suite_in_each_mode):
    suite_in_each_mode.write_module("tests/test_unrelated.py", UNRELATED_TESTS)

    def run_unrelated_tests(*options):
        result = suite_in_each_mode.run_pytest(
            "-q", "-o", "addopts=-p xdist -p syrupy", *options, target="tests"
        )
        lines = [re.sub(r"gw\d| in [\d.]+s", "", line) for line in result.outlines]
        return result.ret, [sorted(line) if "%]" in line else line for line in lines]

    status, lines = run_unrelated_tests("-p", PLUGIN)
    assert (status, lines) == run_unrelated_tests()
    assert lines[-1] == "1 failed, 1 passed, 1 skipped, 1 xfailed"
    assert suite_in_each_mode.read_report_files() == {}


def test_entry_point_and_a_conftest_may_both_name_the_plugin(suite_in_each_mode, monkeypatch):
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD")
    suite_in_each_mode.pytester.makeini("[pytest]")
    suite_in_each_mode.write_module("conftest.py", f"pytest_plugins = [{PLUGIN!r}]")
    result = suite_in_each_mode.pytester.runpytest_subprocess("claims", *suite_in_each_mode.options)
    assert result.ret == 0
    assert result.stdout.str().count("verdicts: default") == 1


@pytest.mark.parametrize(("target", "also_absent"), [("claims", set()), ("tests", {"pydantic"})])
def test_plugin_imports_nothing_heavy(suite, target, also_absent):
    suite.write_module("tests/test_other.py", "def test_other(): assert True")
    modules = list_imported_modules(
        f"import pytest; assert pytest.main([{target!r}]) == 0", suite.root
    )
    assert PLUGIN in modules
    assert not modules & ({"torch", "numba", "numpy", "tokenizers"} | also_absent)


def test_gate_runs_without_pytest(suite):
    suite.run_pytest("--accept")
    script = (
        "from pathlib import Path; from tokclaims.verdicts.gate import run_gate\n"
        "assert run_gate(Path('reports/default/verdicts.json'), None, [])[0] == 0"
    )
    assert not list_imported_modules(script, suite.root) & {"pytest", "syrupy", "numpy"}


CONFLICTING_OPTIONS = """
    def pytest_addoption(parser):
        parser.addoption("--accept", action="store_true")
        parser.addoption("--reports", default="")
"""
CONFLICTING_FIXTURES = """
    @pytest.fixture
    def check(): return "other plugin"
    @pytest.fixture
    def evidence(): return "other plugin"
"""


@pytest.mark.parametrize(
    ("conftest", "arguments"),
    [
        ("conftest.py", ""),
        ("conftest.py", "--accept --reports tox.ini"),
        ("tests/nested/late/conftest.py", ""),
    ],
)
def test_project_keeps_its_own_accept_and_reports(suite, conftest, arguments):
    suite.write_module(conftest, CONFLICTING_OPTIONS)
    body = f"def test_project(pytestconfig): assert pytestconfig.option.accept == {bool(arguments)}"
    suite.write_module("tests/nested/late/test_project.py", body)
    suite.run_pytest(*arguments.split(), target="tests").assert_outcomes(passed=1)


@pytest.mark.parametrize("plugins", [f"-p other -p {PLUGIN}", f"-p {PLUGIN} -p other"])
def test_conflicting_option_and_fixture_names_work_for_both_plugins(suite, plugins):
    suite.pytester.syspathinsert()
    suite.pytester.makeini(f"[pytest]\naddopts = -p syrupy {plugins}")
    suite.write_module("other.py", CONFLICTING_OPTIONS + CONFLICTING_FIXTURES)
    body = "def test_project(check, evidence): assert check == evidence == 'other plugin'"
    suite.write_module("tests/test_project.py", body)
    assert suite.run_pytest("tests", "--accept", "--reports=out").ret == 0
    assert (suite.root / "out/default/baseline.json").exists()


def test_conftest_alone_can_load_the_plugin_with_its_options(suite):
    suite.pytester.makeini("[pytest]\naddopts = -p syrupy")
    suite.write_module("conftest.py", f"pytest_plugins = [{PLUGIN!r}]")
    assert suite.run_pytest("--accept").ret == 0
    assert (suite.study_directory / "baseline.json").exists()


def test_help_lists_the_options(suite):
    suite.run_pytest("--help").stdout.fnmatch_lines_random(["*--accept *", "*--reports=DIR *"])
