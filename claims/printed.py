"""The values printed in the paper, kept as strings to preserve their precision."""

import csv
import json
from pathlib import Path
from typing import NamedTuple

from tokclaims.tokenisers.methods import METHOD_NAMES

PAPER_DIRECTORY = Path(__file__).with_name("paper")
METHODS_BY_NAME = {name: method for method, name in METHOD_NAMES.items()}
EXAMPLES: list[str] = json.loads((PAPER_DIRECTORY / "table8_examples.json").read_text("utf-8-sig"))


class Cell(NamedTuple):
    row: tuple[str, ...]
    column: str
    value: str

    def __str__(self) -> str:
        return "-".join((*self.row, self.column))


def rows(table: str) -> list[dict[str, str]]:
    """Return the rows of `paper/<table>.csv`."""
    with (PAPER_DIRECTORY / f"{table}.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def cells(table: str, *keys: str) -> list[Cell]:
    """Return every value of `table`, whose rows are identified by the columns `keys`."""
    return [
        Cell(tuple(row[key] for key in keys), column, value)
        for row in rows(table)
        for column, value in row.items()
        if column not in keys
    ]


def column(table: str, name: str, *keys: str) -> dict[tuple[str, ...], str]:
    """Return the column `name` of `table`, keyed by each row's values in the columns `keys`."""
    return {cell.row: cell.value for cell in cells(table, *keys) if cell.column == name}
