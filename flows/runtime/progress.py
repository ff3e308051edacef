"""Show what a run is doing: a live line on a terminal, and plain lines in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from betterworld.core.text import printable

_QUIET_SECONDS = 15


@dataclass
class Progress:
    """Shows a run's progress on standard error, or nothing if it has no console."""

    console: Console | None = None
    _step: str = ""
    _last_line: float = field(default_factory=time.monotonic)
    _spinner: Spinner = field(default_factory=lambda: Spinner("line"))

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        self._step, self._last_line = name, time.monotonic()
        self._spinner.update(text=Text(name))
        live = self.console and self.console.is_terminal
        with Live(self._spinner, console=self.console, transient=True) if live else nullcontext():
            yield

    def detail(self, text: str) -> None:
        line = f"{self._step}: {text}"
        self._spinner.update(text=Text(printable(line)))
        overdue = time.monotonic() - self._last_line > _QUIET_SECONDS
        if overdue and self.console and not self.console.is_terminal:
            self.say(line)

    def logged_to(self, log: Any) -> tuple[Callable[[str], None], Callable[[str], None]]:
        """Two functions, which show a line and a warning, and also write them to a flow's log."""

        def say(line: str) -> None:
            log.info(printable(line))
            self.say(line)

        def warn(warning: str) -> None:
            log.warning(printable(warning))
            self.say(f"Warning: {warning}")

        return say, warn

    def say(self, line: str) -> None:
        self._last_line = time.monotonic()
        if self.console:
            self.console.out(printable(line, self.console.encoding), highlight=False)


PROGRESS: ContextVar[Progress | None] = ContextVar("progress", default=None)
"""A flow's parameters must be JSON, so its caller leaves this here."""


@contextmanager
def shown_progress(show: bool) -> Iterator[Progress]:
    progress = Progress(Console(file=sys.stderr, force_jupyter=False) if show else None)
    token = PROGRESS.set(progress)
    try:
        yield progress
    finally:
        PROGRESS.reset(token)
