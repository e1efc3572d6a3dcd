"""Kinds of claim, and kinds of miss."""

from tokclaims.report.render import render_report
from tokclaims.verdicts.gate import format_verdict_table_markdown

INTERVALS = """
    @pytest.mark.parametrize("mean", [2, 0, -2])
    @expect(IntervalAbove("0"))
    def test_rise(mean, check):
        check(Interval(mean, mean - 1, mean + 1))
"""


def test_claim_kinds_are_counted_separately_in_every_output(suite):
    suite.write_claim("freezing", INTERVALS.replace("2, 0, -2", "2"), ", kind='audit', order=1")
    suite.write_claim("question", INTERVALS, ", kind='question', order=2")
    output = suite.run_pytest().stdout.str()
    report = suite.read_report()
    for text in (output, format_verdict_table_markdown(report)):
        assert "The paper's findings (1): 1 partly confirmed." in text
        assert "Audits (1): 1 confirmed." in text
        assert "Our own questions (1): 1 not confirmed." in text
    page = render_report(report)["README.md"].decode()
    assert page.index("### Audits") < page.index("(#freezing)") < page.index("### Our own")
    table = output.partition("verdicts: default")[2]
    assert table.index("boiling") < table.index("freezing") < table.index("question")


def test_only_a_missed_interval_is_contradicted_or_inconclusive(suite):
    suite.write_claim("question", INTERVALS)
    suite.run_pytest()
    misses = [check["miss"] for check in suite.read_claim_entry("question")["checks"]]
    assert misses == [None, "inconclusive", "contradicted"]
    assert {check["miss"] for check in suite.read_claim_entry("boiling")["checks"]} == {None}
