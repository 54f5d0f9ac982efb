"""The Cauchy law. Its likelihood has one maximum at most (Copas, 1975)."""

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.families.base import join
from shrinkset.laws.families.location_scale import SMALLEST_LOG_SCALE, LocationScale
from shrinkset.laws.families.points import StartData

LOG_PI = float(np.log(np.pi))


class Cauchy(LocationScale):
    name = "cauchy"
    scipy_name = "cauchy"
    lower = np.array([-np.inf, SMALLEST_LOG_SCALE])

    def kernel(self, z: Floats) -> Floats:
        return -LOG_PI - np.log1p(z * z)

    def curve(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        widened = 1 + z * z
        damping = 2 / widened
        return -LOG_PI - np.log(widened), z * damping, damping * (1 - damping)

    def below(self, z: Floats) -> Floats:
        return np.log(np.arctan2(1, -z)) - LOG_PI

    def quantile(self, q: Floats) -> Floats:
        return np.where(q < 0.5, -1 / np.tan(np.pi * q), 1 / np.tan(np.pi * (1 - q)))

    def start(self, data: StartData) -> Floats:
        return join(data.median, np.log(0.9 * data.half_width))
