"""Summary statistics of a figure's data, for its caption."""

from operator import itemgetter
from typing import Any

import pandas as pd

from tokclaims.report.figures import format_label
from tokclaims.report.tables import Row, format_heading


def compute_caption_values(plot: Row, points: pd.DataFrame) -> dict[str, Any]:
    summarisers = {
        "intervals": _summarise_intervals,
        "lines": _summarise_lines,
        "points": _summarise_points,
        "matrix": _summarise_matrix,
    }
    return {"kind": plot["kind"]} | summarisers[plot["kind"]](plot, points)


def _summarise_intervals(plot: Row, points: pd.DataFrame) -> dict[str, Any]:
    _, low, high = (points[column].astype(float) for column in plot["y"])
    return {"all": len(points), "above": int((low > 0).sum()), "below": int((high < 0).sum())}


def _summarise_lines(plot: Row, points: pd.DataFrame) -> dict[str, Any]:
    """Return the lowest and highest line of the last panel, at the last x that most lines share."""
    panel = points[plot["panels"]].iloc[-1]
    panel_points = points[(points[plot["panels"]] == panel).all(axis=1)]
    x_counts = panel_points[plot["x"]].astype(float).value_counts()
    last_x = x_counts[x_counts == x_counts.max()].index.max()
    values = {
        format_label([*row[plot["series"]], format_heading(y) if plot["y"][1:] else ""]): row[y]
        for _, row in panel_points[panel_points[plot["x"]].astype(float) == last_x].iterrows()
        for y in plot["y"]
    }
    panel_count = len(points[plot["panels"]].drop_duplicates()) if plot["panels"] else 1
    return {
        "panels": panel_count,
        "axis": format_heading(plot["x"]),
        "x": _round_for_caption(last_x),
    } | _compute_range(values)


def _summarise_points(plot: Row, points: pd.DataFrame) -> dict[str, Any]:
    x, y = (points[column].astype(float) for column in (plot["x"], plot["y"][0]))
    return {"all": len(points), "above": int((y > x).sum()), "below": int((y < x).sum())}


def _summarise_matrix(plot: Row, points: pd.DataFrame) -> dict[str, Any]:
    cells = points.drop(columns=[*plot["panels"], *plot["where"]]).set_index(plot["x"]).stack()
    return _compute_range(
        {
            f"{row_label} with {column_label}": value
            for (row_label, column_label), value in cells.items()
            if row_label != column_label
        }
    )


def _compute_range(values: dict[str, Any]) -> dict[str, Any]:
    """Return the lowest and highest of `values` with their labels, or None if they are equal."""
    entries = [
        {"label": label, "value": _round_for_caption(value)}
        for label, value in values.items()
        if not pd.isna(value)
    ]
    entries.sort(key=itemgetter("value"))
    if not entries or entries[0]["value"] == entries[-1]["value"]:
        return {"lowest": None, "highest": None}
    return {"lowest": entries[0], "highest": entries[-1]}


def _round_for_caption(number: float) -> float:
    return float(f"{number:.4g}") if abs(number) < 1000 else round(number)
