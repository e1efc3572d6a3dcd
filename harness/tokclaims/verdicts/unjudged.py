"""The values that a page shows and no rule judges: how a baseline stores and pairs them.

They are the cells of side tables, the fields of highlights, evidence boundaries and check details,
and the bounds of intervals. Every function but the `record_*` ones takes baseline entries.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from tokclaims.verdicts.drift import (
    SIGNIFICANT_DIGITS,
    compute_cell_allowance,
    compute_detail_allowance,
)
from tokclaims.verdicts.measurements import to_decimal
from tokclaims.verdicts.serialization import JsonObject

_DECIMALS = re.compile(r"-?\d{1,15}\.\d+( -?\d{1,15}\.\d+)*")  # text such as "2.0175 2.0133"


class ValuePair(NamedTuple):
    """A number in the baseline and its counterpart in a report."""

    name: str
    old: float
    new: float
    allowance: Decimal

    @property
    def change(self) -> Decimal:
        return abs(to_decimal(self.new) - to_decimal(self.old))

    @property
    def has_drifted(self) -> bool:
        return self.change > self.allowance


class RowPair(NamedTuple):
    """A row in the baseline and its counterpart in a report. A side that lacks the row is None."""

    old: JsonObject | None
    new: JsonObject | None
    row_index: int  # in the report, or in the baseline if the row is gone
    values: list[ValuePair]

    @property
    def label(self) -> str:
        """The row number and its text cells, such as "row 3 (gru, BPE)"."""
        row = self.new or self.old or {}
        texts = [value for value in row.values() if isinstance(value, str)]
        names = ", ".join(text for text in texts if text and not _parse_numbers(text))
        return f"row {self.row_index + 1}" + (f" ({names})" if names else "")


def record_fields(fields: JsonObject) -> JsonObject:
    return {name: _round_value(value) for name, value in fields.items()}


def record_claim_values(claim: JsonObject) -> JsonObject:
    """Return the baseline's entries for the unjudged values of a report's `claim`."""
    highlights = [phrase["fields"] for phrase in claim.get("highlights", ()) if phrase["fields"]]
    entries = {
        "allowances": claim.get("allowances"),
        "highlights": list(map(record_fields, highlights)),
        "basis": list(map(record_fields, claim.get("basis", ()))),
        "tables": [_record_table(table) for table in claim["tables"] if table["rows"]],
    }
    return {key: value for key, value in entries.items() if value}


def _record_table(table: JsonObject) -> JsonObject:
    columns = list(dict.fromkeys(column for row in table["rows"] for column in row))
    rows = [[_round_value(row.get(column)) for column in columns] for row in table["rows"]]
    return {"name": table["name"], "columns": columns, "rows": rows}


def _round_value(value: object) -> object:
    return float(f"{value:.{SIGNIFICANT_DIGITS}g}") if isinstance(value, float) else value


def pair_check_values(old: JsonObject, new: JsonObject) -> Iterator[ValuePair]:
    """Yield the interval bounds and the numeric detail fields that both checks have."""
    bounds = zip(
        ("low", "high"), old.get("interval") or (), new.get("interval") or (), strict=False
    )
    for name, before, after in bounds:
        allowance = compute_detail_allowance(old, float(before))
        yield ValuePair(f"interval {name}", before, after, allowance)
    yield from _pair_values(
        old.get("fields", {}),
        new.get("fields", {}),
        lambda _, value: compute_detail_allowance(old, value),
    )


def pair_claim_rows(
    old: JsonObject, new: JsonObject, is_complete: bool
) -> dict[str, list[RowPair]]:
    """Pair the rows of two claims, for each table and for the highlights and evidence boundary.

    Rows pair up by `get_row_key`, and in order among those with equal keys. If the run was not
    complete, any rows may be absent, so a row pairs with the closest accepted row of its key.
    """
    old_groups = _get_row_groups(old)
    new_groups = _get_row_groups(new)
    pairs = {}
    for group in old_groups | new_groups:
        title, table = group
        get_allowance = partial(compute_cell_allowance, old.get("allowances", []), table)
        old_rows = _index_rows(old_groups.get(group, []))
        new_rows = _index_rows(new_groups.get(group, []))
        pair_rows = _pair_rows_in_order if is_complete else _pair_closest_rows
        group_pairs = [
            pair
            for key in old_rows | new_rows
            for pair in pair_rows(old_rows[key], new_rows[key], get_allowance)
        ]
        pairs[title] = sorted(group_pairs, key=lambda pair: pair.row_index)
    return pairs


def get_row_key(row: JsonObject) -> frozenset[tuple[str, object, int]]:
    """Return what must match exactly: text, booleans, and how many numbers each cell has."""
    cells = ((name, value, len(_parse_numbers(value))) for name, value in row.items())
    return frozenset(
        (name, None if count else value, count) for name, value, count in cells if value is not None
    )


type _IndexedRow = tuple[int, JsonObject]
type _GetAllowance = Callable[[JsonObject, str, float], Decimal]


def _get_row_groups(claim: JsonObject) -> dict[tuple[str, str | None], list[JsonObject]]:
    """Return the rows by (title, table name)."""
    groups: dict[tuple[str, str | None], list[JsonObject]] = {
        (f"table {table['name']}", table["name"]): [
            dict(zip(table["columns"], row, strict=True)) for row in table["rows"]
        ]
        for table in claim.get("tables", ())
    }
    groups["highlights", None] = claim.get("highlights", [])
    groups["evidence boundary", None] = claim.get("basis", [])
    return groups


def _index_rows(rows: list[JsonObject]) -> defaultdict[object, list[_IndexedRow]]:
    rows_by_key = defaultdict[object, list[_IndexedRow]](list)
    for index, row in enumerate(rows):
        rows_by_key[get_row_key(row)].append((index, row))
    return rows_by_key


def _pair_rows_in_order(
    old_rows: list[_IndexedRow], new_rows: list[_IndexedRow], get_allowance: _GetAllowance
) -> Iterator[RowPair]:
    for (old_index, old), (new_index, new) in zip_longest(old_rows, new_rows, fillvalue=(0, None)):
        yield _build_row_pair(old, new, old_index if new is None else new_index, get_allowance)


def _pair_closest_rows(
    old_rows: list[_IndexedRow], new_rows: list[_IndexedRow], get_allowance: _GetAllowance
) -> Iterator[RowPair]:
    accepted_rows = {frozenset(old.items()) for _, old in old_rows}
    for index, new in new_rows:
        if frozenset(new.items()) in accepted_rows:
            continue  # avoids the quadratic search for an unchanged row
        candidates = [_build_row_pair(old, new, index, get_allowance) for _, old in old_rows]
        yield min(
            candidates,
            key=lambda pair: sum(value.has_drifted for value in pair.values),
            default=RowPair(None, new, index, []),
        )


def _build_row_pair(
    old: JsonObject | None, new: JsonObject | None, index: int, get_allowance: _GetAllowance
) -> RowPair:
    values = _pair_values(old, new, partial(get_allowance, old)) if old and new else ()
    return RowPair(old, new, index, list(values))


def _pair_values(
    old: JsonObject, new: JsonObject, get_allowance: Callable[[str, float], Decimal]
) -> Iterator[ValuePair]:
    for name, value in old.items():
        numbers = zip(_parse_numbers(value), _parse_numbers(new.get(name)), strict=False)
        for before, after in numbers:
            yield ValuePair(name, before, after, get_allowance(name, before))


def _parse_numbers(value: Any) -> list[float]:
    """Return the numbers in a cell. Text has some only if it is nothing but decimal fractions."""
    if isinstance(value, str):
        return list(map(float, value.split())) if _DECIMALS.fullmatch(value) else []
    return [] if value is None or isinstance(value, bool) else [value]
