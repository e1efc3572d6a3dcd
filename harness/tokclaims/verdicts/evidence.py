"""The objects behind the `check` and `evidence` fixtures."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, SupportsFloat

lazy from pandas import DataFrame

from tokclaims.errors import Unavailable
from tokclaims.estimates import Interval
from tokclaims.formatting import Phrase
from tokclaims.verdicts.claims import require_slug
from tokclaims.verdicts.measurements import Measurement, to_builtin_number, unwrap_scalar
from tokclaims.verdicts.presentation import Plot, View
from tokclaims.verdicts.rules import Equals, Rule, Within, serialize_drift


class Check:
    """Judges one measurement. A miss does not raise, so the rest of the test runs either way."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self.finding: dict[str, Any] | None = None

    def __call__(self, measured: SupportsFloat | Interval, detail: str | Phrase = "") -> None:
        """Judge `measured` by the rule, and record the result with `detail` in `finding`.

        Raise `RuntimeError` on a second call, and `TypeError` or `ValueError` unless `measured` is
        a finite number or interval.
        """
        __tracebackhide__ = True
        if self.finding is not None:
            raise RuntimeError("a test calls check() once: parametrize it for more checks")
        if isinstance(scalar := unwrap_scalar(measured), bool):
            measured = self._convert_boolean(scalar)
        exact = Measurement.from_value(measured)
        is_held = self.rule.holds(exact)
        value, *bounds = map(
            to_builtin_number, measured if isinstance(measured, Interval) else [measured]
        )
        self.finding = {
            "outcome": "held" if is_held else "missed",
            "miss": None if is_held else self.rule.get_miss_kind(exact),
            "measured": value,
            "interval": bounds or None,
            "detail": str(detail),
            "fields": _serialize_fields(detail) if isinstance(detail, Phrase) else {},
            "reason": "" if is_held else self.rule.explain_miss(exact),
        }

    def _convert_boolean(self, value: bool) -> int:
        """Return `value` as 0 or 1. Raise `TypeError` if the rule would not read True as success.

        For example, `check(error < 0.3)` would hold under "at most 0.3" exactly when it is false.
        """
        holds_for_true, holds_for_false = (
            self.rule.holds(Measurement.from_value(n)) for n in (1, 0)
        )
        if not (isinstance(self.rule, Equals) or (holds_for_true and not holds_for_false)):
            raise TypeError(
                f'check() was given {value}, but its rule is "{self.rule}". Give it the number '
                'itself, or declare Equals("1") for something that should be true.'
            )
        return int(value)


class Evidence:
    """Collects a claim's evidence boundary, and side evidence that is reported but not judged."""

    def __init__(self) -> None:
        self.basis: list[dict[str, Any]] = []
        self.highlights: list[dict[str, Any]] = []
        self.tables: list[dict[str, Any]] = []
        self.allowances: list[dict[str, Any]] = []
        self._omitted: list[dict[str, str]] = []

    def rests_on(self, phrase: str | Phrase, /, **fields: object) -> None:
        """Add `phrase` to the claim's evidence boundary, if this check is tested.

        `phrase` is a `Phrase`, or a template for `fields`. Phrases whose templates start with the
        same "label: " are listed together. The value of a field never starts or ends a label.
        """
        phrase = _to_phrase(phrase, fields)
        label_template, _, value_template = phrase.template.partition(": ")
        self.basis.append(
            {
                "label": str(Phrase(label_template, **phrase.fields)),
                "value": str(Phrase(value_template, **phrase.fields)),
                "fields": _serialize_fields(phrase),
            }
        )

    def highlight(self, phrase: str | Phrase, /, **fields: object) -> None:
        """Add `phrase`, formatted with `fields`, to the claim's explanation on the page."""
        phrase = _to_phrase(phrase, fields)
        self.highlights.append({"text": str(phrase), "fields": _serialize_fields(phrase)})

    def allow_drift(
        self,
        drift: Within,
        *,
        table: str = "",
        where: Mapping[str, object] | None = None,
        columns: Sequence[str] = (),
    ) -> None:
        """Set how far the claim's side evidence may drift from the baseline, in place of 0.1%.

        `drift` applies to the floats of every table, highlight and boundary phrase of the claim.
        `table` restricts it to one table, and `where` to the rows with those values. `columns`
        restricts it to those columns, and includes their integers. If several declarations
        select a cell, the largest allowance applies.
        """
        if isinstance(columns, str):
            raise TypeError(f"columns must be a list of names, such as [{columns!r}]")
        selectors = {
            "table": str(table),
            "where": {str(key): to_json_scalar(value) for key, value in (where or {}).items()},
            "columns": list(map(str, columns)),
        }
        declaration = {key: value for key, value in selectors.items() if value}
        self.allowances.append({"drift": serialize_drift(drift)} | declaration)

    @contextmanager
    def omitting(self, rows: object) -> Iterator[None]:
        """Suppress `Unavailable` in the block, and list `rows` as omitted under the next table."""
        try:
            yield
        except Unavailable as error:
            self._omitted.append({"rows": str(rows), "missing": error.missing})

    def table(
        self,
        name: str,
        title: str | Phrase,
        rows: Iterable[Mapping[str, object]] | DataFrame,
        *,
        note: str = "",
        view: View | None = None,
        plot: Plot | None = None,
    ) -> None:
        """Attach `rows` as the table `name`. Tables of one name in a claim are concatenated.

        `note` is a paragraph above the table. Raise `ValueError` if a cell is nested or not finite,
        or if `view` or `plot` names a column that no row has.
        """
        require_slug(name, "a table's name")
        if plot:
            require_slug(plot.name, "a plot's name")
        records: Any = rows
        if hasattr(rows, "to_dict"):  # in a DataFrame, NaN is an empty cell
            records = records.astype(object).where(records.notna(), None).to_dict("records")
        try:
            cells = [
                {str(key): to_json_scalar(value) for key, value in row.items()} for row in records
            ]
        except (TypeError, ValueError) as error:
            raise ValueError(f"table {name!r}: {error}") from error
        layouts = {key: layout for key, layout in (("view", view), ("plot", plot)) if layout}
        for layout in layouts.values() if cells else ():
            if unknown_columns := layout.get_columns().difference(*cells):
                raise ValueError(f"table {name!r} has no column {min(unknown_columns)!r} to show")
        table: dict[str, Any] = {"name": name, "title": str(title), "note": note}
        table |= {key: asdict(layout) for key, layout in layouts.items()}
        self.tables.append(table | {"omitted": self._omitted, "rows": cells})
        self._omitted = []


def _to_phrase(phrase: str | Phrase, fields: Mapping[str, object]) -> Phrase:
    if isinstance(phrase, Phrase):
        return Phrase(phrase.template, **{**phrase.fields, **fields})
    return Phrase(phrase, **fields)


def _serialize_fields(phrase: Phrase) -> dict[str, Any]:
    return {name: to_json_scalar(value) for name, value in phrase.fields.items()}


def to_json_scalar(value: Any) -> str | int | float | bool | None:
    """Convert `value` for JSON. Raise `TypeError` if nested, and `ValueError` if not finite."""
    value = unwrap_scalar(value)
    if isinstance(value, str):
        # A baseline stores a lone surrogate as "?", so a run must compare that form with it.
        return value.encode(errors="replace").decode()
    return value if value is None or isinstance(value, bool) else to_builtin_number(value)
