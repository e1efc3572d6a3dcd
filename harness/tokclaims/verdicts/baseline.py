"""Building a baseline from an accepted report, and comparing later reports with it."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain

from tokclaims.verdicts.drift import compute_check_allowance
from tokclaims.verdicts.serialization import JsonObject
from tokclaims.verdicts.unjudged import (
    RowPair,
    ValuePair,
    get_row_key,
    pair_check_values,
    pair_claim_rows,
    record_claim_values,
    record_fields,
)

BASELINE_FORMAT = 3  # format 2 lacks the unjudged values, and format 1 the measurements too
_CHECK_KEYS = (
    *("outcome", "miss", "measured", "interval"),
    *("drift", "rule", "unit", "declaration"),
)
_MAX_LINES_PER_TABLE = 3


def build_baseline(report: JsonObject, snapshots: Mapping[str, str]) -> JsonObject:
    """Return the parts of `report` that the gate compares. `snapshots` maps names to digests."""
    sections = record_sections(report)
    return {
        "format": BASELINE_FORMAT,
        **_select_keys(report, "study", "digests"),
        "snapshots": dict(sorted(snapshots.items())),
        "claims": list(map(record_claim, report["claims"])),
        **({"sections": sections} if sections else {}),
    }


def record_sections(report: JsonObject) -> list[JsonObject]:
    """Return the baseline's entries for the sections of `report`."""
    sections = report.get("sections", ())
    return [{"id": section["id"]} | record_claim_values(section) for section in sections]


def record_claim(claim: JsonObject) -> JsonObject:
    """Return the baseline's entry for a report's `claim`."""
    checks = [
        {"id": check["id"]}  # even if empty, as for a function named `test_`
        | _select_keys(check, *_CHECK_KEYS)
        | ({"fields": record_fields(check["fields"])} if check.get("fields") else {})
        for check in claim["checks"]
    ]
    entry = {key: claim[key] for key in ("id", "verdict", "partly_from", "declaration")}
    return entry | {"checks": checks} | record_claim_values(claim)


def iter_differences(
    baseline: JsonObject, report: JsonObject, is_complete: bool = True
) -> Iterator[str]:
    """Yield one line for each difference between `baseline` and `report`.

    If `is_complete` is false, only the checks and snapshots that ran are compared.
    """
    if baseline["study"] != report["study"]:
        yield f"the baseline is of study {baseline['study']}, not {report['study']}"
    for name in sorted(baseline["digests"] | report["digests"]) if is_complete else ():
        if baseline["digests"].get(name) != report["digests"].get(name):
            yield f"the {name} changed"
    for name, old, new in _pair_by_id(baseline["claims"], report["claims"]):
        if old and new:
            lines = _describe_claim_changes(
                old, new, is_complete, has_values=baseline["format"] > 1
            )
            if baseline["format"] > 2:
                lines = chain(
                    lines, _describe_unjudged_changes(old, record_claim(new), is_complete)
                )
            yield from (f"{name}: {line}" for line in lines)
        elif new or is_complete:
            yield f"{name}: the claim is {'new' if new else 'gone'}"
    for name, old, new in _pair_by_id(baseline.get("sections", []), record_sections(report)):
        if old and new:
            lines = _describe_unjudged_changes(old, new, is_complete)
            yield from (f"{name}: {line}" for line in lines)
        elif new or is_complete:
            yield f"{name}: the section is {'new' if new else 'gone'}"
    snapshots_by_id = {snapshot["id"]: snapshot for snapshot in report["snapshots"]}
    for name, accepted_digest in (baseline.get("snapshots") or {}).items():
        snapshot_entry = snapshots_by_id.get(name, {})
        if is_complete and not snapshot_entry:
            yield f"{name}: the snapshot is gone"
        # `describe_snapshot_changes` reports a snapshot that differs from its file, with a diff.
        elif snapshot_entry.get("outcome") != "changed" and snapshot_entry.get("digest") not in (
            accepted_digest,
            None,
        ):
            yield f"{name}: the snapshot is not the one that was accepted"


def _describe_claim_changes(
    before: JsonObject, after: JsonObject, is_complete: bool, has_values: bool
) -> Iterator[str]:
    if is_complete and before["verdict"] != after["verdict"]:
        yield f"{before['verdict']} -> {after['verdict']}"
    if before["partly_from"] != after["partly_from"]:
        yield f"partly_from changed: {before['partly_from']} -> {after['partly_from']}"
    if before["declaration"] != after["declaration"]:
        yield "the claim's statement or source changed"
    for name, old, new in _pair_by_id(before["checks"], after["checks"]):
        if old and new:
            yield from (f"{name}: {line}" for line in _describe_check_changes(old, new, has_values))
        elif new or is_complete:
            yield f"{name}: the check is {'new' if new else 'gone'}"


