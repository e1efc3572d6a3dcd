"""Comparison with the baseline, during a run and by the gate on a saved report."""

import json
import re
import shutil

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tokclaims.errors import InputError
from tokclaims.suite import SUITE_DIRECTORY
from tokclaims.verdicts.gate import format_gate_markdown, format_verdict_table_markdown, run_gate

BOILING = "claims/test_boiling.py"
FREEZING = "claims/test_freezing.py"
PROVENANCE_HOOK = """
    def pytest_claims_provenance():
        return Provenance({"profile": "p1", "corpus": "c1"}, {"version": "v1"})
"""


@pytest.fixture
def accepted_suite(suite):
    suite.write_module("conftest.py", PROVENANCE_HOOK)
    assert suite.run_pytest("--accept").ret == 0
    return suite


def gate_report(suite, *require):
    return run_gate(suite.study_directory / "verdicts.json", None, require)


@pytest.mark.parametrize(
    ("path", "old", "new", "expected_message"),
    [
        (BOILING, 'percent="1"', 'percent="1.1"', "within 1% of 100 C -> within 1.1% of 100 C"),
        (BOILING, 'Below("90")', 'Below("95")', "altitude: the declared rule"),
        (FREEZING, 'AtMost("0")', 'AtMost("0", printed="0.0")', "or printed value changed"),
        (BOILING, "untested(needs", "check(80) #needs", "altitude: untested -> held"),
        (BOILING, "check(100.5", "check(float(printed)", "point[103]: missed -> held"),
        (FREEZING, "check(-0.1)", "check(0.1)", "freezing: Confirmed -> Not confirmed"),
        (FREEZING, "check(-0.1)", "untested('no ice')", "held -> untested (no ice)"),
        (BOILING, '"100", ', "", "point[100]: the check is gone"),
        (BOILING, '"100", ', '"100", "100.1", ', "point[100.1]: the check is new"),
        (FREEZING, "it')", "it', partly_from=1)", "partly_from changed: 0.75 -> 1.0"),
        (FREEZING, "Water does", "Ice does", "statement or source changed"),
        (BOILING, "100.5", "100.61", "point[100]: the value drifted: 100.5 -> 100.61"),
        (FREEZING, "-0.1", "-1.0", "point: the value drifted: -0.1 -> -1 (by 0.9, where 0.0001"),
        (FREEZING, '"0")', '"0"), drift=Within(points="9")', "the allowance for drift changed"),
        ("conftest.py", "p1", "p2", "the profile changed"),
        ("conftest.py", "c1", "c2", "the corpus changed"),
    ],
)
def test_change_fails_the_run_and_the_gate_with_its_cause(
    accepted_suite, path, old, new, expected_message
):
    baseline = (accepted_suite.study_directory / "baseline.json").read_bytes()
    accepted_suite.replace_text(path, old, new)
    result = accepted_suite.run_pytest()
    status, text = gate_report(accepted_suite)
    assert result.ret == status == 1
    assert expected_message in text
    assert expected_message in result.stdout.str()
    assert (accepted_suite.study_directory / "baseline.json").read_bytes() == baseline


def test_deleted_module_fails_until_accepted_and_only_that_is_printed(suite):
    suite.run_pytest("--accept")
    (suite.root / FREEZING).unlink()
    assert suite.run_pytest().ret == 1
    assert gate_report(suite)[1].splitlines()[1:-1] == ["  freezing: the claim is gone"]
    assert suite.run_pytest("--accept").ret == gate_report(suite)[0] == 0


def test_small_drift_and_presentation_changes_pass(accepted_suite):
    accepted_suite.replace_text(BOILING, "100.5", "100.6")
    accepted_suite.replace_text(BOILING, 'unit="C"', 'unit="degrees"')
    accepted_suite.replace_text(FREEZING, "it')", "it', order=1, earlier='Confirmed')")
    accepted_suite.replace_text("conftest.py", "v1", "v2")
    assert accepted_suite.run_pytest().ret == gate_report(accepted_suite)[0] == 0


def test_gate_needs_a_baseline_or_a_requirement(suite):
    suite.run_pytest()
    status, text = gate_report(suite)
    assert status == 1
    assert "There is no baseline" in text
    assert gate_report(suite, "freezing=Confirmed", "boiling=partly-confirmed")[0] == 0
    expected = (1, "boiling is Partly confirmed, but Confirmed is required.")
    assert gate_report(suite, "boiling=Confirmed") == expected
    with pytest.raises(InputError, match="one of: Confirmed, Partly"):
        gate_report(suite, "boiling")
    with pytest.raises(InputError, match="The report has: boiling, freezing"):
        gate_report(suite, "melting=Confirmed")


def test_in_ci_a_missing_baseline_fails(suite, monkeypatch):
    monkeypatch.setenv("CI", "false")
    assert suite.run_pytest().ret == gate_report(suite, "freezing=Confirmed")[0] == 0
    monkeypatch.setenv("CI", "true")
    result = suite.run_pytest()
    assert result.ret == suite.run_pytest("-k", "freezing").ret == 1
    result.stdout.fnmatch_lines(["There is no baseline at *CI=true*--accept*"])
    assert gate_report(suite, "freezing=Confirmed")[0] == 1
    assert suite.run_pytest("--accept").ret == suite.run_pytest().ret == gate_report(suite)[0] == 0


