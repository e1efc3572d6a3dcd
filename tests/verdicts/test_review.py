"""The output of a run, `tokclaims gate` and `tokclaims diff`."""

import shutil

import pytest

from tests.commands.runner import run_tokclaims
from tokclaims.cli.claim_names import split_claim_arguments
from tokclaims.errors import InputError
from tokclaims.estimates import Interval
from tokclaims.suite import SUITE_DIRECTORY
from tokclaims.verdicts import read_report
from tokclaims.verdicts.digests import serialize_rule
from tokclaims.verdicts.measurements import Measurement
from tokclaims.verdicts.messages import format_measurement, format_outcome
from tokclaims.verdicts.rules import Above, AtLeast, Consistent, IntervalAbove, Within

REPORT = "reports/default/verdicts.json"
ONE_CHECK = """
    @expect(AtMost("1"))
    def test_it(check, evidence):
        evidence.rests_on("one kettle")
        check(0.25)
"""


@pytest.fixture
def changed_suite(suite):
    """One `boiling` check flips, the others drift, and `freezing` is unchanged."""
    suite.run_pytest("--accept")
    shutil.copy(REPORT, "old.json")
    suite.replace_text("claims/test_boiling.py", "100.5", "101.2")
    suite.output = suite.run_pytest().stdout.str()
    return suite


@pytest.mark.parametrize(
    ("rule", "measured", "expected_text", "outcome"),
    [
        (AtLeast("99", unit="%"), 98.97, "98.97%", "missed by 0.03 points"),
        (AtLeast("99"), 98.9999987, "98.999999", "missed by 1.3e-06"),
        (Above("1"), 1.00000123, "1.000001", "held by 1.2e-06"),
        (Within(points="0.00005").of("1.2345"), 1.234549, "1.234549", "held by 1e-06"),
        (IntervalAbove("0"), Interval(1.0, 0.25, 2.0), "1 [0.25, 2]", "held by 0.25"),
        (
            Consistent().of("0.8130"),
            Interval(0.8124, 0.81184, 0.81296),
            "0.8124 [0.81184, 0.81296]",
            "held by 1e-05",
        ),
    ],
)
def test_rounding_preserves_the_outcome_of_a_measurement(rule, measured, expected_text, outcome):
    value, *interval = measured if isinstance(measured, Interval) else [measured]
    check = serialize_rule(rule) | {"measured": value, "interval": interval or None}
    check["outcome"] = "held" if rule.holds(Measurement.from_value(measured)) else "missed"
    assert (format_measurement(check), format_outcome(check)) == (expected_text, outcome)


def test_large_suite_prints_one_line_a_claim_unless_verbose(suite):
    for name in "abcd":
        suite.write_claim(name, ONE_CHECK)
    brief = suite.run_pytest("-q").outlines
    assert len(brief) < 20
    assert max(map(len, brief)) <= 100
    assert sum("kettle" in line for line in brief) == 1
    assert "measured" not in "".join(brief)
    for output in (suite.run_pytest("-v"), suite.run_pytest("-q", target="claims/test_a.py")):
        output.stdout.fnmatch_lines(
            [
                "*Confirmed: 1 of 1 tested checks held.",
                "it: measured 0.25, expected at most 1; held by 0.75",
            ]
        )


def test_every_claim_can_be_run_by_its_printed_name():
    for claim in read_report(SUITE_DIRECTORY / "reports/quick/verdicts.json")["claims"]:
        (module,), others = split_claim_arguments([claim["id"], "-k", claim["id"]])
        assert others == ["-k", claim["id"]]
        assert f'"{claim["id"]}",' in (SUITE_DIRECTORY / module).read_text("utf-8")
    with pytest.raises(InputError, match=r"No claim is called 'lemma'.*lemmas"):
        split_claim_arguments(["lemma"])


def test_diff_gives_verdicts_and_then_old_and_new_values(changed_suite):
    rows = [
        " ".join(line.split()) for line in run_tokclaims(f"diff old.json {REPORT}").splitlines()
    ]
    assert rows[1:3] == [
        "boiling Partly confirmed Not confirmed changed",
        "freezing Confirmed Confirmed",
    ]
    assert rows[5] == "boiling: point[100] 100.5 C 101.2 C held -> missed"
    assert rows[-1].startswith("They share 6 checks, of which 4 differ.")
    assert run_tokclaims("diff reports/default/baseline.json reports/default") == run_tokclaims(
        f"diff old.json {REPORT}"
    )
    assert "of which 0 differ" in run_tokclaims("diff old.json old.json")


def test_failure_shows_the_values_in_the_run_the_gate_and_the_summary(changed_suite):
    summary = run_tokclaims(f"gate {REPORT} --markdown")
    for text in (changed_suite.output, run_tokclaims(f"gate {REPORT}", status=1), summary):
        assert "101.2 C" in text
    assert summary.startswith("### The gate failed")
    assert run_tokclaims("gate old.json --markdown").startswith("### The gate passed")


@pytest.mark.parametrize(
    ("requirement", "status"),
    [
        ("freezing=at-least-partly-confirmed", 0),
        ("boiling>=partly-confirmed", 0),
        ("boiling>=confirmed", 1),
        ("freezing=partly-confirmed", 1),
    ],
)
def test_verdict_can_be_required_at_least(suite, requirement, status):
    suite.run_pytest()
    run_tokclaims(["gate", REPORT, "--require", requirement], status)


def test_default_page_does_not_overwrite_a_user_readme(suite):
    suite.study_directory.mkdir(parents=True)
    (suite.study_directory / "README.md").write_text("Mine.")
    for temperature in ("100.5", "101.2"):
        suite.replace_text("claims/test_boiling.py", "100.5", temperature)
        assert suite.run_pytest().ret == 0
        assert f"{temperature} C" in (suite.study_directory / "index.html").read_text("utf-8")
    assert (suite.study_directory / "README.md").read_text() == "Mine."


def test_not_confirmed_is_qualified_only_if_every_miss_is_inconclusive(suite):
    body = """
        @pytest.mark.parametrize("high", {highs})
        @expect(IntervalAbove("0"))
        def test_gain(high, check):
            check(Interval(-2, -3, high))
    """
    suite.write_claim("unclear", body.format(highs=[1, 2]))
    suite.write_claim("refuted", body.format(highs=[1, -1]))
    result = suite.run_pytest("--accept", "-v")
    result.stdout.fnmatch_lines(
        [
            "Water does it. Not confirmed (inconclusive): 0 of 2*",
            "*1 not confirmed, 1 not confirmed (inconclusive).",
            "refuted   Not confirmed                Water does it",
            "unclear   Not confirmed (inconclusive) Water does it",
        ]
    )
    assert suite.read_claim_entry("unclear")["verdict"] == "Not confirmed"
    for name in ("README.md", "index.html"):
        page = (suite.study_directory / name).read_text("utf-8")
        assert page.count("Not confirmed (inconclusive)") == 2  # in the table and in its section
    summary = run_tokclaims(f"gate {REPORT} --markdown --require unclear=not-confirmed")
    assert summary.startswith("### The gate passed")
    assert "| unclear | Not confirmed (inconclusive) |" in summary
    assert "| refuted | Not confirmed |" in summary
    assert (
        run_tokclaims(f"diff reports/default/baseline.json {REPORT}").count("(inconclusive)") == 2
    )
