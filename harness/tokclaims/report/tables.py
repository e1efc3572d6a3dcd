"""Tables: complete in their CSV files, and optionally shortened on the page."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

lazy import pandas as pd

from tokclaims.formatting import format_cell, format_single_line, is_numeric

Row = Mapping[str, Any]

_FORMULA = re.compile(r"\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?[\d.]+(e[+-]?\d+)?")
_HEADING_TERMS = {
    "pct": "%",
    "mb": "MB",
    "sd": "s.d.",
    "vocab": "vocabulary",
    "low": "from",
    "high": "to",
}


class Column(NamedTuple):
    key: str
    is_numeric: bool
    cells: list[str]

    @property
    def heading(self) -> str:
        return format_heading(self.key)


class Table:
    """A table whose CSV has `rows`, and whose page shows `displayed_rows`.

    Columns with one value move to the caption, for narrow screens, unless `keep_constant_columns`.
    The first `missed_row_count` displayed rows are styled as missed checks.
    """

    def __init__(
        self,
        name: str,
        title: str,
        rows: Sequence[Row],
        *,
        displayed_rows: Sequence[Row],
        keep_constant_columns: bool = False,
        missed_row_count: int = 0,
    ) -> None:
        self.name = name
        self.path = f"tables/{name}.csv"
        self.rows = rows
        self.displayed_row_count = len(displayed_rows)
        self.missed_row_count = missed_row_count
        cells_by_key = {
            key: cells
            for key in _list_keys(displayed_rows)
            if any(cells := [_format_page_cell(row.get(key)) for row in displayed_rows])
        }
        constant_keys = []
        if len(displayed_rows) > 1 and not keep_constant_columns:
            constant_keys = [
                key for key in list(cells_by_key)[:-2] if len(set(cells_by_key[key])) == 1
            ]
        constants = "; ".join(
            f"{format_heading(key)}: {cells_by_key.pop(key)[0]}" for key in constant_keys
        )
        self.caption = f"{title} ({constants})" if constants else title
        self.columns = [
            Column(key=key, is_numeric=is_numeric(cells), cells=cells)
            for key, cells in cells_by_key.items()
        ]
        self.label_column_index = _find_label_column(self.columns)

    def to_csv(self) -> bytes:
        return encode_csv(self.rows)


def _find_label_column(columns: Sequence[Column]) -> int:
    """Return the index of the column that stays visible while the table scrolls.

    It is the text column with the most distinct values among the first four, before any outcome.
    """
    text_indices = [index for index, column in enumerate(columns[:4]) if not column.is_numeric]
    candidates = takewhile(lambda index: columns[index].key != "outcome", text_indices)
    return max(candidates, key=lambda index: len(set(columns[index].cells)), default=0)


def encode_csv(rows: Sequence[Row]) -> bytes:
    """Encode `rows` as a CSV file that is safe to open in a spreadsheet.

    A cell such as "=1+1" gets a leading apostrophe, so that it is not evaluated. Control characters
    are escaped, as on the page: a NUL or a carriage return would truncate the cell.
    """

    def escape_cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        text = format_single_line(value)
        return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text

    keys = _list_keys(rows)
    text = io.StringIO()
    lines: list[list[Any]] = [keys, *([row.get(key) for key in keys] for row in rows)]
    csv.writer(text, lineterminator="\n").writerows(map(escape_cell, line) for line in lines)
    # Excel reads a file without a byte-order mark in the machine's own code page.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def _list_keys(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(key for row in rows for key in row))


def filter_rows(rows: Sequence[Row], where: Row) -> list[Row]:
    return [row for row in rows if where.items() <= row.items()]


def apply_view(rows: Sequence[Row], view: Row) -> Sequence[Row]:
    """Filter, hide and pivot `rows` as the serialised `View` in `view` specifies."""
    hidden_keys = view.get("hide", ())
    rows = filter_rows(rows, view.get("where", {}))
    rows = [{key: value for key, value in row.items() if key not in hidden_keys} for row in rows]
    return _pivot_rows(rows, view) if rows and view.get("across") else rows


def _pivot_rows(rows: Sequence[Row], view: Row) -> list[Row]:
    frame = pd.DataFrame(rows, dtype=object)
    across = view["across"]
    values = view["values"]
    keys = [key for key in frame if key != across and key not in values]
    melted = frame.melt(
        [*keys, across], values, var_name="values", value_name="_cell", ignore_index=False
    )
    melted = melted.sort_index(kind="stable").dropna(subset="_cell")
    keys += ["values"] if values[1:] else []
    groups = melted.groupby(keys, sort=False, dropna=False)
    cells = [
        (key, group.set_index(across)["_cell"].rename(format_cell).to_dict())
        for key, group in groups
    ]
    pivoted = [dict(zip(keys, key, strict=True)) | row for key, row in cells]
    return [
        {key: None if pd.isna(value) else value for key, value in row.items()} for row in pivoted
    ]


def format_heading(key: str) -> str:
    return " ".join(_HEADING_TERMS.get(word, word) for word in key.split("_"))


def _format_page_cell(value: object) -> str:
    return re.sub("^ ", "␣", format_cell(value))  # a page would hide the space
