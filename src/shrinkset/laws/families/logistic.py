"""The logistic law."""

import numpy as np
from scipy import special

from shrinkset.arrays import Floats
from shrinkset.laws.families.base import join
from shrinkset.laws.families.location_scale import LocationScale
from shrinkset.laws.families.points import StartData


class Logistic(LocationScale):
    name = "logistic"
    scipy_name = "logistic"

    def kernel(self, z: Floats) -> Floats:
        fall = -np.abs(z)
        return np.asarray(fall - 2 * np.log1p(np.exp(fall)))

    def slopes(self, z: Floats) -> tuple[Floats, Floats]:
        slope = np.tanh(0.5 * z)
        return slope, 0.5 * (slope * slope - 1)

    def below(self, z: Floats) -> Floats:
        return special.log_expit(z)

    def quantile(self, q: Floats) -> Floats:
        return special.logit(q)

    def start(self, data: StartData) -> Floats:
        return join(0.6 * data.mean + 0.4 * data.median, np.log(0.72 * data.deviation))
