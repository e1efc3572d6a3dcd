"""The gate on side tables, highlights, evidence boundaries and the details of checks."""

import copy
import json

import pytest

from tests.commands.runner import run_tokclaims
from tokclaims.errors import InputError
from tokclaims.suite import SUITE_DIRECTORY
from tokclaims.verdicts import Evidence, Within, read_report
from tokclaims.verdicts.baseline import build_baseline, iter_differences
from tokclaims.verdicts.gate import run_gate

MODULE = "claims/test_heating.py"
REPORT = "reports/default/verdicts.json"
HEATING = """
    @expect(Above("0"))
    def test_gain(check, evidence):
        evidence.rests_on("{litres} litres", litres=1.75)
        evidence.highlight("It took {minutes} minutes.", minutes=4.25)
        check(2.0, Phrase("from {start} to {end}", start=20.5, end=22.5))

    @pytest.mark.parametrize("watts", [1000, 2000])
    @reported
    def test_kettles(watts, evidence):
        evidence.allow_drift(Within(points="0.5"), table="kettles", where={"metal": "iron"})
        rows = [
            {"metal": "iron", "watts": watts, "seconds": 310.0, "runs": "309.50 310.50"},
            {"metal": "steel", "watts": watts, "seconds": 12.5, "error": 0.0, "boiled": True},
        ]
        evidence.table("kettles", "Kettles", rows)
"""


@pytest.fixture
def heating_suite(suite):
    suite.write_module("conftest.py", "def pytest_claims_render(): return {}")
    suite.write_claim("heating", HEATING)
    assert suite.run_pytest("--accept").ret == 0
    return suite


def gate_report(suite):
    return run_gate(suite.study_directory / "verdicts.json", None, [])


def list_changes(old_rows, new_rows, allowances=(), is_complete=True):
    """Compare two reports that differ only in the rows of one table."""

    def build_report(rows):
        claim = {"id": "c", "verdict": "Confirmed", "partly_from": 1, "declaration": "d"}
        claim |= {"checks": [], "tables": [{"name": "t", "rows": rows}], "allowances": allowances}
        return {"study": "s", "digests": {}, "snapshots": [], "claims": [claim]}

    baseline = build_baseline(build_report(old_rows), {})
    changes = iter_differences(baseline, build_report(new_rows), is_complete)
    return [line.removeprefix("c: table t: ") for line in changes]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("12.5", "12.6", "table kettles: row 2 (steel): seconds drifted: 12.5 -> 12.6 (by 0.1, "),
        ("20.5", "21.5", "heating: gain: start drifted: 20.5 -> 21.5"),
        ("4.25", "4.5", "highlights: row 1: minutes drifted"),
        ("1.75", "1.5", "evidence boundary: row 1: litres drifted"),
        ('points="0.5"', 'points="50"', "the allowances for side evidence changed"),
        ("end=22.5", "end=22.5, step=1", "gain: the detail's fields changed"),
    ],
)
def test_changed_value_fails_the_run_and_the_gate(heating_suite, old, new, expected):
    heating_suite.replace_text(MODULE, old, new)
    result = heating_suite.run_pytest()
    status, output = gate_report(heating_suite)
    assert result.ret == status == 1
    assert expected in output
    assert expected in result.stdout.str()


def test_drift_within_the_allowances_passes(heating_suite):
    heating_suite.replace_text(MODULE, "310.0", "310.4")
    heating_suite.replace_text(MODULE, "309.50", "309.90")
    heating_suite.replace_text(MODULE, "12.5", "12.51")
    heating_suite.replace_text(MODULE, '"error": 0.0', '"error": 1e-12')
    assert heating_suite.run_pytest().ret == gate_report(heating_suite)[0] == 0


def test_partial_run_compares_the_rows_that_it_has(heating_suite):
    assert heating_suite.run_pytest("-k", "2000").ret == 0
    heating_suite.replace_text(MODULE, "12.5", "12.6")
    result = heating_suite.run_pytest("-k", "2000")
    assert result.ret == 1
    result.stdout.fnmatch_lines(["*row 2 (steel): seconds drifted*is allowed)"])
    assert "gone" not in result.stdout.str()


def test_diff_lists_the_numbers_that_changed(heating_suite):
    heating_suite.replace_text(MODULE, "20.5", "21.5")
    heating_suite.replace_text(MODULE, "12.5", "12.6")
    heating_suite.run_pytest()
    output = run_tokclaims(f"diff reports/default/baseline.json {REPORT}")
    lines = [" ".join(line.split()) for line in output.splitlines()]
    assert "heating: gain: start 20.5 21.5" in lines
    assert "heating: table kettles: row 4 (steel): seconds 12.5 12.6" in lines
    assert lines[-1].endswith("Of 18 other numbers in both, 3 differ.")


