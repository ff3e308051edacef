"""The command line. Each command imports what it needs when called, so that all start quickly."""

import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated, NoReturn

import typer

from betterworld.cli import schedules, training, upkeep
from betterworld.cli.audit import audit
from betterworld.cli.check import check
from betterworld.cli.init import init
from betterworld.cli.scoring import score
from betterworld.cli.signals import stopped_by_signals
from betterworld.cli.terminal import tell, warn
from betterworld.core.errors import BetterworldError, BetterworldWarning

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run one command, and turn each failure that a user can act on into a line and a code."""
    try:
        with stopped_by_signals(), warnings.catch_warnings():
            warnings.simplefilter("default", BetterworldWarning)
            warnings.showwarning = lambda message, *_, **__: warn(str(message))
            app(arguments, prog_name="betterworld")
    except BetterworldError as error:
        tell(f"Error: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        tell(f"Error: {error}")
        sys.exit(1)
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
    was held back, or a stored file is damaged; 1 anything else.
    """


# In the order of the help page.
app.command()(training.demo)
app.command()(training.run)
app.command()(check)
app.command()(score)
app.command()(audit)
app.command()(upkeep.runs)
app.command()(upkeep.verify)
app.command()(upkeep.promote)
app.command()(upkeep.rollback)
app.command()(upkeep.prune)
app.command()(schedules.serve)
app.command()(schedules.deploy)
app.command()(schedules.deploy_score)
app.command()(init)
