"""A Dask scheduler and workers, each a process of its own, as on separate machines."""

import os
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from distributed import Client

from tests.operations.services import free_ports, running


@dataclass
class Cluster:
    address: str
    client: Client
    scheduler: object


@contextmanager
def cluster_in(folder, workers):
    """Nothing restarts a worker that dies."""
    port, options = free_ports(1)[0], ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    settings = {"cwd": folder, "env": os.environ | {"DASK_TEMPORARY_DIRECTORY": str(folder)}}
    with ExitStack() as stack:
        command = [*dask, "scheduler", f"--port={port}", "--no-dashboard", *options]
        scheduler = stack.enter_context(running(command, folder / "scheduler.log", **settings))
        for number in range(workers):
            command = [*dask, "worker", address, "--no-nanny", "--nthreads=1", *options]
            stack.enter_context(running(command, folder / f"worker-{number}.log", **settings))
        client = Client(address, timeout=180, set_as_default=False)
        stack.callback(client.close, timeout=1)
        client.wait_for_workers(workers, timeout=180)
        yield Cluster(address, client, scheduler)
