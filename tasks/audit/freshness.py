"""Detect what would invalidate an audit: columns that leak the outcome, and duplicated rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from betterworld.core.audit.copies import Lookalikes, is_coarse, vectors_of
from betterworld.core.audit.leaks import leaking_columns
from betterworld.core.errors import listing
from betterworld.core.findings import Finding
from betterworld.core.holdout import Scored
from betterworld.schemas.study import Study


@dataclass(frozen=True)
class Freshness:
    """Any leakage found in the audited rows: columns that restate the outcome, or copied rows."""

    leaks: tuple[str, ...]
    """The columns behind the score that restate the outcome."""
    copied_share: float
    score_column: str | None

    @classmethod
    def of(
        cls,
        sample: Scored,
        read: Sequence[str],
        lookalikes: Lookalikes,
        compared: Sequence[str],
        sampled_share: float,
        study: Study,
    ) -> "Freshness":
        """Test a sample for copied rows, and for outcome leaks in `read`, the score's columns.
        `lookalikes` holds `sampled_share` of the distinct rows of the columns `compared`."""
        copied, person = lookalikes.copied_share(), sample.person
        if copied and is_coarse(sample.people, compared, lookalikes.vectors / sampled_share):
            copied = 0.0
        if copied:
            # Copies agree in every column, and would make each one look like a leak.
            person = vectors_of(sample.people, compared)
        leaks = leaking_columns(sample.people, sample.real_outcome, person, read, study.seed)
        return cls(tuple(leaks), copied, study.data.score)

    @property
    def withheld(self) -> str | None:
        """The leak or duplication that bars certifying the score, in a few words; else None."""
        if self.leaks:
            verb = "gives" if len(self.leaks) == 1 else "give"
            names = listing(f'"{name}"' for name in self.leaks)
            return f"{names} {verb} the outcome away"
        return "the table has copies of its rows" if self.copied_share else None

    def findings(self) -> Iterator[Finding]:
        """Yield warnings of a score or columns that leak the outcome, and of copied rows."""
        if self.score_column in self.leaks:
            yield Finding.of("score_saw_outcomes", self.score_column)
        if features := [name for name in self.leaks if name != self.score_column]:
            yield Finding.of("leaking_columns", features[0], columns=features)
        if self.copied_share:
            yield Finding.of("copied_rows", share=self.copied_share)
