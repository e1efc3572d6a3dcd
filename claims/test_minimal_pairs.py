"""A model is shown pairs of sentences, one grammatical and one not, and should prefer the first.
The paper finds neither search consistently ahead at this. We score sentences as its code does:
summed, with the first token unscored.
"""

from dataclasses import dataclass

import pytest

from fixtures.cases import needs
from tokclaims.analysis import minimal_pairs
from tokclaims.study.results import StudyResults
from tokclaims.verdicts import Check, Claim, Evidence, Measurement, View, expect, reported
from tokclaims.verdicts.rules import Rule, Within

CLAIM = Claim(
    "minimal-pairs",
    "Grammaticality shows no consistent ordering by search",
    source="Section 7.2, Tables 2 and 3",
    order=6,
    earlier="Could not test",
)


@dataclass(frozen=True)
class NoConsistentWinner(Rule):
    """Judges the percentage of comparisons that one search wins unopposed."""

    consistent_from: int = 75
    negligible_points: int = 1
    points_over_unigram: int = 5

    def holds(self, measured: Measurement) -> bool:
        return measured.value < self.consistent_from

    def __str__(self) -> str:
        return f"neither search wins {self.consistent_from}% of the comparisons unopposed"


RULE = NoConsistentWinner(unit="%")


@needs(minimal_pairs.list_scored_arms)
@pytest.mark.parametrize("scale", ["here", "at-paper-scale"])
@expect(RULE, drift=Within(points="25"))  # there are few comparisons, and models use bfloat16
def test_no_consistent_winner(scale: str, downstream: StudyResults, check: Check) -> None:
    if scale != "here":
        downstream.study.require_paper_scale()
    intervals, detail = minimal_pairs.select_eligible_differences(
        downstream, RULE.points_over_unigram
    )
    win_percent = minimal_pairs.compute_unopposed_win_percent(
        intervals, RULE.consistent_from, RULE.negligible_points
    )
    check(win_percent, detail)


@needs(minimal_pairs.list_scored_arms)
@reported
def test_accuracies(downstream: StudyResults, evidence: Evidence) -> None:
    evidence.allow_drift(Within(points="2"))  # rounding can flip a pair whose scores nearly tie
    title = "Bottom-up minus top-down accuracy, in points, with 95% intervals"
    table = minimal_pairs.build_accuracy_difference_table(downstream, RULE.points_over_unigram)
    evidence.table("differences", title, table)
    visible_columns = ["authors", "unigram_model"]
    evidence.table(
        "accuracy",
        "Accuracy in percent, as the authors' code scores and for a unigram model",
        minimal_pairs.build_accuracy_table(downstream),
        note="Chance is 50, and a tie counts as wrong, so a unigram model can score below chance. "
        "The CSV adds accuracy per token (mean) and after an end-of-text token (ours).",
        view=View(hide=["pairs", "mean", "ours"], across="benchmark", values=visible_columns),
    )
