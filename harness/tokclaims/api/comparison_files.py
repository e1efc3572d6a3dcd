"""The CSV table and SVG plot of a comparison."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from tokclaims.api.outputs import FileKind
from tokclaims.metrics.ranking import ComparisonRow
from tokclaims.report.figures import draw_plot
from tokclaims.report.tables import encode_csv

_TOKENS_TITLE = "Held-out tokens (lower is better)"
_BITS_TITLE = "N-gram bits per byte (lower is better)"
_PLOT = {
    "kind": "lines",
    "x": "thousand_entries",
    "y": ["gap"],
    "series": ["label"],
    "panels": ["measure"],
    "log": "x",
    "y_label": "% above the best",
}


def get_comparison_paths(output_directory: Path, digest: str) -> tuple[Path, Path]:
    """Return the table's and the plot's paths.

    They include the held-out text's `digest`, so that a run on other text does not replace them.
    """
    stem = f"comparison-{digest[:8]}"
    return output_directory / f"{stem}.csv", output_directory / f"{stem}.svg"


def list_comparison_outputs(output_directory: Path, digest: str) -> dict[Path, FileKind]:
    table_path, plot_path = get_comparison_paths(output_directory, digest)
    return {
        table_path: FileKind(
            "a comparison table", partial(_has_signature, b"tokeniser,label,size,")
        ),
        plot_path: FileKind("a comparison plot", partial(_has_signature, _TOKENS_TITLE.encode())),
    }


def _has_signature(signature: bytes, path: Path) -> bool:
    return signature in path.read_bytes()


def build_comparison_files(
    output_directory: Path, rows: Sequence[ComparisonRow], digest: str
) -> dict[Path, bytes]:
    gaps = [(_TOKENS_TITLE, row, row.gap_pct) for row in rows]
    gaps += [(_BITS_TITLE, row, row.ngram_gap_pct) for row in rows]
    points = pd.DataFrame(
        {"measure": title, "label": row.label, "thousand_entries": row.size / 1000, "gap": gap}
        for title, row, gap in gaps
        if gap is not None
    )
    table_path, plot_path = get_comparison_paths(output_directory, digest)
    return {
        table_path: encode_csv([flatten_row(row) | {"held_out_digest": digest} for row in rows]),
        plot_path: draw_plot(_PLOT, points, {}),
    }


def flatten_row(row: ComparisonRow) -> dict[str, Any]:
    """Return the CSV and DataFrame columns of `row`, such as `gap_low` and `tokens[code]`."""
    columns: dict[str, Any] = {}
    for name, value in asdict(row).items():
        if name.endswith("_interval"):
            prefix = name.removesuffix("_interval")
            columns[f"{prefix}_low"], columns[f"{prefix}_high"] = value or (None, None)
        elif name == "parts":
            for label, rates in value.items():
                columns |= {f"{rate_name}[{label}]": rate for rate_name, rate in rates.items()}
        else:
            columns[name] = value
    return columns
