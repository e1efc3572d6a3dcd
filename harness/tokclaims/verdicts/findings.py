"""Building the `claims`, `sections` and `snapshots` of a report from the results of its tests."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from tokclaims.verdicts.claims import Claim, Section, compute_verdict
from tokclaims.verdicts.declarations import Declaration
from tokclaims.verdicts.digests import compute_digest
from tokclaims.verdicts.outcomes import ERROR_OUTCOMES, Result
from tokclaims.verdicts.serialization import JsonObject

DeclarationResults = list[tuple[Declaration, Result]]

BROKEN_VERDICT = "Broken"  # displayed instead of a verdict, and never written to a report


def build_claim_entry(claim: Claim, results: DeclarationResults) -> JsonObject:
    claim_results = [(test, result) for test, result in results if test.claim == claim.id]
    checks = [(test, result) for test, result in claim_results if test.kind == "check"]
    outcomes: list[Any] = [result.outcome for _, result in checks]
    tested = [result for _, result in checks if result.outcome in ("held", "missed")]
    untested = [result for _, result in checks if result.outcome == "untested"]
    basis = _deduplicate(phrase for result in tested for phrase in result.basis)
    missing = _deduplicate({"what": result.missing, "remedy": result.remedy} for result in untested)
    is_broken = any(result.outcome in ERROR_OUTCOMES for _, result in claim_results)
    return {
        "id": claim.id,
        "statement": claim.statement,
        "kind": claim.kind,
        "source": claim.source,
        "explanation": " ".join(claim.explanation.split()),
        "headline": claim.headline,
        "earlier": claim.earlier,
        "partly_from": float(claim.partly_from),
        "declaration": compute_digest(claim.statement, claim.source),
        "verdict": BROKEN_VERDICT if is_broken else compute_verdict(outcomes, claim.partly_from),
        "boundary": _format_boundary(basis, missing),
        "basis": _deduplicate(phrase["fields"] for phrase in basis if phrase["fields"]),
        "missing": missing,
        **_collect_annotations([result for _, result in claim_results]),
        "checks": [_build_check_entry(test, result) for test, result in checks],
        "tables": _merge_tables(table for _, result in claim_results for table in result.tables),
    }


def build_section_entries(
    sections: Iterable[Section], results: DeclarationResults
) -> list[JsonObject]:
    """Return an entry for each of `sections` that has something to show."""
    entries = []
    for section in sections:
        section_results = [result for test, result in results if test.section == section.id]
        basis = _deduplicate(phrase for result in section_results for phrase in result.basis)
        annotations = _collect_annotations(section_results)
        tables = _merge_tables(table for result in section_results for table in result.tables)
        has_tables = any(table["rows"] or table["omitted"] for table in tables)
        if has_tables or annotations["omitted"] or annotations["highlights"]:
            entries.append(
                {
                    "id": section.id,
                    "title": section.title,
                    "explanation": " ".join(section.explanation.split()),
                    "boundary": _format_boundary(basis, []),
                    "basis": _deduplicate(phrase["fields"] for phrase in basis if phrase["fields"]),
                    **annotations,
                    "tables": tables,
                }
            )
    return entries


def _collect_annotations(results: list[Result]) -> JsonObject:
    return {
        "omitted": _deduplicate(
            result.missing for result in results if result.outcome == "skipped"
        ),
        "highlights": _deduplicate(phrase for result in results for phrase in result.highlights),
        "allowances": _deduplicate(entry for result in results for entry in result.allowances),
    }


def build_snapshot_entries(
    results: DeclarationResults, file_errors: Mapping[str, str]
) -> list[JsonObject]:
    """Return one entry a snapshot. `file_errors` describes each missing or unused file, by name."""
    entries: dict[str, JsonObject] = {
        test.id: {
            "outcome": "untested" if result.outcome == "skipped" else result.outcome,
            "reason": result.reason,
            "digest": result.digest,
        }
        for test, result in results
        if test.kind == "snapshot"
    }
    for name, reason in file_errors.items():
        entries[name] = entries.get(name, {}) | {"outcome": "changed", "reason": reason}
    return [{"id": name} | entry for name, entry in entries.items()]


def describe_shared_boundary(results: DeclarationResults) -> str:
    """Describe the evidence that more than one claim uses, or is missing."""
    claims_by_phrase = defaultdict[tuple[str, str], set[str | None]](set)
    claims_by_missing = defaultdict[str, set[str | None]](set)
    for test, result in results:
        for phrase in result.basis if result.outcome in ("held", "missed") else ():
            claims_by_phrase[phrase["label"], phrase["value"]].add(test.claim)
        if result.outcome == "untested":
            claims_by_missing[result.missing].add(test.claim)
    basis = [
        {"label": label, "value": value}
        for (label, value), claims in claims_by_phrase.items()
        if len(claims) > 1
    ]
    missing = [{"what": what} for what, claims in claims_by_missing.items() if len(claims) > 1]
    return _format_boundary(basis, missing)


def _build_check_entry(test: Declaration, result: Result) -> JsonObject:
    return {
        "id": test.id,
        "outcome": result.outcome,
        "miss": result.miss,
        "measured": result.measured,
        "interval": result.interval,
        **test.rule,
        "detail": result.detail,
        "fields": result.fields,
        "reason": result.reason,
    }


def _merge_tables(tables: Iterable[JsonObject]) -> list[JsonObject]:
    """Concatenate `tables` by name. Identical ones, as from a shared fixture, count once."""
    tables_by_name: dict[str, JsonObject] = {}
    for table in _deduplicate(tables):
        merged = tables_by_name.setdefault(table["name"], table | {"omitted": [], "rows": []})
        merged["omitted"] += table["omitted"]
        merged["rows"] += table["rows"]
    return list(tables_by_name.values())


def _deduplicate[T](values: Iterable[T]) -> list[T]:
    return list({json.dumps(value): value for value in values}.values())


def _format_boundary(basis: list[JsonObject], missing: list[JsonObject]) -> str:
    """Format the evidence used (`basis`) and the evidence `missing`, without the remedies."""
    values_by_label = defaultdict[str, list[str]](list)
    for phrase in basis:
        values_by_label[phrase["label"]].append(phrase["value"])
    used = [
        f"{label} {', '.join(_deduplicate(values))}".rstrip()
        for label, values in values_by_label.items()
    ]
    absent = _deduplicate(entry["what"] for entry in missing)
    sentences = [
        prefix + "; ".join(clause.rstrip(".") for clause in clauses)
        for prefix, clauses in (("", used), ("Absent: ", absent))
        if clauses
    ]
    return " ".join(f"{sentence[:1].upper()}{sentence[1:]}." for sentence in sentences)
