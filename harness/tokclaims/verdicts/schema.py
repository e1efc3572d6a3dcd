"""Schemas of `verdicts.json` (1, 2) and `baseline.json` (1 to 3). Unknown keys are ignored."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from tokclaims.verdicts.claims import ClaimKind, Outcome, Verdict, is_file_name
from tokclaims.verdicts.rules import Within


def _validate_unique_ids(entries: list[Any]) -> list[Any]:
    for name, count in Counter(entry.id for entry in entries).items():
        if count > 1:
            raise ValueError(f"the id {name!r} appears {count} times")
    return entries


def _validate_directory_name(name: str) -> str:
    if not is_file_name(name):
        raise ValueError(f"{name!r} is not a valid directory name")
    return name


def _validate_drift(fields: dict[str, str]) -> dict[str, str]:
    Within(**fields)
    return fields


class _StrictModel(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)


_Bounds = Annotated[list[float], Field(min_length=2, max_length=2)]
_Drift = Annotated[dict[Literal["percent", "points"], str], AfterValidator(_validate_drift)]
_Cell = str | bool | float | None  # a float field accepts an integer too
_Row = dict[str, _Cell]


class _Allowance(_StrictModel):
    drift: _Drift
    table: str = ""
    where: _Row = {}
    columns: list[str] = []


class _Phrase(_StrictModel):
    fields: _Row


class _MissingEvidence(_StrictModel):
    what: str
    remedy: str


class _AcceptedCheck(_StrictModel):
    id: str
    outcome: Outcome
    rule: str
    declaration: str
    measured: float | None = None
    interval: _Bounds | None = None
    unit: str = ""
    drift: _Drift | None = None
    miss: Literal["contradicted", "inconclusive"] | None = None
    fields: _Row = {}


class _Check(_AcceptedCheck):
    measured: float | None
    interval: _Bounds | None
    declared: dict[str, str] | None = None
    expected: str | None
    accepted: str
    unit: str
    detail: str
    reason: str


class _Table(_StrictModel):
    name: str
    title: str
    rows: list[_Row]


class _AcceptedTable(_StrictModel):
    name: str
    columns: list[str]
    rows: list[list[_Cell]]

    @model_validator(mode="after")
    def _check_row_lengths(self) -> Self:
        if any(len(row) != len(self.columns) for row in self.rows):
            raise ValueError(f"each row must have {len(self.columns)} cells, one for each column")
        return self


class _EntryBase(_StrictModel):
    id: str
    allowances: list[_Allowance] = []
    basis: list[_Row] = []


class _AcceptedSection(_EntryBase):
    highlights: list[_Row] = []
    tables: list[_AcceptedTable] = []


class _Section(_EntryBase):
    title: str
    explanation: str
    boundary: str
    highlights: list[_Phrase] = []
    tables: list[_Table]


class _ClaimBase(_EntryBase):
    verdict: Verdict
    partly_from: float
    declaration: str


class _AcceptedClaim(_ClaimBase):
    highlights: list[_Row] = []
    tables: list[_AcceptedTable] = []
    checks: Annotated[list[_AcceptedCheck], AfterValidator(_validate_unique_ids)]


class _Claim(_ClaimBase):
    statement: str
    kind: ClaimKind = "finding"
    source: str
    earlier: str | None
    boundary: str
    missing: list[_MissingEvidence] = []
    absent: list[str] = []  # format 1 only; its earliest reports have no `missing`
    highlights: list[_Phrase] = []
    checks: Annotated[list[_Check], AfterValidator(_validate_unique_ids)]
    tables: list[_Table]


class _Snapshot(_StrictModel):
    id: str
    outcome: Literal["matched", "changed", "untested"]
    reason: str
    digest: str | None = None


class _Document(_StrictModel):
    study: Annotated[str, AfterValidator(_validate_directory_name)]
    digests: dict[str, str]


class Baseline(_Document):
    format: Literal[1, 2, 3]
    claims: Annotated[list[_AcceptedClaim], AfterValidator(_validate_unique_ids)]
    sections: Annotated[list[_AcceptedSection], AfterValidator(_validate_unique_ids)] = []
    snapshots: dict[str, str] | None = None

    @model_validator(mode="after")
    def _check_has_values(self) -> Self:
        checks = (check for claim in self.claims for check in claim.checks)
        is_value_missing = any(
            check.measured is None and check.outcome != "untested" for check in checks
        )
        if self.format > 1 and (is_value_missing or self.snapshots is None):
            raise ValueError(
                f"format {self.format} lists the snapshots, and the value of each tested check"
            )
        return self


class Report(_Document):
    format: Literal[1, 2]
    provenance: dict[str, Any]
    claims: Annotated[list[_Claim], AfterValidator(_validate_unique_ids)]
    sections: Annotated[list[_Section], AfterValidator(_validate_unique_ids)] = []
    snapshots: list[_Snapshot]
    files: list[str]
