"""Custom corrections with known verdicts, in every corner of the taxonomy."""

import numpy as np
import polars as pl

WHO = {
    "everyone": lambda people: np.ones(people.height, bool),
    "category": lambda people: (people["region"] == "isles").to_numpy(),
    "range": lambda people: people["income"].is_between(40, 42).to_numpy(),
    "remainder": lambda people: (people["id"] % 50 == 7).to_numpy(),
}


def arch(p, height=0.05):
    return p + height * 4 * p * (1 - p)


def bump(p, at, height=0.05):
    """A triangle that is 0.02 wide at its foot, pointing toward ½."""
    return p + np.sign(0.5 - at) * height * np.maximum(0, 1 - np.abs(p - at) / 0.01)


def as_function(shape, who="everyone"):
    return lambda people, p: np.where(WHO[who](people), shape(p), p)


class Randomised:
    """Answers 0 or 1, with the shape as its chance."""

    randomised = True

    def __init__(self, shape, who="everyone"):
        self.mean = as_function(shape, who)

    def apply(self, people, p, parameters, rng):
        return rng.random(len(p)) < self.mean(people, p)


class Learned:
    """The shape, and then a small lift that shrinks as the overall rate grows."""

    def __init__(self, shape, who="everyone", learns_from="outcomes"):
        self.mean, self.learns_from = as_function(shape, who), learns_from

    def learn(self, people, p, weight, rng):
        return {"everyone": {"lift": 0.01 * (1 - np.average(p, weights=weight))}}

    def apply(self, people, p, parameters, rng):
        lift = parameters["everyone"]["lift"]
        return lift + (1 - lift) * self.mean(people, p)


class LearnedAndRandomised(Learned):
    randomised = True

    def apply(self, people, p, parameters, rng):
        return rng.random(len(p)) < super().apply(people, p, parameters, rng)


STYLES = {
    "function": as_function,
    "randomised": Randomised,
    "learned": Learned,
    "predictions": lambda shape, who="everyone": Learned(shape, who, "predictions"),
    "learned and randomised": LearnedAndRandomised,
}


class _ByColumn:
    learns_from = "predictions"

    def __init__(self, column):
        self.column = column

    def means(self, people, p):
        frame = pl.DataFrame({"group": people[self.column].cast(pl.String), "p": p, "p2": p**2})
        return frame.group_by("group").mean().rows()

    def each(self, people, parameters, name, default):
        values = {group: learned[name] for group, learned in parameters.items()}
        return (
            people[self.column].cast(pl.String).replace_strict(values, default=default).to_numpy()
        )


class Parity(_ByColumn):
    def learn(self, people, p, weight, rng):
        means = self.means(people, p)
        top = max(rate for _, rate, _ in means)
        return {g: {"lift": (top - rate) / (1 - rate) if rate < 1 else 0} for g, rate, _ in means}

    def apply(self, people, p, parameters, rng):
        lift = self.each(people, parameters, "lift", 0.0)
        return lift + (1 - lift) * p


class Balance(_ByColumn):
    """Straight for any parameters: only what it learns differs between the two worlds."""

    def learn(self, people, p, weight, rng):
        means = {g: square / rate for g, rate, square in self.means(people, p) if rate}
        return {g: {"scale": min(means.values()) / mean} for g, mean in means.items()}

    def apply(self, people, p, parameters, rng):
        return self.each(people, parameters, "scale", 1.0) * p
