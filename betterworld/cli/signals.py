"""End a command on Ctrl-C or SIGTERM, wherever the signal finds it.

Python raises a signal's exception in whatever code is running. A library may then wrap it in an
error of its own, and a finaliser or a callback from compiled code drops it.
"""

import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Timer
from types import FrameType
from typing import NoReturn


@contextmanager
def stopped_by_signals() -> Iterator[None]:
    """After either signal, exit quietly with 128 plus its number, whichever error follows."""
    with _watched() as received, ExitStack() as stack:
        report = sys.unraisablehook

        def resend(dropped: "sys.UnraisableHookArgs") -> None:
            if isinstance(dropped.exc_value, Exception) or not (number := received()):
                report(dropped)
                return
            # Sent at once, it would be raised in this hook, and dropped again.
            timer = Timer(0.05, os.kill, (os.getpid(), number))
            stack.callback(timer.cancel)
            timer.start()

        stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, _terminate))
        stack.callback(setattr, sys, "unraisablehook", report)
        sys.unraisablehook = resend
        try:
            yield
        except SystemExit:
            raise
        except BaseException:
            if number := received():
                sys.exit(128 + number)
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


def _terminate(number: int, _: FrameType | None) -> NoReturn:
    # Unwinding, unlike the default, removes drafts and stops child processes.
    sys.exit(128 + number)
