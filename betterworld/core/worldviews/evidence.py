"""Compute an audit's worldview table: tests of claims about bias, and the measures behind them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from betterworld.core.columns.codebook import Codebook
from betterworld.core.findings import Finding
from betterworld.core.groups import Groups
from betterworld.core.holdout import Scored
from betterworld.core.model import Model
from betterworld.core.worldviews import claims
from betterworld.core.worldviews.entry import Entry, SpaceName
from betterworld.core.worldviews.layout import Layout
from betterworld.core.worldviews.limits import MOST_COLUMNS, Limits
from betterworld.core.worldviews.maps import maps_from
from betterworld.core.worldviews.panel import FEWEST_PEOPLE, Panel, panel_of
from betterworld.core.worldviews.rows import content_keys
from betterworld.core.worldviews.spaces import Coordinate, Space, space_of
from betterworld.core.worldviews.swapped import swapped_changes

_SCORES: tuple[SpaceName, ...] = ("real_score", "better_score")
_OF_THE_CONSTRUCT = (
    Entry("wysiwyg", "construct", "observed"),
    Entry("structural_bias", "construct", "observed"),
    Entry("structural_bias", "construct", "outcome"),
    Entry("all_equal", "construct"),
    *(Entry("non_discrimination", "construct", score) for score in _SCORES),
)
_DIRECT = tuple(Entry("direct_discrimination", "observed", score) for score in _SCORES)


def evidence(
    sample: Scored,
    groups: Groups,
    codebook: Codebook,
    construct: Sequence[str],
    observed: Sequence[str],
    limits: Limits,
    seed: int,
    model: Model | None = None,
) -> tuple[list[Entry], list[Finding]]:
    """Test the worldview claims on a scored sample. Returns claims, then measures; and warnings."""
    wanted = [Coordinate.read(sample.people, codebook, name) for name in construct]
    seen = [Coordinate.read(sample.people, codebook, name) for name in observed[:MOST_COLUMNS]]
    own = (sample.score, sample.real_score, sample.real_outcome, sample.weight)
    keys = content_keys([*own, *(column.values for column in wanted + seen)], len(sample), seed)

    complete = np.ones(len(sample), np.bool_)
    for column in wanted:
        complete &= ~np.isnan(column.values)
    panel, warnings = panel_of(sample, groups, complete, keys, seed), []
    why = "no column stands for the construct"
    if lacking := int((~complete).sum()):
        counts = {"lacking": lacking, "rows": len(sample)}
        warnings.append(Finding.of("blank_construct", **counts, tested=panel is not None))
        if panel is None:
            why, wanted = "too few rows have the construct", []
            panel = panel_of(sample, groups, np.ones_like(complete), keys, seed)
    tested = [replace(claim, finding="assumed", note=why) for claim in _OF_THE_CONSTRUCT]
    if panel is None:
        few = f"the audit has fewer than {FEWEST_PEOPLE} people"
        tested = [claim.undefined(few) for claim in _OF_THE_CONSTRUCT] if wanted else tested
        return tested + [claim.undefined(few) for claim in _DIRECT], warnings

    spaces = _spaces(sample, panel, wanted, seen, len(observed))
    layouts = {name: Layout(name, space, panel) for name, space in spaces.items()}
    scores = [layouts[name] for name in _SCORES]
    maps = maps_from(layouts["observed"], scores)
    if model and panel.others:
        changes = swapped_changes(model, sample, groups.columns, panel)
        direct = [claims.direct_discrimination(s, changes[s.name], limits.gap) for s in scores]
    elif seen:
        direct = [claims.widest_adjusted_gap(each, limits.gap) for each in maps]
    else:
        direct = [claim.undefined("the study has no features") for claim in _DIRECT]
    if wanted:
        onward = maps_from(layouts["construct"], [layouts["observed"], layouts["outcome"], *scores])
        tested, maps = claims.about_the_construct(onward, limits), onward + maps
    measures = [entry for each in maps for entry in each.entries()]
    measures += [gap for each in maps for gap in each.adjusted]
    for name, part in zip(panel.names, panel.parts, strict=True):
        measures.append(Entry("rows", "observed", None, name, value=len(part), exact=panel.exact))
    measures.append(Entry("left_out", "observed", value=panel.left_out))
    measures += [entry for layout in layouts.values() for entry in layout.entries()]
    return [*tested, *direct, *measures], warnings


def _spaces(
    sample: Scored, panel: Panel, wanted: list[Coordinate], seen: list[Coordinate], features: int
) -> dict[SpaceName, Space]:
    outcome = sample.real_outcome[panel.rows].astype(np.float64)

    def made_of(columns: list[Coordinate]) -> Space:
        kept = [replace(column, values=column.values[panel.rows]) for column in columns]
        return space_of(kept, outcome, panel.weight)

    recorded = Space.along(outcome, "1 if the recorded outcome is favourable")
    observed = made_of(seen) if seen else recorded
    if features > len(seen):
        note = f"the first {len(seen)} of {features:,} features: {observed.note}"
        observed = replace(observed, note=note)
    spaces: dict[SpaceName, Space] = {"construct": made_of(wanted)} if wanted else {}
    return spaces | {
        "observed": observed,
        "outcome": recorded,
        "real_score": Space.along(sample.real_score[panel.rows], "the real-world score"),
        "better_score": Space.along(sample.score[panel.rows], "the score under audit"),
    }
