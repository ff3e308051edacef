"""A row of totals is known by its arithmetic, and chance sums are not taken for one."""

import numpy as np
import pytest

from betterworld.core.columns.totals import Sum, refuse_totals
from betterworld.core.errors import InputError

AMOUNTS = np.random.default_rng(0).lognormal(8, 1, 60).round(2)


def summed(values, batches=1):
    return sum(map(Sum.of, np.array_split(np.array(values, float), batches)), Sum())


@pytest.mark.parametrize("batches", [1, 7])
@pytest.mark.parametrize(
    ("values", "row"),
    [
        ([*AMOUNTS, AMOUNTS.sum()], 61),
        ([AMOUNTS.sum(), *AMOUNTS], 1),
        ([np.nan, *AMOUNTS, np.nan, AMOUNTS.sum()], 63),
        ([*-AMOUNTS, -AMOUNTS.sum()], 61),
        ([*AMOUNTS, AMOUNTS[:25].sum(), AMOUNTS[25:].sum(), AMOUNTS.sum()], 63),
    ],
    ids=["last", "first", "among gaps", "of losses", "with subtotals"],
)
def test_a_row_of_totals_is_refused_by_its_number(values, row, batches):
    with pytest.raises(InputError, match=f'Row {row} of the data holds the sum .* "amount"'):
        refuse_totals({"amount": summed(values, batches)})


def test_chance_sums_in_different_rows_do_not_add_up_to_totals():
    counts = [1, 1, 2, *[0] * 17]
    refuse_totals({f"c{shift}": summed(np.roll(counts, shift)) for shift in range(20)})
    with pytest.raises(InputError, match="Row 3 "):
        refuse_totals({f"c{column}": summed(counts) for column in range(20)})


@pytest.mark.parametrize("copies", [2, 3, 10])
def test_copies_of_one_person_are_no_totals(copies):
    refuse_totals({"amount": summed([AMOUNTS[0]] * copies)})
