"""Put a flow on a schedule: served by this process, or deployed for a worker to run."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import prefect
from prefect import Flow, get_client
from prefect.client.schemas.actions import WorkPoolCreate
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.types.entrypoint import EntrypointType
from prefect.workers.process import ProcessWorker

from betterworld.core.errors import InputError


@dataclass(frozen=True)
class Timing:
    cron: str | None
    timezone: str

    def schedules(self) -> list[Any]:
        try:
            CronSchedule(cron="0 0 * * *", timezone=self.timezone)
        except ValueError:
            raise InputError(
                f'There is no time zone "{self.timezone}". Give a name such as Europe/Paris or UTC.'
            ) from None
        try:
            return [CronSchedule(cron=self.cron, timezone=self.timezone)] if self.cron else []
        except ValueError:
            raise InputError(
                f'"{self.cron}" is not a cron schedule. It has a minute, hour, day, month and '
                'weekday: "0 2 * * *" is every night at two.'
            ) from None


def describe(
    flow: Flow[..., Any], parameters: dict[str, Any], target: str, timing: Timing, name: str | None
) -> RunnerDeployment:
    """By default it is named after what it writes to, so that deploying again replaces it."""
    if name is not None and not re.fullmatch(r"\w[\w .-]*", name):
        raise InputError("--name may hold letters, digits, spaces, dots and hyphens.")
    stem = re.sub(r"\W+", "-", PurePath(target).name).strip("-")
    return RunnerDeployment.from_flow(
        flow,
        name=name or f"{stem}-{hashlib.sha256(target.encode()).hexdigest()[:6]}",
        schedules=timing.schedules(),
        parameters=parameters,
        # A slow run must not finish after a later one and publish older data over it.
        concurrency_limit=1,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )


def serve(deployment: RunnerDeployment) -> None:
    """Run each scheduled run in a child process, until stopped. Stopping pauses the schedule."""
    prefect.serve(deployment, print_starting_message=False)


def deploy(deployment: RunnerDeployment, pool: str) -> None:
    """Register the deployment in a work pool, which is made for process workers if it is new."""
    if not re.fullmatch(r"\w[\w .-]*", pool) or pool.lower().startswith("prefect"):
        raise InputError('--pool needs a plain name that does not start with "prefect".')
    with get_client(sync_client=True) as client:
        try:
            client.read_work_pool(pool)
        except ObjectNotFound:
            template = ProcessWorker.get_default_base_job_template()
            client.create_work_pool(
                WorkPoolCreate(name=pool, type="process", base_job_template=template)
            )
    deployment.job_variables = {"env": {"DO_NOT_TRACK": "1"}}
    deployment.apply(work_pool_name=pool)
