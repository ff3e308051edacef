"""Decide whether a correction can be learned from 0/1 outcomes, by testing it on made-up inputs."""

from collections.abc import Mapping

from betterworld.core.columns.coders import Coder
from betterworld.core.learnability.curves import widest_bend
from betterworld.core.learnability.finding import ProbeResult
from betterworld.core.learnability.protocol_checks import (
    ColumnsRead,
    columns_read,
    protocol_violation,
    whole_table_gap,
)
from betterworld.core.learnability.search import search
from betterworld.core.learnability.worlds import Laboratory
from betterworld.core.transformations.custom import Custom
from betterworld.core.transformations.protocol import Correction, Members

_PROTOCOL = "See betterworld.Transformation, or docs/corrections.md."


def decide(
    correction: Correction, members: Members, coders: Mapping[str, Coder], seed: int
) -> tuple[ProbeResult, ColumnsRead]:
    """Test whether the correction is learnable. Also return the columns that custom code reads."""
    divisions = [(correction.groups.names, members.group)]
    read = ColumnsRead()
    if isinstance(correction, Custom):
        rough = Laboratory(correction, members, divisions, seed)
        complaint = protocol_violation(rough)
        if complaint and correction.learns_from != "nothing":
            raise correction.fault(f"{complaint} {_PROTOCOL}")
        read = columns_read(rough)
        coded = (coders[column] for column in read.in_all if column in coders)
        divisions += [(coder.names, coder.encode(members.people)) for coder in coded]
        if complaint:
            if probed := whole_table_gap(Laboratory(correction, members, divisions, seed)):
                return probed, read
            raise correction.fault(f"{complaint} {_PROTOCOL}")
    if correction.learns_from == "nothing" and not correction.randomised:
        return widest_bend(correction, members, seed), read
    return search(Laboratory(correction, members, divisions, seed)), read
