"""Render a report as HTML: the offline page report.html, or its opening summary alone."""

from importlib.resources import files

from jinja2 import Environment, FunctionLoader, StrictUndefined

from betterworld.core.text import printable
from betterworld.report.account import Account
from betterworld.report.wording import short

# Every text is escaped, so a user's names stay text.
_TEMPLATES = Environment(
    loader=FunctionLoader(lambda name: files(__package__).joinpath(name).read_text("utf-8")),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=lambda value: printable(value) if type(value) is str else value,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"short": short, "kind": lambda block: type(block).__name__}


def page_html(account: Account) -> str:
    """Render a report as a complete HTML page, which has no script and requests nothing."""
    return _TEMPLATES.get_template("page.html").render(account=account)


def first_screen_html(account: Account) -> str:
    """Render a report's summary as an HTML fragment with scoped styles, as for a notebook."""
    return _TEMPLATES.get_template("fragment.html").render(account=account)
