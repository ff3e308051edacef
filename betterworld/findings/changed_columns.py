"""Word the warnings and errors for columns that differ between training and scoring."""

from betterworld.core.errors import InputError
from betterworld.core.findings import Finding
from betterworld.core.model.input_checks import first_few, refused_columns
from betterworld.findings import messages, worded


def scoring_warnings(changes: list[Finding], strict: bool) -> tuple[str, ...]:
    """Return warnings about changed columns, or raise InputError if any change is a failure."""
    for refusal in worded(refused_columns(changes)):
        opening = f"{'Strict scoring' if strict else 'Scoring'} refuses columns unlike training's."
        lines = messages(first_few([c for c in changes if c.severity == "failure"]))
        raise InputError("\n".join([opening, *lines, refusal.cure]), column=refusal.subject)
    return messages(first_few(changes))
