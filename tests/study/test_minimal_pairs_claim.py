"""The judging of `minimal-pairs`, on fake counts of correct pairs."""

import numpy as np
import pytest

from claims import test_minimal_pairs as claim
from fixtures.study import PROFILE_DIRECTORY
from tokclaims.errors import Unavailable
from tokclaims.study.arguments import Options
from tokclaims.study.results import StudyResults
from tokclaims.study.study_run import StudyRun
from tokclaims.verdicts import Check, Evidence

PARADIGMS = 20
NOISE = np.tile([20, -20], PARADIGMS // 2)


def judge_claim(bottom_up, unigram=50):
    """Top-down gets 70 of each paradigm's 100 pairs right. There are 14 comparisons: two pairs of
    tokenisers, on BLiMP alone and on six benchmarks of the mix."""

    def create_counts(correct):
        correct = np.broadcast_to(correct, PARADIGMS)
        return dict.fromkeys(["authors", "mean", "ours"], correct) | {
            "pairs": np.full(PARADIGMS, 100)
        }

    class FakeResults(StudyResults):
        def right_pairs(self, arm, seed, benchmark):
            return create_counts(
                70 if arm.tokeniser.recipe.search == "top-down" else bottom_up(benchmark)
            )

        def count_baseline_pairs(self, arm, benchmark):
            return create_counts(unigram)

    check = Check(claim.RULE)
    claim.test_no_consistent_winner(
        "here", FakeResults(StudyRun(Options("standard"), PROFILE_DIRECTORY), Evidence()), check
    )
    return check.finding["outcome"], check.finding["measured"]


def test_one_search_that_wins_three_quarters_unopposed_is_a_miss():
    assert judge_claim(lambda _: 75) == judge_claim(lambda _: 65) == ("missed", 100)
    result = judge_claim(lambda benchmark: 70 + NOISE if benchmark[1] == "cmn" else 75)
    assert result == ("missed", pytest.approx(100 * 12 / 14))


def test_a_win_for_each_search_or_no_difference_holds():
    assert judge_claim(lambda benchmark: 65 if benchmark[1] == "cmn" else 75) == ("held", 0)
    assert judge_claim(lambda _: 71) == ("held", 0)


def test_wide_intervals_leave_it_untested():
    with pytest.raises(Unavailable, match="of 14 comparisons, bottom-up wins 4 and top-down 0"):
        judge_claim(lambda benchmark: 75 if benchmark[0] == "blimp" else 70 + NOISE)


def test_a_benchmark_counts_only_five_points_above_a_unigram_model():
    assert judge_claim(lambda _: 80, unigram=70) == ("missed", 100)
    with pytest.raises(Unavailable, match="beat a unigram model by 5 points"):
        judge_claim(lambda _: 80, unigram=71)
