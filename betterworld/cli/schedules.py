"""The commands that put a flow on a schedule."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from betterworld.cli.monitor import Later, Results, StoreOrRun
from betterworld.cli.scoring import AllowChanged, Reasons
from betterworld.cli.terminal import show, warn
from betterworld.cli.training import Dask, Out, StudyFile
from betterworld.core.errors import counted

if TYPE_CHECKING:
    from prefect import Flow

_CRON = typer.Option(help='When to run: "0 2 * * *" is every night at two.')
Zone = Annotated[str, typer.Option(help="The schedule's time zone, such as Europe/Paris.")]
Name = Annotated[str | None, typer.Option(help="The deployment's name.  [default: from --out]")]
Pool = Annotated[
    str | None,
    typer.Option(help="The work pool, made if it is new.  [default: as before, or betterworld]"),
]
Image = Annotated[
    str | None, typer.Option(help="For a pool that runs containers: one that has betterworld.")
]


def serve(
    study: StudyFile,
    out: Out,
    cron: Annotated[str, _CRON],
    timezone: Zone = "UTC",
    name: Name = None,
    dask: Dask = None,
) -> None:
    """Retrain on a schedule, on this machine, until stopped. Needs a Prefect server."""
    from betterworld.flows.launch import checked_parameters

    parameters = checked_parameters(study, out, dask)
    with _on_server(quiet=False):
        from betterworld.flows import schedules
        from betterworld.flows.train import train

        timing = schedules.Timing(cron, timezone)
        deployment = schedules.describe(train, parameters, parameters["store"], timing, name)
        show(f'Serving {deployment.full_name} at "{cron}" ({timezone}). Ctrl-C stops it.')
        show("It keeps the study as it is now. Start it again after an edit.")
        schedules.serve(deployment)


def deploy(
    study: StudyFile,
    out: Out,
    cron: Annotated[str | None, _CRON] = None,
    timezone: Zone = "UTC",
    pool: Pool = None,
    image: Image = None,
    name: Name = None,
    dask: Dask = None,
) -> None:
    """Retrain on a schedule, on a Prefect worker. Deploy again after editing the study."""
    from betterworld.flows.launch import flow_parameters
    from betterworld.schemas.study.loading import load_study

    # The data, the store and any custom code are the worker's to reach, so are not looked for.
    parameters = flow_parameters(load_study(study), out, dask)
    with _on_server(quiet=True):
        from betterworld.flows.train import train

        _deploy(train, parameters, parameters["store"], cron, timezone, name, pool, image)


def deploy_score(
    store: Annotated[str, typer.Argument(metavar="STORE_OR_RUN")],
    table: Annotated[str, typer.Argument(metavar="INPUT", help="A file, a folder or a glob.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="Where each run writes its scores.")],
    cron: Annotated[str | None, _CRON] = None,
    timezone: Zone = "UTC",
    pool: Pool = None,
    image: Image = None,
    name: Name = None,
    explain: Annotated[bool, typer.Option("--explain", help="As for `score`.")] = False,
    reasons: Reasons = 0,
    strict: Annotated[bool, typer.Option("--strict", help="As for `score`.")] = False,
    allow_changed: AllowChanged = None,
) -> None:
    """Score a table on a schedule, on a Prefect worker, with whichever run is then current."""
    from betterworld.store.guards import require_safe_deployment
    from betterworld.store.storage import absolute

    require_safe_deployment(out, "score", table, store)
    places = {"store": absolute(store), "table": absolute(table), "out": absolute(out)}
    with _on_server(quiet=True):
        from betterworld.flows.score import score

        parameters = {
            **places,
            "explain": explain,
            "reasons": reasons,
            "strict": strict,
            "allow_changed": allow_changed,
        }
        _deploy(score, parameters, places["out"], cron, timezone, name, pool, image)


def deploy_monitor(
    store: StoreOrRun,
    table: Later,
    out: Results,
    cron: Annotated[str | None, _CRON] = None,
    timezone: Zone = "UTC",
    pool: Pool = None,
    image: Image = None,
    name: Name = None,
    allow_changed: AllowChanged = None,
) -> None:
    """Monitor on a schedule, on a Prefect worker, whichever run is then current."""
    from betterworld.store.guards import require_safe_deployment
    from betterworld.store.storage import absolute

    require_safe_deployment(out, "monitor", table, store)
    places = {"store": absolute(store), "table": absolute(table), "out": absolute(out)}
    with _on_server(quiet=True):
        from betterworld.flows.monitor import monitor

        parameters = {**places, "allow_changed": allow_changed}
        _deploy(monitor, parameters, places["out"], cron, timezone, name, pool, image)


@contextmanager
def _on_server(quiet: bool) -> Iterator[None]:
    from betterworld.flows.runtime.server import imported_prefect, require_server

    with imported_prefect(quiet):
        require_server()
        yield


def _deploy(
    flow: "Flow[..., Any]",
    parameters: dict[str, Any],
    target: str,
    cron: str | None,
    zone: str,
    name: str | None,
    pool: str | None,
    image: str | None,
) -> None:
    """Deploy a flow that writes to `target`, and say what the server now holds."""
    from betterworld.flows import schedules

    deployment = schedules.describe(flow, parameters, target, schedules.Timing(cron, zone), name)
    deployed = schedules.deploy(deployment, pool, image)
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
