"""The codebook: each column's type and its encoding as integer codes, as found in training."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from betterworld.core.columns.coders import Coder
from betterworld.core.columns.values import Kind
from betterworld.core.errors import InputError
from betterworld.core.proxies import Proxy

MOST_CATEGORIES = 10_000


@dataclass(frozen=True)
class Column:
    """How one of the user's columns is read.

    `categorical` tells a learner that its values have no order. `coder` is None for text with more
    than MOST_CATEGORIES values.
    """

    kind: Kind
    categorical: bool
    coder: Coder | None
    rare: tuple[str, ...] = ()
    """The values that too few people hold for a model to learn of, but that the coder lists
    because they name groups. Any other column's coder just leaves such values out."""


@dataclass(frozen=True)
class Codebook:
    """The user's columns that a study reads, and which of them a model may learn from."""

    columns: dict[str, Column]
    features: tuple[str, ...]
    proxies: tuple[Proxy, ...] = ()
    """The columns of groups that are probabilities. As stored, each holds one group a person,
    drawn at random, which serves wherever a sample would."""

    def proxies_among(self, names: Collection[str]) -> tuple[Proxy, ...]:
        """The attributes given as group probabilities (proxies) whose names are in `names`."""
        return tuple(proxy for proxy in self.proxies if proxy.name in names)

    @property
    def text_categories(self) -> frozenset[str]:
        """The columns of text that have few enough values to be listed."""
        return frozenset(n for n, c in self.columns.items() if c.kind == "text" and c.coder)

    def coder(self, name: str) -> Coder:
        """The column's integer encoder, or an InputError if it has too many values to group by."""
        coder = self.columns[name].coder
        if coder is None:
            raise InputError(
                f'Column "{name}" has more than {MOST_CATEGORIES:,} different values, too many to '
                "group people by. Merge its values, or use a coarser column.",
                column=name,
            )
        return coder

    def coders(self, names: Iterable[str]) -> tuple[Coder, ...]:
        return tuple(self.coder(name) for name in names)
