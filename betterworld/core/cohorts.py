"""Cohorts: the overlapping sets of people on which scores must be calibrated (the paper's C)."""

import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import accumulate, combinations, product
from math import ceil, comb, prod

import numpy as np
import polars as pl

from betterworld.core.arrays import Floats, Ints
from betterworld.core.columns.coders import UNSEEN, Coder, combine
from betterworld.core.columns.values import as_text
from betterworld.core.errors import InputError
from betterworld.core.templates import input_error

MOST_COHORTS = 100_000
MOST_FAMILIES = 1_000
MOST_OPERATORS = 500
"""In a named cohort's rule. The time to parse one grows with the cube of this."""
EVERYONE = "everyone"

_LITERAL = re.compile(r"""'[^']*'|"[^"]*"|,\s*-""")
_OPERATOR = re.compile(
    r"[-+*/%(\[^]|[<>=!|&:~]+|\b(?:and|or|xor|not|is|when|like|ilike|between)\b", re.IGNORECASE
)
_expression = lru_cache(MOST_FAMILIES)(pl.sql_expr)


@dataclass(frozen=True)
class Cohorts:
    """Everyone, each combination of values of up to `depth` columns, and the named cohorts.

    Cohorts come in families whose members are disjoint: one family for each set of columns, and
    one for each named cohort. They are numbered family by family, from everyone at 0. Some may
    hold nobody.
    """

    coders: tuple[Coder, ...] = ()
    depth: int = 2
    named: dict[str, str] = field(default_factory=dict)
    nan_is_missing: bool = True
    """Whether 0/0 in a rule has no value. Models before format 3 took it for the largest number."""

    def __post_init__(self) -> None:
        cure = "Lower <cohorts.depth>, or list fewer or coarser <cohorts.columns>."
        sets = sum(comb(len(self.coders), size) for size in range(self.depth + 1))
        if sets + len(self.named) > MOST_FAMILIES:
            raise input_error(
                "The cohorts come from {sets:,} combinations of columns; the limit is {most:,}. "
                + cure,
                sets=sets + len(self.named),
                most=MOST_FAMILIES,
                key="cohorts.depth",
            )
        if len(self) > MOST_COHORTS:
            raise input_error(
                "The study asks for {count:,} cohorts; the limit is {most:,}. " + cure,
                count=len(self),
                most=MOST_COHORTS,
                key="cohorts.depth",
            )

    def __len__(self) -> int:
        return self.offsets[-1]

    @cached_property
    def column_sets(self) -> tuple[tuple[int, ...], ...]:
        """For each family of cohorts but the named ones, the indices in `coders` it crosses."""
        places = range(len(self.coders))
        return tuple(s for size in range(self.depth + 1) for s in combinations(places, size))

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """The index of the first cohort in each family of disjoint ones, then the total count."""
        sizes = [prod(len(self.coders[i].names) for i in s) for s in self.column_sets]
        return (0, *accumulate(sizes + [1] * len(self.named)))

    @cached_property
    def names(self) -> tuple[str, ...]:
        crossed = (product(*(self.coders[i].names for i in s)) for s in self.column_sets)
        spelled = (" & ".join(parts) or EVERYONE for family in crossed for parts in family)
        return (*spelled, *self.named)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The user's columns that `encode` reads."""
        in_rules = (column for name in self.named for column in rule_columns(name, self.named))
        return tuple(dict.fromkeys([*(coder.column for coder in self.coders), *in_rules]))

    def without(self, blind: Collection[str]) -> "Cohorts":
        """A copy less every cohort whose definition reads one of the `blind` columns."""
        visible = {
            name: rule
            for name, rule in self.named.items()
            if not any(column in blind for column in rule_columns(name, self.named))
        }
        coders = tuple(coder for coder in self.coders if coder.column not in blind)
        return replace(self, coders=coders, named=visible)

    def encode(self, people: pl.DataFrame) -> Ints:
        """Each person's codes: a line per column, then per named cohort (0 in, UNSEEN out)."""
        codes = np.empty((len(self.coders) + len(self.named), people.height), np.int64)
        for line, coder in enumerate(self.coders):
            codes[line] = coder.encode(people)
        for line, name in enumerate(self.named, len(self.coders)):
            codes[line] = np.where(_satisfies(people, name, self), 0, UNSEEN)
        return codes

    def memberships(self, codes: Ints) -> Iterator[Ints]:
        """For each family of disjoint cohorts, yield each row's cohort index, or UNSEEN."""
        crossed = (
            combine(tuple(self.coders[i] for i in s), [codes[i] for i in s], codes.shape[1])
            for s in self.column_sets
        )
        lines = (line for source in (crossed, codes[len(self.coders) :]) for line in source)
        for offset, place in zip(self.offsets, lines, strict=False):
            yield np.where(place == UNSEEN, UNSEEN, place + offset)


