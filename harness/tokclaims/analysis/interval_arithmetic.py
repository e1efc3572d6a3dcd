"""Interval arithmetic on printed numbers: "3.844" stands for anything from 3.8435 to 3.8445."""

import statistics
from collections.abc import Callable, Sequence
from decimal import Decimal
from itertools import combinations, product
from typing import Any

from tokclaims.verdicts import Interval, printed_range


def propagate_interval(function: Callable[..., Any], *printed: str) -> Interval:
    """Return the range of `function`, monotonic in each argument, over the `printed` values."""
    corner_values = [function(*corner) for corner in product(*map(printed_range, printed))]
    return Interval(
        mean=float(function(*map(Decimal, printed))),
        low=float(min(corner_values)),
        high=float(max(corner_values)),
    )


def compute_stdev_interval(printed: Sequence[str]) -> Interval:
    """Return the range of the sample standard deviation of the `printed` values.

    The function is convex, so its maximum is at a corner. At its minimum, each value is as close to
    the mean as its range allows, and the mean is that of the values whose ranges exclude it.
    """
    ranges = [printed_range(value) for value in printed]
    centres = [
        statistics.mean(endpoints)
        for subset_size in range(1, len(ranges) + 1)
        for subset in combinations(ranges, subset_size)
        for endpoints in product(*subset)
    ]
    min_stdev = min(
        statistics.stdev(min(max(centre, low), high) for low, high in ranges) for centre in centres
    )
    corner_interval = propagate_interval(lambda *values: statistics.stdev(values), *printed)
    return corner_interval._replace(low=float(min_stdev))
