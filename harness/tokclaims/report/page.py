"""The tables and figures of a page. Templates add them, and so determine the page's files."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

lazy import pandas as pd

from tokclaims.formatting import format_cell
from tokclaims.report.tables import Row, Table, apply_view, filter_rows
from tokclaims.verdicts.messages import (
    compute_check_distance,
    explain_verdict,
    format_measurement,
    format_outcome,
)
from tokclaims.verdicts.summaries import count_outcomes, group_claims_by_kind
lazy from tokclaims.report.captions import compute_caption_values
lazy from tokclaims.report.figures import draw_plot

_MISSED_MARK = "✗"
_OUTCOME_ORDER = ["missed", "held", "untested"]


class Figure(NamedTuple):
    path: str
    caption: str
    caption_values: Row  # from `compute_caption_values`


class PageBuilder:
    def __init__(self, report: Row) -> None:
        self.claims = report["claims"]
        self.claims_by_id = {claim["id"]: claim for claim in self.claims}
        self.files: dict[str, bytes] = {}
        self._tables_by_figure_path: dict[str, Row] = {}
        self._panel_tables: dict[str, Row] = {}
        self._tables: dict[str, Table] = {}
        self._colour_indices: dict[str, int] = {}

    def add_table(self, name: str, title: str, rows: Sequence[Row], **options: Any) -> Table:
        """Add `rows` as tables/`name`.csv. `options` are the keyword arguments of `Table`."""
        if name not in self._tables:  # the Markdown and HTML pages add the same tables
            options.setdefault("displayed_rows", rows)
            self._tables[name] = table = Table(name, title, rows, **options)
            self.files[table.path] = table.to_csv()
        return self._tables[name]

    def add_verdict_table(self) -> Table:
        rows = [
            {key: claim[key] for key in ("id", "statement", "verdict", "earlier")}
            | {"kind": claim.get("kind", "finding"), "reason": explain_verdict(claim)}
            | count_outcomes(claim)._asdict()
            | {"boundary": claim["boundary"]}
            for group in group_claims_by_kind(self.claims)
            for claim in group.claims
        ]
        return self.add_table("verdicts", "Verdicts", rows)

    def add_check_table(self, claim: Row) -> Table:
        """Add the checks of `claim`. The page lists the misses first."""
        counts = count_outcomes(claim)
        ordered = sorted(claim["checks"], key=lambda check: _OUTCOME_ORDER.index(check["outcome"]))
        return self.add_table(
            f"{claim['id']}-checks",
            f"Checks: {counts.held} held, {counts.missed} missed, {counts.untested} untested",
            list(map(_build_csv_row, claim["checks"])),
            displayed_rows=list(map(_build_page_row, ordered)),
            keep_constant_columns=True,
            missed_row_count=counts.missed,
        )

    def add_all_checks_table(self) -> Table:
        """Add the checks of every claim. The page lists only the misses."""
        checks = [(claim["id"], check) for claim in self.claims for check in claim["checks"]]
        rows = [{"claim": name} | _build_csv_row(check) for name, check in checks]
        missed = [
            _build_page_row(check) | {"check": f"{name}: {check['id']}", "note": ""}
            for name, check in checks
            if check["outcome"] == "missed"
        ]
        title = f"The {len(missed)} checks that missed" if missed[1:] else "The check that missed"
        return self.add_table(
            "checks",
            title,
            rows,
            displayed_rows=missed,
            keep_constant_columns=True,
            missed_row_count=len(missed),
        )

    def add_side_table(self, claim: Row, side_table: Row) -> Table:
        name = f"{claim['id']}-{side_table['name']}"
        if name in self._tables:
            return self._tables[name]  # avoids pivoting again for the second page format
        rows = side_table["rows"]
        displayed_rows = apply_view(rows, side_table.get("view", {}))
        return self.add_table(name, side_table["title"], rows, displayed_rows=displayed_rows)

    def build_inline_table(self, title: str, rows: Sequence[Row]) -> Table:
        """Build a table that is part of the prose, and has no CSV file."""
        return Table("", title, rows, displayed_rows=rows, keep_constant_columns=True)

    def add_settings_table(self, name: str, title: str, columns: Mapping[str, Row]) -> Table:
        """Add a table with a column for each of `columns`, and a row for each nested setting."""
        frame = pd.json_normalize(
            [{"setting": key} | dict(settings) for key, settings in columns.items()]
        )
        transposed = (
            frame.set_index("setting").map(_format_setting, na_action="ignore").T.fillna("")
        )
        return self.add_table(
            name, title, transposed.reset_index(names="setting").to_dict("records")
        )

    def add_figure(self, claim: Row, side_table: Row) -> Figure | None:
        """Add the figure of `side_table`. Return None if it has no plot, or no rows to plot.

        Raise `ValueError` if another table's plot has the same name.
        """
        if not (plot := side_table.get("plot")):
            return None
        points = pd.DataFrame(filter_rows(side_table["rows"], plot["where"]), dtype=object)
        if points.empty or (points := points.dropna(subset=[plot["x"], *plot["y"][:1]])).empty:
            return None
        if (
            self._tables_by_figure_path.setdefault(
                path := f"figures/{plot['name']}.svg", side_table
            )
            is not side_table
        ):
            raise ValueError(f"{claim['id']}: another plot is named {plot['name']!r} too")
        if path not in self.files:
            self.files[path] = draw_plot(plot, points, self._colour_indices)
        return Figure(path, plot["caption"], compute_caption_values(plot, points))

    def add_last_panel_figure(self, claim: Row, side_table: Row) -> Figure | None:
        """Add one panel of the figure of `side_table`.

        For panels by "vocab" and "text", it is the last vocabulary size on the first text.
        """
        plot = side_table["plot"]
        rows = filter_rows(side_table["rows"], plot["where"])
        if not (rows and plot["panels"]):
            return self.add_figure(claim, side_table)
        rows = [row for row in rows if row[plot["panels"][-1]] == rows[0][plot["panels"][-1]]]
        where = plot["where"] | {key: rows[-1][key] for key in plot["panels"]}
        name = plot["name"] + "-main"
        panel_table = self._panel_tables.setdefault(
            name, {**side_table, "plot": plot | {"name": name, "where": where}}
        )
        return self.add_figure(claim, panel_table)


def _build_csv_row(check: Row) -> dict[str, Any]:
    return (
        {key: check.get(key) for key in ("id", "outcome", "miss", "measured")}
        | dict(zip(("low", "high"), check["interval"] or (None, None), strict=True))
        | {key: check[key] for key in ("expected", "accepted", "detail", "reason")}
        | {"unit": check["unit"], "distance": compute_check_distance(check)}
    )


def _build_page_row(check: Row) -> dict[str, Any]:
    is_missed = check["outcome"] == "missed"
    return {
        "check": check["id"],
        "outcome": (_MISSED_MARK + " " if is_missed else "") + format_outcome(check),
        "measured": format_measurement(check),
        "printed": (check.get("declared") or {}).get("printed"),
        "accepted": check["accepted"],
        "note": "; ".join(filter(None, [check["detail"], check["reason"] if is_missed else ""])),
    }


def _format_setting(value: object) -> str:
    return ", ".join(map(str, value)) if isinstance(value, list) else format_cell(value)
