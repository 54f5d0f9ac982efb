"""The prior of the parameters of shapes, for many fits at once."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, expit

from shrinkset.arrays import Floats, Index, Ints
from shrinkset.shrinkage.priors.shapes import (
    ELASTICITY,
    LOCATION,
    Belief,
    Shape,
)

SPARE = Belief(1, 1)
"""For the parameters that a shape lacks beside a larger one. They stay at zero."""


def all_beliefs(shape: Shape, size: int = 0) -> tuple[Belief, ...]:
    spare = (SPARE,) * (size - 2 - len(shape.beliefs))
    return LOCATION, ELASTICITY, *shape.beliefs, *spare


class Beliefs(NamedTuple):
    """The prior of the parameters, in arrays of shape (problems, 1, p)."""

    a: Floats
    total: Floats
    """Of a and b."""
    centre: Floats
    scale: Floats
    constant: Floats

    @classmethod
    def of(
        cls, shapes: list[Shape], kind: Ints, log_noise: Floats, scales: Floats
    ) -> "Beliefs":
        """`kind` is each problem's shape, and the rest is as in `PointBatch`."""
        size = 2 + max(len(shape.beliefs) for shape in shapes)
        rows = np.array([all_beliefs(shape, size) for shape in shapes])[kind, None]
        a, b, centre, scale, noise, _ = rows.transpose(3, 0, 1, 2)
        scale[:, 0, :2] = scales
        centre += noise * log_noise[:, None, None]
        constant = (betaln(a, b) + np.log(scale)).sum(axis=2)
        return cls(a, a + b, centre, scale, constant)

    def take(self, rows: Index) -> "Beliefs":
        return Beliefs(*(values[rows] for values in self))

    def log_density(self, theta: Floats) -> Floats:
        """At parameters of shape (problems, draws, p)."""
        x = (theta - self.centre) / self.scale
        soft = np.maximum(x, 0) + np.log(1 + np.exp(-np.abs(x)))
        density: Floats = (x @ self.a.mT - soft @ self.total.mT)[..., 0]
        return density - self.constant

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        share = expit((theta[:, None] - self.centre) / self.scale)
        slope = self.a - self.total * share
        # Where the belief holds a variance off zero, the likelihood bends by as much
        # as it slopes, which its outer product of scores does not show.
        bend = self.total * share * (1 - share) + np.abs(slope)
        return (slope / self.scale)[:, 0], (bend / self.scale**2)[:, 0]
