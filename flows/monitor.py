"""The flow that audits a store's current model on later outcomes."""

from typing import Any

from prefect import State, flow, get_run_logger, task
from prefect.states import Failed

from betterworld.core.errors import BetterworldError
from betterworld.core.text import printable
from betterworld.flows.artifacts import show_in_prefect
from betterworld.flows.monitoring import MonitorResult, monitor_quietly
from betterworld.flows.runtime.caching import UNCACHED
from betterworld.schemas.study.data import Dialect

_monitor = task(name="monitor", **UNCACHED)(monitor_quietly)


@flow(name="betterworld-monitor", persist_result=False)
def monitor(
    store: str,
    table: str,
    out: str,
    allow_changed: list[str] | None = None,
    period: str | None = None,
    dask: str | None = None,
) -> MonitorResult | State[Any]:
    """Audit whichever run is current on a table of later outcomes.

    If the score is shown to be off for a cohort, or a column that is not in `allow_changed` has
    changed, it ends in the failed state Miscalibrated.
    """
    result = _monitor(store, table, out, Dialect(), allow_changed or (), period, dask)
    log = get_run_logger()
    for warning in (*result.warnings, *result.drift):
        log.warning(printable(warning))
    show_in_prefect(result.account, "betterworld-monitor", out)
    if result.passed:
        return result
    message = printable(" ".join(result.reasons))
    return Failed(name="Miscalibrated", message=message, data=BetterworldError(message))
