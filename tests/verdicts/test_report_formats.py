"""Reports of every format open, render and gate."""

import json

import pytest

from tokclaims.report.render import render_report
from tokclaims.suite import SUITE_DIRECTORY
from tokclaims.verdicts import read_report
from tokclaims.verdicts.gate import run_gate

STORED_DIRECTORY = SUITE_DIRECTORY / "tests/stored"


@pytest.mark.parametrize(
    ("directory", "report_format", "expected"),
    [
        (".", 1, "Untested: needs the paper's corpus and scale: run `pytest"),
        ("format-2", 1, "Untested: needs the paper's corpus and scale: run `pytest"),
        ("format-3", 1, "Some checks need the paper's corpus and scale: run `pytest"),
        ("report-format-2", 2, "Some checks need a mountain: climb one."),
    ],
)
def test_stored_report_gates_and_shows_its_remedies(directory, report_format, expected):
    path = STORED_DIRECTORY / directory / "verdicts.json"
    report = read_report(path)
    assert report["format"] == report_format
    assert run_gate(path, None, [])[0] == 0
    for claim in report["claims"]:
        claim["tables"] = []  # drawing their figures is slow, and tested elsewhere
    assert expected in render_report(report)["README.md"].decode()


@pytest.mark.parametrize("directory", [".", "format-2", "format-3"])
def test_earlier_baseline_gates_a_format_2_report(directory, tmp_path):
    report = read_report(STORED_DIRECTORY / directory / "verdicts.json") | {"format": 2}
    for claim in report["claims"]:
        del claim["rests_on"], claim["absent"]
    path = tmp_path / "verdicts.json"
    for claims, expected_status in ((report["claims"], 0), (report["claims"][1:], 1)):
        path.write_text(json.dumps(report | {"claims": claims}))
        status, _ = run_gate(path, STORED_DIRECTORY / directory / "baseline.json", [])
        assert status == expected_status
