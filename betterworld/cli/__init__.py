"""The command line. Each command imports what it needs when called, so that all start quickly."""

import atexit
import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from betterworld.cli import schedules, scoring, studies, upkeep
from betterworld.cli.options import with_option_groups
from betterworld.cli.signals import stopped_by_signals, terminate
from betterworld.cli.terminal import tell, warn
from betterworld.core.errors import BetterworldError, BetterworldWarning

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command line, turning each error that a user can act on into a line and exit code."""
    # Every frame is one part at most, and for so little the streaming engine is slow to start.
    os.environ.setdefault("POLARS_ENGINE_AFFINITY", "in-memory")
    # Importing makes many objects and no garbage. Looking for some took a fifth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    previous = signal.signal(signal.SIGTERM, terminate)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", BetterworldWarning)
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            app(arguments, prog_name="betterworld")
    except BetterworldError as error:
        tell(f"Error: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        tell(f"Error: {error}")
        sys.exit(1)
    finally:
        signal.signal(signal.SIGTERM, previous)
    sys.exit(0)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"betterworld {version('betterworld')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Risk scores that are multicalibrated to a corrected world that you declare.

    Exit codes: 0 done; 2 bad input or settings; 3 the transformation cannot be learned; 4 the run
    was held back, a monitored model failed, or a stored file is damaged; 1 anything else.
    """


# In the order of the help page. `serve` winds down in its own way when it is stopped.
for _command in (
    studies.demo,
    studies.run,
    studies.check,
    scoring.score,
    studies.audit,
    studies.sweep,
    studies.search,
    scoring.monitor,
    upkeep.runs,
    upkeep.verify,
    upkeep.promote,
    upkeep.rollback,
    upkeep.prune,
    schedules.serve,
    schedules.deploy,
    schedules.deploy_score,
    schedules.deploy_monitor,
    studies.init,
):
    _stoppable = _command if _command is schedules.serve else stopped_by_signals()(_command)
    app.command()(with_option_groups(_stoppable))
