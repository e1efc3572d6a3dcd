"""Comparing two reports or baselines: their verdicts, then the values that both have."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tokclaims.formatting import format_cell, format_markdown_table, format_table
from tokclaims.verdicts.baseline import record_claim, record_sections
from tokclaims.verdicts.rules import append_unit
from tokclaims.verdicts.serialization import (
    BASELINE_FILE_NAME,
    REPORT_FILE_NAME,
    JsonObject,
    read_baseline,
    read_report,
)
from tokclaims.verdicts.summaries import format_verdict
from tokclaims.verdicts.unjudged import ValuePair, pair_check_values, pair_claim_rows

_ABSENT = "(absent)"
_DIFF_DIGITS = 6
_MAX_GATE_CHANGES = 20  # rows of the table that follows a failed gate's list of differences


def read_report_or_baseline(path: Path) -> JsonObject:
    """Read the report or baseline at `path`. For a study's directory, read its report."""
    if path.is_dir():
        return read_report(path / REPORT_FILE_NAME)
    return read_baseline(path) if path.name == BASELINE_FILE_NAME else read_report(path)


class _CheckPair(NamedTuple):
    claim_id: str
    old: JsonObject
    new: JsonObject


def format_diff(
    old: JsonObject, new: JsonObject, markdown: bool = False, only_changes: bool = False
) -> str:
    """Format the differences between the reports or baselines `old` and `new` as tables.

    `only_changes` gives the gate's short form: changed verdicts, and the first changed checks.
    """
    format_rows = format_markdown_table if markdown else format_table
    old_claims = _index_by_id(old["claims"])
    new_claims = _index_by_id(new["claims"])
    sections = []
    if rows := list(_iter_verdict_rows(old_claims, new_claims, only_changes)):
        sections.append(format_rows(["claim", "old verdict", "new verdict", ""], rows))

    check_pairs = list(_pair_checks(old_claims, new_claims))
    changed = sorted(
        filter(_has_changed, check_pairs),
        key=lambda pair: pair.old["outcome"] == pair.new["outcome"],
    )
    displayed = changed[:_MAX_GATE_CHANGES] if only_changes else changed
    if rows := list(map(_format_check_row, displayed)):
        sections.append(format_rows(["check", "old", "new", "outcome"], rows))
    if omitted_count := len(changed) - len(displayed):
        sections.append(f"`tokclaims diff` shows the other {omitted_count} changed checks.")
    if only_changes:
        return "\n\n".join(sections)

    value_rows = [
        [label, _format_number(pair.old, _DIFF_DIGITS), _format_number(pair.new, _DIFF_DIGITS)]
        for label, pair in _pair_unjudged_values(old, new)
    ]
    if rows := [[label, before, after] for label, before, after in value_rows if before != after]:
        sections.append(format_rows(["other number", "old", "new"], rows))
    old_only_count, new_only_count = (
        sum(len(claim["checks"]) for claim in document["claims"]) - len(check_pairs)
        for document in (old, new)
    )
    summary = (
        f"They share {len(check_pairs)} checks, of which {len(changed)} differ. "
        f"{old_only_count} are in the old one alone, and {new_only_count} in the new."
    )
    if value_rows:
        summary += f" Of {len(value_rows):,} other numbers in both, {len(rows):,} differ."
    return "\n\n".join([*sections, summary])


def _index_by_id(entries: list[JsonObject]) -> dict[str, JsonObject]:
    return {entry["id"]: entry for entry in entries}


def _iter_verdict_rows(
    old_claims: dict[str, JsonObject], new_claims: dict[str, JsonObject], only_changes: bool
) -> Iterator[list[str]]:
    for claim_id in new_claims | old_claims:
        old = old_claims.get(claim_id)
        new = new_claims.get(claim_id)
        is_changed = not (old and new) or old["verdict"] != new["verdict"]
        if not only_changes or (old and new and is_changed):
            verdicts = (format_verdict(claim) if claim else _ABSENT for claim in (old, new))
            yield [claim_id, *verdicts, "changed" if is_changed else ""]


def _pair_checks(
    old_claims: dict[str, JsonObject], new_claims: dict[str, JsonObject]
) -> Iterator[_CheckPair]:
    for claim_id in filter(old_claims.__contains__, new_claims):
        old_checks = _index_by_id(old_claims[claim_id]["checks"])
        for check in new_claims[claim_id]["checks"]:
            if check["id"] in old_checks:
                yield _CheckPair(claim_id, old_checks[check["id"]], check)


def _pair_unjudged_values(old: JsonObject, new: JsonObject) -> Iterator[tuple[str, ValuePair]]:
    """Yield each unjudged number that both documents have, with a label that locates it."""
    old_claims = _get_baseline_claims(old)
    for name, new_claim in _get_baseline_claims(new).items():
        if not (old_claim := old_claims.get(name)):
            continue
        old_checks = _index_by_id(old_claim.get("checks", []))
        for check in new_claim.get("checks", []):
            for pair in pair_check_values(old_checks.get(check["id"], {}), check):
                yield f"{name}: {check['id']}: {pair.name}", pair
        for title, rows in pair_claim_rows(old_claim, new_claim, is_complete=True).items():
            for row in rows:
                yield from ((f"{name}: {title}: {row.label}: {p.name}", p) for p in row.values)


def _get_baseline_claims(document: JsonObject) -> dict[str, JsonObject]:
    """Return the claims and sections of a report or baseline by id, as a baseline stores them."""
    if "provenance" in document:
        return _index_by_id([*map(record_claim, document["claims"]), *record_sections(document)])
    return _index_by_id([*document["claims"], *document.get("sections", ())])


def _has_changed(pair: _CheckPair) -> bool:
    """Compare the outcomes, and the values to 7 digits. A format 1 baseline has no values."""
    old, new = (_format_measured(check, 7) for check in (pair.old, pair.new))
    return pair.old["outcome"] != pair.new["outcome"] or bool(old and new and old != new)


def _format_check_row(pair: _CheckPair) -> list[str]:
    """Format both values with the fewest digits, from 4 to 7, that distinguish them."""
    claim_id, old, new = pair
    digits = next(
        (n for n in range(4, 8) if _format_measured(old, n) != _format_measured(new, n)), 4
    )
    outcomes = " -> ".join(dict.fromkeys([old["outcome"], new["outcome"]]))
    values = ((_format_measured(check, digits), check.get("unit", "")) for check in (old, new))
    cells = (value and append_unit(value, unit) for value, unit in values)
    return [f"{claim_id}: {new['id']}", *cells, outcomes]


def _format_measured(check: JsonObject, digits: int) -> str:
    value = check.get("measured")
    return "" if value is None else _format_number(value, digits)


def _format_number(value: float, digits: int) -> str:
    return format_cell(value) if abs(value) >= 10**digits else f"{value:,.{digits}g}"
