"""The flow that scores a table with a store's current model."""

from prefect import flow, get_run_logger, task

from betterworld.batch_scoring import score_file
from betterworld.core.errors import counted
from betterworld.core.text import printable
from betterworld.flows.runtime.caching import UNCACHED

_score_file = task(name="score", **UNCACHED)(score_file)


@flow(name="betterworld-score", persist_result=False)
def score(
    store: str,
    table: str,
    out: str,
    explain: bool = False,
    strict: bool = False,
    allow_changed: list[str] | None = None,
    reasons: int = 0,
) -> int:
    """Score every row of a table with whichever run is current, and return how many there were."""
    rows, warnings = _score_file(
        store,
        table,
        out,
        explain,
        strict=strict,
        allow_changed=allow_changed or (),
        reasons=reasons,
    )
    log = get_run_logger()
    for warning in warnings:
        log.warning(printable(warning))
    log.info(f"Scored {counted(rows, 'row')} into {out}.")
    return rows
