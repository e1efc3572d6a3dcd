"""Confidence intervals, against scipy and in simulations with a known true difference."""

import math
import random
import statistics
from decimal import Decimal
from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from tokclaims.analysis.interval_arithmetic import compute_stdev_interval, propagate_interval
from tokclaims.analysis.model_tables import EFFECT_WEIGHTS
from tokclaims.metrics.intervals import (
    compute_accuracy_gap_interval,
    compute_bootstrap_totals,
    compute_paired_t_interval,
    estimate_over_seeds_and_documents,
)
from tokclaims.metrics.resampling_units import ResamplingUnits

TRUE_DIFFERENCE = 0.01
TRIAL_COUNT = 2000


@cache
def simulate_estimates(seed_count, document_count, seed_std, document_std, interaction_std):
    """Return one estimate per trial. The `*_std` are in bits per byte; sizes are log-normal."""
    rng = np.random.default_rng(0)
    estimates = []
    for _ in range(TRIAL_COUNT):
        sizes = rng.lognormal(8, 0.8, document_count)
        rates = rng.normal(TRUE_DIFFERENCE, seed_std, (seed_count, 1)) + rng.normal(
            0, document_std, document_count
        )
        rates += rng.normal(0, interaction_std, (seed_count, document_count))
        estimates.append(estimate_over_seeds_and_documents(rates * sizes, sizes))
    return estimates


@pytest.mark.parametrize(
    "scenario",
    [
        (5, 100, 0.01, 0, 0),
        (5, 100, 0, 0.05, 0),
        (5, 100, 0.01, 0.03, 0.03),
        (5, 400, 0.003, 0.03, 0.05),
        (5, 100, 0.002, 0.05, 0.02),
        (3, 100, 0.01, 0.02, 0.02),
        (1, 100, 0, 0.05, 0),
    ],
    ids=str,
)
def test_coverage_is_between_93_and_98_percent(scenario):
    covered = [
        estimate.interval.low <= TRUE_DIFFERENCE <= estimate.interval.high
        for estimate in simulate_estimates(*scenario)
    ]
    assert 0.93 <= np.mean(covered) <= 0.98


def test_seed_only_interval_undercovers_when_documents_vary():
    seed_intervals = [
        estimate.seed_interval for estimate in simulate_estimates(5, 100, 0.002, 0.05, 0.02)
    ]
    assert np.mean([low <= TRUE_DIFFERENCE <= high for _, low, high in seed_intervals]) < 0.6


@pytest.mark.parametrize("scenario", [(5, 100, 0.01, 0.03, 0.03), (1, 100, 0, 0.05, 0)], ids=str)
def test_minimum_detectable_effect_has_about_80_percent_power(scenario):
    estimates = simulate_estimates(*scenario)
    effect = np.sqrt(np.mean([estimate.min_detectable_effect**2 for estimate in estimates]))
    assert (
        0.76
        <= np.mean([estimate.interval.low - TRUE_DIFFERENCE + effect > 0 for estimate in estimates])
        <= 0.88
    )


def test_seed_and_document_intervals_match_scipy():
    totals = np.random.default_rng(0).normal(1, 1, (5, 120))
    sizes = np.full(120, 2.0)
    estimate = estimate_over_seeds_and_documents(totals, sizes)
    for interval, axis in ((estimate.seed_interval, 1), (estimate.document_interval, 0)):
        expected = scipy.stats.ttest_1samp(totals.mean(axis) / 2, 0).confidence_interval()
        assert interval[1:] == pytest.approx(expected)
    assert estimate.interval.low <= estimate.seed_interval.low


@pytest.mark.parametrize("row_count", [300, 20_000])
def test_bootstrap_totals_have_the_variance_of_a_sum_of_independent_rows(row_count):
    values = np.random.default_rng(0).exponential(1, (row_count, 1))
    totals = compute_bootstrap_totals(values)
    assert totals.mean() == pytest.approx(values.sum(), rel=0.003)
    assert totals.std() == pytest.approx(values.std() * row_count**0.5, rel=0.05)


def test_units_are_distinct_documents_or_else_passages():
    documents = [b"%d " % n * 80 for n in range(100, 200)]
    document_units = ResamplingUnits(documents * 2)
    assert (document_units.in_passages, document_units.raw_bytes.tolist()) == (False, [640] * 100)
    passage_units = ResamplingUnits(documents[:99])
    assert passage_units.in_passages
    assert len(passage_units.raw_bytes) >= 100
    assert (
        b"".join(
            passage_units.segments[
                passage_units.document_offsets[3] : passage_units.document_offsets[4]
            ]
        )
        == documents[3]
    )


def test_paired_t_interval_matches_scipy():
    first, second = np.random.default_rng(0).normal(size=(2, 5))
    expected = scipy.stats.ttest_rel(first, second).confidence_interval()
    assert compute_paired_t_interval(first - second)[1:] == pytest.approx(expected)


def test_effects_sum_to_the_crossed_differences():
    bpb = {"bpe": 1.0, "bottomupll": 1.5, "topdowncomp": 3.0, "unigramlm": 4.5}
    assert (pd.Series(bpb) @ EFFECT_WEIGHTS).to_dict() == {
        "search": 2.5,
        "objective": 1,
        "interaction": 1,
    }


def test_seed_and_paradigm_bootstrap_matches_a_reference_loop():
    rng = np.random.default_rng(0)
    differences = rng.integers(-4, 9, (4, 1)) + rng.integers(-9, 9, (1, 12))
    pair_counts = rng.integers(50, 150, 12)
    draws = [(rng.integers(4, size=4), rng.integers(12, size=12)) for _ in range(10_000)]
    resampled = [
        100 * differences[seeds][:, paradigms].mean(axis=0).sum() / pair_counts[paradigms].sum()
        for seeds, paradigms in draws
    ]
    actual = compute_accuracy_gap_interval(differences, pair_counts)
    assert actual[1:] == pytest.approx(np.percentile(resampled, [2.5, 97.5]), abs=0.25)


def test_intervals_from_rounded_values_are_tight():
    assert propagate_interval(lambda a, b: a - b, "2.0", "1") == (1, 0.45, 1.55)
    rng = random.Random(0)
    for printed in (
        ["0.7795", "0.7787", "0.7787"],
        ["0.7872", "0.7871", "0.7873"],
        ["1.0", "1.1", "1.0"],
    ):
        half_unit = float(Decimal(5).scaleb(Decimal(printed[0]).as_tuple().exponent - 1))
        draws = [
            [
                float(value) + half_unit * rng.choice([-1, 1, rng.uniform(-1, 1)])
                for value in printed
            ]
            for _ in range(3000)
        ]
        deviations = list(map(statistics.stdev, draws))
        _, low, high = compute_stdev_interval(printed)
        assert math.isclose(low, min(deviations), abs_tol=half_unit / 50)
        assert math.isclose(high, max(deviations), abs_tol=half_unit / 50)
