"""Whether the audited rows are fresh: the score has not seen their outcomes or copies."""

from collections.abc import Sequence
from dataclasses import dataclass

from betterworld.core.audit.copies import Lookalikes, is_coarse, vectors_of
from betterworld.core.audit.leaks import leaking_columns
from betterworld.core.errors import listing
from betterworld.core.holdout import Scored
from betterworld.schemas.study import Study


@dataclass(frozen=True)
class Freshness:
    """What makes the audited rows stale, if anything does."""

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
        """The score depends on the columns `read`. `lookalikes` holds `sampled_share` of the
        different vectors of the columns `compared`."""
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
        """In a few words, why nothing can be certified."""
        if self.leaks:
            verb = "gives" if len(self.leaks) == 1 else "give"
            return f"{_quoted(self.leaks)} {verb} the outcome away"
        return "the table has copies of its rows" if self.copied_share else None

    def warnings(self) -> list[str]:
        """Each cause, with its cure."""
        said = []
        if self.score_column in self.leaks:
            said.append(
                f'The score "{self.score_column}" predicts the outcome almost perfectly, as if it '
                "had been fitted to these rows, so nothing is certified. Use scores from a model "
                "that never saw these outcomes, such as out-of-fold or later ones."
            )
        if features := [name for name in self.leaks if name != self.score_column]:
            said.append(
                f"The outcome can be read almost exactly from {_quoted(features)}, so nothing is "
                "certified. Add to data.ignore any column that is not known until the outcome is. "
                "If it only tells which rows are one person's, set data.id."
            )
        if self.copied_share:
            said.append(
                f"About {self.copied_share:.0%} of the audited rows have a duplicate elsewhere in "
                "the table, with the same features and outcome. Copies are not fresh evidence, so "
                "nothing is certified. Remove the copies, or set data.id to a column that they "
                "share, which keeps them on one side of the holdout."
            )
        return said


def _quoted(names: Sequence[str]) -> str:
    return listing(f'"{name}"' for name in names)
