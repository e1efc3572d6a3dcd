"""Tables 1 and 5: measured intrinsic metrics compared with the printed values."""

import math
import statistics
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from tokclaims.analysis.outputs import Rows, wrap_in_dataframe
from tokclaims.analysis.vocabulary_tables import get_method_columns, sort_printable_first
from tokclaims.data.sources.windows import Window
from tokclaims.errors import MissingEvidence, Unavailable
from tokclaims.metrics.intrinsic import Metrics, compute_token_length
from tokclaims.study.evaluation_texts import (
    PAPER_BYTES,
    EvaluationText,
    count_documents,
    get_paper_text,
    list_sources,
)
from tokclaims.study.jobs.results import IntrinsicMetrics
from tokclaims.study.measures import MeasureSpec
from tokclaims.study.profile import MIN_DOCUMENT_COUNT
from tokclaims.study.requirements import TokeniserSource
from tokclaims.study.results import StudyResults
from tokclaims.verdicts import Plot, View

TOTAL_COLUMNS = ("tokens", "log_likelihood_bits")

PAPER_COMPARISON_VIEW = View(across="column", values=["measured", "paper"])


def scale_to_paper_bytes(measured: IntrinsicMetrics, text: EvaluationText) -> dict[str, float]:
    scale = PAPER_BYTES[text] / measured.raw_bytes
    return measured.metrics | {total: measured.metrics[total] * scale for total in TOTAL_COLUMNS}


def measure_released_cell(
    results: StudyResults, spec: MeasureSpec, column: str, printed: str, plot: Plot | None = None
) -> float:
    """Return the metric `column` of `spec`, and add a table row that compares it with `printed`.

    Raises `Unavailable` if the text is absent or not comparable with the paper's. In the latter
    case the row is still added.
    """
    row: dict[str, object] = {**get_method_columns(spec.tokeniser)}
    try:
        measured = results.run_spec(spec)
    except Unavailable:
        if column == "token_length":
            with suppress(Unavailable):
                length = compute_token_length(results.entries(spec.tokeniser))
                title = "Token lengths, which need no text; shown, not judged"
                results.evidence.table(
                    "token-lengths", title, [row | {"paper": printed, "measured": length}]
                )
        raise
    verify_metrics(
        measured.metrics,
        measured.counts,
        entries=results.entries(spec.tokeniser),
        raw_bytes=measured.raw_bytes,
    )
    value = scale_to_paper_bytes(measured, spec.text)[column]
    comparison_row = row | {"column": column, "paper": printed, "measured": value}
    title = "The released tokenisers beside the printed values"
    results.evidence.table(
        "released", title, [comparison_row], view=PAPER_COMPARISON_VIEW, plot=plot
    )
    if measured.dropped:
        row |= _get_dropped_columns(measured)
        results.evidence.table("dropped", "Bytes that a released file silently drops", [row])
    _require_comparable_text(results, spec.text)
    return value


def _get_dropped_columns(measured: IntrinsicMetrics) -> dict[str, object]:
    return {
        "bytes": ", ".join(map(repr, sort_printable_first(measured.dropped))),
        "occurrences": sum(measured.dropped.values()),
    }


@wrap_in_dataframe
def build_dropped_table(results: StudyResults, tokenisers: Sequence[TokeniserSource]) -> Rows:
    """Yield a row for each of `tokenisers` that drops characters of the held-out text."""
    for tokeniser in tokenisers:
        with suppress(Unavailable):  # the table of measures lists the absent files
            if (measured := results.measured(tokeniser, "held out")).dropped:
                yield get_method_columns(tokeniser) | _get_dropped_columns(measured)


def _require_comparable_text(results: StudyResults, text: EvaluationText) -> None:
    if text not in ("windows", "full size"):  # the union is always the authors' own test sets
        return
    sources = list_sources(results.study.profile, text)
    profile = "replication-short" if text == "windows" else "standard-short"
    if any(isinstance(source, Window) and source.source != "fineweb-edu" for source in sources):
        raise MissingEvidence("FineWeb-Edu as the test text", profile=profile)
    document_count = count_documents(get_paper_text(results.study, text))
    if document_count < MIN_DOCUMENT_COUNT:
        needs = f"{MIN_DOCUMENT_COUNT:,} FineWeb-Edu documents, not {document_count:,}"
        raise MissingEvidence(needs, profile=profile)


@wrap_in_dataframe
def build_utilisation_table(results: StudyResults, printed: Mapping[MeasureSpec, str]) -> Rows:
    """Yield each file's utilisation on a share of the test text, with its `printed` value."""
    for spec, printed_value in printed.items():
        with results.evidence.omitting(spec.tokeniser):
            measured = results.run_spec(spec)
            yield get_method_columns(spec.tokeniser) | {
                "test_mb": measured.raw_bytes / 1e6,
                "utilisation_pct": measured.metrics["utilisation_pct"],
                "paper": float(printed_value),
            }


@wrap_in_dataframe
def build_held_out_table(
    results: StudyResults,
    tokenisers: Sequence[TokeniserSource],
    printed: Mapping[tuple[str, ...], str],
) -> Rows:
    """Yield each metric of `tokenisers` on the held-out text, with totals scaled to the paper's.

    `printed` is keyed by (vocabulary, tokeniser, column).
    """
    for tokeniser in tokenisers:
        with results.evidence.omitting(f"{tokeniser} at {tokeniser.vocab_label}"):
            measured = results.measured(tokeniser, "held out")
            verify_metrics(
                measured.metrics,
                measured.counts,
                entries=results.entries(tokeniser),
                raw_bytes=measured.raw_bytes,
            )
            row = get_method_columns(tokeniser)
            for column, value in scale_to_paper_bytes(measured, "windows").items():
                printed_value = printed.get((row["vocab"], row["tokeniser"], column))
                yield row | {"column": column, "paper": printed_value, "measured": value}


def verify_metrics(
    metrics: Metrics, counts: np.ndarray, entries: Sequence[str], raw_bytes: int
) -> None:
    """Recompute Table 1's `metrics` from the token `counts` with different formulas and no numpy.

    Raises `ArithmeticError` on a mismatch, which is a bug and never a verdict.
    """
    ranked_counts = sorted(filter(None, counts.tolist()), reverse=True)
    token_count = sum(ranked_counts)
    nats = math.fsum(count * math.log1p((token_count - count) / count) for count in ranked_counts)
    bits = nats / math.log(2)
    log_ranks = [math.log10(index + 1) for index in range(len(ranked_counts))]
    log_counts = [math.log10(count) for count in ranked_counts]
    alpha = -statistics.linear_regression(log_ranks, log_counts).slope if len(log_ranks) > 1 else 0
    uncovered_count = token_count
    coverage = 0
    while 2 * uncovered_count > token_count:
        uncovered_count -= ranked_counts[coverage]
        coverage += 1
    recomputed = {
        "tokens": token_count,
        "log_likelihood_bits": bits,
        "entropy": bits / token_count,
        "zipf_alpha": alpha,
        "bytes_per_token": raw_bytes / token_count,
        "token_length": statistics.fmean(len(entry) for entry in entries),
        "utilisation_pct": 100 - 100 * counts.tolist().count(0) / len(counts),
        "coverage50": coverage,
    }
    for column, expected in recomputed.items():
        if not math.isclose(metrics[column], expected, rel_tol=1e-9, abs_tol=1e-9):
            raise ArithmeticError(f"{column} is {metrics[column]}, but recomputes to {expected}")
