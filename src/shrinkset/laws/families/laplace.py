"""The Laplace law, whose log-density has a corner at its location."""

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.families.base import Family, Terms, join
from shrinkset.laws.families.location_scale import LocationScale
from shrinkset.laws.families.points import GRID, Outline

LOG_TWO = float(np.log(2))


class Laplace(LocationScale):
    name = "laplace"
    scipy_name = "laplace"
    closed_form = True
    smooth = False

    def kernel(self, z: Floats) -> Floats:
        return -LOG_TWO - np.abs(z)

    def slopes(self, z: Floats) -> tuple[Floats, Floats]:
        return np.sign(z), np.zeros(z.shape)

    def below(self, z: Floats) -> Floats:
        return np.where(z < 0, z - LOG_TWO, np.log1p(-np.exp(-z) / 2))

    def quantile(self, q: Floats) -> Floats:
        return np.where(q < 0.5, np.log(2 * q), -np.log(2 - 2 * q))

    def start(self, data: Outline) -> Floats:
        return join(data.median, np.log(data.deviation))

    def spare_starts(self, data: Outline) -> Floats:
        """Under truncation the likelihood can peak at several of its corners."""
        places = data.quantiles[:, :: GRID // 8].T[:, :, None]
        return join(places, np.log(data.average(np.abs(data.y - places))))

    def stages(self) -> tuple[Family, ...]:
        return tuple(_Rounded(10.0**-digits) for digits in range(1, 10))


class _Rounded(Laplace):
    """The corner of the density rounded off; probabilities are left exact."""

    # Between corners there is no curvature to keep a step short.
    max_step = np.array([3.0, 1.5])

    def __init__(self, radius: float) -> None:
        super().__init__()
        self.radius = radius

    def mass_derivatives(self, a: Floats, b: Floats, theta: Floats) -> Terms:
        return Laplace().mass_derivatives(a, b, theta)

    def kernel(self, z: Floats) -> Floats:
        return -LOG_TWO - self.radius * np.logaddexp(z / self.radius, -z / self.radius)

    def slopes(self, z: Floats) -> tuple[Floats, Floats]:
        slope = np.tanh(z / self.radius)
        return slope, (slope * slope - 1) / self.radius
