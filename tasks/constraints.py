"""Refuse a `model.monotone` that cannot be guaranteed, and `[reasons]` that overlap."""

from collections import Counter

from betterworld.core.errors import InputError
from betterworld.core.templates import input_error
from betterworld.schemas.handles import IngestStage
from betterworld.schemas.study import Study
from betterworld.schemas.study.transformation import Affine
from betterworld.store.workspace import Workspace
from betterworld.tasks.parts import codebook_of


def require_constraints(work: Workspace, outcomes: IngestStage, study: Study) -> None:
    """Refuse a constraint that cannot be kept, and a column that has two reasons."""
    for name, count in Counter(n for names in study.reasons.values() for n in names).items():
        if count > 1:
            message = f'[reasons] has "{name}" under {count} wordings. Keep it under one.'
            raise InputError(message, key="reasons", column=name)
    data, declared = study.data, study.transformation
    columns = codebook_of(work, outcomes).columns if study.model.monotone else {}
    rises = "up" if data.score_is == "favourable" else "down"
    for name, way in study.model.monotone.items():
        if name in declared.columns:
            fault = "but the correction's groups read it. Group by another column"
        elif columns[name].categorical and columns[name].kind != "boolean":
            fault = "but categories have no order. Write it as numbers, not in <data.categorical>"
        elif name == data.score and way != rises:
            fault = f'but it is the chance of the {data.score_is} outcome. Write "{rises}"'
        elif isinstance(declared, Affine) and declared.slope < 0:
            fault = "but the correction's slope reverses the scores. Make it at least 0"
        else:
            continue
        message = f'<model.monotone> has "{{column}}" going {way}, {fault}, or drop the constraint.'
        raise input_error(message, key="model.monotone", column=name)
