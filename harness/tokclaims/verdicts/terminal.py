"""The terminal summary of a run: errors, optionally every check, and the verdicts."""

import textwrap
from collections import Counter

import pytest

from tokclaims.formatting import escape_control_characters
from tokclaims.verdicts.findings import BROKEN_VERDICT, DeclarationResults, describe_shared_boundary
from tokclaims.verdicts.messages import explain_verdict, format_measurement, format_outcome
from tokclaims.verdicts.outcomes import ERROR_OUTCOMES, describe_miss
from tokclaims.verdicts.serialization import JsonObject
from tokclaims.verdicts.summaries import format_verdict, group_claims_by_kind

_MAX_WIDTH = 100
_COLOURS = {
    "Confirmed": "green",
    "Partly confirmed": "yellow",
    "Not confirmed": "purple",
    "Could not test": "light",
    BROKEN_VERDICT: "red",
}


def write_errors(terminal: pytest.TerminalReporter, results: DeclarationResults) -> None:
    if counts := Counter(
        result.reason for _, result in results if result.outcome in ERROR_OUTCOMES
    ):
        terminal.write_sep("-", "errors")
        lines = (
            reason + (f" [{count} tests]" if count > 1 else "") for reason, count in counts.items()
        )
        terminal.line(escape_control_characters("\n".join(lines)), red=True)


def write_misses(terminal: pytest.TerminalReporter, results: DeclarationResults) -> None:
    for test, result in results:
        if result.outcome == "missed":
            terminal.line(escape_control_characters(describe_miss(test, result)))


def write_checks(
    terminal: pytest.TerminalReporter, results: DeclarationResults, claim: JsonObject
) -> None:
    """Write the reason for the verdict of `claim`, and each of its checks, misses first."""
    terminal.write_sep("-", claim["id"])
    reason = "" if claim["verdict"] == BROKEN_VERDICT else f": {explain_verdict(claim)}"
    for text in filter(
        None, [f"{claim['statement']}. {format_verdict(claim)}{reason}.", claim["boundary"]]
    ):
        terminal.line("\n".join(_wrap_text(terminal, text)))
    write_misses(
        terminal, [(test, result) for test, result in results if test.claim == claim["id"]]
    )
    lines = []
    for check in (check for check in claim["checks"] if check["outcome"] == "held"):
        numbers = f"measured {format_measurement(check)}, expected {check['rule']}"
        parts = [f"{check['id']}: {numbers}", format_outcome(check), check["detail"]]
        lines.append("; ".join(filter(None, parts)))
    untested = Counter(
        check["reason"] for check in claim["checks"] if check["outcome"] == "untested"
    )
    lines += [f"{count} untested: {untested_reason}" for untested_reason, count in untested.items()]
    if lines:
        terminal.line(escape_control_characters("\n".join(lines)))


def write_verdicts(
    terminal: pytest.TerminalReporter,
    study: str,
    claims: list[JsonObject],
    results: DeclarationResults,
) -> None:
    terminal.write_sep("=", escape_control_characters(f"verdicts: {study}"))
    width = max((len(claim["id"]) for claim in claims), default=0)
    verdict_width = max([len("Partly confirmed"), *(len(format_verdict(c)) for c in claims)]) + 1
    indent = width + 2 + verdict_width
    for group in group_claims_by_kind(claims):
        terminal.line(str(group), bold=True)
        for claim in group.claims:
            terminal.write(f"{claim['id']:{width}}  ")
            colour = _COLOURS[claim["verdict"]]
            terminal.write(f"{format_verdict(claim):{verdict_width}}", **{colour: True})
            lines = _wrap_text(terminal, claim["statement"], indent)
            terminal.line(("\n" + " " * indent).join(lines))
    if boundary := describe_shared_boundary(results):
        terminal.line("\n".join(["", *_wrap_text(terminal, boundary, max_lines=6)]), light=True)


def _wrap_text(
    terminal: pytest.TerminalReporter, text: str, indent: int = 0, max_lines: int | None = None
) -> list[str]:
    terminal_width = (
        terminal.config.get_terminal_writer().fullwidth if terminal.isatty() else _MAX_WIDTH
    )
    width = max(min(terminal_width, _MAX_WIDTH) - indent, 20)
    return textwrap.wrap(
        escape_control_characters(text), width, max_lines=max_lines, placeholder=" ..."
    )
