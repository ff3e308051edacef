"""A Dask scheduler and workers, each a process of its own, as on separate machines."""

from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from distributed import Client

from tests.forks import Forked
from tests.operations.services import free_ports, killed_afterwards


@dataclass
class Cluster:
    address: str
    client: Client
    scheduler: object


@contextmanager
def cluster_in(folder, workers):
    """Nothing restarts a worker that dies."""
    port, options = free_ports(1)[0], ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
    address = f"tcp://127.0.0.1:{port}"

    def dask(name, *arguments):
        with (folder / f"{name}.log").open("w") as log:
            process = Forked("dask", *arguments, *options, cwd=folder, log=log)
        return stack.enter_context(killed_afterwards(process))

    with ExitStack() as stack:
        scheduler = dask("scheduler", "scheduler", f"--port={port}", "--no-dashboard")
        for number in range(workers):
            own = "--no-nanny", "--nthreads=1", f"--local-directory={folder}"
            dask(f"worker-{number}", "worker", address, *own)
        client = Client(address, timeout=180, set_as_default=False)
        stack.callback(client.close, timeout=1)
        client.wait_for_workers(workers, timeout=180)
        yield Cluster(address, client, scheduler)
