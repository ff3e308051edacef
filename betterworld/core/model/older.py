"""Upgrade models saved in formats 1 and 2, by inferring the training statistics they lack."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from betterworld.core.columns.coders import Bands, Categories
from betterworld.core.columns.profile import ColumnProfile, Rate, range_edges
from betterworld.core.columns.values import Kind
from betterworld.core.model import Model
from betterworld.core.model.chords import ChordTrees
from betterworld.core.model.predictor import LearnedScore, Predictor
from betterworld.core.model.smooth import Factor
from betterworld.core.model.trees import Forest
from betterworld.core.model.typical import FEWEST_BLANKS, Typical
from betterworld.core.model.unseen_values import coders_of

_ROWS, _GAMMA = 1_000, 0.01
"""What is assumed of a training table and its study, where the model does not say."""
_MANY_CATEGORIES = 50
_BEYOND_A_RAMP = 0.004
_READS_NAN = 8
"""The bit of a LightGBM split's `decision_type` that says that training had blanks."""


@dataclass
class _Traces:
    """What an old model's curves and trees reveal about one numeric feature's training values."""

    blanks: bool = False
    ramps: list[Factor] = field(default_factory=list)
    extremes: list[float] = field(default_factory=list)
    splits: list[tuple[float, int]] = field(default_factory=list)
    """Each threshold, and how many more training rows went above it than below."""

    def typical(self) -> float:
        """Estimate a value for blanks: the mean, moved to follow most rows in the trees."""
        value = 0.0
        if self.ramps:
            widest = max(self.ramps, key=lambda ramp: ramp.high - ramp.low)
            mean = np.interp(widest.mean, [-1, 1], [widest.low, widest.high])
            # Format 1 has no means, but its ramps end at quantiles.
            value = float(mean if widest.mean else np.median(self._knots))
        if self.splits:
            thresholds, votes = np.array(sorted(self.splits)).T
            bounds, place = np.unique(thresholds.astype(np.float32), return_inverse=True)
            best = np.r_[0, np.bincount(place, votes).cumsum()].argmax()
            low, high = np.r_[-np.inf, bounds, np.inf][best : best + 2].astype(np.float32)
            value = float(np.clip(value, np.nextafter(low, high), np.nextafter(high, low)))
        return value

    def rates(self, dates: bool) -> Iterator[Rate]:
        """Estimate the shares of training values that lay beyond the feature's known range."""
        share = 0 if self.extremes else _BEYOND_A_RAMP
        if known := self.extremes or self._knots:
            yield from (Rate(*e, share, 1) for e in range_edges(min(known), max(known), dates))

    @property
    def _knots(self) -> list[float]:
        return sorted({end for ramp in self.ramps for end in (ramp.low, ramp.high)})


def completed(
    model: Model, profiles: Mapping[str, ColumnProfile], kinds: Mapping[str, Kind]
) -> tuple[Model, dict[str, ColumnProfile]]:
    """Fill in an old-format model's values for blanks, and its columns' training statistics."""
    traces, coders, whole, typical = _traces(model), coders_of(model), {}, []
    for name in model.columns:
        trace, coder, profile = traces.get(name), coders.get(name), profiles.get(name)
        values = coder.values if isinstance(coder, Categories) else ()
        blanks = None in values or (isinstance(coder, Bands) and coder.missing)
        blanks |= bool(trace and trace.blanks)
        if profile is None:
            # The smooth start alone may have seen blanks, and dropped a term that did nothing.
            blanks |= not (coder or (trace and trace.splits))
            gaps = [] if blanks else [Rate("missing", 0, 0, 1)]
            ranges = trace.rates(kinds[name] == "date") if trace else ()
            profile = ColumnProfile(_ROWS, (*gaps, *ranges))
        blanks |= not any(
            rate.event == "missing" and rate.share * profile.rows < FEWEST_BLANKS
            for rate in profile.rates
        )
        if trace and not blanks and (trace.ramps or trace.splits):
            quartiles = coder.edges if isinstance(coder, Bands) else ()
            typical.append((name, quartiles[1] if len(quartiles) == 3 else trace.typical()))
        if len(values) > _MANY_CATEGORIES:
            # At worst, each of the values was seen just once.
            profile = replace(profile, unseen=min(len(values) / profile.rows, 0.5))
        whole[name] = replace(profile, gap_limit=_GAMMA) if name in model.group_columns else profile
    real, correction = (_with_typical(p, tuple(typical)) for p in (model.real, model.correction))
    return replace(model, real=real, correction=correction), whole


def _with_typical(part: Any, typical: Typical) -> Any:
    if isinstance(part, Predictor):
        return replace(part, base=_with_typical(part.base, typical))
    return replace(part, typical=typical) if isinstance(part, LearnedScore | ChordTrees) else part


def _traces(model: Model) -> dict[str, _Traces]:
    """Collect what the model's curves and trees reveal of each numeric feature in training."""
    traces: dict[str, _Traces] = {}
    for learner in model.learners:
        own = [traces.setdefault(feature.column, _Traces()) for feature in learner.features]
        if isinstance(learner, ChordTrees):
            _add_trees(learner.low, own)
            _add_trees(learner.high, own)
            continue
        assert isinstance(learner, LearnedScore)
        for factor in {f: None for product in learner.smooth.products for f in product}:
            own[factor.feature].blanks |= factor.shape == "missing"
            own[factor.feature].ramps += [factor] * (factor.shape == "ramp")
        if learner.forest:
            _add_trees(learner.forest, own)
    features = (feature for learner in model.learners for feature in learner.features)
    score = model.real.given.column if model.real.given else None
    return {f.column: traces[f.column] for f in features if not f.categories and f.column != score}


def _add_trees(forest: Forest, traces: list[_Traces]) -> None:
    for trace, extremes in zip(traces, forest.entries("feature_infos")[0], strict=True):
        if extremes.startswith("["):
            trace.extremes += map(float, extremes[1:-1].split(":"))
    keys = "split_feature", "threshold", "decision_type", "left_child", "right_child"
    for *splits, inner, leaves in zip(
        *map(forest.entries, (*keys, "internal_count", "leaf_count")), strict=True
    ):
        # LightGBM numbers a tree's leaves from −1 downwards.
        rows = [*map(int, inner), *map(int, reversed(leaves))]
        for feature, threshold, kind, left, right in zip(*splits, strict=True):
            trace = traces[int(feature)]
            trace.blanks |= bool(int(kind) & _READS_NAN)
            trace.splits.append((float(threshold), rows[int(right)] - rows[int(left)]))
