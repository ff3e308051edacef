"""The base class of the Python API's results, and the result of a training run."""

from dataclasses import dataclass, field

from betterworld.core.errors import BetterworldError
from betterworld.core.findings import Finding
from betterworld.core.text import printable
from betterworld.report.account import Account
from betterworld.report.renderers.page import first_screen_html
from betterworld.schemas.certificate import Certificate


@dataclass(frozen=True)
class Accounted:
    """Base class of results that carry a report's content, for the terminal, HTML and Prefect."""

    account: Account = field(repr=False, compare=False, kw_only=True, metadata={"private": True})

    def __init_subclass__(cls) -> None:
        # A dataclass writes its own, unless the class already has one.
        cls.__repr__ = Accounted.__repr__  # type: ignore[method-assign]

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {printable(self.account.heading)}>"

    def _repr_html_(self) -> str:
        return first_screen_html(self.account)


@dataclass(frozen=True)
class RunResult(Accounted):
    """The result of a training run. One that was refused publication is not an exception."""

    id: str
    path: str
    """The run's folder, or its `s3://` address."""
    verdict: str
    """The better-world audit's: `"pass"`, `"fail"` or `"inconclusive"`."""
    published: bool
    reasons: tuple[str, ...]
    """Why the gate held it back."""
    warnings: tuple[str, ...]
    certificate: Certificate | None = None
    """For whom the score is shown to be right."""
    findings: tuple[Finding, ...] = ()
    """The warnings and any reasons as data, each with a code, a severity and a cure."""


class HeldBackError(BetterworldError):
    """Carries the result of a run refused publication, as Prefect's failed state needs an error."""

    def __init__(self, result: RunResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return printable(" ".join(self.result.reasons))
