"""The `[worldview]` section: what the user believes about recorded outcomes."""

from betterworld.schemas.study.section import Names, Section


class Worldview(Section):
    construct_columns: Names = ()

    @property
    def columns(self) -> tuple[str, ...]:
        """Columns to read for the audit. They are never features unless listed as such."""
        return self.construct_columns
