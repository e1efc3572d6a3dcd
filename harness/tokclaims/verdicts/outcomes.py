"""Mapping each test's execution to an outcome. Anything but a clear result is an error."""

import json
from collections.abc import Generator
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

import pytest
from syrupy.assertion import SnapshotAssertion

from tokclaims.errors import InputError, Unavailable
from tokclaims.verdicts.declarations import DECLARATION_KEY, Declaration
from tokclaims.verdicts.evidence import Check, Evidence
from tokclaims.verdicts.rules import append_unit
from tokclaims.verdicts.snapshots import format_snapshot_diff, hash_snapshot_text

CHECK_KEY = pytest.StashKey[Check]()
EVIDENCE_KEY = pytest.StashKey[Evidence]()
SNAPSHOT_KEY = pytest.StashKey[SnapshotAssertion]()
HAS_SNAPSHOTS_KEY = pytest.StashKey[bool]()
_ATTEMPT_KEYS: list[pytest.StashKey[Any]] = [CHECK_KEY, EVIDENCE_KEY, SNAPSHOT_KEY]
_FIRST_RESULT_KEY = pytest.StashKey["Result"]()


class _Status(NamedTuple):
    pytest_outcome: Literal["passed", "failed", "skipped"]  # JUnit XML uses it too
    progress_letter: str


_STATUS_BY_OUTCOME = {
    "held": _Status("passed", "."),
    "missed": _Status("failed", "m"),
    "untested": _Status("skipped", "u"),
    "reported": _Status("passed", "."),
    "matched": _Status("passed", "."),
    "changed": _Status("failed", "c"),
    "skipped": _Status("skipped", "s"),  # side evidence or a snapshot whose input is missing
    "broken": _Status("failed", "E"),  # an error that one line explains
    "error": _Status("failed", "E"),  # an error that keeps its traceback
}
ERROR_OUTCOMES = ("broken", "error")


@dataclass
class Result:
    """The result of one test. It is sent as one JSON string, which xdist can always serialise."""

    outcome: str
    reason: str = ""
    miss: str | None = None  # of a missed interval: contradicted or inconclusive
    measured: float | None = None
    interval: list[float] | None = None
    detail: str = ""
    fields: dict[str, Any] = field(default_factory=dict)  # the values in the detail
    missing: str = ""  # the evidence that an untested check needs
    remedy: str = ""
    basis: list[dict[str, Any]] = field(default_factory=list)
    highlights: list[dict[str, Any]] = field(default_factory=list)
    tables: list[dict[str, Any]] = field(default_factory=list)
    allowances: list[dict[str, Any]] = field(default_factory=list)
    snapshot: str | None = None  # the text to store, under --snapshot-update
    digest: str | None = None  # of a snapshot's text


def read_result(report: pytest.TestReport | pytest.CollectReport) -> Result | None:
    text = getattr(report, "claims_result", None)
    return Result(**json.loads(text)) if text else None


def describe_miss(test: Declaration, result: Result) -> str:
    """Return one line with the location of `test`, the measured value and the rule."""
    rule, accepted, unit = (test.rule[key] for key in ("rule", "accepted", "unit"))
    value, *bounds = [
        f"{number:,}" if isinstance(number, int) else f"{number:.7g}"
        for number in (result.measured, *(result.interval or ()))
    ]
    measured = append_unit(value, unit) + (" ({} to {})".format(*bounds) if bounds else "")
    expected = rule if accepted == rule else f"{rule} ({accepted})"
    parts = [f"measured {measured}, expected {expected}", result.reason, result.detail]
    return f"{test.location}: {test.id}: " + "; ".join(filter(None, parts))


