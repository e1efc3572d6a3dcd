"""Comparisons of tokenisers from any source. A margin is positive if the claimed order holds."""

from dataclasses import dataclass, field
from itertools import product
from typing import Protocol

from tokclaims.analysis.outputs import CheckInput
from tokclaims.analysis.tokeniser_sets import TokeniserSet
from tokclaims.analysis.vocabulary_tables import measure_absorption
from tokclaims.errors import Unavailable
from tokclaims.formatting import Phrase
from tokclaims.metrics.intrinsic import excess
from tokclaims.study.measures import MeasureSpec, list_measure_specs
from tokclaims.study.requirements import TokeniserSource
from tokclaims.study.results import StudyResults
from tokclaims.tokenisers.methods import BOTTOM_UP_METHODS, TOP_DOWN_METHODS

OBJECTIVE_COLUMNS = ("tokens", "log_likelihood_bits")


class Ordering(Protocol):
    def compute_margin(self, results: StudyResults) -> CheckInput[float]: ...


@dataclass(frozen=True)
class _ColumnOrdering:
    column: str
    first: TokeniserSource
    second: TokeniserSource
    #: A field, so that a case declares its measurements and the text that they need.
    specs: list[MeasureSpec] = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "specs", list_measure_specs([self.first, self.second]))


class MetricOrdering(_ColumnOrdering):
    """The claim that `first` has the lower value in `column` of Table 1.

    The margin is the percentage by which `second` exceeds `first`, like every other gap.
    """

    def compute_margin(self, results: StudyResults) -> CheckInput[float]:
        first_value = results.metrics(self.first)[self.column]
        second_value = results.metrics(self.second)[self.column]
        if not first_value:
            raise Unavailable(f"the held-out text is too uniform to compare {self.column}")
        template = f"{self.first} {{first:n}}, {self.second} {{second:n}}"
        detail = Phrase(template, first=first_value, second=second_value)
        return CheckInput(excess(second_value, first_value), detail)

    def __str__(self) -> str:
        return f"{self.first.vocab_label}-{self.column}-{self.first}-below-{self.second}"


@dataclass(frozen=True)
class OverlapOrdering:
    """The claim that the `within` pair overlaps more than `across`, in percentage points."""

    within: tuple[TokeniserSource, TokeniserSource]
    across: tuple[TokeniserSource, TokeniserSource]

    def compute_margin(self, results: StudyResults) -> CheckInput[float]:
        within = results.overlap(*self.within)
        across = results.overlap(*self.across)
        template = "{within:.1f}% within, {across:.1f}% across"
        return CheckInput(within - across, Phrase(template, within=within, across=across))

    def __str__(self) -> str:
        return "{}+{}-above-{}+{}".format(*self.within, *self.across)


class AbsorptionOrdering(_ColumnOrdering):
    """The claim that `first` is higher in `column` of Table 7, in percentage points."""

    def compute_margin(self, results: StudyResults) -> CheckInput[float]:
        first_value = measure_absorption(results, self.first).get(self.column)
        second_value = measure_absorption(results, self.second).get(self.column)
        if first_value is None or second_value is None:
            raise Unavailable(f"a vocabulary has none of the tokens that {self.column} counts")
        template = f"{self.first} {{first:.1f}}%, {self.second} {{second:.1f}}%"
        detail = Phrase(template, first=first_value, second=second_value)
        return CheckInput(first_value - second_value, detail)

    def __str__(self) -> str:
        return self.column


def list_bottom_up_orderings(tokenisers: TokeniserSet) -> list[MetricOrdering]:
    """Return every bottom-up and top-down pair, on both objectives at each large size."""
    return [
        MetricOrdering(
            column, tokenisers.select(bottom_up, size), tokenisers.select(top_down, size)
        )
        for size, column, bottom_up, top_down in product(
            tokenisers.sizes[1:], OBJECTIVE_COLUMNS, BOTTOM_UP_METHODS, TOP_DOWN_METHODS
        )
    ]


def list_overlap_orderings(tokenisers: TokeniserSet) -> list[OverlapOrdering]:
    """Return each same-search pair against each cross-search pair, at the largest size."""
    size = tokenisers.sizes[-1]
    bottom_up = [tokenisers.select(method, size) for method in BOTTOM_UP_METHODS]
    top_down = [tokenisers.select(method, size) for method in TOP_DOWN_METHODS]
    return [
        OverlapOrdering(within=(first, second), across=across)
        for first, second in (bottom_up, top_down)
        for across in product(bottom_up, top_down)
    ]
