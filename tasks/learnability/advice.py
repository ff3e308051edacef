"""For an unlearnable correction: bounds on its corrected rates, and the nearest learnable one."""

from collections.abc import Mapping, Sequence

from betterworld.core.cohorts import Cohorts
from betterworld.core.columns.coders import Categories, Coder
from betterworld.core.groups import Selection
from betterworld.core.learnability.bounds import Bound, bounds
from betterworld.core.learnability.curves import Curves, curves_of
from betterworld.core.learnability.finding import ProbeResult
from betterworld.core.learnability.nearest import coarsest_columns, moved_people, nearest_line
from betterworld.core.learnability.subjects import Rows
from betterworld.core.randomness import generator
from betterworld.core.text import as_toml
from betterworld.core.transformations.protocol import Correction
from betterworld.schemas.check import Nearest
from betterworld.tasks.learnability.samples import recorded_rows
from betterworld.tasks.parts import Part

_BUILT_IN_ROWS = 200_000
_CUSTOM_ROWS = 50_000
_RANDOMISED_ROWS = 4_000


def advice(
    table: Sequence[Part],
    correction: Correction,
    probed: ProbeResult,
    read: Mapping[str, Coder | None],
    cohorts: Cohorts,
    person: str | None,
    beta: float,
    seed: int,
) -> tuple[list[Bound], Nearest]:
    """For an unlearnable correction, bound each cohort's corrected rate and suggest another.

    `read` describes the columns that custom code reads, and `person` is the id column.
    """
    listed = [coder for coder in read.values() if isinstance(coder, Categories)]
    # Only a correction whose answer depends on other people has a setting for its witness.
    explicit = probed.witness.setting is None
    if not explicit and (by := correction.groups.columns or coarsest_columns(listed)):
        return [], Nearest(
            toml=_section("statistical_parity", by=by),
            note="What this correction does depends on everyone's probabilities, so no fixed line "
            "stands in for it. Statistical parity also closes a gap between these groups, by "
            "lines that it learns from their recorded rates.",
        )
    if not explicit and correction.learns_from == "nothing":
        return [], Nearest(
            toml=_section("identity"),
            note="This function has no answer for one person alone, so no line stands in for it. "
            "The identity makes no correction.",
        )

    most = _RANDOMISED_ROWS if correction.randomised else _CUSTOM_ROWS
    most = _BUILT_IN_ROWS if correction.by_group else most
    rows = recorded_rows(table, (*correction.columns, *cohorts.columns), most, person, seed)
    members = correction.members(rows.people, rows.weight)
    parameters = correction.learn(members, rows.outcome, generator(seed, "advice"))
    curves = curves_of(correction, members, parameters, read, seed)
    where = correction.groups
    if not isinstance(where, Selection):
        where = moved_people(curves, rows.people, listed)
    nearest = _affine(curves, where, rows)
    if not explicit:
        note = f"With the parameters that recorded outcomes teach: {nearest.note}"
        return [], nearest.model_copy(update={"note": note})
    return bounds(curves, rows, cohorts, beta), nearest


def _affine(curves: Curves, where: Selection, rows: Rows) -> Nearest:
    selected = where.assign(rows.people) == 1
    if not selected.any():
        return Nearest(
            toml=_section("identity"),
            note="The correction moves too few people to fit a line. The identity moves nobody.",
        )
    line = nearest_line(curves, selected, rows)
    note = f"It differs from the declared correction by at most {line.distance:.3f} for anyone."
    if not line.shared:
        note += (
            " The people it selects are not all corrected alike, and one line is fitted to their "
            "average. To keep them apart, write a custom function with a line for each."
        )
    keys = {"where": {c.column: c.values for c in where.listed}} if where.listed else {}
    toml = _section("affine", **keys, intercept=line.intercept, slope=line.slope)
    return Nearest(toml=toml, note=note, distance=round(line.distance, 6))


def _section(kind: str, **keys: object) -> str:
    lines = (f"{key} = {as_toml(value)}" for key, value in {"kind": kind, **keys}.items())
    return "\n".join(["[transformation]", *lines])
