"""The commands that put a flow on a schedule."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Any

from typer import Argument, Option

from betterworld.cli.options import (
    AllowChanged,
    Dask,
    Input,
    Later,
    Out,
    Reasons,
    Results,
    StoreOrRun,
    StudyFile,
)
from betterworld.cli.terminal import show, warn
from betterworld.core.errors import counted

_CRON = Option(help='When to run: "0 2 * * *" is every night at two.')
Zone = Annotated[str, Option(help="The schedule's time zone, such as Europe/Paris.")]
Name = Annotated[str | None, Option(help="The deployment's name.  [default: from --out]")]


@dataclass
class DeployOptions:
    """The options that say when a deployment runs, on which workers, and under what name."""

    cron: Annotated[str | None, _CRON] = None
    timezone: Zone = "UTC"
    pool: Annotated[
        str | None,
        Option(help="The work pool, made if it is new.  [default: as before, or betterworld]"),
    ] = None
    image: Annotated[
        str | None, Option(help="For a pool that runs containers: one that has betterworld.")
    ] = None
    name: Name = None


def serve(
    study: StudyFile,
    out: Out,
    cron: Annotated[str, _CRON],
    timezone: Zone = "UTC",
    name: Name = None,
    dask: Dask = None,
) -> None:
    """Retrain on a schedule, on this machine, until stopped. Needs a Prefect server."""
    from betterworld.flows.parameters import checked_parameters

    parameters = checked_parameters(study, out, dask)
    with _on_server(quiet=False):
        from betterworld.flows import schedules
        from betterworld.flows.train import train

        deployment = schedules.describe(train, parameters, cron, timezone, name)
        show(f'Serving {deployment.full_name} at "{cron}" ({timezone}). Ctrl-C stops it.')
        show("It keeps the study as it is now. Start it again after an edit.")
        schedules.serve(deployment)


def deploy(study: StudyFile, out: Out, options: DeployOptions, dask: Dask = None) -> None:
    """Retrain on a schedule, on a Prefect worker. Deploy again after editing the study."""
    from betterworld.flows.parameters import flow_parameters
    from betterworld.schemas.study.loading import load_study

    # The data, the store and any custom code are the worker's to reach, so are not looked for.
    _deploy("train", flow_parameters(load_study(study), out, dask), options)


def deploy_score(
    store: Annotated[str, Argument(metavar="STORE_OR_RUN")],
    table: Input,
    out: Annotated[str, Option(metavar="FILE", help="Where each run writes its scores.")],
    options: DeployOptions,
    explain: Annotated[bool, Option("--explain", help="As for `score`.")] = False,
    reasons: Reasons = 0,
    strict: Annotated[bool, Option("--strict", help="As for `score`.")] = False,
    allow_changed: AllowChanged = None,
) -> None:
    """Score a table on a schedule, on a Prefect worker, with whichever run is then current."""
    parameters = _checked_places("score", store, table, out)
    parameters.update(explain=explain, reasons=reasons, strict=strict, allow_changed=allow_changed)
    _deploy("score", parameters, options)


def deploy_monitor(
    store: StoreOrRun,
    table: Later,
    out: Results,
    options: DeployOptions,
    allow_changed: AllowChanged = None,
) -> None:
    """Monitor on a schedule, on a Prefect worker, whichever run is then current."""
    places = _checked_places("monitor", store, table, out)
    _deploy("monitor", {**places, "allow_changed": allow_changed}, options)


def _checked_places(command: str, store: str, table: str, out: str) -> dict[str, Any]:
    """Check that `out` is safe, and return the store, table and out as absolute flow parameters."""
    from betterworld.store.guards import require_safe_deployment
    from betterworld.store.storage import absolute

    require_safe_deployment(out, command, table, store)
    return {"store": absolute(store), "table": absolute(table), "out": absolute(out)}


@contextmanager
def _on_server(quiet: bool) -> Iterator[None]:
    from betterworld.flows.runtime.server import imported_prefect, require_server

    with imported_prefect(quiet):
        require_server()
        yield


def _deploy(flow_name: str, parameters: dict[str, Any], options: DeployOptions) -> None:
    """Register the named flow as a Prefect deployment, and print its schedule and how to run it."""
    cron, zone = options.cron, options.timezone
    with _on_server(quiet=True):
        from betterworld.flows import schedules

        flow = getattr(import_module(f"betterworld.flows.{flow_name}"), flow_name)
        deployment = schedules.describe(flow, parameters, cron, zone, options.name)
        deployed = schedules.deploy(deployment, options.pool, options.image)
    when = [f'at "{cron}" ({zone})'] if cron else []
    if deployed.other_schedules:
        when.append(f"on {counted(deployed.other_schedules, 'schedule')} that it already had")
    show(f"Deployed {deployment.full_name} {', and '.join(when) or 'with no schedule'}.")
    if deployed.resumed:
        show("It was paused, and is now resumed.")
    if deployed.lacks_image:
        warn("This pool runs containers, and Prefect's own image has no betterworld. Give --image.")
    show(f"Start a worker: {shlex.join(['prefect', 'worker', 'start', '--pool', deployed.pool])}")
    show(f"Run it now: {shlex.join(['prefect', 'deployment', 'run', deployment.full_name])}")