def test_gate_searches_the_report_directory_then_reports(accepted_suite):
    accepted_suite.replace_text(FREEZING, "-0.1", "0.1")
    accepted_suite.run_pytest("--reports=elsewhere")
    report = accepted_suite.root / "elsewhere" / "default" / "verdicts.json"
    assert run_gate(report, None, ["freezing=Not confirmed"])[0] == 1
    accepted_suite.run_pytest("--reports=elsewhere", "--accept")
    assert run_gate(report, None, [])[0] == 0
    assert run_gate(report, accepted_suite.study_directory / "baseline.json", [])[0] == 1
    with pytest.raises(InputError, match=r"absent\.json cannot be read"):
        run_gate(report, accepted_suite.root / "absent.json", [])


def test_baseline_of_another_study_does_not_pass(accepted_suite):
    shutil.copytree(
        accepted_suite.study_directory, accepted_suite.study_directory.with_name("other")
    )
    accepted_suite.write_module(
        "claims/conftest.py", "def pytest_claims_study(): return Study('other')"
    )
    result = accepted_suite.run_pytest()
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*the baseline is of study default, not other"])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_bom_utf16_and_crlf_files_are_accepted(accepted_suite, encoding):
    for path in accepted_suite.study_directory.glob("*.json"):
        path.write_text(f"\n{path.read_text()}\n", encoding=encoding, newline="\r\n")
    assert gate_report(accepted_suite)[0] == accepted_suite.run_pytest().ret == 0


@pytest.mark.parametrize(
    ("name", "hint"), [("verdicts.json", "write it again"), ("baseline.json", "--accept")]
)
def test_invalid_file_error_gives_the_location_and_a_hint(accepted_suite, name, hint):
    path = accepted_suite.study_directory / name
    original = path.read_bytes()
    for data, location in [
        (b"", "line 1, column 1"),
        (original[:20], "line 3"),
        (original.replace(b"{\n", b"{\n<<<<<<< HEAD\n", 1), "line 2, column 1"),
        (original.replace(b"default", b"d\xe9faut"), "position"),
        (original.replace(b"0.75", b"NaN"), "NaN"),
        (original.replace(b'"format": ', b'"format": 9'), "format: Input should be 1"),
        (original.replace(b'"missed"', b'"mised"'), "claims[0].checks[3].outcome"),
        (original.replace(b'"freezing"', b'"boiling"'), "'boiling' appears 2 times"),
        (original.replace(b'"default"', b'"../x"'), "study"),
        (b"[]", "top level: expected an object"),
        (b"[" * 100_000, "while decoding a JSON array"),
    ]:
        path.write_bytes(data)
        with pytest.raises(InputError, match=f"{name} .*{re.escape(location)}.*{hint}"):
            gate_report(accepted_suite)


def test_invalid_baseline_is_reported_and_replaced_by_accept(accepted_suite):
    (accepted_suite.study_directory / "baseline.json").write_text("{")
    result = accepted_suite.run_pytest()
    assert result.ret == 4
    result.stdout.fnmatch_lines(["*verdicts: default*", "*baseline.json is not JSON*--accept."])
    assert accepted_suite.run_pytest("--accept").ret == accepted_suite.run_pytest().ret == 0


def iter_locations(value):
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield value, key
        yield from iter_locations(value[key])


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.integers(0), st.sampled_from([None, True, -1, 1e308, "", "x", [], [1], {}, {"id": 1}]))
def test_modified_report_is_gated_or_rejected_without_crashing(accepted_suite, index, replacement):
    report = accepted_suite.read_report()
    locations = list(iter_locations(report))
    container, key = locations[index % len(locations)]
    container[key] = replacement
    path = accepted_suite.study_directory / "modified.json"
    path.write_text(json.dumps(report))
    try:
        status, _ = run_gate(path, None, [])
    except InputError:
        return
    assert status in (0, 1)
    assert format_gate_markdown(path, None, []).startswith("### The gate")


def test_markdown_table_escapes_user_text(accepted_suite):
    report = accepted_suite.read_report()
    report["claims"][0]["boundary"] = "a|b\n<script> *x*"
    assert format_verdict_table_markdown(report).splitlines()[4:] == [
        r"| boiling | Partly confirmed | 3 | 1 | 1 | a\|b \<script\> \*x\* |",
        "| freezing | Confirmed | 1 | 0 | 0 |  |",
    ]


