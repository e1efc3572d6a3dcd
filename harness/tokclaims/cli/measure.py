"""`tokclaims measure`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokclaims.api.loading import load_tokenisers
from tokclaims.api.measurement import measure_tokenisers
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.formatting import format_table

_LEGEND = {
    "size": "entries in the vocabulary",
    "tokens": "in all of the text; fewer is better",
    "log_likelihood_bits": "the cost of coding each token by its frequency; lower is better",
    "entropy": "that cost, in bits a token",
    "zipf_alpha": "how steeply a token's count falls with its rank",
    "bytes_per_token": "higher is better",
    "token_length": "the mean length of an entry, in stored characters",
    "utilisation_pct": "the share of entries that occur in the text",
    "coverage50": "the fewest entries that make up half of the tokens",
    "lossless": "whether decoding reproduces the text",
    "lost_pct": "the share of the text that is dropped or made unknown",
}


def run_measure_command(
    *,
    tokenisers: Sequence[str],
    corpus: Sequence[Path],
    fetch: bool,
    as_json: bool,
    reader_options: ReaderOptions,
) -> tuple[str, list[str]]:
    """Return the output, and the error of each tokeniser that could not be measured."""
    rows = measure_tokenisers(load_tokenisers(tokenisers, fetch), corpus, reader_options)
    output = json.dumps(rows, indent=2) if as_json else _format_table_with_legend(rows)
    return output, [row["error"] for row in rows if "error" in row]


def _format_table_with_legend(rows: list[dict[str, Any]]) -> str:
    table = format_table(
        ["tokeniser", *_LEGEND], [[row[key] for key in ("label", *_LEGEND)] for row in rows]
    )
    legend = [f"{key:20} {description}" for key, description in _LEGEND.items()]
    return "\n".join([table, "", *legend])
