"""After a run that did not finish, the earlier report is kept and the gate refuses it."""

import shutil
import signal
import subprocess
import sys

import pytest

from tokclaims.verdicts.gate import format_gate_markdown, run_gate

MODULE = "claims/test_freezing.py"
CONFTEST = """
    def pytest_claims_study():
        return Study("default")

    def pytest_claims_render():
        return {}

    def pytest_collection_finish():
        pass
"""


@pytest.fixture
def accepted_suite(suite):
    suite.write_module("conftest.py", CONFTEST)
    assert suite.run_pytest("--accept").ret == 0
    return suite


def get_gate_status(suite):
    return run_gate(suite.study_directory / "verdicts.json", None, [])[0]


@pytest.mark.parametrize(
    ("path", "old", "new", "options"),
    [
        (MODULE, "-0.1", "1 / 0", []),
        (MODULE, "-0.1", "1 / 0", ["-k", "freezing"]),
        (MODULE, "-0.1", "pytest.exit('interrupted')", ["-n1"]),
        (MODULE, "import os", "import absent_module", []),
        ("conftest.py", "return {}", "raise InputError('no page')", []),
        ("conftest.py", "pass", "raise pytest.UsageError('download failed')", []),
        ("conftest.py", "return Study", "raise InputError", []),
        ("conftest.py", "import os", "import absent_module", []),
    ],
)
def test_gate_fails_from_a_broken_run_until_a_complete_one(accepted_suite, path, old, new, options):
    files = accepted_suite.read_report_files()
    report = accepted_suite.study_directory / "verdicts.json"
    accepted_suite.replace_text(path, old, new)
    assert accepted_suite.run_pytest(*options).ret > 1
    status, output = run_gate(report, None, ["freezing=Confirmed"])
    assert status == 1
    assert "is from an earlier run" in output
    summary = format_gate_markdown(report, None, [])
    assert summary.startswith("### The gate failed")
    assert "Confirmed" not in summary
    assert accepted_suite.read_report_files() == files

    accepted_suite.replace_text(path, new, old)
    assert accepted_suite.run_pytest("-k", "boiling").ret == 0
    assert get_gate_status(accepted_suite) == 1
    assert accepted_suite.run_pytest().ret == get_gate_status(accepted_suite) == 0


def test_killed_run_makes_only_its_own_report_stale(accepted_suite):
    other = shutil.copytree(
        accepted_suite.study_directory, accepted_suite.study_directory.with_name("other")
    )
    accepted_suite.replace_text(MODULE, "-0.1", "os.kill(os.getpid(), 9)")
    assert subprocess.run([sys.executable, "-m", "pytest", "claims"]).returncode == -signal.SIGKILL
    assert get_gate_status(accepted_suite) == 1
    assert run_gate(other / "verdicts.json", None, [])[0] == 0


def test_failed_import_marks_the_directory_that_reports_names(accepted_suite):
    elsewhere = shutil.copytree(
        accepted_suite.study_directory, accepted_suite.root / "elsewhere" / "default"
    )
    accepted_suite.replace_text("conftest.py", "import os", "import absent_module")
    assert accepted_suite.run_pytest("--reports", "elsewhere").ret == 4
    assert run_gate(elsewhere / "verdicts.json", None, [])[0] == 1
    assert get_gate_status(accepted_suite) == 0


def test_runs_that_would_write_no_report_leave_it_valid(accepted_suite):
    accepted_suite.write_module("unit/test_other.py", "def test_other(): assert False")
    assert (
        accepted_suite.run_pytest("--collect-only").ret
        == accepted_suite.run_pytest("-k", "boiling").ret
        == 0
    )
    assert accepted_suite.run_pytest(target="unit").ret == 1
    accepted_suite.replace_text("conftest.py", "import os", "import absent_module")
    assert accepted_suite.run_pytest(target="unit").ret == 4
    assert get_gate_status(accepted_suite) == 0
