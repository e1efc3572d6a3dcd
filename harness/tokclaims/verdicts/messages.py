"""Formatting of checks and verdicts, shared by the terminal and the page."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from tokclaims.formatting import format_cell
from tokclaims.verdicts.digests import parse_rule
from tokclaims.verdicts.measurements import Measurement, to_decimal
from tokclaims.verdicts.rules import Rule, Tolerance, append_unit
from tokclaims.verdicts.summaries import count_outcomes

ReportEntry = Mapping[str, Any]


def explain_verdict(claim: ReportEntry) -> str:
    """Return the reason for the verdict of `claim`, such as "3 of 5 tested checks held; ..."."""
    held, missed, untested = count_outcomes(claim)
    if not held + missed:
        if untested > 1:
            return f"none of its {untested} checks could be tested"
        return "its check was untested"
    text = f"{held} of {held + missed} tested checks held"
    if missed and claim["partly_from"] == 1:
        text += "; all needed"
    elif missed:
        text += f"; {100 * claim['partly_from']:.3g}% needed to partly confirm it"
    elif untested:
        text += f", but {untested} could not be tested"
    kinds = [check.get("miss") for check in claim["checks"]]
    misses = [
        f"{kinds.count(kind)} {kind}" for kind in ("contradicted", "inconclusive") if kind in kinds
    ]
    return text + (f" ({', '.join(misses)})" if misses else "")


def format_measurement(check: ReportEntry) -> str:
    """Format the value and interval of `check`, or return an empty string if it is untested."""
    if check.get("measured") is None:
        return ""
    numbers = [check["measured"], *(check.get("interval") or ())]
    rule = parse_rule(check)
    value, *bounds = _format_for_rule(numbers, rule) if rule else map(format_cell, numbers)
    interval = f" [{', '.join(bounds)}]" if bounds else ""
    return append_unit(value, check.get("unit", "")) + interval


def _format_for_rule(numbers: list[float], rule: Rule) -> list[str]:
    """Format `numbers` with enough digits that rounding preserves their outcome under `rule`.

    Rounding never moves them onto or off the rule's limit. They get at least one digit more than
    the printed value of a `Tolerance`.
    """
    exact = _build_measurement(list(map(to_decimal, numbers)))
    texts = list(map(format_cell, numbers))
    min_digits = 0
    if isinstance(rule, Tolerance):
        min_digits = len(Decimal(rule.expected).as_tuple().digits) + 1
    for digits in range(max(min_digits, 4), 18):
        rounded = _build_measurement([Decimal(text.replace(",", "")) for text in texts])
        if digits != min_digits and all(
            bool(method(rounded)) == bool(method(exact))
            for method in (rule.holds, rule.compute_distance)
        ):
            break
        texts = [f"{n:,.{digits}g}" if abs(n) < 10**digits else f"{n:,.0f}" for n in numbers]
    return texts


def compute_check_distance(check: ReportEntry) -> float | None:
    """Return the distance of `check` from its rule's limit, in its unit, or None if unknown."""
    if check["measured"] is None or not (rule := parse_rule(check)):
        return None
    numbers = [check["measured"], *(check["interval"] or ())]
    distance = rule.compute_distance(_build_measurement(list(map(to_decimal, numbers))))
    return None if distance is None else float(distance)


def format_outcome(check: ReportEntry) -> str:
    """Format the outcome of `check`, such as "missed by 0.03 points"."""
    text = check["outcome"]
    if distance := compute_check_distance(check):
        unit = "points" if check["unit"] == "%" else check["unit"]
        text += " by " + append_unit(
            format_cell(distance) if distance >= 100 else f"{distance:.2g}", unit
        )
    return text + (f": {check['miss']}" if check.get("miss") else "")


def _build_measurement(numbers: list[Decimal]) -> Measurement:
    return Measurement(numbers[0], (numbers[1], numbers[2]) if numbers[1:] else None)
