"""Conversion of measured values to exact decimals and to built-in numbers."""

from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral, Rational, Real
from typing import Any, Self, SupportsFloat

lazy import numpy as np

from tokclaims.estimates import Interval


@dataclass(frozen=True)
class Measurement:
    """The input of a rule: a finite value, with its bounds if an `Interval` was measured."""

    value: Decimal
    bounds: tuple[Decimal, Decimal] | None = None

    @classmethod
    def from_value(cls, measured: SupportsFloat | Interval) -> Self:
        if not isinstance(measured, Interval):
            return cls(to_decimal(measured))
        mean, low, high = map(to_decimal, measured)
        if low > high:
            raise ValueError(f"the interval's lower bound {low} exceeds its upper bound {high}")
        return cls(mean, (low, high))


def to_decimal(number: object) -> Decimal:
    """Convert `number` through its shortest decimal form, so that 1.1 is within 0.1 of 1.0.

    Raise `TypeError` if it is not a real number, and `ValueError` if it is not finite.
    """
    number = unwrap_scalar(number)
    if isinstance(number, bool) or not isinstance(number, Real | Decimal):
        raise TypeError(f"expected a number, not {type(number).__name__}")
    if isinstance(number, Rational) and not isinstance(number, Integral):
        return Decimal(int(number.numerator)) / int(number.denominator)
    value = Decimal(str(number))
    if not value.is_finite():
        raise ValueError(f"{number} is not a finite number")
    return value


def to_builtin_number(number: object) -> int | float:
    """Convert a finite `number` of any library to an `int` or `float`, for JSON."""
    value = to_decimal(number)
    return int(value) if isinstance(unwrap_scalar(number), Integral) else float(value)


def unwrap_scalar(value: Any) -> Any:
    """Return the item of a numpy scalar or a 0-d array or tensor, or else `value` unchanged."""
    if getattr(value, "shape", None) != ():
        return value
    item = value.item()
    if isinstance(item, float) and value.dtype.itemsize <= 4:
        return float(str(np.float32(item)))  # 1.1, as it was written, and not 1.100000023
    return item