@pytest.mark.parametrize(
    ("drift", "accepted_value", "within_allowance", "beyond_allowance"),
    [
        ("None", "200", "200.2", "199.79"),
        ("None", "0", "0.0", "1e-17"),
        ("None", "Interval(5, 3, 7)", "Interval(6, 3, 7)", "Interval(3.99, 3, 7)"),
        ("None", "Interval(5, 5, 5)", "Interval(5.005, 5, 5.005)", "Interval(5.006, 5, 5.005)"),
        ("None", "Interval(5, 3, 7)", "Interval(5, 2, 8)", "Interval(5, 3, 8.01)"),
        ("Within(points='1e-9')", "0", "1e-9", "2e-9"),
        ("lambda: Within(percent='50')", "Interval(6, 5, 7)", "Interval(9, 5, 9)", "9.1"),
    ],
)
def test_value_may_drift_by_its_allowance_and_no_more(
    suite, drift, accepted_value, within_allowance, beyond_allowance
):
    for value, options, status in (
        (accepted_value, ["--accept"], 0),
        (within_allowance, [], 0),
        (beyond_allowance, [], 1),
    ):
        body = f"@expect(AtLeast('0'), drift={drift})\ndef test_x(check): check({value})"
        suite.write_claim("value", body)
        assert suite.run_pytest(*options).ret == gate_report(suite)[0] == status


@pytest.mark.parametrize(
    ("old", "new", "expected_message"),
    [
        ("check(100.5", "check(150", "point[100]: held -> missed"),
        ("100.5", "100.7", "point[100]: the value drifted"),
        ('"100", ', '"100", "100.1", ', "point[100.1]: the check is new"),
        ('percent="1"', 'percent="1.1"', "the declared rule or printed value changed"),
    ],
)
def test_partial_run_compares_only_the_checks_that_ran(accepted_suite, old, new, expected_message):
    before = accepted_suite.read_report_files()
    subset_options = ("-k", "boiling and not altitude")
    assert (
        "What ran is the same as the baseline"
        in accepted_suite.run_pytest(*subset_options).stdout.str()
    )
    accepted_suite.replace_text(BOILING, old, new)
    result = accepted_suite.run_pytest(*subset_options)
    assert result.ret == 1
    assert expected_message in result.stdout.str()
    assert "gone" not in result.stdout.str()
    assert accepted_suite.run_pytest("-k", "freezing").ret == 0
    assert accepted_suite.read_report_files() == before


def test_format_1_baseline_gates_outcomes_and_says_how_to_record_values(accepted_suite):
    path = accepted_suite.study_directory / "baseline.json"
    baseline = json.loads(path.read_bytes()) | {"format": 1}
    del baseline["snapshots"]
    for claim in baseline["claims"]:
        keys = "id", "outcome", "rule", "declaration"
        claim["checks"] = [{key: check[key] for key in keys} for check in claim["checks"]]
    path.write_text(json.dumps(baseline))
    accepted_suite.replace_text(FREEZING, "-0.1", "-5")
    result = accepted_suite.run_pytest()
    assert result.ret == gate_report(accepted_suite)[0] == 0
    result.stdout.fnmatch_lines(["*format 1*--accept to record them."])
    accepted_suite.replace_text(FREEZING, "-5", "5")
    assert accepted_suite.run_pytest().ret == gate_report(accepted_suite)[0] == 1
    path.write_text(json.dumps(baseline | {"format": 2}))
    with pytest.raises(InputError, match="the value of each tested check"):
        gate_report(accepted_suite)


def test_report_that_contradicts_itself_is_refused(accepted_suite):
    path = accepted_suite.study_directory / "verdicts.json"
    original = path.read_text()
    for old, new, expected_message in [
        ('"Partly confirmed"', '"Confirmed"', "says Confirmed, but its checks give Partly"),
        ("Water does it", "Wine does it", "the statement or source is not"),
        ("within 1% of 103", "within 9% of 103", "the rule is not the one"),
        ('"percent": "1"', '"percent": "9"', "the rule is not the one"),
        ('"outcome": "missed"', '"outcome": "held"', "it says held, but 100.5 against"),
        ('"measured": -0.1', '"measured": 4', "it says held, but 4 against"),
        ('"measured": -0.1', '"measured": null', "it is held, but has no measurement"),
    ]:
        path.write_text(original.replace(old, new))
        for read_and_gate in (
            lambda: gate_report(accepted_suite, "freezing=Confirmed"),
            lambda: format_gate_markdown(path, None, []),
        ):
            with pytest.raises(InputError, match=f"(?s)contradicts itself.*{expected_message}"):
                read_and_gate()


def test_workflow_gates_even_when_no_report_was_written():
    workflow = yaml.safe_load((SUITE_DIRECTORY / ".github/workflows/claims.yml").read_text())
    steps = {step.get("name"): step for step in workflow["jobs"]["gate"]["steps"]}
    assert steps["Gate on the baseline"]["if"] == "${{ !cancelled() }}"


def test_check_with_an_empty_id_is_gated(suite):
    suite.replace_text(FREEZING, "test_point", "test_")
    assert suite.run_pytest("--accept").ret == gate_report(suite)[0] == 0
    suite.replace_text(FREEZING, "-0.1", "-5")
    assert suite.run_pytest().ret == gate_report(suite)[0] == 1