def pytest_runtest_setup(item: pytest.Item) -> None:
    # A plugin that reruns failed tests reuses the item, with the state of the previous attempt.
    for key in _ATTEMPT_KEYS:
        if key in item.stash:
            del item.stash[key]
    test = item.stash.get(DECLARATION_KEY, None)
    if test and test.problem:
        raise InputError(f"{test.location}: {test.problem}")


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    test = item.stash.get(DECLARATION_KEY, None)
    if test is None:
        return (yield)
    exception = call.excinfo.value if call.excinfo else None
    if isinstance(exception, Unavailable | InputError):
        call.excinfo = None  # pytest would spend time on a traceback that nobody sees
    report = yield
    result = _evaluate_phase(item, test, report, exception)
    if result is None:
        return report

    if evidence := item.stash.get(EVIDENCE_KEY, None):
        result.basis = evidence.basis
        result.tables = evidence.tables
        result.highlights = evidence.highlights
        result.allowances = evidence.allowances
    if result.outcome not in ERROR_OUTCOMES:
        # A rerun may recover from an error, but may not retry a miss until it holds.
        result = item.stash.setdefault(_FIRST_RESULT_KEY, result)
    vars(report).pop("wasxfail", None)
    vars(report)["claims_result"] = json.dumps(asdict(result), allow_nan=False)
    report.outcome = _STATUS_BY_OUTCOME[result.outcome].pytest_outcome
    if report.skipped:
        report.longrepr = (str(item.path), (item.location[1] or 0) + 1, result.reason)
    elif result.outcome == "missed":
        report.longrepr = describe_miss(test, result)
    elif report.failed and result.outcome != "error":
        report.longrepr = f"{result.outcome}: {result.reason}"
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus(
    report: pytest.TestReport | pytest.CollectReport,
) -> tuple[str, str, str] | None:
    # A separate category keeps a miss out of pytest's list of failures and their tracebacks.
    # An attempt that will be repeated has the outcome "rerun", which its plugin reports.
    if result := read_result(report):
        status = _STATUS_BY_OUTCOME[result.outcome]
        if report.outcome == status.pytest_outcome:
            return result.outcome, status.progress_letter, result.outcome.upper()
    return None


def _evaluate_phase(
    item: pytest.Item, test: Declaration, report: pytest.TestReport, exception: BaseException | None
) -> Result | None:
    """Return the test's result if the phase in `report` determines it, or else None."""

    def build_broken_result(problem: str) -> Result:
        return Result("broken", f"{test.location}: {problem}")

    finding = item.stash[CHECK_KEY].finding if CHECK_KEY in item.stash else None
    snapshot = item.stash.get(SNAPSHOT_KEY, None)
    comparisons = list(snapshot.executions.values()) if snapshot else []

    if isinstance(exception, InputError):
        return Result("broken", str(exception))
    if hasattr(report, "wasxfail") or (report.when == "setup" and item.get_closest_marker("xfail")):
        return build_broken_result(
            "xfail hides a result: a miss is one, and the baseline accepts it"
        )
    if report.skipped:
        return build_broken_result(
            f"skipped ({exception}): raise Unavailable to leave a check untested"
        )
    if isinstance(exception, Unavailable):
        if finding or comparisons or report.when == "teardown":
            return build_broken_result(
                f"Unavailable ({exception}) came too late to leave the test untested"
            )
        if not str(exception).strip():
            return build_broken_result("Unavailable needs a reason")
        outcome = "untested" if test.kind == "check" else "skipped"
        return Result(outcome, str(exception), missing=exception.missing, remedy=exception.remedy)
    if report.when == "call" and len(comparisons) == 1:
        (comparison,) = comparisons
        is_compared = not comparison.exception and isinstance(exception, AssertionError | None)
        if is_compared and not comparison.success:
            digest = hash_snapshot_text(comparison.asserted_data)
            if not item.stash[HAS_SNAPSHOTS_KEY]:
                item.stash[SNAPSHOT_KEY].executions.clear()  # or syrupy would say that it failed
                return Result("skipped", "the study has no snapshots yet", digest=digest)
            describe = next(item.iter_markers("snapshots")).kwargs.get("describe")
            return Result("changed", format_snapshot_diff(comparison, describe), digest=digest)
    if report.failed:
        return Result(
            "error", f"{test.location}: {type(exception).__name__}: {exception}".splitlines()[0]
        )
    if report.when != "call":
        return None

    if test.kind == "reported":
        return Result("reported")
    if test.kind == "check":
        return (
            Result(**finding) if finding else build_broken_result("the test never called check()")
        )
    if len(comparisons) != 1:
        return build_broken_result("a snapshot test compares with snapshot_lines exactly once")
    (comparison,) = comparisons
    text = str(comparison.asserted_data)
    is_updating = item.config.getoption("update_snapshots", False)
    return Result(
        "matched", snapshot=text if is_updating else None, digest=hash_snapshot_text(text)
    )
