"""Only a complete run that finishes writes a report."""

import pytest

INTERRUPTING_CHECK = "@expect(Above('0'))\ndef test_x(check): raise KeyboardInterrupt"


def assert_partial(suite, result):
    assert result.ret == 0
    result.stdout.fnmatch_lines(["boiling *", "A partial run: *", "Nothing was written*"])
    assert suite.read_report_files() == {}


def test_deselection_makes_the_run_partial(suite_in_each_mode):
    assert_partial(suite_in_each_mode, suite_in_each_mode.run_pytest("-k", "boiling"))


@pytest.mark.parametrize(
    "arguments",
    [
        "claims -m parametrize",
        "claims --deselect claims/test_freezing.py",
        "claims --lf",
        "claims --ignore claims/test_freezing.py",
        "claims --ignore-glob *freezing*",
        "claims/test_boiling.py",
        "claims/test_boiling.py::test_point",
    ],
)
def test_any_subset_is_partial(suite, arguments):
    assert_partial(suite, suite.run_pytest(*arguments.split(), target=None))


def test_plugin_that_drops_tests_silently_makes_the_run_partial(suite):
    suite.write_module("conftest.py", "def pytest_collection_modifyitems(items): items.pop()")
    assert_partial(suite, suite.run_pytest())


def test_one_of_several_claim_directories_is_partial(suite):
    body = "@expect(Above('0'))\ndef test_x(check): check(1)"
    suite.write_claim("boiling_again", body, directory="claims/more")
    result = suite.run_pytest(target="claims/more")
    assert result.ret == 0
    assert suite.read_report_files() == {}


@pytest.mark.parametrize(
    "arguments", ["", ".", "claims/ -m not(slow)", "claims ./claims/", ". --ignore docs"]
)
def test_every_target_that_covers_all_claims_is_complete(suite, arguments):
    assert suite.run_pytest(*arguments.split(), target=None).ret == 0
    assert len(suite.read_report()["claims"]) == 2


def test_claims_nested_among_other_tests_are_complete(suite):
    suite.write_module("tests/test_other.py", "def test_other(): assert True")
    (suite.root / "claims").rename(suite.root / "tests" / "claims")
    assert suite.run_pytest(target="tests/claims").ret == 0
    assert len(suite.read_report()["claims"]) == 2


@pytest.mark.parametrize("flag", ["--accept", "--snapshot-update"])
def test_writing_from_a_subset_is_a_usage_error(suite_in_each_mode, flag):
    result = suite_in_each_mode.run_pytest(flag, "-k", "boiling")
    assert result.ret == 4
    result.stderr.fnmatch_lines([f"*{flag} needs the whole suite*"])
    assert suite_in_each_mode.read_report_files() == {}


def test_accepting_without_claims_is_a_usage_error(suite):
    suite.write_module("tests/test_other.py", "def test_other(): assert True")
    result = suite.run_pytest("--accept", target="tests")
    assert result.ret == 4
    result.stderr.fnmatch_lines(["*--accept found no claims*"])


@pytest.mark.parametrize("option", ["--collect-only", "--setup-plan"])
def test_collection_only_options_write_nothing(suite, option):
    result = suite.run_pytest(option)
    assert result.ret == 0
    result.stdout.no_fnmatch_line("*verdicts:*")
    assert suite.read_report_files() == {}


def write_unused_syrupy_snapshot(suite):
    unused = suite.root / "claims" / "__snapshots__" / "test_gone.ambr"
    unused.parent.mkdir()
    unused.write_text("# serializer version: 1\n# name: test_gone\n  1\n# ---\n")


def test_ctrl_c_exits_2_even_when_syrupy_fails_the_run(suite):
    write_unused_syrupy_snapshot(suite)
    suite.write_claim("stopped", INTERRUPTING_CHECK)
    assert suite.run_pytest("--accept").ret == 2
    assert suite.read_report_files() == {}


def test_stopping_at_the_first_miss_is_an_interruption(suite):
    result = suite.run_pytest("-x")
    assert result.ret == 2
    result.stdout.fnmatch_lines(["*point?103?: measured*", "The run stopped early*"])
    assert suite.read_report_files() == {}


def test_failing_test_outside_the_suite_still_fails_the_run(suite):
    suite.write_module("tests/test_other.py", "def test_other(): assert False")
    suite.write_module("tests/test_optional.py", "pytest.importorskip('absent_library')")
    assert suite.run_pytest("tests").ret == 1
    assert len(suite.read_report()["claims"]) == 2
