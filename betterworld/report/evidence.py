"""One audit's manifest and tables, with the figures that several sections of its page need."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from betterworld.core.cohorts import rule_columns
from betterworld.core.decisions.headline import Headline, headline
from betterworld.core.disclosure import shown
from betterworld.schemas.certificate import Certificate, certificate_of
from betterworld.schemas.facts import FitFacts, LearnFacts
from betterworld.schemas.manifest import Description, Manifest, MonitorManifest
from betterworld.schemas.study import Study

Record = dict[str, Any]
"""One row of a table."""


@dataclass(frozen=True)
class Evidence:
    """All that the page of a run, an audit or `monitor` is made from."""

    manifest: Description
    _whole: Mapping[str, pl.DataFrame]

    @cached_property
    def tables(self) -> Mapping[str, pl.DataFrame]:
        """By name, such as "summary", and with only the rows that may be shown."""
        return shown(self._whole)

    def count(self, table: str, *by: str) -> int:
        """How many groups, cohorts or periods a table has, with those that may not be shown."""
        return self._whole[table].select(by).n_unique()

    @cached_property
    def study(self) -> Study:
        return self.manifest.settings

    @cached_property
    def run(self) -> Manifest | None:
        """The run that trained the model. None for a score from elsewhere."""
        if isinstance(self.manifest, MonitorManifest):
            return self.manifest.own_run
        return self.manifest if isinstance(self.manifest, Manifest) else None

    @cached_property
    def fit(self) -> FitFacts | None:
        return FitFacts.model_validate(self.run.stages["fit"].facts) if self.run else None

    @cached_property
    def learned(self) -> LearnFacts:
        return LearnFacts.model_validate((self.run or self.manifest).stages["learn"].facts)

    @cached_property
    def certificate(self) -> Certificate:
        certificate = certificate_of(self.tables)
        assert certificate, "A page is made only of this release's tables."
        return certificate

    @cached_property
    def decision(self) -> Headline | None:
        return headline(self.tables["decisions"])

    @cached_property
    def groups(self) -> pl.DataFrame:
        """Everyone, then each group, with the uncorrected score's figures as `..._before`."""
        once = self.tables["groups"].unique(["score", "group"], keep="first", maintain_order=True)
        scores = once.filter(score="audited"), once.filter(score="real_world")
        return pl.DataFrame.join(*scores, "group", "left", suffix="_before", maintain_order="left")

    def summary(self, world: str = "better") -> Record:
        return self.tables["summary"].filter(world=world).row(0, named=True)

    @property
    def corrects(self) -> bool:
        return self.study.transformation.kind != "identity"

    @property
    def standard(self) -> str:
        """The word for the outcomes that the score is held against."""
        return "corrected" if self.corrects else "recorded"

    @property
    def tolerance(self) -> str:
        """α, in points."""
        return f"{100 * self.certificate.alpha:g}"


def protected_columns(study: Study) -> list[str]:
    """The columns by which a study compares people, or which it keeps from the model."""
    named, within = study.cohorts.named, getattr(study.transformation, "within", ())
    in_rules = (column for name in named for column in rule_columns(name, named))
    columns = dict.fromkeys([*study.cohort_columns, *in_rules, *study.model.blind])
    return [column for column in columns if column not in within]
