"""The interval type shared by the statistics and verdict packages."""

from typing import NamedTuple


class Interval(NamedTuple):
    """An estimate and its bounds."""

    mean: float
    low: float
    high: float
