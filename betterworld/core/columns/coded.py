"""Work on a Categorical column once for each of its values, and not once for each row."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

_FEW_CODES = 200


def by_value(
    column: pl.Series, function: Callable[[list[str | None]], NDArray[Any]]
) -> NDArray[Any]:
    """Call `function` once on a Categorical column's values, and map its results onto the rows.

    The list has every value of the column, and may have others. None stands for a missing one.
    """
    assert isinstance(column.dtype, pl.Categorical)
    codes = column.alias("").to_physical()
    highest = codes.max()
    null = highest + 1 if isinstance(highest, int) else 0
    # polars numbers the values of all columns together. Among few, asking which occur costs more.
    used = range(null) if null <= _FEW_CODES else codes.unique().drop_nulls().to_list()
    values: list[Any] = [column.dtype.categories[code] for code in used]
    found = function([*values, None])
    table = np.zeros(null + 1, found.dtype)
    table[[*used, null]] = found
    return table.take((codes.fill_null(null) if codes.has_nulls() else codes).to_numpy())
