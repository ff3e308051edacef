"""The `[gate]` section: how far a new run may stand from the current one and be published."""

from betterworld.schemas.study.section import Section


class Gate(Section):
    pass