def _describe_check_changes(old: JsonObject, new: JsonObject, has_values: bool) -> Iterator[str]:
    """Yield the changes in one check. `has_values` is false for a baseline of format 1."""
    is_rule_text_changed = old["rule"] != new["rule"]
    if old["declaration"] != new["declaration"] or (
        has_values and is_rule_text_changed and old.get("unit", "") == new["unit"]
    ):
        rule_change = f": {old['rule']} -> {new['rule']}" if is_rule_text_changed else ""
        yield f"the declared rule or printed value changed{rule_change}"
    if old["outcome"] != new["outcome"]:
        reason = f" ({new['reason']})" if new["reason"] else ""
        yield f"{old['outcome']} -> {new['outcome']}{reason}"
    if not has_values:
        return
    if old.get("drift") != new.get("drift"):
        yield "the allowance for drift changed"
    if old.get("measured") is not None and new["measured"] is not None:
        pair = ValuePair("value", old["measured"], new["measured"], compute_check_allowance(old))
        if pair.has_drifted:
            yield f"the {_describe_drift(pair)}"


def _describe_unjudged_changes(
    old: JsonObject, new: JsonObject, is_complete: bool
) -> Iterator[str]:
    """Yield a line for each change in the unjudged values of two baseline claims or sections."""
    old_allowances = old.get("allowances", [])
    new_allowances = new.get("allowances", [])
    if any(allowance not in old_allowances for allowance in new_allowances) or (
        is_complete and any(allowance not in new_allowances for allowance in old_allowances)
    ):
        yield "the allowances for side evidence changed"
    for name, old_check, new_check in _pair_by_id(old.get("checks", []), new.get("checks", [])):
        # A changed outcome is already reported, and explains any change in the details.
        if old_check and new_check and old_check["outcome"] == new_check["outcome"]:
            yield from (
                f"{name}: {line}" for line in _describe_detail_changes(old_check, new_check)
            )
    for title, pairs in pair_claim_rows(old, new, is_complete).items():
        lines = [line for pair in pairs if (line := _describe_row_change(pair))]
        yield from (f"{title}: {line}" for line in lines[:_MAX_LINES_PER_TABLE])
        if len(lines) > _MAX_LINES_PER_TABLE:
            yield f"{title}: and {len(lines) - _MAX_LINES_PER_TABLE} more"


def _describe_detail_changes(old: JsonObject, new: JsonObject) -> Iterator[str]:
    if old.get("miss") != new.get("miss"):
        yield f"the kind of miss changed: {old.get('miss')} -> {new.get('miss')}"
    if ("interval" in old) != ("interval" in new):
        yield f"the interval is {'new' if 'interval' in new else 'gone'}"
    old_fields = old.get("fields", {})
    new_fields = new.get("fields", {})
    if get_row_key(old_fields) != get_row_key(new_fields):
        yield f"the detail's fields changed: {old_fields} -> {new_fields}"
    if line := _describe_drifts(pair_check_values(old, new)):
        yield line


def _describe_row_change(pair: RowPair) -> str:
    """Return an empty string if the row is as accepted."""
    if pair.old is None or pair.new is None:
        return f"{pair.label} is {'new' if pair.old is None else 'gone'}"
    line = _describe_drifts(pair.values)
    return line and f"{pair.label}: {line}"


def _describe_drifts(pairs: Iterable[ValuePair]) -> str:
    """Describe the first pair that exceeds its allowance, and name the others that do."""
    drifted = [pair for pair in pairs if pair.has_drifted]
    if not drifted:
        return ""
    other_names = dict.fromkeys(pair.name for pair in drifted if pair.name != drifted[0].name)
    return _describe_drift(drifted[0]) + (
        f"; so did {', '.join(other_names)}" if other_names else ""
    )


def _describe_drift(pair: ValuePair) -> str:
    return (
        f"{pair.name} drifted: {pair.old:.8g} -> {pair.new:.8g} "
        f"(by {float(pair.change):.3g}, where {float(pair.allowance):.3g} is allowed)"
    )


def _select_keys(entry: JsonObject, *keys: str) -> JsonObject:
    """Return the items of `entry` under `keys`, without None or empty strings."""
    return {key: entry[key] for key in keys if entry.get(key) not in (None, "")}


def _pair_by_id(
    before: list[JsonObject], after: list[JsonObject]
) -> Iterator[tuple[str, JsonObject | None, JsonObject | None]]:
    """Yield (id, old entry, new entry). An entry that one list omits is None."""
    old, new = ({entry["id"]: entry for entry in entries} for entries in (before, after))
    return ((name, old.get(name), new.get(name)) for name in old | new)
