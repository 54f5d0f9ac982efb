"""What the prior mean depends on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from shrinkset.arrays import Floats, Index


@dataclass(frozen=True, eq=False)
class Design:
    matrix: Floats
    """Shape (units, p), column-major: an intercept, then orthonormal columns."""
    known_mean: Floats | None = None
    """The prior means where they are known, and then p = 0."""

    def __len__(self) -> int:
        return len(self.matrix)

    @property
    def p(self) -> int:
        return int(self.matrix.shape[1])

    def take(self, index: Index) -> Design:
        mean = None if self.known_mean is None else self.known_mean[index]
        return Design(self.matrix.T[:, index].T, mean)

    def mean(self, coefficients: Floats) -> Floats:
        """The regression, or else the known means."""
        if self.known_mean is not None:
            return self.known_mean
        return np.asarray(np.einsum("uj,j->u", self.matrix, coefficients))
