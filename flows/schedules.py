"""Put a flow on a schedule: served by this process, or deployed for a worker to run."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, cast

import prefect
from prefect import Flow, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import (
    DeploymentScheduleCreate,
    DeploymentUpdate,
    WorkPoolCreate,
)
from prefect.client.schemas.objects import WorkPool
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from betterworld.core.errors import InputError

DEFAULT_POOL = "betterworld"
_SLUG = "betterworld"
"""Tells the schedule that `--cron` made from those that an operator added."""
_OPERATORS = {"tags", "description", "concurrency_limit", "concurrency_options", "job_variables"}
"""What an operator may have changed in Prefect, and a second deployment must leave alone."""


@dataclass(frozen=True)
class Deployed:
    """The result of deploying a flow to Prefect: its work pool, and what to tell the operator."""

    pool: str
    resumed: bool
    """Whether it had been paused."""
    other_schedules: int
    """How many schedules an operator added. They are kept."""
    lacks_image: bool
    """Whether it would run in a container of Prefect's choosing, which has no betterworld."""


def describe(
    flow: Flow[..., Any], parameters: dict[str, Any], cron: str | None, zone: str, name: str | None
) -> RunnerDeployment:
    """Build a Prefect deployment, by default named after its output, so redeploying updates it.

    Without `cron`, it runs only when asked.
    """
    if name is not None and not re.fullmatch(r"\w[\w .-]*", name):
        raise InputError("--name may hold letters, digits, spaces, dots and hyphens.")
    target = parameters.get("out") or parameters["store"]
    stem = re.sub(r"\W+", "-", PurePath(target).name).strip("-")
    return RunnerDeployment.from_flow(
        flow,
        name=name or f"{stem}-{hashlib.sha256(target.encode()).hexdigest()[:6]}",
        schedules=_schedules(cron, zone),
        # Stopping `serve` pauses a deployment, and an update would otherwise leave it so.
        paused=False,
        parameters=parameters,
        # A slow run must not finish after a later one and publish older data over it.
        concurrency_limit=1,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


def serve(deployment: RunnerDeployment) -> None:
    """Run each scheduled run in a child process, until stopped. Stopping pauses the schedule."""
    with get_client(sync_client=True) as client:
        if earlier := _earlier(client, deployment):
            _update_only_ours(client, deployment, earlier)
    prefect.serve(deployment, print_starting_message=False)


def deploy(deployment: RunnerDeployment, pool: str | None, image: str | None) -> Deployed:
    """Register the deployment in a work pool: by default, the one that it is in already."""
    with get_client(sync_client=True) as client:
        earlier = _earlier(client, deployment)
        pool = pool or (earlier and earlier.work_pool_name) or DEFAULT_POOL
        image_setting = _image_setting(_work_pool(client, pool, image))
        variables = dict(earlier.job_variables) if earlier else {}
        variables["env"] = {"DO_NOT_TRACK": "1", **(variables.get("env") or {})}
        if image:
            variables["image"] = image
        others = _update_only_ours(client, deployment, earlier) if earlier else 0
        deployment.job_variables = variables
        if earlier and earlier.work_pool_name == pool:
            deployment.work_queue_name = earlier.work_queue_name
        deployment.apply(work_pool_name=pool)
        if earlier and earlier.pull_steps:
            # Prefect's `apply` clears these.
            client.update_deployment(earlier.id, DeploymentUpdate(pull_steps=earlier.pull_steps))
    has_image = image_setting is None or variables.get("image") or image_setting.get("default")
    return Deployed(pool, bool(earlier and earlier.paused), others, lacks_image=not has_image)


def _schedules(cron: str | None, zone: str) -> list[Any]:
    """Validate `cron` and the time zone; return a list of that one schedule, or an empty one."""
    try:
        CronSchedule(cron="0 0 * * *", timezone=zone)
    except ValueError:
        raise InputError(
            f'There is no time zone "{zone}". Give a name such as Europe/Paris or UTC.'
        ) from None
    if not cron:
        return []
    try:
        schedule = CronSchedule(cron=cron, timezone=zone)
    except ValueError:
        raise InputError(
            f'"{cron}" is not a cron schedule. It has a minute, hour, day, month and weekday: '
            '"0 2 * * *" is every night at two.'
        ) from None
    return [DeploymentScheduleCreate(schedule=schedule, slug=_SLUG, active=True)]


def _earlier(client: SyncPrefectClient, deployment: RunnerDeployment) -> DeploymentResponse | None:
    try:
        return client.read_deployment_by_name(deployment.full_name)
    except ObjectNotFound:
        return None


def _update_only_ours(
    client: SyncPrefectClient, deployment: RunnerDeployment, earlier: DeploymentResponse
) -> int:
    """Replace our schedule, and take the operator's settings out of what Prefect will update.

    Returns how many other schedules there are.
    """
    ours = [schedule for schedule in earlier.schedules if schedule.slug == _SLUG]
    for schedule in ours:
        client.delete_deployment_schedule(earlier.id, schedule.id)
    if deployment.schedules:
        made = cast("list[DeploymentScheduleCreate]", deployment.schedules)
        client.create_deployment_schedules(earlier.id, made)
    deployment.schedules = []
    # An update sends only the fields that were set.
    deployment.model_fields_set.difference_update({"schedules", *_OPERATORS})
    return len(earlier.schedules) - len(ours)


def _work_pool(client: SyncPrefectClient, name: str, image: str | None) -> WorkPool:
    """Find a work pool that can run the image, if one is given, or make one for processes."""
    if not re.fullmatch(r"\w[\w .-]*", name) or name.lower().startswith("prefect"):
        raise InputError('--pool needs a plain name that does not start with "prefect".')
    try:
        pool: WorkPool | None = client.read_work_pool(name)
    except ObjectNotFound:
        pool = None
    if image and (pool is None or _image_setting(pool) is None):
        raise InputError(
            f'--image needs a work pool that runs containers, and "{name}" is not one. Make one '
            "with `prefect work-pool create NAME --type docker`, and give it as --pool."
        )
    template = ProcessWorker.get_default_base_job_template()
    return pool or client.create_work_pool(
        WorkPoolCreate(name=name, type="process", base_job_template=template)
    )


def _image_setting(pool: WorkPool) -> dict[str, Any] | None:
    """The pool's job variable `image`, or None if it runs no containers."""
    variables: dict[str, dict[str, Any]] = pool.base_job_template.get("variables", {})
    return variables.get("properties", {}).get("image")
