"""Warn when a saved model will list group names so rare that they may identify people."""

from collections.abc import Iterable, Iterator

from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.holders import FEWEST_HOLDERS
from betterworld.core.findings import Finding

MANY_VALUES = 20


def stored_values(codebook: Codebook, columns: Iterable[str]) -> Iterator[Finding]:
    """A warning for each of a model's columns that defines many very small groups."""
    for name in columns:
        if (rare := len(codebook.columns[name].rare)) >= MANY_VALUES:
            yield Finding.of("small_groups_stored", name, groups=rare, fewest=FEWEST_HOLDERS)
