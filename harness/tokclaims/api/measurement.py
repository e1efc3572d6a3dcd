"""Compute the paper's intrinsic measures for any tokenisers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokclaims.api.loading import LoadedTokeniser
from tokclaims.api.progress import create_progress_bar, iter_with_progress, log_reader_warnings
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.data.readers.stream import CorpusFiles
from tokclaims.errors import InputError
from tokclaims.formatting import format_cell
from tokclaims.metrics.corpus_counts import CorpusCountCache
from tokclaims.metrics.intrinsic import compute_intrinsic_metrics
from tokclaims.metrics.roundtrip import MAX_LOST_PERCENT
from tokclaims.metrics.token_counts import EncodingError
from tokclaims.tokenisers.tokeniser_file import TokeniserFile


def measure_tokenisers(
    tokenisers: Sequence[LoadedTokeniser], corpus: Sequence[Path], reader_options: ReaderOptions
) -> list[dict[str, Any]]:
    """Return one row for each of `tokenisers`.

    The row of one that loses too much of `corpus` has None for each measure, and an `error`.
    Raise `InputError` if that leaves nothing measured.
    """
    files = CorpusFiles.from_paths(corpus, reader_options)
    count_cache = CorpusCountCache(lambda: iter_with_progress(files.train))
    rows: list[dict[str, Any]] = []
    with create_progress_bar("Measuring") as update_progress:
        for file, label, _ in tokenisers:
            update_progress(len(rows), len(tokenisers))
            identity = {"tokeniser": file.name, "label": label, "size": len(file.token_to_id)}
            rows.append(identity | _measure_tokeniser(file, count_cache))
    log_reader_warnings(files)
    measured_row = next((row for row in rows if "error" not in row), {})
    if rows and not measured_row:
        raise InputError("\n".join(row["error"] for row in rows))
    return [dict.fromkeys(measured_row) | row for row in rows]


def _measure_tokeniser(file: TokeniserFile, count_cache: CorpusCountCache) -> dict[str, Any]:
    try:
        usage = count_cache.count_tokens(file)
    except EncodingError as error:
        return {"lossless": False, "error": str(error)}
    lost_percent = usage.round_trip_errors.compute_lost_percent(usage.raw_bytes)
    loss_columns = {"lossless": usage.round_trip_errors.is_lossless, "lost_pct": lost_percent}
    if lost_percent > MAX_LOST_PERCENT:
        cause = (
            f"drops or makes unknown {lost_percent:.3g}% of this text, so its counts would "
            f"mislead: {usage.round_trip_errors}. Use a tokeniser that holds all 256 bytes."
        )
    elif not usage.counts.any():
        cause = "gives no tokens for this text, which may be blank."
    else:
        return compute_intrinsic_metrics(usage.counts, file.entries, usage.raw_bytes) | loss_columns
    return loss_columns | {"error": f"{format_cell(file.name)}: {cause}"}
