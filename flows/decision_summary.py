"""Decisions in a few plain lines, for the terminal and for Prefect's UI."""

from collections.abc import Iterable, Sequence
from math import floor, log10

import polars as pl

from betterworld.core.decisions.headline import Estimate, Headline, Impact, headline
from betterworld.report.sweep import TradeOff
from betterworld.schemas.study.variants import spelled

_BASELINES = {"existing": "your existing score", "real_world": "the real-world score"}


def decision_lines(decisions: pl.DataFrame) -> list[str]:
    """What the audited score does to the decision, from the audit table of that name."""
    if (figures := headline(decisions)) is None:
        return []
    lines = [_rule(figures)]
    if figures.baseline and figures.value_change:
        change = _amount(figures.value_change, _decimals([figures.value_change]))
        lines.append(
            f"Against {_BASELINES[figures.baseline]}, {figures.gained:,.0f} of {figures.rows:,} "
            f"rows gain a place and {figures.lost:,.0f} lose one. Change in value: {change}."
            f"{_value_note(figures)}"
        )
    if moved := ", ".join(filter(None, (_moved_most(figures, sign) for sign in (1, -1)))):
        lines.append(f"Largest net changes: {moved}.")
    if impact := figures.impact:
        before = f" It was {_lowest(figures.baseline_impact)}." if figures.baseline_impact else ""
        lines.append(f"Lowest impact ratio: {_ratio(impact.ratio)}, for {impact.group}.{before}")
    return lines


def sweep_rows(trade_offs: Sequence[TradeOff]) -> list[dict[str, str]]:
    """A line of a table for each variant: its values, then its figures."""
    decimals = _decimals(each.headline.value_change for each in trade_offs if each.headline)
    rows = [
        {"#": str(place)} | _sweep_row(each, decimals) for place, each in enumerate(trade_offs, 1)
    ]
    fullest = max(rows, key=lambda row: len(row))
    return [dict.fromkeys(fullest, "") | row for row in rows]


def sweep_notes(trade_offs: Sequence[TradeOff]) -> list[str]:
    """What a sweep's table compares, once for each rule and baseline that its variants have."""
    notes = (
        f"{_rule(figures)} Before, gained, lost and value refer to {_BASELINES[figures.baseline]}, "
        f"on {figures.rows:,} held-out rows.{_value_note(figures)}"
        for figures in (trade_off.headline for trade_off in trade_offs)
        if figures and figures.baseline
    )
    return list(dict.fromkeys(notes))


def _sweep_row(trade_off: TradeOff, decimals: int) -> dict[str, str]:
    figures, certificate = trade_off.headline, trade_off.variant.certificate
    changes = trade_off.variant.changes
    row = {key.removeprefix("transformation."): spelled(value) for key, value in changes.items()}
    if not (figures and figures.value_change and certificate):
        return row | {"audit": "cannot be learned" if trade_off.variant.refusal else "no rows"}
    before, impact = figures.baseline_impact, figures.impact
    judged = len(certificate.certified) + len(certificate.off) + len(certificate.undecided)
    return row | {
        "lowest before": f"{before.ratio.value:.3f}" if before else "",
        "lowest impact ratio": _ratio(impact.ratio) if impact else "",
        "for": impact.group if impact else "",
        "gained": f"{figures.gained:,.0f}",
        "lost": f"{figures.lost:,.0f}",
        "gains most": _moved_most(figures, 1),
        "loses most": _moved_most(figures, -1),
        "change in value": _amount(figures.value_change, decimals),
        "certified": f"{len(certificate.certified):,} of {judged:,}",
        "audit": str(trade_off.variant.verdict),
    }


def _rule(figures: Headline) -> str:
    if figures.rule == "threshold":
        side = "more" if figures.select == "highest" else "less"
        return f"Decision: select scores of {figures.cutoff:g} or {side}."
    rule = f"Decision: select the {figures.select} {figures.selection_rate:.1%}"
    if figures.rule == "share":
        return f"{rule}."
    return f"{rule}, the recorded favourable rate. This is a stand-in: state yours in [decision]."


def _moved_most(figures: Headline, sign: int) -> str:
    """The group with the largest net gain or, if `sign` is −1, net loss; or nothing."""
    group, net = max(figures.net_gains.items(), key=lambda item: sign * item[1], default=("", 0))
    return f"{group} ({net:+,.0f})" if sign * net > 0.5 else ""


def _value_note(figures: Headline) -> str:
    worth = "is worth 1" if figures.select == "lowest" else "costs 1"
    return f" Each unfavourable outcome selected {worth}." if figures.counts_outcomes else ""


def _lowest(impact: Impact) -> str:
    return f"{impact.ratio.value:.3f}, for {impact.group}"


def _ratio(ratio: Estimate) -> str:
    return f"{ratio.value:.3f} ({ratio.lower:.3f} to {ratio.upper:.3f})"


def _decimals(amounts: Iterable[Estimate | None]) -> int:
    """The decimals that give the widest interval's width to three digits."""
    widest = max((amount.upper - amount.lower for amount in amounts if amount), default=0)
    return max(2 - floor(log10(widest or 100)), 0)


def _amount(amount: Estimate, decimals: int) -> str:
    if amount.lower == amount.upper == 0:
        return "0"
    value, lower, upper = (f"{x:+z,.{decimals}f}" for x in vars(amount).values())
    return f"{value} ({lower} to {upper})"
