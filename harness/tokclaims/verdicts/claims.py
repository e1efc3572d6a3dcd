"""The declarations of a claim module, and the verdict that its checks' outcomes give."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NoReturn, get_args

from tokclaims.errors import InputError, Unavailable
from tokclaims.verdicts.rules import Rule, Within

Outcome = Literal["held", "missed", "untested"]
Verdict = Literal["Confirmed", "Partly confirmed", "Not confirmed", "Could not test"]
ClaimKind = Literal["finding", "audit", "question"]

# The decorators set an attribute, not a pytest mark, so that this module needs no pytest.
RULE_ATTRIBUTE = "claim_rule"
DRIFT_ATTRIBUTE = "claim_drift"
REPORTED_ATTRIBUTE = "claim_reported"


@dataclass(frozen=True)
class Claim:
    """One statement of the paper. Assign it to `CLAIM` in the module that has its checks."""

    id: str
    statement: str
    _: KW_ONLY
    # A finding of the paper, an audit of its code or digits, or a question that it does not ask.
    kind: ClaimKind = "finding"
    source: str = ""
    partly_from: float = 0.75  # minimum fraction of tested checks held for "Partly confirmed"
    order: int = 100  # reports sort by this, then by id
    earlier: str | None = None  # an earlier replication's verdict
    explanation: str = ""  # for the findings page; by default, the module's docstring
    headline: bool = False  # summarise it at the top of the default page

    def __post_init__(self) -> None:
        require_slug(self.id, "a claim's id")
        if self.kind not in get_args(ClaimKind):
            raise ValueError(f"kind must be one of {get_args(ClaimKind)}, not {self.kind!r}")
        if not 0 < self.partly_from <= 1:
            raise ValueError(f"partly_from must be above 0 and at most 1, not {self.partly_from}")


@dataclass(frozen=True)
class Section:
    """Side evidence that belongs to no claim. Assign it to `SECTION` in a module of reported tests.

    It has no checks and no verdict. A report omits it if its tests attach nothing.
    """

    id: str
    title: str
    _: KW_ONLY
    explanation: str = ""  # for the findings page; by default, the module's docstring

    def __post_init__(self) -> None:
        require_slug(self.id, "a section's id")


@dataclass(frozen=True)
class Study:
    """One configuration of the suite. `name` is its directory under `--reports`."""

    name: str

    def __post_init__(self) -> None:
        if not is_file_name(self.name):
            raise InputError(
                f"{self.name!r} cannot name a study's directory: use a plain file name"
            )


@dataclass(frozen=True)
class Provenance:
    """What a study ran on. The gate compares `digests`; `details` are only reported."""

    digests: Mapping[str, str] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)


def is_file_name(name: str) -> bool:
    """Return whether `name` is one valid path component, which cannot escape its directory."""
    is_within_limit = len(name.encode(errors="replace")) <= 255
    return is_within_limit and name not in ("", ".", "..") and not re.search(r"[/\\\0]", name)


def require_slug(name: str, description: str) -> None:
    """Raise `ValueError`, naming `description`, unless `name` is safe in file names and URLs."""
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ValueError(
            f"{description} may hold only letters, digits, '-', '_' and '.', not {name!r}"
        )


def expect[Test: Callable[..., object]](
    rule: Rule | Callable[..., Rule], *, drift: Within | Callable[..., Within | None] | None = None
) -> Callable[[Test], Test]:
    """Declare a check's rule, and how far its value may `drift` from the baseline's.

    Either may be a function of the test's parameters, which it gets by name.
    """

    def attach_rule(test: Test) -> Test:
        if hasattr(test, RULE_ATTRIBUTE):
            raise ValueError("a check has one rule: remove the second @expect")
        setattr(test, RULE_ATTRIBUTE, rule)
        setattr(test, DRIFT_ATTRIBUTE, drift)
        return test

    return attach_rule


def reported[Test: Callable[..., object]](test: Test) -> Test:
    """Declare a test that attaches side evidence to its claim or section, and is not judged."""
    setattr(test, REPORTED_ATTRIBUTE, True)
    return test


def untested(reason: str = "", *, needs: str = "", remedy: str = "") -> NoReturn:
    """Raise `Unavailable`, which leaves the running check untested.

    Pass a `reason`, or what the check `needs` and the `remedy` that supplies it.
    """
    raise Unavailable(reason, needs=needs, remedy=remedy)


def compute_verdict(outcomes: Iterable[Outcome], partly_from: float) -> Verdict:
    """Return the verdict for `outcomes`. `partly_from` is a fraction of the tested checks."""
    counts = Counter(outcomes)
    tested_count = counts["held"] + counts["missed"]
    if not tested_count:
        return "Could not test"
    if counts["held"] == counts.total():
        return "Confirmed"
    return "Partly confirmed" if counts["held"] / tested_count >= partly_from else "Not confirmed"
