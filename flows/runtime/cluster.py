"""A Dask cluster: connect to it, check it, and map over it so that its failures are explained."""

import asyncio
import logging
import os
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from betterworld.core.errors import BetterworldError, InputError
from betterworld.flows.runtime.server import imported_prefect
from betterworld.threads import cpu_limit

T = TypeVar("T")
R = TypeVar("R")

PATIENCE = 60
"""Seconds to wait for a cluster that has no worker, and for a worker's answer to a check."""
_WORKER_VARIABLES = "distributed.nanny.pre-spawn-environ"
"""The variables that Dask sets for local workers, and leaves set in our own process."""


def check_cluster(dask: str | None) -> None:
    """Refuse a `dask` value that is no worker count or address, or if Dask is not installed."""
    if dask is None:
        return
    if not (int(dask) > 0 if dask.isdecimal() else ":" in dask):
        raise InputError(
            "--dask takes a number of local workers, such as 4, or a scheduler's address, such as "
            "tcp://10.0.0.5:8786."
        )
    if not find_spec("prefect_dask"):
        raise InputError('Dask needs the extra "dask": reinstall with [dask].')


@dataclass(frozen=True)
class Cluster:
    """A connection to a Dask cluster, which maps functions over its workers."""

    client: Any
    name: str
    """What messages call it."""

    def map(self, function: Callable[[T], R], items: Iterable[T], /) -> Iterator[R]:
        """Map a function over items on the cluster, in order. Two a thread are in flight, so that
        memory does not grow with the table. Dask gives a dead worker's items to another."""
        with self._scheduler_explained():
            window = 2 * max(sum(self.client.nthreads().values()), 1)
        pending: deque[Any] = deque()
        for item in items:
            with self._scheduler_explained():
                # Bound here, or Dask would search the item for futures and take it apart.
                pending.append(self.client.submit(partial(function, item), pure=False))
            if len(pending) >= window:
                yield self._result(pending.popleft())
        while pending:
            yield self._result(pending.popleft())

    def on_each_worker(self, function: Callable[[], R]) -> dict[str, R | Exception]:
        """What a function gives or raises on each worker, by the worker's address."""
        seconds = PATIENCE

        # Being local, this travels as code, and so runs where betterworld is not installed.
        async def beside_the_event_loop() -> R:
            return await asyncio.wait_for(asyncio.to_thread(function), seconds)

        with self._scheduler_explained():
            return dict(self.client.run(beside_the_event_loop, on_error="return"))

    def _result(self, future: Any) -> Any:
        from distributed import KilledWorker

        staffed = time.monotonic()
        with self._scheduler_explained():
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(timeout=min(PATIENCE, 5))
                if future.done() or self.client.nthreads():
                    staffed = time.monotonic()
                elif time.monotonic() - staffed > PATIENCE:
                    raise BetterworldError(
                        f"Every worker of {self.name} has gone, and none came in {PATIENCE} s. "
                        "Start some, and run again."
                    )
            failure = future.exception()
            if failure is None:
                return future.result()
        if isinstance(failure, KilledWorker):
            raise BetterworldError(
                f"One part killed every worker of {self.name} that tried it, most likely for lack "
                "of memory. Give each thread of a worker 1 GB, or look in the workers' logs."
            )
        raise failure

    @contextmanager
    def _scheduler_explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if self.client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise BetterworldError(
                f"Lost the scheduler of {self.name}. Check that it is up, and run again."
            ) from None


@contextmanager
def cluster_at(dask: str, scratch: Path) -> Iterator[Cluster]:
    """Yield a Dask cluster: connect if `dask` is an address, or start that many local workers."""
    check_cluster(dask)
    import distributed  # noqa: F401 (it adds its defaults to Dask's configuration)
    from dask import config

    settings = {
        "temporary-directory": str(scratch),
        # A part that travels with its bytes is large on purpose.
        "distributed.admin.large-graph-warning-threshold": "1GB",
        # Dask would set this to 1 in our own process too, where LightGBM fits the trees.
        f"{_WORKER_VARIABLES}.OMP_NUM_THREADS": None,
    }
    local = dask.isdecimal()
    with ExitStack() as stack:
        stack.enter_context(config.set(settings))
        for name in {*config.get(_WORKER_VARIABLES), "PYTHONHASHSEED"} - set(os.environ):
            stack.callback(os.environ.pop, name, None)
        # Dask logs tracebacks for failures that we explain in a line.
        logger = logging.getLogger("distributed")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        if "prefect" not in sys.modules:
            stack.enter_context(imported_prefect(quiet=True))
        from prefect_dask.task_runners import DaskTaskRunner

        runner = DaskTaskRunner(
            **({"cluster_kwargs": _local_cluster(int(dask))} if local else {"address": dask})
        )
        stack.enter_context(runner)
        try:
            client: Any = runner.client
            client.wait_for_workers(1, timeout=PATIENCE)
        except (OSError, ValueError):
            raise BetterworldError(
                f"No Dask worker answered at {dask}. Check the address, and that the cluster is up."
            ) from None
        if local:
            client.run(_ignore_interrupts)
        yield Cluster(client, "the local Dask cluster" if local else f"the Dask cluster at {dask}")


def _local_cluster(workers: int) -> dict[str, Any]:
    return {
        "n_workers": workers,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
        "silence_logs": logging.CRITICAL,
        "env": {"POLARS_MAX_THREADS": str(max(cpu_limit() // workers, 1)), "DO_NOT_TRACK": "1"},
    }


def _ignore_interrupts() -> None:
    """Make this worker ignore Ctrl-C, so that only the flow's own process handles it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
