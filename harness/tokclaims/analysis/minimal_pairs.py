"""Accuracy on minimal pairs: how often a model prefers the grammatical sentence of two."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from tokclaims.analysis.bits_per_byte import (
    OBJECTIVE_MATCHED_PAIRS,
    BpbComparison,
    list_arms,
    list_comparisons,
)
from tokclaims.analysis.model_tables import get_arm_columns
from tokclaims.analysis.outputs import Rows, wrap_in_dataframe
from tokclaims.errors import MissingEvidence, Unavailable
from tokclaims.formatting import Phrase
from tokclaims.metrics.intervals import compute_accuracy_gap_interval
from tokclaims.study.downstream import Arm, Benchmark, list_benchmarks
from tokclaims.study.profile import MAIN, MIX, Profile
from tokclaims.study.results import StudyResults
from tokclaims.tokenisers.methods import METHOD_NAMES


class CorrectPairCounts(NamedTuple):
    # Keyed by scoring convention or "unigram_model". Each array is (seeds, paradigms).
    correct_counts: dict[str, np.ndarray]
    pair_counts: np.ndarray  # (paradigms,)

    def compute_accuracy(self, convention: str) -> float:
        """Return the accuracy in percent under `convention`, averaged over seeds."""
        return 100 * self.correct_counts[convention].sum(axis=1).mean() / self.pair_counts.sum()

    def compute_gain_over_unigram(self) -> float:
        """Return the accuracy minus a unigram model's, in percentage points."""
        extra_correct = self.correct_counts["authors"] - self.correct_counts["unigram_model"]
        return 100 * extra_correct.mean(axis=0).sum() / self.pair_counts.sum()


def count_correct_pairs(results: StudyResults, arm: Arm, benchmark: Benchmark) -> CorrectPairCounts:
    seeds = results.study.profile.trained_models[arm.model].seeds
    counts_by_seed = [results.right_pairs(arm, seed, benchmark) for seed in seeds]
    correct_counts = {
        convention: np.array([counts[convention] for counts in counts_by_seed])
        for convention in ("authors", "mean", "ours")
    }
    baseline = results.count_baseline_pairs(arm, benchmark)
    correct_counts["unigram_model"] = baseline["authors"][None]
    return CorrectPairCounts(correct_counts, pair_counts=baseline["pairs"])


def list_scored_arms(profile: Profile) -> list[Arm]:
    return [
        arm
        for text in (MAIN, MIX)
        for arm in list_arms(profile, text)
        if list_benchmarks(profile, arm)
    ]


@wrap_in_dataframe
def build_accuracy_table(results: StudyResults) -> Rows:
    for arm in list_scored_arms(results.study.profile):
        for benchmark in list_benchmarks(results.study.profile, arm):
            with results.evidence.omitting(benchmark):
                counts = count_correct_pairs(results, arm, benchmark)
                labels = {"text": arm.tokeniser.text, "benchmark": str(benchmark)}
                row = get_arm_columns(arm) | labels | {"pairs": counts.pair_counts.sum()}
                yield row | {name: counts.compute_accuracy(name) for name in counts.correct_counts}


class PairComparison(NamedTuple):
    case: BpbComparison  # supplies the two arms
    benchmark: Benchmark


def list_pair_comparisons(profile: Profile) -> Iterator[PairComparison]:
    """Yield each objective-matched pair of judged models, on each of their benchmarks."""
    select_models = (
        profile.drop_variants if profile.uses_authors_splits else profile.select_judged_models
    )
    for text in (MAIN, MIX):
        cases = list_comparisons(
            profile, select_models(profile.list_trained_models(text)), OBJECTIVE_MATCHED_PAIRS, text
        )
        cases = [case for case in cases if case.arms and case.language == profile.languages[0]]
        for _, group in groupby(cases, lambda case: case.arms[0].model):
            model_cases = list(group)
            for benchmark in list_benchmarks(profile, model_cases[0].arms[0]):
                yield from (PairComparison(case, benchmark) for case in model_cases)


def compare_accuracies(
    results: StudyResults, comparison: PairComparison, points_over_unigram: float
) -> dict[str, object]:
    """Return a row with bottom-up's accuracy minus top-down's, by the authors' convention.

    Its "counts" column is true if the two models beat a unigram model by `points_over_unigram` on
    average.
    """
    case, benchmark = comparison
    bottom_up, top_down = (count_correct_pairs(results, arm, benchmark) for arm in case.arms)
    gain = (bottom_up.compute_gain_over_unigram() + top_down.compute_gain_over_unigram()) / 2
    extra_correct = bottom_up.correct_counts["authors"] - top_down.correct_counts["authors"]
    return case.get_model_columns() | {
        "text": case.text,
        "benchmark": str(benchmark),
        "difference": f"{METHOD_NAMES[case.lower_method]} - {METHOD_NAMES[case.higher_method]}",
        "over_unigram": gain,
        "counts": gain >= points_over_unigram,
        **compute_accuracy_gap_interval(extra_correct, bottom_up.pair_counts)._asdict(),
    }


@wrap_in_dataframe
def build_accuracy_difference_table(results: StudyResults, points_over_unigram: float) -> Rows:
    for comparison in list_pair_comparisons(results.study.profile):
        with results.evidence.omitting(comparison.benchmark):
            yield compare_accuracies(results, comparison, points_over_unigram)


def select_eligible_differences(
    results: StudyResults, points_over_unigram: float
) -> tuple[pd.DataFrame, Phrase]:
    """Return the rows of `build_accuracy_difference_table` whose "counts" column is true.

    Raises `Unavailable`, with the first cause, if there are none.
    """
    rows = []
    errors: list[Unavailable] = []
    for comparison in list_pair_comparisons(results.study.profile):
        try:
            rows.append(compare_accuracies(results, comparison, points_over_unigram))
        except Unavailable as error:
            errors.append(error)
    if not rows:
        if errors:
            raise errors[0]
        raise MissingEvidence("Llamas and minimal pairs", profile="standard-short")
    all_rows = pd.DataFrame(rows)
    if (eligible_rows := all_rows[all_rows["counts"]]).empty:
        raise Unavailable(needs=f"models that beat a unigram model by {points_over_unigram} points")
    template = "over the {counted} of {every} comparisons that count"
    return eligible_rows, Phrase(template, counted=len(eligible_rows), every=len(all_rows))


def compute_unopposed_win_percent(
    intervals: pd.DataFrame, decisive_from: float, negligible: float
) -> float:
    """Return the percentage of `intervals` that one search wins.

    The result is 0 if the other search wins any, or if all intervals are within `negligible` points
    of zero. Otherwise, raises `Unavailable` if the percentage is below `decisive_from`.
    """
    bottom_up_wins = int((intervals["low"] > 0).sum())
    top_down_wins = int((intervals["high"] < 0).sum())
    max_magnitude = intervals[["low", "high"]].abs().max(axis=None)
    if (bottom_up_wins and top_down_wins) or max_magnitude <= negligible:
        return 0
    win_percent = 100 * max(bottom_up_wins, top_down_wins) / len(intervals)
    if win_percent < decisive_from:
        raise Unavailable(
            needs=f"a clearer result (of {len(intervals)} comparisons, "
            f"bottom-up wins {bottom_up_wins} and top-down {top_down_wins})"
        )
    return win_percent
