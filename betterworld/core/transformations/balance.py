"""Balance for the positive class: the paper's example of a learner that needs probabilities."""

from dataclasses import dataclass

import numpy as np

from betterworld.core.arrays import Floats, Ints, ratio
from betterworld.core.groups import Crossed
from betterworld.core.transformations.groupwise import Groupwise, Moments
from betterworld.core.transformations.protocol import Parameters


@dataclass
class PositiveClassBalance(Groupwise, kind="positive_class_balance"):
    """Scales each group's scores so that their mean among positives matches the highest group's.

    On 0/1 outcomes that mean is 1 in every group, so Algorithm 1 would learn to do nothing.
    """

    groups: Crossed
    learns_from = "predictions"

    def curve(self, group: Ints, p: Floats, parameters: Parameters) -> Floats:
        return np.minimum(self.lookup(parameters, "scale", 1)[group] * p, 1)

    def estimate(self, part: Moments, whole: Moments) -> dict[str, Floats]:
        mean, sound = part.positive_class_mean, whole.estimable & (part.rate > 0)
        scale = np.where(
            sound, ratio(np.full_like(mean, mean.max(initial=0, where=sound)), mean), 1
        )
        return {"positive_class_mean": mean, "scale": scale}
