"""The two outputs of an analysis: a value for a check, and a table for the report."""

from collections.abc import Callable, Iterable, Mapping
from functools import wraps
from typing import NamedTuple

import pandas as pd

from tokclaims.formatting import Phrase

Rows = Iterable[Mapping[str, object]]


class CheckInput[T](NamedTuple):
    """The arguments of `check`: the value that its rule judges, and the text shown next to it."""

    value: T
    detail: Phrase


def wrap_in_dataframe[**P](iter_rows: Callable[P, Rows]) -> Callable[P, pd.DataFrame]:
    """Decorate `iter_rows`, which yields one mapping per row, to return a DataFrame."""

    @wraps(iter_rows)
    def build_table(*args: P.args, **kwargs: P.kwargs) -> pd.DataFrame:
        return pd.DataFrame(list(iter_rows(*args, **kwargs)))

    return build_table
