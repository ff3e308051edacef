"""Work out how much to widen an audit's bounds for a learned correction's estimation error."""

from betterworld.core.audit.allowance import Allowance, ExactAllowance, SpreadAllowance
from betterworld.core.audit.intervals import CORRECTION_RISK
from betterworld.core.transformations.parity import StatisticalParity
from betterworld.core.transformations.protocol import Correction
from betterworld.schemas.handles import LearnStage
from betterworld.schemas.study import Study
from betterworld.store.workspace import Workspace
from betterworld.tasks.learn import RATES, parameters_of

UNMEASURED = "one instantiation cannot measure the learned correction's error"


def allowance_of(
    work: Workspace, parameters: LearnStage, correction: Correction, study: Study
) -> Allowance | None:
    """Build the audit's margin for a correction's estimation error. None if zero or unknown."""
    # An anchored correction's parameters define it, so they have no error.
    if correction.learns_from == "nothing" or correction.anchored:
        return None
    risk = study.calibration.beta * CORRECTION_RISK
    # Frozen outcomes repeat one another, so their rates are less sure than their counts suggest.
    independent = study.sampling.individual == "row"
    if isinstance(correction, StatisticalParity) and independent and RATES in parameters.files:
        return ExactAllowance.of(correction, work.table(parameters, RATES), risk)
    if parameters.facts.instantiations == 1:
        return None
    fits, drawn = parameters_of(work, parameters), study.sampling.labels == "drawn"
    return SpreadAllowance(
        correction, fits if drawn else correction.distinct_fits(fits), drawn, risk
    )
