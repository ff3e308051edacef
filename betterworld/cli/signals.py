"""End a command on Ctrl-C or SIGTERM, wherever the signal finds it.

Python raises a signal's exception in whatever code is running. A library may then wrap it in an
error of its own, and a finaliser or a callback from compiled code may drop it.
"""

import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from threading import Event, Thread
from types import FrameType
from typing import NoReturn

_REMINDER_SECONDS = 1.0
_STOPS = (signal.SIGINT, signal.SIGTERM)


def terminate(number: int, _: FrameType | None) -> NoReturn:
    """Handle a signal by raising SystemExit, so that drafts are removed and children stopped."""
    sys.exit(128 + number)


@contextmanager
def stopped_by_signals() -> Iterator[None]:
    """A context that exits quietly on SIGINT or SIGTERM (128 + its number), whatever is raised."""
    # Python notes each signal on this socket, even while Prefect's handlers have replaced ours.
    reader, writer = socket.socketpair()
    done, report = Event(), sys.unraisablehook

    def received() -> int | None:
        with suppress(BlockingIOError):
            return next((n for n in reader.recv(4096, socket.MSG_PEEK) if n in _STOPS), None)
        return None

    def remind() -> None:
        while not done.wait(_REMINDER_SECONDS):
            if received():
                os.kill(os.getpid(), signal.SIGUSR1)

    def raise_again(*_: object) -> None:
        # While an exception is being handled the command is cleaning up, and may take its time.
        if (number := received()) and sys.exception() is None and not done.is_set():
            terminate(number, None)

    with reader, writer, ExitStack() as undo:
        reader.setblocking(False)
        writer.setblocking(False)
        previous = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
        undo.callback(signal.set_wakeup_fd, previous)
        undo.callback(setattr, sys, "unraisablehook", report)
        sys.unraisablehook = lambda dropped: None if received() else report(dropped)
        if sys.platform != "win32":  # which has no signal to spare
            undo.callback(signal.signal, signal.SIGUSR1, signal.signal(signal.SIGUSR1, raise_again))
            (thread := Thread(target=remind, daemon=True)).start()
            undo.callback(thread.join)
            undo.callback(done.set)
        try:
            yield
        except BaseException:
            if number := received():
                terminate(number, None)
            raise
