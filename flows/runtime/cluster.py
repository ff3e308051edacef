"""Where the parts of a stage are worked on: this process's threads, or a Dask cluster."""

import logging
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from betterworld.core.errors import BetterworldError, InputError
from betterworld.threads import Mapper, in_threads

T = TypeVar("T")
R = TypeVar("R")

_PATIENCE = 60


def check_cluster(dask: str | None) -> None:
    """Refuse at once what `mapper_on` could not use."""
    if dask is None:
        return
    if not (int(dask) > 0 if dask.isdecimal() else ":" in dask):
        raise InputError(
            "--dask takes a number of local workers, such as 4, or a scheduler's address, such as "
            "tcp://10.0.0.5:8786."
        )
    if not find_spec("prefect_dask"):
        raise InputError('Dask needs the extra "dask": reinstall with [dask].')


@contextmanager
def mapper_on(dask: str | None, scratch: Path) -> Iterator[Mapper]:
    """A part travels with its bytes, so a worker needs neither the store nor a Prefect server."""
    if dask is None:
        yield in_threads
        return
    check_cluster(dask)
    from dask import config
    from prefect_dask.task_runners import DaskTaskRunner

    with config.set({"temporary-directory": str(scratch)}):
        if local := dask.isdecimal():
            runner = DaskTaskRunner(cluster_kwargs=_local_cluster(int(dask)))
        else:
            runner = DaskTaskRunner(address=dask)
        with runner:
            try:
                client: Any = runner.client
                client.wait_for_workers(1, timeout=_PATIENCE)
            except (OSError, ValueError):
                raise BetterworldError(
                    f"No Dask worker answered at {dask}. Check the address, and that the cluster "
                    "is up."
                ) from None
            if local:
                client.run(_ignore_interrupts)
            yield partial(_on_cluster, client)


def _local_cluster(workers: int) -> dict[str, Any]:
    threads = max((os.cpu_count() or 1) // workers, 1)
    return {
        "n_workers": workers,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
        "silence_logs": logging.CRITICAL,
        "env": {"POLARS_MAX_THREADS": str(threads), "DO_NOT_TRACK": "1"},
    }


def _ignore_interrupts() -> None:
    """Ctrl-C reaches every process of a terminal. The flow alone should answer it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _on_cluster(client: Any, function: Callable[[T], R], items: Iterable[T], /) -> Iterator[R]:
    """In order, with two parts in flight for each thread, so that memory follows the cluster."""
    window = 2 * max(sum(client.nthreads().values()), 1)
    pending: deque[Any] = deque()
    for item in items:
        # Bound here, or Dask would search the item for futures and take it apart.
        pending.append(client.submit(partial(function, item), pure=False))
        if len(pending) >= window:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
