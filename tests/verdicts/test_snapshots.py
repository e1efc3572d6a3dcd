import shutil

import pytest

from tokclaims.verdicts.gate import run_gate

MODULE = "claims/test_snapshots.py"
SNAPSHOTS = """
    @pytest.mark.snapshots
    def test_states(snapshot_lines):
        assert "glacé\\nliquid\\n" == snapshot_lines

    @pytest.mark.snapshots
    @pytest.mark.parametrize("unit", ["km/h"])
    def test_speed(snapshot_lines, unit):
        assert "".join(f"{n} {unit}\\n" for n in range(50)) == snapshot_lines
"""
SNAPSHOT_PATHS = {"default/snapshots/states.txt", "default/snapshots/speed[km_h].txt"}


def record_snapshots(suite):
    suite.write_module(MODULE, SNAPSHOTS)
    assert suite.run_pytest("--accept", "--snapshot-update").ret == 0
    return suite.read_report_files()


def gate_report(suite):
    return run_gate(suite.study_directory / "verdicts.json", None, [])


def test_snapshots_are_optional_then_plain_text_then_stable(suite):
    suite.write_module(MODULE, SNAPSHOTS)
    result = suite.run_pytest("--accept")
    assert result.ret == gate_report(suite)[0] == 0
    result.stdout.fnmatch_lines(["*no snapshots yet*"])
    result.stdout.no_fnmatch_line("*snapshot* failed*")

    assert suite.run_pytest("--snapshot-update").ret == 0
    written = suite.read_report_files()
    assert {name for name in written if name.endswith((".txt", ".json"))} == SNAPSHOT_PATHS | {
        "default/verdicts.json",
        "default/baseline.json",
    }
    assert written["default/snapshots/states.txt"] == "glacé\nliquid\n".encode()
    assert suite.run_pytest().ret == gate_report(suite)[0] == 0
    assert suite.read_report_files() == written


def test_change_fails_the_run_and_the_gate_but_no_verdict(suite):
    before = record_snapshots(suite)
    claims = suite.read_report()["claims"]
    suite.replace_text(MODULE, "liquid", "steam")
    suite.replace_text(MODULE, "{n} {unit}", "{n}{unit}")
    result = suite.run_pytest("--accept")
    status, text = gate_report(suite)

    assert result.ret == status == 1
    assert "states.txt: lines: 1 removed, 1 added\n    -liquid\n    +steam\n" in text
    assert text in result.stdout.str()
    assert len(text.splitlines()) < 20
    assert suite.read_report()["claims"] == claims
    assert all(suite.read_report_files()[name] == before[name] for name in SNAPSHOT_PATHS)


def test_new_or_unused_snapshot_fails_until_updated(suite):
    record_snapshots(suite)
    suite.replace_text(MODULE, "test_states", "test_phases")
    result = suite.run_pytest("--snapshot-update-new-only")
    assert result.ret == gate_report(suite)[0] == 1
    result.stdout.fnmatch_lines(["  phases.txt: it is new", "  states.txt: no test takes it*"])
    assert suite.run_pytest("--snapshot-update").ret == 0
    stored = {path.name for path in (suite.study_directory / "snapshots").iterdir()}
    assert stored == {"phases.txt", "speed[km_h].txt"}


@pytest.mark.parametrize(
    ("statement", "options", "status"),
    [("1 / 0", [], 3), ("raise KeyboardInterrupt", [], 2), ("pass", ["--collect-only"], 4)],
    ids=["error", "ctrl-c", "collect-only"],
)
def test_update_that_does_not_complete_changes_nothing(suite, statement, options, status):
    before = record_snapshots(suite)
    suite.replace_text(MODULE, "test_states", "test_phases")
    suite.replace_text(MODULE, 'assert "".join', f'{statement}; assert "".join')
    assert suite.run_pytest("--snapshot-update", *options).ret == status
    assert suite.read_report_files() == before


def test_update_in_which_a_worker_dies_changes_nothing(suite):
    before = record_snapshots(suite)
    suite.replace_text(MODULE, 'assert "".join', 'os._exit(1); assert "".join')
    assert suite.run_pytest("--snapshot-update", "-n2").ret == 3
    assert suite.read_report_files() == before


def test_snapshot_whose_evidence_is_absent_is_kept(suite):
    before = record_snapshots(suite)
    suite.replace_text(MODULE, 'assert "".join', 'untested("no road"); assert "".join')
    assert suite.run_pytest("--snapshot-update").ret == 0
    assert all(suite.read_report_files()[name] == before[name] for name in SNAPSHOT_PATHS)


