"""Serialising and hashing declared rules, and checking a saved report for consistency."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

from tokclaims.estimates import Interval
from tokclaims.verdicts.claims import compute_verdict
from tokclaims.verdicts.measurements import Measurement
from tokclaims.verdicts.rules import BUILT_IN_RULES, Rule


def compute_digest(*parts: object) -> str:
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def serialize_rule(rule: Rule) -> dict[str, Any]:
    """Return the entries of `rule` in a report's check. `declared` can rebuild a built-in rule."""
    kind = type(rule).__name__
    fields = {name: value for name, value in vars(rule).items() if name != "unit"}
    declared = {"kind": kind} | {name: value for name, value in fields.items() if value}
    return {
        "expected": rule.expected,
        "accepted": rule.accepted,
        "rule": str(rule),
        "unit": rule.unit,
        "declared": declared if type(rule) in BUILT_IN_RULES.values() else None,
        "declaration": compute_digest(kind, fields),
    }


def parse_rule(check: Mapping[str, Any]) -> Rule | None:
    """Rebuild the rule of a report's `check`. Return None for a user-defined rule."""
    fields = dict(check.get("declared") or {})
    return BUILT_IN_RULES[fields.pop("kind")](**fields, unit=check["unit"]) if fields else None


def find_contradictions(report: dict[str, Any]) -> Iterator[str]:
    """Yield a line for each verdict, outcome or digest that the rest of `report` contradicts."""
    for claim in report["claims"]:
        verdict = compute_verdict(
            (check["outcome"] for check in claim["checks"]), claim["partly_from"]
        )
        if verdict != claim["verdict"]:
            yield f"{claim['id']} says {claim['verdict']}, but its checks give {verdict}"
        if claim["declaration"] != compute_digest(claim["statement"], claim["source"]):
            yield f"{claim['id']}: the statement or source is not the one that was declared"
        for check in claim["checks"]:
            if problem := _describe_contradiction(check):
                yield f"{claim['id']}: {check['id']}: {problem}"


def _describe_contradiction(check: dict[str, Any]) -> str | None:
    measured = check["measured"]
    outcome = check["outcome"]
    if (measured is None) != (outcome == "untested"):
        return f"it is {outcome}, but has {'no' if measured is None else 'a'} measurement"
    try:
        if not (rule := parse_rule(check)):
            return None
        if any(check[key] != value for key, value in serialize_rule(rule).items()):
            return "the rule is not the one that was declared"
        if measured is not None:
            # A decimal of many digits was judged exactly, and recorded as the nearest float.
            neighbours = [
                measured,
                *(math.nextafter(measured, direction) for direction in (0, 2 * measured)),
            ]
            candidates = (
                [Interval(measured, *check["interval"])] if check["interval"] else neighbours
            )
            if all(
                rule.holds(Measurement.from_value(candidate)) != (outcome == "held")
                for candidate in candidates
            ):
                return f"it says {outcome}, but {measured} against its rule says otherwise"
    except LookupError, TypeError, ValueError, ArithmeticError:
        return "its rule cannot be applied to it"
    return None
