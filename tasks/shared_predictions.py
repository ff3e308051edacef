"""Let the variants of a sweep share what the real-world trees predict.

They all put the same rows through the same trees, which is most of what a variant would cost.
"""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

import numpy as np

from betterworld.core.arrays import Floats
from betterworld.core.model import Model
from betterworld.core.model.features import Matrix
from betterworld.core.model.predictor import LearnedScore
from betterworld.core.model.trees import Forest
from betterworld.store.workspace import Workspace


def sharing_predictions(work: Workspace, model: Model) -> Model:
    """The same model, whose real-world trees keep their predictions in the workspace."""
    base, folder = model.real.base, work.root
    if not (isinstance(base, LearnedScore) and base.forest):
        return model
    if not (work.shared and isinstance(folder, Path)):
        return model
    base = replace(base, forest=_CachedForest(base.forest.trees, folder))
    return replace(model, real=replace(model.real, base=base))


@dataclass(frozen=True)
class _CachedForest(Forest):
    folder: Path

    def predict(self, matrix: Matrix) -> Floats:
        key = hashlib.sha256(self.trees.encode())
        key.update(matrix.tobytes())
        if (path := self.folder / f"predicted-{key.hexdigest()}").exists():
            return np.fromfile(path)
        predicted, draft = super().predict(matrix), self.folder / f"draft-{uuid4().hex}"
        predicted.tofile(draft)
        draft.replace(path)
        return predicted
