"""Real servers on loopback, for as long as a test needs them."""

import os
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress


def free_ports(count):
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in held]


@contextmanager
def running(command, log, **options):
    """A process in a group of its own, all of which is killed afterwards."""
    with log.open("w") as file:
        options |= {"stdout": file, "stderr": file, "start_new_session": True}
        with killed_afterwards(subprocess.Popen(list(map(str, command)), **options)) as process:
            yield process


@contextmanager
def killed_afterwards(process):
    with process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def eventually(answer, log, ignored=(), seconds=180):
    """The first true answer. The limit is only there so that a fault cannot hang the suite."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(*ignored):
            if found := answer():
                return found
        time.sleep(0.25)
    raise AssertionError(f"It never happened. {log.name} ends:\n{log.read_text()[-3000:]}")
