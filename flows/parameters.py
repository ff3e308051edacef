"""The parameters of the training flow, checked before anything waits for Prefect."""

from pathlib import Path
from typing import Any

from betterworld.flows.frame_input import StudySource, require_table
from betterworld.flows.runtime.cluster import check_cluster
from betterworld.schemas.study import Study
from betterworld.schemas.study.contradictions import require_ignored_unread
from betterworld.schemas.study.loading import load_study
from betterworld.store.bucket import is_remote
from betterworld.store.guards import require_safe_out, store_to_write
from betterworld.store.storage import absolute
from betterworld.tasks.binding import transformation_of


def checked_parameters(source: StudySource, out: str | Path, dask: str | None) -> dict[str, Any]:
    """Validate the study, table and store before Prefect starts; return the flow's parameters."""
    study = load_study(source)
    parameters = flow_parameters(study, out, dask)
    require_table(study.data.path)
    transformation_of(study)
    require_ignored_unread(study)
    store_to_write(out)
    return parameters


def flow_parameters(study: Study, out: str | Path, dask: str | None) -> dict[str, Any]:
    """Build the training flow's JSON parameters, with absolute paths and no key or password."""
    check_cluster(dask)
    require_safe_out(out, "run", study.data.path, reachable=not is_remote(str(out)))
    store = absolute(out)
    # These two keys mean one thing if they are stated, and another if they are left out.
    unstated = {
        "data": {"score_is"} - study.data.model_fields_set,
        "calibration": {"alpha"} - study.calibration.model_fields_set,
    }
    keys = study.model_dump(mode="json", exclude_none=True, exclude=unstated)
    return {"study": keys, "store": store, "dask": dask}
