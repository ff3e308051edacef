"""One audit's manifest and tables, with the figures that several topics need.

Groups of too few people are withheld here, so no topic and no renderer ever sees them.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from betterworld.core.audit.rarity import is_too_coarse
from betterworld.core.cohorts import rule_columns
from betterworld.core.decisions.headline import Headline, corrected_groups, headline
from betterworld.core.disclosure import shown
from betterworld.report import wording as w
from betterworld.schemas.certificate import Certificate, certificate_of
from betterworld.schemas.facts import FitFacts, LearnFacts
from betterworld.schemas.manifest import Description, Manifest, MonitorManifest
from betterworld.schemas.study import Study

Record = dict[str, Any]
"""One row of a table."""
_CHANGES = "gained", "lost", "net_lower", "net_upper", "value_change", "value_lower", "value_upper"


@dataclass(frozen=True)
class Evidence:
    """One audit's manifest and tables, from which the report on a score is written."""

    manifest: Description
    _whole: Mapping[str, pl.DataFrame]

    @cached_property
    def tables(self) -> Mapping[str, pl.DataFrame]:
        """The audit's tables by name, such as "summary", less the rows about too few people."""
        return shown(self._whole)

    def count(self, table: str, *by: str) -> int:
        """How many distinct values of `by` an audit table has, counting those too small to show."""
        return self._whole[table].select(by).n_unique()

    @cached_property
    def study(self) -> Study:
        return self.manifest.settings

    @cached_property
    def training(self) -> Description:
        """The manifest of the run that trained the model; for an external score, the audit's."""
        manifest = self.manifest
        return manifest.own_run if isinstance(manifest, MonitorManifest) else manifest

    @cached_property
    def fit(self) -> FitFacts | None:
        """The facts recorded when the model was fitted, or None for an external score."""
        stage = self.training.stages.get("fit")
        return FitFacts.model_validate(stage.facts) if stage else None

    @cached_property
    def learned(self) -> LearnFacts:
        return LearnFacts.model_validate(self.training.stages["learn"].facts)

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why a training run was not published, or why a monitored model failed."""
        if isinstance(self.manifest, Manifest):
            return self.manifest.gate.reasons
        return self.manifest.reasons if isinstance(self.manifest, MonitorManifest) else ()

    @property
    def failed(self) -> bool:
        return bool(self.reasons or self.certificate.off)

    @property
    def score_name(self) -> str:
        return "this score" if self.fit else w.quoted(self.study.data.score or "")

    @property
    def is_turned(self) -> bool:
        """Whether the audited score was given as the chance of the unfavourable outcome."""
        return not self.fit and self.study.data.score_is == "unfavourable"

    @cached_property
    def baselines(self) -> dict[str, str]:
        """Display names of the scores that this one is compared with, the main baseline first."""
        column = f" {w.quoted(self.study.data.score or '')}" if self.fit else ""
        names = {"existing": f"the existing score{column}", "real_world": "the uncorrected score"}
        scores = self.tables["decisions"]["score"].unique(maintain_order=True)[:-1]
        return {score: names[score] for score in scores[: 1 + self.corrects]}

    @cached_property
    def suspect_columns(self) -> list[str]:
        """In a failed result, the model inputs that drifted too far; all, if only its AUC did."""
        if not (self.reasons and self.fit and "drift" in self.tables):
            return []
        past, inputs = self.tables["drift"].filter("exceeded"), self.fit.columns or ()
        named = set(past.filter(pl.col("measure").is_in(["column", "mix"]))["subject"])
        named |= {self.study.data.score} if "existing_auc" in past["measure"] else set()
        return [c for c in inputs if c in named] or list(inputs) * ("auc" in past["measure"])

    @cached_property
    def decisions(self) -> pl.DataFrame:
        """The table of selections by group, less comparisons between scores if an input drifted."""
        table = self.tables["decisions"]
        if not self.suspect_columns:
            return table
        nothing = dict.fromkeys(_CHANGES, pl.lit(None, pl.Float64))
        return table.filter(score="audited").with_columns(**nothing)

    @cached_property
    def focus(self) -> list[str]:
        """A list of at most one group: that with the largest |correction| × √rows, if any moves."""
        groups = corrected_groups(self.decisions.filter(score="audited"))
        moved = pl.col("correction").abs() * pl.col("rows").sqrt()
        return groups.filter(moved > 0).sort(moved, maintain_order=True)["group"][-1:].to_list()

    @cached_property
    def certificate(self) -> Certificate:
        certificate = certificate_of(self.tables)
        assert certificate, "An account is made only of this release's tables."
        return certificate

    @cached_property
    def decision(self) -> Headline | None:
        return headline(self.decisions)

    @cached_property
    def groups(self) -> pl.DataFrame:
        """The audit's rows for everyone, then each group; the uncorrected score's as `_before`."""
        once = self.tables["groups"].unique(["score", "group"], keep="first", maintain_order=True)
        scores = once.filter(score="audited"), once.filter(score="real_world")
        return pl.DataFrame.join(*scores, "group", "left", suffix="_before", maintain_order="left")

    @property
    def everyone(self) -> Record:
        """The audit's figures for all people together. Empty if too few people were tested."""
        return self.groups.row(0, named=True) if self.groups.height else {}

    def summary(self) -> Record:
        return self.tables["summary"].filter(world="better").row(0, named=True)

    @property
    def is_coarse(self) -> bool:
        """Whether the calibration tolerance α is too wide to mean much for so rare an outcome."""
        rate = self.everyone.get("better_rate", 0.5)
        return is_too_coarse(self.certificate.alpha, min(rate, 1 - rate))

    @property
    def corrects(self) -> bool:
        return self.study.transformation.kind != "identity"

    @property
    def standard(self) -> str:
        """The word for the outcomes that the score is tested against: "corrected" or "recorded"."""
        return "corrected" if self.corrects else "recorded"

    @property
    def tolerance(self) -> str:
        """The calibration tolerance α as text, in percentage points."""
        return f"{100 * self.certificate.alpha:g}"


def protected_columns(study: Study) -> list[str]:
    """The columns by which a study compares people, or which it keeps from the model."""
    named, within = study.cohorts.named, getattr(study.transformation, "within", ())
    in_rules = (column for name in named for column in rule_columns(name, named))
    columns = dict.fromkeys([*study.cohort_columns, *in_rules, *study.model.blind])
    return [column for column in columns if column not in within]
