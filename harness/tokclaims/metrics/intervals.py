"""95% confidence intervals for paired differences."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import stdtrit

from tokclaims.estimates import Interval

RESAMPLE_COUNT = 10_000
# With fewer units, the coverage of a percentile interval is far below its nominal level.
MIN_RESAMPLING_UNITS = 100
_MAX_RESAMPLING_UNITS = 2_000
_SEED = 0


def compute_paired_t_interval(differences: ArrayLike) -> Interval:
    """Return the t interval for the mean of two or more `differences`."""
    values = np.asarray(differences, float)
    margin = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return _build_symmetric_interval(values.mean(), margin)


def compute_bootstrap_totals(columns: np.ndarray) -> np.ndarray:
    """Return [RESAMPLE_COUNT, columns]: the column totals in each paired resample of the rows.

    Above `_MAX_RESAMPLING_UNITS` rows, the rows are first summed round-robin into that many groups,
    which preserves the variance of the totals.
    """
    generator = np.random.default_rng(_SEED)
    row_count = min(len(columns), _MAX_RESAMPLING_UNITS)
    values = np.zeros((row_count, columns.shape[1]))
    np.add.at(values, np.arange(len(columns)) % row_count, columns)
    totals = np.empty((RESAMPLE_COUNT, columns.shape[1]))
    batch_size = max(1, 500_000 // row_count)
    for start in range(0, RESAMPLE_COUNT, batch_size):
        batch = totals[start : start + batch_size]
        draws = generator.integers(row_count, size=(len(batch), row_count))
        draws += row_count * np.arange(len(batch))[:, None]  # disjoint bins for each resample
        batch[:] = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape) @ values
    return totals


def compute_percentile_interval(estimate: float, resampled: np.ndarray) -> Interval:
    low, high = np.percentile(resampled, [2.5, 97.5])
    return Interval(float(estimate), float(low), float(high))


class DifferenceEstimate(NamedTuple):
    interval: Interval  # over seeds and documents together
    seed_interval: Interval
    document_interval: Interval
    min_detectable_effect: float  # the smallest difference that `interval` detects with 80% power


def estimate_over_seeds_and_documents(totals: np.ndarray, sizes: np.ndarray) -> DifferenceEstimate:
    """Estimate a ratio such as bits per byte, treating both seeds and documents as random.

    `totals` [seeds, documents] is the numerator and `sizes` [documents] the denominator. A
    deterministic model has one row. Each variance component uses a separate t quantile, which is
    conservative.
    """
    seed_count, document_count = totals.shape
    ratios = totals.sum(axis=1) / sizes.sum()
    residuals = (totals - np.outer(ratios, sizes)) / sizes.sum()
    correction = document_count / (document_count - 1)
    document_variance = correction * np.sum(residuals.mean(axis=0) ** 2)
    seed_variance = interaction_variance = 0.0
    if seed_count > 1:
        seed_variance = ratios.var(ddof=1) / seed_count
        # Both of the other variances include this one, so it is subtracted once below.
        interaction_variance = correction * residuals.var(axis=0, ddof=1).sum() / seed_count
    degrees_of_freedom = np.array([max(seed_count - 1, 1), document_count - 1])
    standard_errors = np.sqrt([seed_variance, max(document_variance - interaction_variance, 0)])
    quantiles = stdtrit(degrees_of_freedom, 0.975)
    power_quantiles = stdtrit(degrees_of_freedom, 0.8)
    mean = ratios.mean()
    return DifferenceEstimate(
        interval=_build_symmetric_interval(mean, np.hypot(*quantiles * standard_errors)),
        seed_interval=_build_symmetric_interval(mean, quantiles[0] * standard_errors[0]),
        document_interval=_build_symmetric_interval(
            mean, quantiles[1] * np.sqrt(document_variance)
        ),
        min_detectable_effect=float(np.hypot(*(quantiles + power_quantiles) * standard_errors)),
    )


def compute_accuracy_gap_interval(
    correct_differences: np.ndarray, pair_counts: np.ndarray
) -> Interval:
    """Bootstrap a difference in pooled accuracy over seeds and paradigms, in percentage points.

    `correct_differences` [seeds, paradigms] is one model's number of correct pairs minus the
    other's. `pair_counts` [paradigms] is the number of pairs.
    """
    generator = np.random.default_rng(_SEED)
    seed_weights, paradigm_weights = (
        generator.multinomial(count, np.full(count, 1 / count), RESAMPLE_COUNT)
        for count in correct_differences.shape
    )
    seed_count = len(correct_differences)
    totals = ((seed_weights @ correct_differences) * paradigm_weights).sum(axis=1) / seed_count
    estimate = correct_differences.mean(axis=0).sum() / pair_counts.sum()
    resampled = 100 * totals / (paradigm_weights @ pair_counts)
    return compute_percentile_interval(100 * estimate, resampled)


def _build_symmetric_interval(estimate: float, margin: float) -> Interval:
    return Interval(*(float(estimate + sign * margin) for sign in (0, -1, 1)))