def test_update_does_not_modify_another_study(suite):
    before = record_snapshots(suite)
    suite.write_module("conftest.py", "def pytest_claims_study(): return Study('other')")
    suite.replace_text(MODULE, "test_states", "test_phases")
    assert suite.run_pytest("--snapshot-update").ret == 0
    assert suite.read_report_files().items() > before.items()
    assert "other/snapshots/phases.txt" in suite.read_report_files()


CHECK_WITH_SNAPSHOT = """
    @expect(Above("0"))
    def test_both(check, snapshot_lines):
        check(0)
        assert "x" == snapshot_lines
"""


def test_snapshot_cannot_follow_a_check(suite):
    suite.write_claim("mixed", CHECK_WITH_SNAPSHOT)
    result = suite.run_pytest()
    assert result.ret == 3
    result.stdout.fnmatch_lines(["*snapshot_lines needs @pytest.mark.snapshots"])


def test_snapshot_with_bom_and_crlf_matches(suite):
    record_snapshots(suite)
    path = suite.study_directory / "snapshots" / "states.txt"
    path.write_text("glacé\nliquid\n", encoding="utf-8-sig", newline="\r\n")
    assert suite.run_pytest().ret == 0


def test_snapshots_can_be_run_alone(suite):
    before = record_snapshots(suite)
    assert suite.run_pytest(target=MODULE).ret == 0
    suite.replace_text(MODULE, "liquid", "steam")
    assert suite.run_pytest(target=MODULE).ret == 1
    assert suite.read_report_files() == before


@pytest.mark.parametrize(
    "order", [["--accept --snapshot-update"], ["--accept", "--snapshot-update"]]
)
def test_deleted_snapshots_fail_the_gate(suite, order):
    suite.write_module(MODULE, SNAPSHOTS)
    for options in order:
        assert suite.run_pytest(*options.split()).ret == 0
    shutil.rmtree(suite.study_directory / "snapshots")
    for options in ([], ["--accept"], [], ["-k", "states"]):
        result = suite.run_pytest(*options)
        assert result.ret == gate_report(suite)[0] == 1
        result.stdout.fnmatch_lines(
            ["  states.txt: the baseline lists it, but its file is missing"]
        )
    (suite.root / MODULE).unlink()
    assert suite.run_pytest().ret == 1
    assert suite.run_pytest("--snapshot-update").ret == suite.run_pytest().ret == 0


def test_report_in_another_directory_is_compared_with_accepted_snapshots(suite):
    record_snapshots(suite)
    report = suite.root / "elsewhere/default/verdicts.json"
    suite.run_pytest("--reports=elsewhere")
    assert run_gate(report, None, [])[0] == 0
    suite.replace_text(MODULE, "liquid", "steam")
    suite.run_pytest("--reports=elsewhere")
    assert "states.txt: the snapshot is not the one" in run_gate(report, None, [])[1]


def test_long_test_names_get_distinct_short_file_names(suite):
    body = """
        @pytest.mark.snapshots
        @pytest.mark.parametrize("text", ["किसान सुबह " * 9 + end for end in "ab"])
        def test_long(snapshot_lines, text):
            assert text == snapshot_lines
    """
    suite.write_module(MODULE, body)
    assert suite.run_pytest("--snapshot-update").ret == suite.run_pytest().ret == 0
    files = (suite.study_directory / "snapshots").iterdir()
    assert sorted(path.read_text("utf-8")[-1] for path in files) == ["a", "b"]


def test_snapshot_stored_with_raw_controls_matches_until_an_update_escapes_them(suite):
    body = r"""
        import json
        from tokclaims.formatting import format_json

        @pytest.mark.snapshots
        def test_tokens(snapshot_lines):
            assert json.dumps("é\0\x7f\x9b\u202e\\u007f", ensure_ascii=False) == snapshot_lines
    """
    suite.write_module(MODULE, body)
    assert suite.run_pytest("--accept", "--snapshot-update").ret == 0
    baseline = (suite.study_directory / "baseline.json").read_bytes()
    suite.replace_text(MODULE, "json.dumps(", "format_json(")
    suite.replace_text(MODULE, ", ensure_ascii=False", "")
    assert suite.run_pytest().ret == gate_report(suite)[0] == 0
    assert suite.run_pytest("--snapshot-update").ret == 0
    text = (suite.study_directory / "snapshots/tokens.txt").read_text("utf-8")
    assert text == r'"é\u0000\u007f\u009b\u202e\\u007f"'
    assert (suite.study_directory / "baseline.json").read_bytes() == baseline
    suite.replace_text(MODULE, r"\x9b", r"\x9c")
    assert suite.run_pytest().ret == 1
