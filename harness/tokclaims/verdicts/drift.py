"""Allowances: how far a number may drift from its accepted value before the gate fails."""

from decimal import Decimal

from tokclaims.verdicts.measurements import to_decimal
from tokclaims.verdicts.serialization import JsonObject

# Precision of an unjudged float in a baseline. The rounding is far below the default allowance,
# and coarse enough that --accept on another machine leaves most lines unchanged.
SIGNIFICANT_DIGITS = 6
_DEFAULT_DRIFT = {"percent": "0.1"}
_ROUNDING_ERROR = Decimal("1e-9")  # an unjudged value near zero has no useful relative allowance


def compute_check_allowance(check: JsonObject) -> Decimal:
    """Return the allowance of an accepted check's `measured`: its declared `drift`, or else half
    of its interval's half-width, or else 0.1% of the value."""
    low, high = map(to_decimal, check.get("interval") or (0, 0))
    if not check.get("drift") and low < high:
        return (high - low) / 4
    return _apply_drift(check.get("drift") or _DEFAULT_DRIFT, check["measured"])


def compute_detail_allowance(check: JsonObject, value: float) -> Decimal:
    """Return the allowance of `value`, an interval bound or detail field of an accepted `check`.

    It is at least the default, because a field need not be in the unit of the check. An integer
    is a count, to which the width of the interval does not apply.
    """
    default = _compute_default_allowance(value)
    if check.get("drift"):
        return max(default, _apply_drift(check["drift"], value))
    if check.get("interval") and isinstance(value, float):
        return max(default, compute_check_allowance(check))
    return default


def compute_cell_allowance(
    declarations: list[JsonObject], table: str | None, row: JsonObject, column: str, value: float
) -> Decimal:
    """Return the allowance of `value`: the largest among the `Evidence.allow_drift` declarations
    that select its cell, or the default. `table` is None for the fields of a phrase."""
    allowances = [
        _apply_drift(declaration["drift"], value)
        for declaration in declarations
        if declaration.get("table", table) == table
        and declaration.get("where", {}).items() <= row.items()
        and (
            column in declaration["columns"]
            if "columns" in declaration
            else isinstance(value, float)
        )
    ]
    if not allowances:
        return _compute_default_allowance(value)
    # Two nearly equal floats can round to neighbouring values in the baseline's last digit.
    last_digit = Decimal(1).scaleb(to_decimal(value).adjusted() + 1 - SIGNIFICANT_DIGITS)
    return max(*allowances, last_digit if isinstance(value, float) and value else Decimal(0))


def _compute_default_allowance(value: float) -> Decimal:
    return max(_apply_drift(_DEFAULT_DRIFT, value), _ROUNDING_ERROR)


def _apply_drift(drift: dict[str, str], value: float) -> Decimal:
    if "points" in drift:
        return Decimal(drift["points"])
    return abs(to_decimal(value)) * Decimal(drift["percent"]) / 100
