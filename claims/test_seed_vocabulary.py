"""Is it the search, or the seed? We repeat the paper's comparisons from a complete seed vocabulary.
The authors' top-down methods start from a branching seed, in which a word is a candidate only if it
also begins some longer word of the corpus. The complete seed ranks all repeated substrings by their
counts. We chose this question after a first look at part of the same text, so it is exploratory.
"""

import pytest

from claims.shared import (
    TABLE1_CELLS,
    check_bpb,
    check_margin,
    create_difference_plot,
    get_bpb_drift,
    get_bpb_rule,
)
from fixtures.cases import each, needs
from tokclaims.analysis import model_tables, token_gaps
from tokclaims.analysis.bits_per_byte import Comparison, list_arms, list_complete_seed_comparisons
from tokclaims.analysis.orderings import (
    MetricOrdering,
    OverlapOrdering,
    list_bottom_up_orderings,
    list_overlap_orderings,
)
from tokclaims.analysis.tokeniser_sets import get_retrained_set
from tokclaims.study.profile import MAIN, MIX
from tokclaims.study.results import StudyResults
from tokclaims.verdicts import Above, Check, Claim, Evidence, Plot, View, expect, reported

CLAIM = Claim(
    "seed-vocabulary",
    "The search effect survives a complete seed vocabulary",
    kind="question",
    source="Ours, prompted by a pilot on overlapping text",
    partly_from=1,
    order=7,
    headline=True,
)

GAP_PLOT = Plot(
    "seed-vocabulary",
    "Top-down's extra held-out tokens over bottom-up, from the authors' branching seed and from a "
    "complete one, as the training text grows. Above zero, bottom-up is better. Dotted lines are "
    "the paper's own gaps, which are from about 2 billion tokens of FineWeb-Edu.",
    kind="lines",
    x="training_mb",
    y=["branching_gap", "complete_gap"],
    levels=["paper"],
    series=["top_down"],
    panels=["vocab", "text"],
    where={"measure": "tokens"},
    log="x",
    y_label="excess tokens, %",
)
HIGHLIGHT_TEMPLATE = (
    "At {vocab}, replacing the authors' seed by a complete one moves held-out tokens for "
    "{top_down} against {bottom_up} from {branching_gap:+.1f}% to {complete_gap:+.1f}%."
)


@each(lambda profile: list_bottom_up_orderings(get_retrained_set(profile, "complete")))
@expect(Above("0", unit="%"))
def test_bottom_up_wins(case: MetricOrdering, retrained: StudyResults, check: Check) -> None:
    check_margin(case, retrained, check)


@each(lambda profile: list_overlap_orderings(get_retrained_set(profile, "complete")))
@expect(Above("0", unit="points"))
def test_searches_cluster(case: OverlapOrdering, retrained: StudyResults, check: Check) -> None:
    check_margin(case, retrained, check)


@each(list_complete_seed_comparisons)
@expect(get_bpb_rule, drift=get_bpb_drift)
def test_bpb(case: Comparison, downstream: StudyResults, check: Check) -> None:
    check_bpb(case, downstream, check)


@needs(list_arms)
@reported
def test_models(downstream: StudyResults, evidence: Evidence) -> None:
    title = "Top-down from the complete seed minus bottom-up, in bits per byte, with 95% intervals"
    profile = downstream.study.profile
    models = profile.list_trained_models(MAIN, complete_seed=True)
    models += profile.select_judged_ngram_models(MAIN, complete_seed=True)
    table = model_tables.build_difference_table(downstream, models, seed_vocabulary="complete")
    evidence.table(
        "differences", title, table, plot=create_difference_plot("complete-seed-differences")
    )


@needs(token_gaps.list_seed_grid_requirements)
@needs(lambda profile: [token_gaps.list_tie_break_orders(profile, text) for text in (MAIN, MIX)])
@pytest.mark.parametrize("text", [MAIN, MIX])
@reported
def test_gaps(text: str, retrained: StudyResults, evidence: Evidence) -> None:
    title = "Top-down's excess over bottom-up, and their overlap, in percent, under each seed"
    printed = {(cell.column, *cell.row): cell.value for cell in TABLE1_CELLS}
    gaps = token_gaps.build_seed_gap_table(retrained, text, printed)
    note = "The paper's tokenisers saw about 2 billion tokens, so mind the amount of text."
    evidence.table("gaps", title, gaps, note=note, view=View(where=GAP_PLOT.where), plot=GAP_PLOT)
    for row in token_gaps.select_largest_scale_gaps(gaps) if text == MAIN else ():
        evidence.highlight(HIGHLIGHT_TEMPLATE, **row)
    title = "The gap in percent from the complete seed, under each order of breaking ties"
    evidence.table("ties", title, token_gaps.build_tie_break_table(retrained, text))
    title = "Each seed's size, and the share of pretoken occurrences that it lacks"
    evidence.table("seeds", title, token_gaps.build_seed_size_table(retrained, text))
    title = "The commonest pretokens that the branching seed lacks"
    evidence.table("words", title, token_gaps.build_missing_pretoken_table(retrained, text))
