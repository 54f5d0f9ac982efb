"""The measure of a unit's noise that a prior's mean and spread may follow."""

from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats

# Standard errors more than e**3 times off the centre count as that far off.
FARTHEST = 3.0
KNOWN_VARIANCE = 1e-40


class Imprecision(NamedTuple):
    """Maps a sampling variance to a centred log standard error."""

    centre: float
    limit: float

    @classmethod
    def fit(cls, variance: Floats, weight: Floats) -> "Imprecision":
        """Centred where the `weight` lies, so that a trend pivots on what is known."""
        if not (noisy := variance > KNOWN_VARIANCE).all():
            variance, weight = variance[noisy], weight[noisy]
        if len(variance) == 0:
            return cls(0.0, 0.0)
        logs = 0.5 * np.log(variance)
        centre = float(weight @ logs / weight.sum())
        logs -= centre
        spread = float(np.sqrt(logs @ logs / len(logs)))
        return cls(centre, min(FARTHEST, 3 * spread) if spread > 1e-6 else 0.0)

    def __call__(self, variance: Floats) -> Floats:
        logs = np.clip(0.5 * np.log(variance) - self.centre, -self.limit, self.limit)
        return np.where(variance > KNOWN_VARIANCE, logs, 0.0)

    def powers(self, imprecision: Floats, degree: int) -> Floats:
        terms = np.empty((degree, len(imprecision)))
        for j in range(degree):
            terms[j] = imprecision / self.limit if j == 0 else terms[j - 1] * terms[0]
        return terms
