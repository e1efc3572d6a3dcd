"""The rules that decide whether a measurement agrees with the paper.

Printed values and tolerances are strings, which keeps their digits, and are compared as decimals.
"""

import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from decimal import Decimal
from typing import ClassVar, Literal, Self

from tokclaims.verdicts.measurements import Measurement

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def _parse_decimal(text: str | None) -> Decimal:
    if not isinstance(text, str) or not _NUMBER.fullmatch(text):
        raise ValueError(f'expected a number in a string, such as "3.844", not {text!r}')
    return Decimal(text)


def printed_range(printed: str) -> tuple[Decimal, Decimal]:
    """Return the range of values that round to `printed`: 3.8435 to 3.8445 for "3.844"."""
    value = _parse_decimal(printed)
    half_unit = Decimal(5).scaleb(int(value.as_tuple().exponent) - 1)
    return value - half_unit, value + half_unit


def append_unit(number: str, unit: str) -> str:
    """Append `unit` to `number`, with a space only before a letter: "3 bits", "3%"."""
    return f"{number} {unit}" if unit[:1].isalpha() else number + unit


@dataclass(frozen=True)
class Rule(ABC):
    """A test of one measurement. Every field but `unit` is part of a check's declaration."""

    _: KW_ONLY
    printed: str | None = None
    unit: str = ""

    @abstractmethod
    def holds(self, measured: Measurement) -> bool: ...

    @abstractmethod
    def __str__(self) -> str:
        """Describe the rule, as in "within 1% of 3.844"."""

    @property
    def expected(self) -> str | None:
        """The paper's value, as printed."""
        return self.printed

    @property
    def accepted(self) -> str:
        """A description of the measurements that hold."""
        return str(self)

    def explain_miss(self, measured: Measurement) -> str:
        """Return an explanation of why `measured` missed, if the numbers alone do not show it."""
        return ""

    def get_miss_kind(
        self, measured: Measurement
    ) -> Literal["contradicted", "inconclusive"] | None:
        return None

    def compute_distance(self, measured: Measurement) -> Decimal | None:
        """Return the change in `measured`, in its unit, that would flip its outcome, if known."""
        return None


@dataclass(frozen=True)
class Tolerance(Rule):
    """A range around a printed value, which `of` supplies."""

    def of(self, printed: str) -> Self:
        _parse_decimal(printed)
        return replace(self, printed=printed)

    @property
    def expected(self) -> str:
        if self.printed is None:
            raise ValueError(f'{type(self).__name__} needs the paper\'s value: add .of("...")')
        return self.printed

    @property
    def limits(self) -> tuple[Decimal, Decimal]:
        return printed_range(self.expected)

    @property
    def accepted(self) -> str:
        return " to ".join(
            append_unit(f"{limit.normalize():,f}", self.unit) for limit in self.limits
        )

    def holds(self, measured: Measurement) -> bool:
        low, high = self.limits
        return low <= measured.value <= high

    def compute_distance(self, measured: Measurement) -> Decimal:
        return min(abs(measured.value - limit) for limit in self.limits)


@dataclass(frozen=True, kw_only=True)
class Within(Tolerance):
    """No further from the printed value than a percentage of it, or a number of points."""

    percent: str | None = None
    points: str | None = None

    def __post_init__(self) -> None:
        if (self.percent is None) == (self.points is None):
            raise ValueError("Within takes either percent= or points=")
        if _parse_decimal(self.points if self.percent is None else self.percent) < 0:
            raise ValueError(
                f"a tolerance cannot be negative, but is {self.percent or self.points}"
            )

    @property
    def limits(self) -> tuple[Decimal, Decimal]:
        value = _parse_decimal(self.expected)
        if self.percent is None:
            margin = _parse_decimal(self.points)
        else:
            margin = abs(value) * _parse_decimal(self.percent) / 100
        return value - margin, value + margin

    def __str__(self) -> str:
        points = "1 point" if self.points == "1" else f"{self.points} points"
        margin = points if self.percent is None else f"{self.percent}%"
        return f"within {margin} of {append_unit(self.expected, self.unit)}"