@dataclass(frozen=True)
class Levels:
    """Equal-width score bins on [0, 1], no wider than the tolerance α (Definition 3's λ)."""

    count: int

    @classmethod
    def for_alpha(cls, alpha: float) -> "Levels":
        return cls(ceil(round(1 / alpha, 9)))

    def index(self, score: Floats) -> Ints:
        return np.minimum((score * self.count).astype(np.int64), self.count - 1)

    @property
    def values(self) -> Floats:
        """The midpoint of each score bin, which is the level v that stands for the bin."""
        return (np.arange(self.count) + 0.5) / self.count


def rule_columns(name: str, named: dict[str, str]) -> list[str]:
    """The columns that a named cohort's SQL condition reads."""
    return _parsed(name, named).meta.root_names()


def rule_error(name: str, fault: str) -> InputError:
    """Build the InputError for a fault in the SQL condition that defines a named cohort."""
    key = f"cohorts.named.{name}"
    return input_error("<cohorts.named>.{name} {fault}", name=name, fault=fault, key=key)


def _parsed(name: str, named: dict[str, str]) -> pl.Expr:
    operators = len(_OPERATOR.findall(_LITERAL.sub(" ", named[name])))
    if operators > MOST_OPERATORS:
        raise rule_error(
            name,
            f"has {operators:,} operators and brackets; the limit is {MOST_OPERATORS}. Write a "
            'long list of values as "code IN (1, 2, 3)".',
        )
    try:
        return _expression(named[name])
    except pl.exceptions.PolarsError as error:
        raise rule_error(
            name,
            f"is not an SQL condition ({str(error)[:200]}). Write it like "
            "\"age < 30 AND housing = 'rent'\".",
        ) from None


@lru_cache(MOST_FAMILIES)
def _without_nan(text: str, schema: tuple[tuple[str, pl.DataType], ...]) -> pl.Expr:
    """Parse an SQL condition so that any NaN in it, such as 0/0, is null, as in a database.

    polars has no way to edit an expression, so each step is replaced in the serialised rule.
    """
    rule, table = _expression(text), pl.LazyFrame(schema=dict(schema))
    waiting, steps = [rule], {}
    while waiting:
        step = waiting.pop()
        waiting += (inputs := step.meta.pop())
        if inputs and table.select(step).collect_schema().dtypes()[0].is_float():
            steps[step.meta.serialize()] = step.replace(np.nan, None).meta.serialize()
    whole = rule.meta.serialize()
    for outermost in sorted(steps, key=len, reverse=True):
        whole = whole.replace(outermost, steps[outermost])
    return pl.Expr.deserialize(io.BytesIO(whole)) if steps else rule


def _satisfies(people: pl.DataFrame, name: str, cohorts: Cohorts) -> Ints:
    named = cohorts.named
    rule, read = _parsed(name, named), rule_columns(name, named)
    people = as_text(pl.DataFrame([people.get_column(column) for column in dict.fromkeys(read)]))
    try:
        schema = tuple(people.schema.items())
        applied = _without_nan(named[name], schema) if cohorts.nan_is_missing else rule
        answer = people.select(applied).to_series()
    except pl.exceptions.PolarsError:
        # The library's own message can quote people's values.
        answer = None
    if answer is None or answer.dtype != pl.Boolean or not read:
        raise rule_error(
            name,
            f'= "{named[name][:200]}" does not give true or false for each row. Compare a column '
            "with a value of its own kind: 30, 'rent' or DATE '2020-01-31'.",
        )
    if not rule.meta.is_row_separable(schema=people.schema):
        raise rule_error(
            name,
            "depends on other rows, so a person's cohort would change with the file that they are "
            "in. Write the number itself in place of AVG, MAX or the like.",
        )
    return answer.fill_null(False).to_numpy()
