"""What each collected test declares, before anything is measured."""

import inspect
import json
import re
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

import pytest

from tokclaims.verdicts.claims import (
    DRIFT_ATTRIBUTE,
    REPORTED_ATTRIBUTE,
    RULE_ATTRIBUTE,
    Claim,
    Section,
)
from tokclaims.verdicts.digests import compute_digest, serialize_rule
from tokclaims.verdicts.rules import Rule, serialize_drift

_MAX_FILE_STEM_BYTES = 251  # with ".txt", the 255 bytes that file systems allow


@dataclass
class Declaration:
    """One test of the suite, serialisable so that an xdist worker can send it."""

    nodeid: str
    location: str
    kind: Literal["check", "reported", "snapshot"]
    id: str
    claim: str | None
    rule: dict[str, Any] = field(default_factory=dict)  # the rule's entries in verdicts.json
    problem: str = ""
    section: str | None = None  # of a reported test that has no claim


@dataclass
class Manifest:
    """The tests that a run collected. Results are matched against it, to detect missing ones."""

    claims: list[Claim]
    tests: list[Declaration]
    partial_reason: str  # empty if the run is the complete suite
    problems: list[str]
    sections: list[Section] = field(default_factory=list)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        fields["claims"] = [Claim(**claim) for claim in fields["claims"]]
        fields["sections"] = [Section(**section) for section in fields["sections"]]
        fields["tests"] = [Declaration(**test) for test in fields["tests"]]
        return cls(**fields)


DECLARATION_KEY = pytest.StashKey[Declaration]()
RULE_KEY = pytest.StashKey[Rule]()


def read_declaration(
    item: pytest.Function, claim: Claim | None, section: Section | None
) -> Declaration | None:
    """Store the declaration of `item` in its stash and return it, or None for an unrelated test."""
    is_snapshot = item.get_closest_marker("snapshots") is not None
    takes_snapshot = is_snapshot and "snapshot_lines" in item.fixturenames
    has_rule = hasattr(item.function, RULE_ATTRIBUTE)
    is_reported = hasattr(item.function, REPORTED_ATTRIBUTE)
    if not (claim or section or takes_snapshot or has_rule or is_reported):
        return None

    path, line, _ = item.location
    name = item.nodeid.partition("::")[2].removeprefix("test_")
    location = f"{path}:{(line or 0) + 1}"
    test = Declaration(
        nodeid=item.nodeid,
        location=location,
        kind="check",
        id=name,
        claim=claim.id if claim else None,
    )
    if is_snapshot:
        test.kind = "snapshot"
        test.claim = None
        test.id = _get_snapshot_file_name(name)
    elif is_reported:
        test.kind = "reported"
        test.section = section.id if section and not claim else None

    if is_snapshot + has_rule + is_reported != 1:
        test.problem = "give the test one of @expect(rule), @reported and @pytest.mark.snapshots"
    elif not (claim or is_snapshot or test.section):
        test.problem = "the test's module has no CLAIM = Claim(...)"
    elif "subtests" in item.fixturenames:
        test.problem = "a subtest can be skipped unseen: use parametrize"
    elif has_rule:
        try:
            item.stash[RULE_KEY] = rule = _resolve_rule(item)
            test.rule = serialize_rule(rule) | {"drift": _resolve_drift(item)}
        except Exception as error:
            test.problem = f"@expect gave no rule: {type(error).__name__}: {error}"
    item.stash[DECLARATION_KEY] = test
    return test


def _resolve_attribute(item: pytest.Function, attribute: str) -> Any:
    """Return the test's `attribute`. A callable is called with the parameters that it names."""
    declared = getattr(item.function, attribute)
    if not callable(declared):
        return declared
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    requested_names = inspect.signature(declared).parameters & parameters.keys()
    return declared(**{name: parameters[name] for name in requested_names})


def _resolve_rule(item: pytest.Function) -> Rule:
    if not isinstance(rule := _resolve_attribute(item, RULE_ATTRIBUTE), Rule):
        raise TypeError(f"{rule!r} is not a Rule")
    return rule


def _resolve_drift(item: pytest.Function) -> dict[str, str] | None:
    drift = _resolve_attribute(item, DRIFT_ATTRIBUTE)
    return None if drift is None else serialize_drift(drift)


def _get_snapshot_file_name(test_name: str) -> str:
    name = re.sub(r"[^\w.\[\]+-]", "_", test_name)
    if len(name.encode()) > _MAX_FILE_STEM_BYTES:
        name = f"{name[:40]}-{compute_digest(test_name)}"
    return name + ".txt"
