"""End a command on Ctrl-C or SIGTERM, wherever the signal finds it.

Python raises a signal's exception in whatever code is running. A library may then wrap it in an
error of its own, and a finaliser or a callback from compiled code may drop it.
"""

import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Event, Thread
from types import FrameType
from typing import NoReturn

_REMINDER_SECONDS = 1.0


def terminate(number: int, _: FrameType | None) -> NoReturn:
    # Unwinding, unlike the default, removes drafts and stops child processes.
    sys.exit(128 + number)


@contextmanager
def stopped_by_signals() -> Iterator[None]:
    """After either signal, exit quietly with 128 plus its number, whichever error follows."""
    with _watched() as received, _reminded(received):
        try:
            yield
        except BaseException:
            if number := received():
                terminate(number, None)
            raise


@contextmanager
def _watched() -> Iterator[Callable[[], int | None]]:
    """Gives a way to ask which of the two came first. A handler of ours would not always know,
    since Prefect installs its own during a flow."""
    reader, writer = socket.socketpair()

    def received() -> int | None:
        try:
            numbers = reader.recv(4096, socket.MSG_PEEK)
        except BlockingIOError:
            return None
        return next((n for n in numbers if n in (signal.SIGINT, signal.SIGTERM)), None)

    with reader, writer:
        reader.setblocking(False)
        writer.setblocking(False)
        previous = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
        try:
            yield received
        finally:
            signal.set_wakeup_fd(previous)


@contextmanager
def _reminded(received: Callable[[], int | None]) -> Iterator[None]:
    """Raise again for a signal whose exception was dropped. Windows has no signal to spare."""
    if sys.platform == "win32":
        yield
        return
    done, report = Event(), sys.unraisablehook

    def remind() -> None:
        while not done.wait(_REMINDER_SECONDS):
            if received():
                os.kill(os.getpid(), signal.SIGUSR1)

    def on_reminder(*_: object) -> None:
        # While an exception is being handled the command is cleaning up, and may take its time.
        if (number := received()) and sys.exception() is None and not done.is_set():
            terminate(number, None)

    with ExitStack() as stack:
        stack.callback(signal.signal, signal.SIGUSR1, signal.signal(signal.SIGUSR1, on_reminder))
        stack.callback(setattr, sys, "unraisablehook", report)
        sys.unraisablehook = lambda dropped: None if received() else report(dropped)
        (thread := Thread(target=remind, daemon=True)).start()
        stack.callback(thread.join)
        stack.callback(done.set)
        yield
