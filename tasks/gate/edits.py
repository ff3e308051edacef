"""Decide whether an edit to the study file explains why a column came, went or changed type."""

from betterworld.schemas.study import Study
from betterworld.tables.sheet import loose_name


def changes_use(earlier: Study, study: Study, column: str) -> bool:
    """Whether two studies differ in asking for a column, which explains its coming or going."""
    return _use(earlier, column) != _use(study, column)


def changes_type(earlier: Study, study: Study, column: str) -> bool:
    """Whether two studies differ in a setting that decides how this column's values are parsed."""
    return _reading(earlier, column) != _reading(study, column)


def _use(study: Study, column: str) -> tuple[bool, bool]:
    """Whether the study names the column as one to keep, and whether it would be a feature."""
    data = study.data
    named = column in (*study.mentioned_columns, data.id, data.score, data.time)
    left_out = map(loose_name, filter(None, (*data.ignore, data.outcome, data.weight)))
    offered = data.features is None or column in data.features
    return named, offered and loose_name(column) not in left_out


def _reading(study: Study, column: str) -> tuple[object, ...]:
    data = study.data
    missing = data.missing.get(column) if isinstance(data.missing, dict) else data.missing
    roles = [column == name for name in (data.id, data.score, data.time)]
    is_code = loose_name(column) in map(loose_name, data.categorical)
    return roles, is_code, missing, data.decimal, data.date_format
