"""What results have in common, and the result of a run."""

from dataclasses import dataclass, field

from betterworld.core.errors import BetterworldError
from betterworld.core.findings import Finding
from betterworld.core.text import printable
from betterworld.report.account import Account
from betterworld.report.renderers.page import first_screen_html
from betterworld.schemas.certificate import Certificate


@dataclass(frozen=True)
class Accounted:
    """The base of every result that has an account, which the commands and Prefect render."""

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
    """A finished run. One that was held back is a result too, and not an error."""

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
    """Carries a held-back run's result, since a failed state in Prefect must hold an exception."""

    def __init__(self, result: RunResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return printable(" ".join(self.result.reasons))
