"""Is the gap in the authors' own 128k files mostly common words that the top-down files lack?

We swap entries that a top-down file does not use for the whole words that would save most tokens.
As a control, the bottom-up file gains as many words of its own and loses nothing. At least half of
each gap should close. We set that limit after a pilot on the same documents, so it is exploratory.
"""

from claims.judging import if_released_is_judged, needs_if_released, require_released_files
from fixtures.cases import each, needs
from tokclaims.analysis import released_seeds
from tokclaims.analysis.released_seeds import SWAP_CURVE_SPECS
from tokclaims.study.results import StudyResults
from tokclaims.study.swapped import SwapCurveSpec
from tokclaims.verdicts import AtLeast, Check, Claim, Evidence, Plot, View, expect, reported

CLAIM = Claim(
    "seed-in-released-files",
    "In the authors' own files, the gap is mostly common words that top-down lacks",
    kind="question",
    source="Ours, prompted by a pilot on the same documents",
    partly_from=1,
    order=9,
)
SWAP_PLOT = Plot(
    "swaps",
    "The released top-down files' extra tokens over the bottom-up ones, as unused entries are "
    "swapped for common words. Lower is better for top-down. Dotted lines are the gaps before any "
    "swap. The control is the change in the bottom-up file's tokens when it gains as many words.",
    kind="lines",
    x="swaps",
    y=["gap", "control"],
    levels=["original_gap"],
    series=["top_down"],
    log="x",
    y_label="excess tokens, %",
)
NGRAM_PLOT = Plot(
    "swapped-ngram-differences",
    "Each top-down file minus the released bottom-up file with its objective, in held-out bits per "
    "byte, with its 95% interval over documents. Right of zero, bottom-up is better.",
    kind="intervals",
    x="top_down",
    y=["mean", "low", "high"],
    panels=["model"],
    y_label="bits per byte",
)
HIGHLIGHT_TEMPLATE = (
    "Swapping {swaps:,} entries takes {top_down}'s gap from {original_gap:.1f}% to {gap:.1f}%."
)


@each(lambda _: SWAP_CURVE_SPECS)
@expect(AtLeast("50", unit="%"))
def test_swaps_close(case: SwapCurveSpec, released: StudyResults, check: Check) -> None:
    require_released_files(released.study.profile)
    check(*released_seeds.compute_closed_share(released, case))


@needs(lambda _: SWAP_CURVE_SPECS)
@reported
def test_curve(released: StudyResults, evidence: Evidence) -> None:
    title = "The gap after each number of swaps, and the change in the control, in percent"
    for spec in reversed(SWAP_CURVE_SPECS):
        table = released_seeds.build_swap_table(released, spec)
        evidence.table("swaps", title, table, plot=SWAP_PLOT)
        for row in table.tail(1).to_dict("records"):
            evidence.highlight(HIGHLIGHT_TEMPLATE, **row)


@needs(lambda _: released_seeds.list_coverage_audit_specs())
@reported
def test_missing_pretokens(released: StudyResults, evidence: Evidence) -> None:
    title = "The commonest pretokens of the English test text that each top-down file lacks"
    view = View(hide=["lacked_pct", "occurrences"], across="file", values=["word"])
    table = released_seeds.build_released_coverage_table(released)
    evidence.table("lacked", title, table, view=view)


@needs(lambda _: released_seeds.list_ablation_measure_specs())
@reported
def test_seed_ablations(released: StudyResults, evidence: Evidence) -> None:
    title = "The authors' own change of seed, which the paper does not report, on Table 1's windows"
    evidence.table("ablations", title, released_seeds.build_released_ablation_table(released))


@if_released_is_judged
@needs_if_released(released_seeds.list_ngram_pairs)
@reported
def test_ngrams(downstream: StudyResults, evidence: Evidence) -> None:
    title = "Top-down minus bottom-up in bits per byte, with 95% intervals over documents"
    note = "These swaps were chosen on the models' training text, and not on the scored documents."
    table = released_seeds.build_ngram_table(downstream)
    evidence.table("ngrams", title, table, note=note, plot=NGRAM_PLOT)
