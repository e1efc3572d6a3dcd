"""The gate: comparing a saved report with its baseline and with required verdicts."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from tokclaims.errors import InputError
from tokclaims.formatting import escape_control_characters, escape_markdown, format_markdown_table
from tokclaims.verdicts.baseline import iter_differences
from tokclaims.verdicts.claims import Verdict
from tokclaims.verdicts.diff import format_diff
from tokclaims.verdicts.digests import find_contradictions
from tokclaims.verdicts.serialization import (
    BASELINE_FILE_NAME,
    JsonObject,
    read_baseline,
    read_report,
)
from tokclaims.verdicts.staleness import find_stale_markers
from tokclaims.verdicts.summaries import count_outcomes, format_verdict, group_claims_by_kind

ACCEPT_HINT = "If this is intended, run the whole suite with --accept and review the diff."
SNAPSHOT_UPDATE_HINT = "If this is intended, run the whole suite with --snapshot-update."
BASELINE_REQUIRED_HINT = (
    "With CI=true a baseline is required: run the whole suite with --accept, and commit the file."
)
_NOTES_BY_FORMAT = {
    1: "That baseline is of format 1, which holds no values and no list of snapshots, so only "
    "outcomes were compared. Run the whole suite with --accept to record them.",
    2: "That baseline is of format 2, which holds no side tables and no details of checks, so "
    "those were not compared. Run the whole suite with --accept to record them.",
}


def is_baseline_required() -> bool:
    """Return whether this is a CI job, where a deleted baseline must not disable the gate."""
    return os.environ.get("CI", "").lower() in ("true", "1")


def compare_with_baseline(
    report: JsonObject, path: Path, is_complete: bool = True
) -> tuple[bool, list[str]]:
    """Return whether `report` matches the baseline at `path`, and the lines to print."""
    baseline = read_baseline(path)
    notes = [note] if (note := _NOTES_BY_FORMAT.get(baseline["format"])) else []
    if changes := list(iter_differences(baseline, report, is_complete)):
        return False, _format_list(
            f"Differs from the baseline, {path}:", changes, ACCEPT_HINT
        ) + notes
    return True, [
        f"{'Same' if is_complete else 'What ran is the same'} as the baseline, {path}.",
        *notes,
    ]


def read_verified_report(path: Path) -> JsonObject:
    """Read the report at `path`. Raise `InputError` if it is invalid or contradicts itself."""
    report = read_report(path)
    if contradictions := list(find_contradictions(report)):
        hint = "Run the whole suite to write it again."
        raise InputError(
            "\n".join(_format_list(f"{path} contradicts itself:", contradictions, hint))
        )
    return report


def describe_snapshot_changes(snapshots: Sequence[JsonObject]) -> list[str]:
    changes = [
        f"{snapshot['id']}: {snapshot['reason']}"
        for snapshot in snapshots
        if snapshot["outcome"] == "changed"
    ]
    return _format_list("Snapshots changed:", changes, SNAPSHOT_UPDATE_HINT) if changes else []


class _GateResult(NamedTuple):
    report: JsonObject
    failures: list[str]  # empty if the gate passes
    notes: list[str]  # printed if the gate passes
    differing_baseline: JsonObject | None  # None if there is no baseline, or if it matches


class _Requirement(NamedTuple):
    claim_id: str
    description: str
    allowed_verdicts: Sequence[str]


def run_gate(
    report_path: Path, baseline_path: Path | None, require: Sequence[str]
) -> tuple[int, str]:
    """Return the exit status and output of `tokclaims gate`.

    If `baseline_path` is None, look beside the report and then in `reports/<study>/`. `require`
    has the values of `--require`. Raise `InputError` for an invalid file or requirement.
    """
    if reason := _describe_staleness(report_path):
        return 1, reason
    result = _evaluate_gate(report_path, baseline_path, require)
    if not result.failures:
        return 0, "\n".join(result.notes)
    baseline = result.differing_baseline
    changes = describe_value_changes(baseline, result.report) if baseline else []
    return 1, "\n".join(result.failures + changes)


def _describe_staleness(report_path: Path) -> str:
    """Return an empty string unless a later run failed to replace `report_path`."""
    if not (markers := find_stale_markers(report_path)):
        return ""
    return (
        f"{report_path} is from an earlier run: the last run broke or has not finished. "
        "Run the whole suite again. "
        f"To gate on the earlier report, delete {' and '.join(map(str, markers))}."
    )


def describe_value_changes(baseline: JsonObject, report: JsonObject) -> list[str]:
    """Return the lines of a table of the verdicts and values that differ from `baseline`."""
    table = format_diff(baseline, report, only_changes=True)
    return ["", table] if table else []


def _evaluate_gate(
    report_path: Path, baseline_path: Path | None, require: Sequence[str]
) -> _GateResult:
    report = read_verified_report(report_path)
    verdicts = {claim["id"]: claim["verdict"] for claim in report["claims"]}
    requirements = [_parse_requirement(text, list(verdicts)) for text in require]
    default_paths = [
        report_path.with_name(BASELINE_FILE_NAME),
        Path("reports", report["study"], BASELINE_FILE_NAME),
    ]
    baseline_path = baseline_path or next(filter(Path.exists, default_paths), None)

    is_unchanged = True
    lines: list[str] = []
    if baseline_path:
        is_unchanged, lines = compare_with_baseline(report, baseline_path)
    elif not requirements or is_baseline_required():
        searched = " or ".join(dict.fromkeys(map(str, default_paths)))
        hint = "Run the whole suite with --accept, or give --baseline or --require."
        if is_baseline_required():
            hint = BASELINE_REQUIRED_HINT
        is_unchanged = False
        lines = [f"There is no baseline at {searched}. {hint}"]
    failures = describe_snapshot_changes(report["snapshots"]) + ([] if is_unchanged else lines)
    for claim_id, description, allowed_verdicts in requirements:
        if verdicts[claim_id] in allowed_verdicts:
            lines.append(f"{claim_id} is {verdicts[claim_id]}, as required.")
        else:
            failures.append(f"{claim_id} is {verdicts[claim_id]}, but {description} is required.")
    baseline = read_baseline(baseline_path) if baseline_path and not is_unchanged else None
    return _GateResult(report=report, failures=failures, notes=lines, differing_baseline=baseline)


def _parse_requirement(text: str, claim_ids: list[str]) -> _Requirement:
    """Parse `text` as CLAIM=VERDICT, CLAIM>=VERDICT or CLAIM=at-least-VERDICT."""
    claim_id, operator, expected = (
        part.strip() for part in (*re.split("(>?=)", text, maxsplit=1), "", "")[:3]
    )
    expected = re.sub("[-_]", " ", expected).lower()
    verdict = expected.removeprefix("at least ").capitalize()
    ranking = get_args(Verdict)  # best first
    if verdict not in ranking:
        choices = ", ".join(ranking)
        raise InputError(f"--require {text}: write CLAIM=VERDICT, with one of: {choices}.")
    if claim_id not in claim_ids:
        choices = ", ".join(claim_ids)
        raise InputError(f"--require {text}: no such claim. The report has: {choices}.")
    if operator == ">=" or expected.startswith("at least "):
        return _Requirement(claim_id, f"at least {verdict}", ranking[: ranking.index(verdict) + 1])
    return _Requirement(claim_id, verdict, [verdict])


def format_gate_markdown(
    report_path: Path, baseline_path: Path | None, require: Sequence[str]
) -> str:
    """Format the result of `run_gate`, and the verdicts, as a CI job's summary."""
    if reason := _describe_staleness(report_path):
        return f"### The gate failed\n\n{escape_markdown(reason)}\n"
    result = _evaluate_gate(report_path, baseline_path, require)
    lines = [f"### The gate {'failed' if result.failures else 'passed'}", ""]
    if result.failures:
        text = escape_control_characters("\n".join(result.failures))
        lines += [*("    " + line for line in text.splitlines()), ""]
    if baseline := result.differing_baseline:
        lines.append(format_diff(baseline, result.report, markdown=True, only_changes=True) + "\n")
    return "\n".join([*lines, format_verdict_table_markdown(result.report)])


def format_verdict_table_markdown(report: JsonObject) -> str:
    groups = group_claims_by_kind(report["claims"])
    rows = [
        [claim["id"], format_verdict(claim), *count_outcomes(claim), claim["boundary"]]
        for group in groups
        for claim in group.claims
    ]
    headings = ["Claim", "Verdict", "Held", "Missed", "Untested", "Evidence boundary"]
    lines = [
        f"### Verdicts: {escape_markdown(report['study'])}",
        "",
        format_markdown_table(headings, rows),
    ]
    if groups[1:]:
        lines += ["", *(f"- {group}" for group in groups)]
    return "\n".join(lines) + "\n"


def _format_list(heading: str, changes: list[str], hint: str) -> list[str]:
    return [heading, *("  " + change.replace("\n", "\n    ") for change in changes), hint]
