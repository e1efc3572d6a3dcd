"""`tokclaims compare`."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from tokclaims.api.comparison import (
    NGRAM_ORDER,
    ComparisonRequest,
    ComparisonResult,
    compare_methods,
)
from tokclaims.api.comparison_files import get_comparison_paths
from tokclaims.api.corpus_arguments import parse_labelled_paths
from tokclaims.api.loading import load_tokenisers
from tokclaims.data.pretokens.config import PreTokeniserConfig
from tokclaims.data.readers.options import ReaderOptions
from tokclaims.formatting import format_cell, format_table
from tokclaims.metrics.intervals import MIN_RESAMPLING_UNITS, RESAMPLE_COUNT
from tokclaims.metrics.ranking import ComparisonRow, TextRates, is_significant_gap
from tokclaims.tokenisers.recipes import Target


def run_compare_command(
    *,
    corpus: Sequence[str],
    vocab_sizes: Sequence[int],
    output: Path,
    external_tokenisers: Sequence[str],
    fetch: bool,
    as_json: bool,
    methods: Sequence[str],
    held_out: Sequence[str],
    pretokeniser_config: PreTokeniserConfig,
    reader_options: ReaderOptions,
    target: Target | None,
) -> str:
    request = ComparisonRequest(
        corpus=parse_labelled_paths(corpus),
        held_out=parse_labelled_paths(held_out),
        vocab_sizes=vocab_sizes,
        methods=methods,
        external_tokenisers=load_tokenisers(external_tokenisers, fetch),
        pretokeniser_config=pretokeniser_config,
        reader_options=reader_options,
        target=target,
        output_directory=output,
    )
    result = compare_methods(request)
    if as_json:
        return json.dumps(asdict(result), indent=2)
    table_path, plot_path = get_comparison_paths(output, result.held_out_digest)
    paragraphs = [
        _format_split_summary(result),
        _format_ranking_table(result.rows),
        _format_parts_table(result),
        _format_notes(result, has_external_tokenisers=bool(external_tokenisers)),
        format_cell(f"Wrote {output}/METHOD-SIZE/, {table_path} and {plot_path.name}."),
        _format_picks(result.rows),
    ]
    return "\n\n".join(filter(None, paragraphs))


def _get_unit_name(result: ComparisonResult) -> str:
    return "passages" if result.in_passages else "documents"


def _is_ranked_but_ineligible(row: ComparisonRow) -> bool:
    return row.rank is not None and not row.eligible


def _format_split_summary(result: ComparisonResult) -> str:
    units = (
        f"in {result.units:,} distinct {_get_unit_name(result)}" if result.units else "as counts"
    )
    lines = [
        f"Trained on {result.train_bytes:,} bytes. "
        f"Held out: {result.held_out_bytes:,} bytes, {units}."
    ]
    if result.removed_bytes:
        lines.append(
            f"Removed from the held-out text: {result.removed_bytes:,} bytes that are also "
            "trained on, as whole documents or as passages."
        )
    return "\n".join(lines)


def _deduplicate_rows(rows: list[ComparisonRow]) -> list[ComparisonRow]:
    """Keep one row for each --with file, which has one at every size: the ranked, or the last."""
    ranked_keys = {(row.tokeniser, row.size) for row in rows if row.rank}
    unranked_rows = {(row.tokeniser, row.size): row for row in rows if not row.rank}
    return [
        *(row for row in rows if row.rank),
        *(row for key, row in unranked_rows.items() if key not in ranked_keys),
    ]


def _format_gap(gap_pct: float | None, interval: tuple[float, float] | None) -> str:
    bounds = " [{:+.2f}, {:+.2f}]".format(*interval) if interval else ""
    return f"{gap_pct:+.2f}%{bounds}" if gap_pct else "best"


def _format_decimal(value: float | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}f}"


def _format_ranking_table(rows: list[ComparisonRow]) -> str:
    rows = _deduplicate_rows(rows)
    columns: dict[str, Sequence[object]] = {
        "tokeniser": [row.label for row in rows],
        "size": [row.size for row in rows],
        "tokens": [row.tokens for row in rows],
        "bytes/token": [_format_decimal(row.bytes_per_token, 3) for row in rows],
        "tokens over the best": [
            _format_gap(row.gap_pct, row.gap_interval) if row.rank else "not ranked" for row in rows
        ],
        "n-gram bits/byte": [_format_decimal(row.ngram_bits_per_byte, 4) for row in rows],
        "bits over the best": [
            _format_gap(row.ngram_gap_pct, row.ngram_gap_interval) if row.ngram_rank else ""
            for row in rows
        ],
        "note": ["not eligible" if _is_ranked_but_ineligible(row) else "" for row in rows],
        "not lossless": ["" if row.lossless else f"{row.lost_pct:.3g}% lost" for row in rows],
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    return format_table(list(columns), list(zip(*columns.values(), strict=True)))


def _format_rates(rates: TextRates) -> str:
    bits = f" ({rates.ngram_bits_per_byte:.3f})" if rates.ngram_bits_per_byte else ""
    return _format_decimal(rates.bytes_per_token, 3) + bits


def _format_parts_table(result: ComparisonResult) -> str:
    if not result.parts:
        return ""
    cells = [
        [row.label, row.size, *map(_format_rates, row.parts.values())]
        for row in _deduplicate_rows(result.rows)
    ]
    sizes = ", ".join(f"{format_cell(label)} {size:,}" for label, size in result.parts.items())
    title = f"Bytes/token (and n-gram bits/byte) in each part. Held-out bytes: {sizes}."
    table = format_table(["tokeniser", "size", *map(format_cell, result.parts)], cells)
    return f"{title}\n{table}"


def _format_notes(result: ComparisonResult, has_external_tokenisers: bool) -> str:
    lines = ["Fewer tokens and fewer bits are better. Each size is ranked by itself."]
    if result.units >= MIN_RESAMPLING_UNITS:
        lines.append(
            f"Brackets are 95% intervals, from {RESAMPLE_COUNT:,} resamples of the "
            f"{_get_unit_name(result)}."
        )
    else:
        cause = "There is too little held-out text for" if result.units else "Counts give no"
        lines.append(f"{cause} intervals, so small gaps may be chance.")
    if result.ngram_bytes:
        lines.append(
            f"Bits are those of a {NGRAM_ORDER}-gram model of {result.ngram_bytes:,} bytes of "
            "training text.\nThey are evidence on model quality, but a neural model may disagree."
        )
    else:
        lines.append("Counts cannot train or test a model, so this ranks compression alone.")
    if has_external_tokenisers:
        lines.append("A file given with --with may have been trained on the held-out text.")
        lines.append("It is not ranked if it is of another size, or is not lossless.")
    if any(map(_is_ranked_but_ineligible, result.rows)):
        lines.append(
            "It is eligible as the best or the pick only with --held-out: give text that it has "
            "not seen."
        )
    return "\n".join(lines)


def _format_picks(rows: list[ComparisonRow]) -> str:
    """Return one line for each vocabulary size, the largest last."""
    lines = []
    for pick in (row for row in rows if row.pick):
        eligible_rows = [row for row in rows if row.eligible and row.compared_at == pick.size]
        reason = _explain_pick(pick, eligible_rows)
        if len(eligible_rows) > 1 and any(map(_is_ranked_but_ineligible, rows)):
            reason = f"of those eligible, {reason}"
        lines.append(f"At {pick.size:,} entries, pick {format_cell(pick.label)}: {reason}.")
    return "\n".join(lines)


def _explain_pick(pick: ComparisonRow, eligible_rows: list[ComparisonRow]) -> str:
    """Return why `pick` was chosen among `eligible_rows`, which are sorted by tokens."""
    if len(eligible_rows) == 1:
        return "nothing else is eligible"
    first, second, *_ = eligible_rows
    if pick is not first:
        return (
            f"{format_cell(first.label)} gives the fewest tokens, but saves only "
            f"{pick.gap_pct:.2f}% of them for {first.ngram_gap_pct:.2f}% more n-gram bits"
        )
    caveat = "" if is_significant_gap(second.gap_interval) else ", which may be chance"
    reason = (
        f"it gives the fewest tokens ({format_cell(second.label)} gives "
        f"{second.gap_pct:.2f}% more{caveat})"
    )
    if pick.ngram_rank is None:
        return reason
    if not pick.ngram_gap_pct:
        return f"{reason} and the fewest n-gram bits"
    if is_significant_gap(pick.ngram_gap_interval):
        return f"{reason}, for {pick.ngram_gap_pct:.2f}% more n-gram bits than the best"
    return f"{reason}, and no other gives significantly fewer n-gram bits"
