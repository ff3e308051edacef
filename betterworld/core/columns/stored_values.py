"""Say when a model's files will list values that may identify people."""

import re
from collections.abc import Iterable, Iterator

from betterworld.core.columns.codebook import Codebook
from betterworld.core.columns.coders import Categories

MANY_VALUES = 200
_ADDRESS = re.compile(r"\S@\S+\.\w")


def stored_values(codebook: Codebook, columns: Iterable[str]) -> Iterator[str]:
    """A warning for each of a model's columns whose categories are many, or are email addresses."""
    for name in columns:
        coder = codebook.columns[name].coder
        values = list(filter(None, coder.values)) if isinstance(coder, Categories) else []
        addresses = any(map(_ADDRESS.search, values))
        if addresses or len(values) >= MANY_VALUES:
            yield (
                f'The model\'s files list all {len(values):,} values of "{name}"'
                f"{', which has email addresses' if addresses else ''}, for anyone who can score "
                "to read. If they could identify people, add the column to data.ignore."
            )
