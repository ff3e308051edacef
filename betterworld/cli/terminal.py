"""Results go to standard output and all else to standard error. Users' text stays plain text."""

import sys

from betterworld.core.text import printable
from betterworld.report.account import Account
from betterworld.report.renderers.terminal import terminal_text


def show(text: str = "") -> None:
    """Print a result to standard output."""
    print(printable(text, sys.stdout.encoding), flush=True)


def tell(text: str) -> None:
    """Print progress, or a failure, to standard error."""
    print(printable(text, sys.stderr.encoding), file=sys.stderr, flush=True)


def warn(*warnings: str) -> None:
    for warning in warnings:
        tell(f"Warning: {warning}")


def show_account(account: Account, folder: str) -> None:
    """Print the short form of a report, and the path of its full HTML page in `folder`."""
    show(terminal_text(account, folder))
