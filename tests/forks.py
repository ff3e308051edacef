"""Processes that start in milliseconds, for tests that need a process and not its imports.

One interpreter imports the product and Prefect, which takes seconds, and then forks a child for
each request. A child runs its module as `python -m` would, and exits in the ordinary way. Where
starting up is the subject, use `subprocess`.
"""

import atexit
import gc
import json
import os
import resource
import runpy
import socket
import subprocess
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from select import select

PRELOADED = (
    "betterworld.cli",
    "betterworld.flows.launch",
    "betterworld.flows.parameters",
    "betterworld.flows.train",
    "distributed",
    "lightgbm",
    "pandera.backends.polars.container",
    "scipy.optimize",
)


class Forked:
    """Like a `Popen` of `python -m module arguments`, in a session of its own.

    Its outputs go to text pipes, or both to the file `log`.
    """

    def __init__(self, module, *arguments, env=None, cwd=".", log=None, largest_file=None):
        env = dict(os.environ if env is None else env)
        request = [module, list(map(str, arguments)), env, str(Path(cwd).resolve()), largest_file]
        pipes = [os.pipe() for _ in range(3)]
        self._status, self.stdout, self.stderr = (os.fdopen(read) for read, _ in pipes)
        status, *outputs = (write for _, write in pipes)
        # Prefect reads its settings as it is imported, so each set of them has its own parent.
        parent = _parent(frozenset(item for item in env.items() if item[0].startswith("PREFECT_")))
        sent = [status, *([log.fileno()] * 2 if log else outputs)]
        socket.send_fds(parent, [json.dumps(request).encode()], sent)
        for write in status, *outputs:
            os.close(write)
        self.pid, self.returncode = int(os.read(self._status.fileno(), 10)), None

    def wait(self):
        if self.returncode is None:
            self.returncode = int(self._status.read())
        return self.returncode

    def poll(self):
        return self.wait() if select([self._status], [], [], 0)[0] else None

    def communicate(self):
        """Standard output must fit in a pipe, since it is read last."""
        err, out = self.stderr.read(), self.stdout.read()
        self.wait()
        return out, err

    def send_signal(self, number):
        os.kill(self.pid, number)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.wait()
        for pipe in self._status, self.stdout, self.stderr:
            pipe.close()


@cache
def _parent(settings):
    """A socket to the interpreter that forks, which ends when this process does."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    with theirs:
        command = [sys.executable, "-P", __file__]
        process = subprocess.Popen(command, stdin=theirs, env=env | dict(settings))
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


def _next_child():
    """Serve requests for ever. It returns only in a child, with what that is to run."""
    requests = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    while True:
        request, pipes, *_ = socket.recv_fds(requests, 2**20, 3)
        if not request:
            os._exit(0)
        if not os.fork():
            requests.close()
            _fork_and_report(*pipes)
            return json.loads(request)
        for pipe in pipes:
            os.close(pipe)


def _fork_and_report(status, out, err):
    """Return in a new process. This one stays to send back its id, and then its exit code."""
    if not (child := os.fork()):
        os.setsid()
        os.dup2(out, 1)
        os.dup2(err, 2)
    os.close(out)
    os.close(err)
    if child:
        os.write(status, b"%10d" % child)
        os.write(status, b"%d" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
        os._exit(0)
    os.close(status)


def main():
    gc.disable()
    from betterworld.flows.runtime.server import imported_prefect

    # Nothing here may compute: a pool of threads would not survive the fork.
    with imported_prefect(quiet=True):
        for name in PRELOADED:
            import_module(name)
    gc.freeze()
    gc.enable()
    module, sys.argv[1:], env, cwd, largest_file = _next_child()
    os.environ.clear()
    os.environ.update(env)
    sys.modules["tempfile"].tempdir = None
    os.chdir(cwd)
    sys.path.insert(0, cwd)
    if largest_file:
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    runpy.run_module(module, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