def test_baseline_has_one_row_a_line_and_a_short_row_is_refused(heating_suite):
    path = heating_suite.study_directory / "baseline.json"
    row = '["steel", 1000, 12.5, null, 0.0, true]'
    assert row + "," in map(str.strip, path.read_text().splitlines())
    path.write_text(path.read_text().replace(row, '["steel"]'))
    with pytest.raises(InputError, match=r"tables\[0\].*each row must have 6 cells"):
        gate_report(heating_suite)


def test_format_2_baseline_ignores_side_tables_and_says_so(heating_suite):
    path = heating_suite.study_directory / "baseline.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format": 2}))
    heating_suite.replace_text(MODULE, "12.5", "99.5")
    result = heating_suite.run_pytest()
    assert result.ret == gate_report(heating_suite)[0] == 0
    result.stdout.fnmatch_lines(["*format 2*--accept to record them."])


def test_rows_pair_up_by_their_text_in_any_order():
    first, second, third = (
        {"name": name, "x": x} for name, x in zip("abc", (1, 2, 3), strict=True)
    )
    assert list_changes([first, second], [second, first]) == []
    assert list_changes([first, third], [first, second, third]) == ["row 2 (b) is new"]
    assert list_changes([first, second, third], [first, third]) == ["row 2 (b) is gone"]
    assert list_changes([first], []) == ["row 1 (a) is gone"]
    assert list_changes([first], [second], is_complete=False) == ["row 1 (b) is new"]
    assert list_changes([], [first] * 5)[3:] == ["and 2 more"]


@pytest.mark.parametrize(
    ("old", "new"),
    [(1.5, None), (True, False), (True, 1), ("8k", "9k"), ("1026", "1027"), ("1.5", "1.5 1.5")],
)
def test_cell_that_is_no_measurement_must_match_exactly(old, new):
    changes = list_changes([{"x": old}], [{"x": new}])
    assert [line.split()[-1] for line in changes] == ["gone", "new"]


@pytest.mark.parametrize(
    ("selectors", "expected"),
    [
        ({}, ["count"]),
        ({"where": {"model": "gru"}, "table": "t"}, ["count"]),
        ({"columns": ["count"]}, ["loss"]),
        ({"where": {"model": "5-gram"}}, ["loss", "count"]),
        ({"table": "other"}, ["loss", "count"]),
    ],
)
def test_allowance_applies_to_the_cells_that_it_selects(selectors, expected):
    evidence = Evidence()
    evidence.allow_drift(Within(points="1"), **selectors)
    evidence.allow_drift(Within(points="0"), **selectors)
    old = {"model": "gru", "loss": 2.0, "count": 7}
    (line,) = list_changes([old], [old | {"loss": 3.0, "count": 8}], evidence.allowances)
    assert [column for column in ("loss", "count") if column in line] == expected


def test_rounding_in_the_baseline_does_not_exceed_an_allowance():
    allowances = [{"drift": {"points": "0.001"}}]
    assert list_changes([{"x": 1234.5649}], [{"x": 1234.5651}], allowances) == []
    assert list_changes([{"x": 1234.5649}], [{"x": 1234.58}], allowances) != []


def test_bad_allowance_is_refused():
    with pytest.raises(TypeError, match="drift must be Within"):
        Evidence().allow_drift(0.01)
    with pytest.raises(TypeError, match=r"such as \['loss'\]"):
        Evidence().allow_drift(Within(points="1"), columns="loss")


def iter_numbers(value):
    """Yield (container, key) for every number at any depth of a JSON value."""
    for key in value if isinstance(value, dict) else range(len(value)):
        if isinstance(value[key], dict | list):
            yield from iter_numbers(value[key])
        elif type(value[key]) in (int, float):
            yield value, key


def test_every_kind_of_number_in_the_default_study_is_gated():
    report = read_report(SUITE_DIRECTORY / "reports/quick/verdicts.json")
    tested_count = 0
    for claim in report["claims"]:
        # One check and one row of each table keep this quick, and cover every key of the format.
        checks = [check for check in claim["checks"] if check["outcome"] != "untested"][:1]
        tables = [{"name": table["name"], "rows": table["rows"][:1]} for table in claim["tables"]]
        sample = report | {"claims": [claim | {"checks": checks, "tables": tables}]}
        baseline = copy.deepcopy(build_baseline(sample, {}))
        assert list(iter_differences(baseline, sample)) == []
        for container, key in iter_numbers(sample["claims"]):
            original = container[key]
            container[key] = 2 * abs(original) + 100
            assert any(iter_differences(baseline, sample)), (claim["id"], key)
            container[key] = original
            tested_count += 1
    assert tested_count > 200
