"""The measure of a unit's noise that a prior's mean and spread may follow."""

from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats

# Standard errors more than e**3 times off the centre count as that far off.
FARTHEST = 3.0
KNOWN_VARIANCE = 1e-40
# Over these SDs of their logs, errors come to differ enough for a trend to be seen.
ALIKE_ERRORS = (0.005, 0.025)


class Imprecision(NamedTuple):
    """Maps a sampling variance to a centred log standard error."""

    centre: float
    limit: float

    @classmethod
    def fit(cls, variance: Floats, weight: Floats) -> "Imprecision":
        """Centred on the units that have `weight`."""
        if not (noisy := variance > KNOWN_VARIANCE).all():
            variance, weight = variance[noisy], weight[noisy]
        if len(variance) == 0:
            return cls(0.0, 0.0)
        logs = 0.5 * np.log(variance)
        share = weight / weight.sum()
        centre = float(share @ logs)
        logs -= centre
        for _ in range(2 * (np.abs(logs).max() > FARTHEST)):
            # Huber's steps, lest a few errors near zero carry the centre off.
            step = float(share @ np.clip(logs, -FARTHEST, FARTHEST))
            centre, logs = centre + step, logs - step
        spread = float(np.sqrt(share @ logs**2))
        return cls(centre, min(FARTHEST, 3 * spread) if spread > 1e-6 else 0.0)

    def __call__(self, variance: Floats) -> Floats:
        logs = np.clip(0.5 * np.log(variance) - self.centre, -self.limit, self.limit)
        return np.where(variance > KNOWN_VARIANCE, logs, 0.0)

    def powers(self, imprecision: Floats, degree: int) -> Floats:
        terms = np.empty((degree, len(imprecision)))
        for j in range(degree):
            terms[j] = imprecision / self.limit if j == 0 else terms[j - 1] * terms[0]
        return terms
