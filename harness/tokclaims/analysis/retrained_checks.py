"""The retrained tokenisers' outcomes, reported beside checks that judge the released files."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from tokclaims.analysis.outputs import CheckInput
from tokclaims.verdicts import Check, Evidence, Rule


class UnjudgedCheck(NamedTuple):
    name: str
    rule: Rule
    measure: Callable[[], CheckInput[Any]]


def report_retrained_checks(evidence: Evidence, checks: Iterable[UnjudgedCheck]) -> None:
    """Add the table "retrained-checks", with the outcome that each of `checks` would have."""
    rows = []
    for name, rule, measure in checks:
        with evidence.omitting(name):
            check = Check(rule)
            check(measure().value)
            finding = check.finding or {}
            row = {"check": name, "unit": rule.unit}
            row |= {key: finding[key] for key in ("outcome", "miss", "measured")}
            rows.append(row | dict(zip(("low", "high"), finding["interval"] or (), strict=False)))
    title = "The same checks on our retrained tokenisers, which are reported and not judged"
    evidence.table("retrained-checks", title, rows)
    if rows:
        evidence.highlight(
            "The verdict is for the authors' files. With our retrained tokenisers, {held} of "
            "{tested} comparisons hold.",
            held=sum(row["outcome"] == "held" for row in rows),
            tested=len(rows),
        )
