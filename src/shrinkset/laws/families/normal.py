"""The normal law."""

import numpy as np
from scipy import special

from shrinkset.arrays import Floats
from shrinkset.laws.families.base import join
from shrinkset.laws.families.location_scale import LocationScale
from shrinkset.laws.families.points import StartData
from shrinkset.numerics.stirling import LOG_ROOT_TWO_PI


class NormalFamily(LocationScale):
    name = "normal"
    scipy_name = "norm"
    closed_form = True

    def kernel(self, z: Floats) -> Floats:
        return -0.5 * z * z - LOG_ROOT_TWO_PI

    def curve(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        return self.kernel(z), z, np.full(z.shape, -1.0)

    def below(self, z: Floats) -> Floats:
        return special.log_ndtr(z)

    def quantile(self, q: Floats) -> Floats:
        return special.ndtri(q)

    def start(self, data: StartData) -> Floats:
        return join(data.mean, np.log(data.sd))
