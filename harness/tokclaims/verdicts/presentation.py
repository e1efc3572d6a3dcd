"""Options for displaying a claim's tables. Their string fields are mostly column names."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class View:
    """A shorter form of a table for the page. The CSV keeps every row and column."""

    hide: Sequence[str] = ()
    where: Mapping[str, object] = field(default_factory=dict)  # only the rows with these values
    across: str = ""  # each of this column's values becomes a column, filled from `values`
    values: Sequence[str] = ()

    def get_columns(self) -> set[str]:
        return {*self.hide, *self.where, self.across, *self.values} - {""}


@dataclass(frozen=True)
class Plot:
    """A figure of a table, written as figures/<name>.svg.

    "lines" and "points" draw each of `y` against `x`. "intervals" draws a mean, low and high (`y`)
    for each label (`x`). "matrix" shades the percentages of all other columns for each label.
    """

    name: str
    caption: str
    kind: Literal["lines", "points", "intervals", "matrix"]
    x: str
    y: Sequence[str] = ()
    _: KW_ONLY
    series: Sequence[str] = ()  # the first sets the colour, and the others the style
    panels: Sequence[str] = ()
    where: Mapping[str, object] = field(default_factory=dict)
    log: Literal["", "x", "xy"] = ""
    y_label: str = ""
    levels: Sequence[str] = ()  # each is one value a series, drawn as a horizontal line

    def get_columns(self) -> set[str]:
        return {self.x, *self.y, *self.levels, *self.series, *self.panels, *self.where}
