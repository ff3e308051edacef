"""What a run came to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RunResult:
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
