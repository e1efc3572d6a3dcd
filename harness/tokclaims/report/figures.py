"""Drawing a claim's `Plot`. Figures are narrow enough for a phone, and legible in grey."""

import io
import re
import warnings
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from tokclaims.formatting import format_cell
from tokclaims.report.tables import Row, format_heading

_STYLE = {
    "svg.hashsalt": "tokclaims",
    "svg.fonttype": "none",
    "text.parse_math": False,  # a corpus may be named "$x$"
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#a8508a", "#8a6d00", "#444444"]
_MARKERS = "o^sDvP"
_DASHES = ["-", "--", ":", "-."]
_REFERENCE_LINE_STYLE = {"color": "0.45", "linewidth": 0.8, "zorder": 0}
_WIDTH_INCHES = 5.0
_CLIP_PATH = re.compile(rb'(?:(?<=url\(#)|(?<=<clipPath id="))p[0-9a-f]{10}')


def draw_plot(plot: Row, points: pd.DataFrame, colour_indices: dict[str, int]) -> bytes:
    """Draw `points` as `plot` specifies, and return deterministic SVG.

    `colour_indices` maps series labels to colours. It is updated in place, so that a series has one
    colour in all figures.
    """
    groups = _group_points(points, plot["panels"])
    height = {"lines": 2.2 if groups[1:] else 2.8, "points": 3.3, "matrix": 3.2}.get(plot["kind"])
    heights = [height or 0.26 * len(group) + 0.7 for _, group in groups]
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts draw the text
        figure = Figure((_WIDTH_INCHES, sum(heights) + 0.7), layout="constrained")
        svg = io.BytesIO()
        panels = figure.subplots(len(groups), squeeze=False, height_ratios=heights)[:, 0]
        for panel, (key, group) in zip(panels, groups, strict=True):
            title = format_label(key)
            panel.set_title(title if len(title) <= 44 else title[:43] + "…")
            if plot["kind"] in ("lines", "points"):
                _draw_series(panel, plot, group, colour_indices=colour_indices)
            else:
                {"intervals": _draw_intervals, "matrix": _draw_matrix}[plot["kind"]](
                    panel, plot, group
                )
        lines = [line for panel in panels for line in panel.get_legend_handles_labels()[0]]
        legend = {line.get_label(): line for line in lines}
        if legend:
            figure.legend(legend.values(), legend, loc="outside upper center", ncols=2, fontsize=9)
            figure.set_figheight(figure.get_figheight() + 0.3 * max(len(legend) - 6, 0))
        empty_metadata = dict.fromkeys(["Date", "Creator", "Type", "Format"])
        figure.savefig(svg, format="svg", metadata=empty_metadata)
    # Clip paths are named by a hash of their corners, whose last bits vary from run to run.
    names: dict[bytes, bytes] = {}
    return _CLIP_PATH.sub(
        lambda match: names.setdefault(match[0], b"clip%d" % len(names)), svg.getvalue()
    )


def _draw_series(
    panel: Any, plot: Row, points: pd.DataFrame, colour_indices: dict[str, int]
) -> None:
    used_colours: list[int] = []
    for key, group in _group_points(points, plot["series"]):
        colour = colour_indices.setdefault(format_label(key[:1]), len(colour_indices)) % len(
            _COLOURS
        )
        for y in plot["y"]:
            variant = used_colours.count(colour)
            used_colours.append(colour)
            panel.plot(
                *(group[column].astype(float) for column in (plot["x"], y)),
                label=format_label([*key, format_heading(y) if plot["y"][1:] else ""]),
                linestyle=_DASHES[variant % len(_DASHES)] if plot["kind"] == "lines" else "",
                markerfacecolor="white" if variant else None,
                markersize=4 if plot["kind"] == "lines" else 7,
                linewidth=1,
                color=_COLOURS[colour],
                marker=_MARKERS[colour],
            )
        for column in plot.get("levels", ()):
            for level in group[column].dropna().unique():
                label = format_label([*key, format_heading(column)])
                panel.axhline(level, label=label, color=_COLOURS[colour], linestyle=":")
    for name in plot["log"]:
        panel.set(**{f"{name}scale": "log"})
        getattr(panel, f"{name}axis").set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    panel.minorticks_off()
    if len(x_values := points[plot["x"]].astype(float).unique()) <= 5 and plot["kind"] == "lines":
        panel.set_xticks(x_values, [f"{float(f'{x:.3g}'):,g}" for x in x_values])
    if plot["kind"] == "points":
        limits = [*panel.get_xlim(), *panel.get_ylim()]
        panel.plot(*[(min(limits), max(limits))] * 2, **_REFERENCE_LINE_STYLE)
    elif panel.get_ylim()[0] < 0:
        panel.axhline(0, **_REFERENCE_LINE_STYLE)
    panel.set(
        xlabel=format_heading(plot["x"]), ylabel=plot["y_label"] or format_heading(plot["y"][0])
    )


def _draw_intervals(panel: Any, plot: Row, points: pd.DataFrame) -> None:
    for index, (mean, low, high) in enumerate(points[plot["y"]].astype(float).to_numpy()):
        panel.hlines(index, low, high, color="#0072b2")
        panel.plot(mean, index, "o", color="#0072b2", mfc=None if low * high > 0 else "white")
    panel.axvline(0, **_REFERENCE_LINE_STYLE)
    panel.set_yticks(range(len(points)), points[plot["x"]].map(format_cell), fontsize=9)
    panel.set(ylim=(len(points) - 0.4, -0.6), xlabel=plot["y_label"])
    panel.xaxis.set_major_locator(MaxNLocator(4))


def _draw_matrix(panel: Any, plot: Row, points: pd.DataFrame) -> None:
    values = points.drop(columns=[*plot["panels"], *plot["where"]]).set_index(plot["x"])
    panel.pcolormesh(values.astype(float), cmap="Blues", vmin=0, vmax=100, edgecolors="white")
    for y, row in enumerate(values.to_numpy()):
        for x, value in enumerate(row):
            colour = "white" if value > 62 else "black"
            panel.text(x + 0.5, y + 0.5, f"{value:.1f}", ha="center", va="center", color=colour)
    column_centres = [n + 0.5 for n in range(values.shape[1])]
    panel.set_xticks(column_centres, list(values), rotation=30, ha="right")
    panel.set_yticks([n + 0.5 for n in range(len(values))], values.index)
    panel.invert_yaxis()
    panel.spines[:].set_visible(False)


def _group_points(points: pd.DataFrame, keys: list[str]) -> list[tuple[Any, pd.DataFrame]]:
    return list(points.groupby(keys, sort=False, dropna=False)) if keys else [((), points)]


def format_label(parts: Any) -> str:
    return ", ".join(filter(None, map(format_cell, parts)))
