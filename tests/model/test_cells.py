"""The sums that calibration works from."""

import numpy as np
import pytest

from betterworld.core.arrays import distinct
from betterworld.core.fitting.cells import Cells
from betterworld.core.model.terms import membership


@pytest.mark.parametrize(("lines", "values"), [(0, 1), (1, 5), (4, 3), (40, 9), (7, 9_000)])
def test_distinct_combinations_are_those_that_numpy_finds(lines, values):
    rng = np.random.default_rng(lines)
    codes = rng.integers(-1, values, (lines, 200))[:, rng.integers(0, 200, 1_000)]
    atoms, atom = distinct(codes)
    assert np.array_equal(atoms[:, atom], codes)
    assert atoms.shape[1] == len({tuple(row) for row in codes.T})


@pytest.mark.parametrize("seed", range(5))
def test_cells_merged_from_any_batches_are_the_cells_of_the_whole(seed):
    rng = np.random.default_rng(seed)
    codes, rest = rng.integers(0, 4, (3, 900)), [rng.integers(0, 6, 900), *rng.random((4, 900))]
    whole = Cells.of(codes, *rest)
    batches = np.split(np.arange(900), np.sort(rng.integers(0, 900, 5)))
    merged = Cells.merged(Cells.of(codes[:, b], *(a[b] for a in rest)) for b in batches)
    assert np.array_equal(merged.atoms[:, merged.atom], whole.atoms[:, whole.atom])
    assert np.array_equal(merged.bin, whole.bin)
    assert merged.sums == pytest.approx(whole.sums)


def test_membership_is_every_condition_holding():
    atoms = np.random.default_rng(0).integers(-1, 3, (3, 100))
    terms = [(), ((0, 1),), ((0, 2), (2, 0)), ((0, 0), (2, 0)), ((1, 7),)]
    expected = [[all(atom[line] == code for line, code in t) for t in terms] for atom in atoms.T]
    assert np.array_equal(membership(terms, atoms).toarray(), expected)
