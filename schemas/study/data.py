"""The `[data]` section: where the table is, how it is saved, and what its columns are for."""

from betterworld.schemas.study.section import Names, Section, Share, Values


class Dialect(Section):
    """How a table is saved. A model keeps these keys, to read the files that it scores."""

    encoding: str = "utf-8"


class Data(Dialect):
    path: str
    outcome: str
    favourable: Values | None = None
    features: Names | None = None
    ignore: Names = ()
    categorical: Names = ()
    id: str | None = None
    weight: str | None = None
    score: str | None = None
    holdout: Share = 0.25