def serialize_drift(drift: object) -> dict[str, str]:
    """Return an allowance as reports store it. Raise `TypeError` unless it is a bare `Within`."""
    if not isinstance(drift, Within) or drift.printed:
        raise TypeError('drift must be Within(percent="...") or Within(points="...")')
    return {"percent": drift.percent} if drift.percent else {"points": str(drift.points)}


@dataclass(frozen=True)
class AsPrinted(Tolerance):
    """Within half a unit of the last printed digit."""

    def __str__(self) -> str:
        return f"{append_unit(self.expected, self.unit)} as printed"


@dataclass(frozen=True)
class Consistent(Tolerance):
    """The measured interval overlaps the range of values that round to the printed value.

    The interval usually comes from arithmetic on other printed values.
    """

    def holds(self, measured: Measurement) -> bool:
        measured_low, measured_high = measured.bounds or (measured.value, measured.value)
        low, high = self.limits
        return measured_low <= high and low <= measured_high

    def compute_distance(self, measured: Measurement) -> Decimal:
        measured_low, measured_high = measured.bounds or (measured.value, measured.value)
        low, high = self.limits
        return min(abs(high - measured_low), abs(measured_high - low))

    @property
    def accepted(self) -> str:
        return f"an interval that meets {super().accepted}"

    def __str__(self) -> str:
        return f"consistent with {append_unit(self.expected, self.unit)}"


@dataclass(frozen=True)
class _Bound(Rule):
    """A comparison with one number. `printed` is the paper's value, if that is not the bound."""

    bound: str
    operator_text: ClassVar[str]
    compare: ClassVar[Callable[..., bool]]

    def __post_init__(self) -> None:
        _parse_decimal(self.bound)
        _parse_decimal(self.expected)

    @property
    def expected(self) -> str:
        return self.bound if self.printed is None else self.printed

    def holds(self, measured: Measurement) -> bool:
        return type(self).compare(measured.value, _parse_decimal(self.bound))

    def compute_distance(self, measured: Measurement) -> Decimal:
        return abs(measured.value - _parse_decimal(self.bound))

    def __str__(self) -> str:
        return f"{self.operator_text} {append_unit(self.bound, self.unit)}"


class AtMost(_Bound):
    operator_text = "at most"
    compare = operator.le


class AtLeast(_Bound):
    operator_text = "at least"
    compare = operator.ge


class Above(_Bound):
    operator_text = "above"
    compare = operator.gt


class Below(_Bound):
    operator_text = "below"
    compare = operator.lt


class Equals(_Bound):
    operator_text = "exactly"
    compare = operator.eq


class IntervalAbove(_Bound):
    """The whole interval lies above the bound."""

    operator_text = "an interval above"

    def holds(self, measured: Measurement) -> bool:
        if measured.bounds is None:
            raise TypeError("IntervalAbove judges an Interval, not a single number")
        return measured.bounds[0] > _parse_decimal(self.bound)

    def compute_distance(self, measured: Measurement) -> Decimal:
        return abs(min(measured.bounds or [measured.value]) - _parse_decimal(self.bound))

    def get_miss_kind(self, measured: Measurement) -> Literal["contradicted", "inconclusive"]:
        is_below = measured.bounds and measured.bounds[1] < _parse_decimal(self.bound)
        return "contradicted" if is_below else "inconclusive"

    def explain_miss(self, measured: Measurement) -> str:
        name = append_unit(self.bound, self.unit) if _parse_decimal(self.bound) else "zero"
        if self.get_miss_kind(measured) == "contradicted":
            return f"the interval lies below {name}, which contradicts the claim"
        return f"the interval includes {name}, so the evidence is inconclusive"


# Evaluated at import, before a suite can define its own subclasses.
_RULE_CLASSES = [*Tolerance.__subclasses__(), *_Bound.__subclasses__()]
BUILT_IN_RULES: dict[str, Callable[..., Rule]] = {
    rule_class.__name__: rule_class for rule_class in _RULE_CLASSES
}
