"""The flow that searches for a less discriminatory alternative. It publishes nothing."""

from functools import partial
from typing import Any

from prefect import flow

from betterworld.flows.alternatives import SearchPlan, SearchResult, run_search
from betterworld.flows.sweep import as_tasks


@flow(name="betterworld-search", persist_result=False)
def search(
    study: dict[str, Any], ratio: float, out: str | None = None, dask: str | None = None
) -> SearchResult:
    """Choose the alternative of highest value whose impact ratio reaches `ratio`."""
    job = partial(run_search, plan=SearchPlan.of(study, ratio, out))
    return as_tasks(job, "betterworld-search", out, dask)
