"""Runs on xdist workers give the same results as serial runs, which the other modules test.

Starting workers is slow, so each run here combines many scenarios.
"""

import re
import shutil
from xml.etree import ElementTree

import pytest

from tests.verdicts.test_completeness import INTERRUPTING_CHECK, write_unused_syrupy_snapshot
from tests.verdicts.test_kinds import INTERVALS
from tests.verdicts.test_outcomes import (
    DROP_CHECK_HOOK,
    INVALID_MODULES,
    INVALID_TESTS,
    NUMPY_VALUES,
    SHARED_FIXTURE,
)
from tests.verdicts.test_snapshots import CHECK_WITH_SNAPSHOT, MODULE, SNAPSHOTS, record_snapshots
from tests.verdicts.test_unjudged_values import HEATING


def run_and_collect(suite, *arguments):
    """Return the exit status, verdict summary, JUnit results and report files of one run."""
    result = suite.run_pytest("--junitxml=junit.xml", "--tb=no", "-v", *arguments)
    # From the first claim's heading, up to pytest's final line, which has the duration.
    summary = re.search(r"(?ms)^-+ \w+ -+$.*(?=^=+ .* in [\d.]+s)", result.stdout.str())[0]
    cases = ElementTree.parse(suite.root / "junit.xml").findall(".//testcase")
    return {
        "status": result.ret,
        "summary": summary,
        "junit": {
            (
                case.get("classname"),
                case.get("name"),
                child.tag,
                child.get("message", "").split("\n")[0],
            )
            for case in cases
            for child in [case, *case]
        },
        "files": suite.read_report_files(),
    }


def compare_with_serial_run(suite, *arguments):
    """Run serially and with `-n2` from the same reports, and return their identical results."""
    reports_directory = suite.study_directory.parent
    reports_directory.mkdir(exist_ok=True)
    backup_directory = shutil.copytree(reports_directory, suite.root / "backup")
    expected = run_and_collect(suite, *arguments)
    shutil.rmtree(reports_directory)
    backup_directory.rename(reports_directory)
    assert run_and_collect(suite, "-n2", *arguments) == expected
    return expected


def test_complete_runs_match_serial_runs(suite):
    suite.study_directory = suite.root / "été 1" / "default"
    suite.options.append("--reports=été 1")
    suite.write_claim("audit", INTERVALS, ", kind='audit', order=1")
    suite.write_claim("question", INTERVALS, ", kind='question', order=2")
    suite.write_claim("numbers", NUMPY_VALUES)
    suite.write_claim("steam", SHARED_FIXTURE.format("Unavailable(needs='a boiler')"))
    suite.write_claim("heating", HEATING)
    suite.write_module(MODULE, SNAPSHOTS)
    result = compare_with_serial_run(suite, "--accept")
    assert result["status"] == 0
    assert "no snapshots yet" in result["summary"]
    assert len(suite.read_report()["claims"]) == 7

    suite.replace_text("claims/test_heating.py", "310.0", "310.4")  # within its allowance
    written = compare_with_serial_run(suite, "--snapshot-update")
    assert written["status"] == 0
    assert "default/snapshots/states.txt" in written["files"]

    suite.replace_text(MODULE, "liquid", "steam")
    (suite.root / "claims/test_freezing.py").unlink()
    result = compare_with_serial_run(suite)
    assert result["status"] == 1
    assert "freezing: the claim is gone" in result["summary"]
    assert "states.txt: lines: 1 removed, 1 added" in result["summary"]
    assert "speed[km_h].txt" not in result["summary"]


def test_other_studies_and_unrelated_tests_are_handled_as_in_a_serial_run(suite):
    files = record_snapshots(suite)
    suite.write_module("conftest.py", "def pytest_claims_study(): return Study('other')")
    suite.replace_text(MODULE, "test_states", "test_phases")
    suite.write_module("tests/test_other.py", "def test_other(): assert False, 'unrelated'")
    suite.write_module("tests/test_optional.py", "pytest.importorskip('absent_library')")
    result = compare_with_serial_run(suite, "tests", "--snapshot-update")
    assert result["status"] == 1
    assert result["files"].items() > files.items()
    assert "other/snapshots/phases.txt" in result["files"]


def test_errors_in_tests_match_a_serial_run(suite):
    files = record_snapshots(suite)
    suite.replace_text(MODULE, "test_states", "test_phases")
    suite.replace_text(MODULE, 'assert "".join', '1 / 0; assert "".join')
    suite.write_claim("mistakes", INVALID_TESTS)
    suite.write_claim("mixed", CHECK_WITH_SNAPSHOT)
    suite.write_claim("steam", SHARED_FIXTURE.format("InputError('boiler.csv: add a comma')"))
    suite.write_module("conftest.py", DROP_CHECK_HOOK)
    result = compare_with_serial_run(suite, "--snapshot-update")
    assert result["status"] == 3
    assert result["files"] == files
    assert result["summary"].count("boiler.csv: add a comma") == 1
    assert "the run ended without a result" in result["summary"]


def test_invalid_modules_break_the_run(suite):
    for name, (source, _) in INVALID_MODULES.items():
        suite.write_module(f"claims/test_{name}.py", source)
    result = suite.run_pytest("-n2")
    assert result.ret == 3
    result.stdout.fnmatch_lines_random([pattern for _, pattern in INVALID_MODULES.values()])
    assert suite.read_report_files() == {}


def test_interrupted_or_collect_only_update_changes_nothing(suite):
    files = record_snapshots(suite)
    suite.replace_text(MODULE, "test_states", "test_phases")
    write_unused_syrupy_snapshot(suite)
    suite.write_claim("stopped", INTERRUPTING_CHECK)
    options = ["-n2", "--accept", "--snapshot-update"]
    assert suite.run_pytest(*options, "--collect-only").ret == pytest.ExitCode.USAGE_ERROR
    assert suite.run_pytest(*options).ret == pytest.ExitCode.INTERRUPTED
    assert suite.read_report_files() == files
