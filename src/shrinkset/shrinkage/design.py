"""What the prior mean depends on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkset.arrays import Floats, Index
from shrinkset.numerics.batches import pad
from shrinkset.numerics.coded import Coded, Regressors, whole


@dataclass(frozen=True, eq=False)
class Design:
    stored: Regressors
    """An intercept, then orthonormal columns: as `matrix` has them, or coded."""
    known_mean: Floats | None = None
    """The prior means where they are known, and then p = 0."""
    joined: Floats | None = None
    """Shape (2, units): what new units' groups add to their mean and its variance."""

    def __len__(self) -> int:
        return int(self.x.shape[1])

    @property
    def x(self) -> Regressors:
        """Shape (p, units)."""
        return self.stored if isinstance(self.stored, Coded) else self.stored.T

    @property
    def matrix(self) -> Floats:
        """Shape (units, p), column-major."""
        return whole(self.x).T

    @property
    def p(self) -> int:
        return int(self.x.shape[0])

    def take(self, index: Index) -> Design:
        mean = None if self.known_mean is None else self.known_mean[index]
        joined = None if self.joined is None else self.joined[:, index]
        x = self.x[..., index]
        return Design(x if isinstance(x, Coded) else x.T, mean, joined)

    def mean(self, coefficients: Floats) -> Floats:
        """The regression, or else the known means."""
        if self.known_mean is not None:
            return self.known_mean
        if isinstance(self.stored, Coded):
            return coefficients @ self.stored
        return np.asarray(np.einsum("uj,j->u", self.stored, coefficients))


def stacked(designs: Sequence[Design]) -> Regressors:
    """Shape (tables, p, units), padded with zeros. Only a lone table stays coded."""
    if len(designs) == 1 and isinstance(designs[0].stored, Coded):
        return designs[0].stored
    return pad([design.matrix.T for design in designs], 0)
