"""How a column of numbers is made into groups: by its values, or by bands of them."""

import numpy as np
import polars as pl
import pytest

from betterworld.core.columns.coders import Bands
from betterworld.core.errors import InputError
from tests.pipeline import train
from tests.reading.tables import Ingested, applicants, scored, with_cells

COHORT = {"cell": "cohorts.columns"}


@pytest.fixture
def coder(tmp_path):
    def read(values, weight=1.0):
        frame = applicants(len(values)).with_columns(cell=pl.Series(values), w=weight)
        frame.write_parquet(tmp_path / "table.parquet")
        return Ingested(tmp_path / "table.parquet", COHORT, weight="w").codebook.coder("cell")

    return read


@pytest.mark.parametrize("below", [0, 5, 150])
@pytest.mark.parametrize("zeros", [400, 800])
def test_a_value_that_many_hold_is_a_band_of_its_own(below, zeros, coder):
    values = [-1] * below + [0] * zeros + [1 + n % 40 for n in range(1_000 - zeros - below)]
    bands = coder(values).encode(pl.DataFrame({"cell": values}))
    assert set(np.array(values)[bands == bands[below]]) == {0}


def test_quartiles_are_those_of_the_people_whom_the_weights_stand_for(coder):
    ages, counts = np.arange(20, 80), np.random.default_rng(0).integers(0, 9, 60) * 2 + 1
    counts[:10] *= 5
    assert coder(ages, pl.Series(counts)).edges == coder(np.repeat(ages, counts)).edges
    assert coder(ages, pl.Series(counts)).edges != coder(ages).edges


def test_up_to_twenty_whole_numbers_are_cohorts_of_their_own(coder):
    assert len(coder(np.arange(400) % 20).names) == 20
    assert isinstance(coder(np.arange(400) % 21), Bands)
    assert isinstance(coder(np.arange(400) % 16 / 2), Bands)


def test_a_correction_by_sixteen_numbers_must_say_that_they_are_codes(tmp_path):
    table = applicants(3_000).with_columns(unit=np.random.default_rng(1).integers(0, 16, 3_000))
    data = {"path": table, "outcome": "repaid", "favourable": 1}
    parity = {"transformation": {"kind": "statistical_parity", "by": ["unit"]}}
    with pytest.raises(InputError, match=r'"unit" has 16 different.*data\.categorical'):
        train({"data": data, **parity}, tmp_path, audited=False)
    run = train({"data": data | {"categorical": ["unit"]}, **parity}, tmp_path, audited=False)
    assert run.table("parameters")["group"].n_unique() == 16


def test_codes_that_differ_by_a_trailing_zero_stay_apart_and_meet_their_other_spellings(tmp_path):
    path = with_cells(tmp_path / "t.csv", ["250.1", "250.10", "7", "428.0"])
    coder = Ingested(path, COHORT, categorical="cell").codebook.coder("cell")
    assert coder.values == ("250.1", "250.10", "428.0", "7")
    later, _ = scored(with_cells(path, ["250.10", "250.1", "7.0", "428"], rows=4), {"cell": "text"})
    assert coder.encode(later).tolist() == [1, 0, 3, 2]


def test_a_code_saved_with_and_without_a_decimal_point_is_one_code(tmp_path):
    with_cells(tmp_path / "a.csv", ["7", "8"])
    with_cells(tmp_path / "b.csv", ["7.0", "8.0"])
    assert Ingested(tmp_path, categorical="cell").codebook.coder("cell").values == ("7", "8")
