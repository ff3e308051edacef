"""Report who has an outcome, estimates for groups known only by probability, and group accuracy."""

import polars as pl

from betterworld.core.cohorts import EVERYONE
from betterworld.core.errors import counted
from betterworld.report import wording as w
from betterworld.report.account import Answer, Block, Cell, Grid, Row, Section
from betterworld.report.evidence import Evidence
from betterworld.schemas.study import Study

_MOST_GROUPS = 24
_AT_CUTOFF = {
    "SMD": "smd",
    "False positives": "false_positive_rate",
    "False negatives": "false_negative_rate",
    "Precision": "precision",
}
_OF_SCORE = {
    "Slope": "calibration_slope",
    "Brier": "brier",
    "Gini": "gini",
    "KS": "ks",
}
_ESTIMATES = {
    "Weighted": "impact_ratio impact_lower impact_upper",
    "Linear": "impact_linear linear_lower linear_upper",
    "Known over expected": "proxy_level",
    "Slope": "proxy_slope",
    "Truth between?": "bracket",
}
_RATIO = {"Rarer outcome, recorded over expected": "observed_over_expected ratio_lower ratio_upper"}
_PROXIES = (
    "The weighted ratio is right if selection tells nothing of the group beyond its probability, "
    "and the linear one if the probability tells nothing of selection beyond the group. The truth "
    "is between them if both move selection the same way, and the probabilities are calibrated. "
    "That is only assumed, unless some people's groups are known."
)


def answer(e: Evidence) -> Answer:
    return coverage(e.decisions, e.study)


def coverage(decisions: pl.DataFrame, study: Study) -> Answer:
    """The summary lines on whom the figures cover, if some lack an outcome or a known group."""
    lines = []
    for one in decisions.filter(score="audited").head(1).to_dicts():
        if one["observed"] < one["rows"]:
            lines.append(
                f"Selection covers all {counted(one['rows'], 'applicant')}. Other figures need "
                f"an outcome, which {one['observed']:,} of them have."
            )
        if newly := round(one["gained_unobserved"] or 0):
            lines.append(f"Of those newly selected, {newly:,} have none.")
    if names := list(study.data.proxies):
        lines.append(f"Claims by {w.names(names)} are about people weighted by probability.")
    return Answer("Who is covered", lines, len(lines))


def section(e: Evidence) -> Section | None:
    if (audited := e.decisions.filter(score="audited")).is_empty():
        return None
    key = (
        "SMD is the gap in mean score from the reference group, in standard deviations. The rest "
        "is on recorded outcomes: rates at the cut-off, then calibration, then ranking."
    )
    blocks: list[Block] = [key, _grid(audited, _AT_CUTOFF), _grid(audited, _OF_SCORE)]
    if (estimated := audited.drop_nulls("bracket")).height:
        blocks += [_PROXIES, _grid(estimated, _ESTIMATES)]
    if (flagged := e.tables["cohorts"].filter(world="real", flagged=True)).height:
        blocks.append(_grid(flagged.rename({"cohort": "group"}), _RATIO, "cohorts"))
    if "coverage" in e.tables:
        rows = [
            Row(Cell(str(tenth)), [Cell(f"{seen:,} of {size:,}", "" if enough else "too rare")])
            for _, _, tenth, size, _, seen, enough in e.tables["coverage"]
            .filter(group=EVERYONE)
            .rows()
        ]
        blocks.append(Grid(["Tenth of scores, worst first", "With an outcome"], rows))
    conclusion = w.sentences(*answer(e).lines) or "Every row has an outcome."
    return Section("applicants", "Figures by group", conclusion, blocks)


def _grid(groups: pl.DataFrame, columns: dict[str, str], table: str = "decisions") -> Grid:
    """A table of figures by group. A heading mapped to three columns shows a value and interval."""

    def cell(value: float | str | None, *ends: float | None) -> Cell:
        text = value if isinstance(value, str) else w.number(value, 2 if ends else 3)
        return Cell(text, " to ".join(map(w.ratio, ends)))

    rows = [
        Row(Cell(one["group"]), [cell(*map(one.get, names.split())) for names in columns.values()])
        for one in groups.head(_MOST_GROUPS).to_dicts()
    ]
    left = w.omitted(groups.height - len(rows), "group", f"audit/{table}.parquet")
    return Grid(["Group", *columns], rows, omitted=left)
