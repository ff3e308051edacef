"""Everything that a run can measure about its spaces, and which claims it cannot test."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from betterworld.core.columns.codebook import Codebook
from betterworld.core.findings import Finding
from betterworld.core.groups import Groups
from betterworld.core.holdout import Scored
from betterworld.core.model import Model
from betterworld.core.worldviews import claims
from betterworld.core.worldviews.adjusted import adjusted_entries
from betterworld.core.worldviews.entry import Entry, SpaceName
from betterworld.core.worldviews.layout import Layout, layout_entries, layout_of, shuffles_of
from betterworld.core.worldviews.limits import MOST_COLUMNS, Limits
from betterworld.core.worldviews.maps import map_entries, map_of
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
    """Test the beliefs. Returns the claims followed by the measures behind them, and warnings."""
    wanted = [Coordinate.read(sample.people, codebook, name) for name in construct]
    seen = [Coordinate.read(sample.people, codebook, name) for name in observed[:MOST_COLUMNS]]
    own = (sample.score, sample.real_score, sample.real_outcome, sample.weight)
    keys = content_keys([*own, *(column.values for column in wanted + seen)], len(sample), seed)

    complete = np.ones(len(sample), np.bool_)
    for column in wanted:
        complete &= ~np.isnan(column.values)
    panel, warnings = panel_of(sample, groups, complete, keys), []
    why = "no column stands for the construct"
    if lacking := int((~complete).sum()):
        counts = {"lacking": lacking, "rows": len(sample)}
        warnings.append(Finding.of("blank_construct", **counts, tested=panel is not None))
        if panel is None:
            why, wanted = "too few rows have the construct", []
            panel = panel_of(sample, groups, np.ones_like(complete), keys)
    assumed = [replace(claim, finding="assumed", note=why) for claim in _OF_THE_CONSTRUCT]
    if panel is None:
        few = f"the audit has fewer than {FEWEST_PEOPLE} people"
        untested = _undefined(_OF_THE_CONSTRUCT, few) if wanted else assumed
        return untested + _undefined(_DIRECT, few), warnings

    shuffles = shuffles_of(panel, seed)
    spaces = _spaces(sample, panel, wanted, seen, len(observed))
    layouts = {name: layout_of(name, spaces[name], panel, shuffles, seed) for name in spaces}
    found, measures = _tested(layouts, panel, limits, seed)
    if model and len(panel.parts) > 1:
        changes = swapped_changes(model, sample, groups.columns, panel)
        found[-len(_DIRECT) :] = [
            claims.direct_discrimination(changes[name], layouts[name], panel, limits.gap)
            for name in _SCORES
        ]
    elif not seen:
        found[-len(_DIRECT) :] = _undefined(_DIRECT, "the study has no features")
    sizes = [
        Entry("rows", "observed", None, name, value=len(part), exact=panel.exact)
        for name, part in zip(panel.names, panel.parts, strict=True)
    ]
    sizes.append(Entry("left_out", "observed", value=panel.left_out))
    described = [entry for layout in layouts.values() for entry in layout_entries(layout, panel)]
    return [*([] if wanted else assumed), *found, *measures, *sizes, *described], warnings


def _undefined(untested: Sequence[Entry], why: str) -> list[Entry]:
    return [replace(claim, finding="undefined", note=why) for claim in untested]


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


def _tested(
    layouts: dict[SpaceName, Layout], panel: Panel, limits: Limits, seed: int
) -> tuple[list[Entry], list[Entry]]:
    observed, scores = layouts["observed"], [layouts[name] for name in _SCORES]
    maps = [map_of(observed, score, panel, seed) for score in scores]
    adjusted = adjusted_entries(observed, scores, panel)
    found = [claims.widest_adjusted_gap(adjusted, score, limits.gap) for score in scores]
    if construct := layouts.get("construct"):
        outcome = layouts["outcome"]
        seen, recorded, *decided = (
            map_of(construct, target, panel, seed) for target in (observed, outcome, *scores)
        )
        equal = adjusted_entries(construct, [observed, outcome, *scores], panel)
        found = [
            claims.wysiwyg(seen, limits.distortion),
            *(claims.structural_bias(each, equal, panel, limits.skew) for each in (seen, recorded)),
            claims.all_equal(construct, panel, limits.gap),
            *(claims.non_discrimination(each, equal, panel, limits.skew) for each in decided),
            *found,
        ]
        maps = [seen, recorded, *decided, *maps]
        adjusted = equal + adjusted
    return found, [entry for each in maps for entry in map_entries(each, panel)] + adjusted
