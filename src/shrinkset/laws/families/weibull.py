"""The Weibull law: log x follows the Gumbel law for minima."""

from types import MappingProxyType

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.families.base import Values
from shrinkset.laws.families.gumbel import extreme_start, log_exceedance
from shrinkset.laws.families.location_scale import ShapeScale
from shrinkset.laws.families.points import StartData


class Weibull(ShapeScale):
    name = "weibull"
    scipy_name = "weibull_min"
    concave = True
    nests = MappingProxyType({"exponential": False, "rayleigh": False})

    def kernel(self, z: Floats) -> Floats:
        return z - np.exp(z)

    def curve(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        growth = np.exp(z)
        return z - growth, growth - 1, -growth

    def below(self, z: Floats) -> Floats:
        return log_exceedance(-z)

    def above(self, z: Floats) -> Floats:
        return -np.exp(z)

    def quantile(self, q: Floats) -> Floats:
        return np.log(-np.log1p(-q))

    def start(self, data: StartData) -> Floats:
        return extreme_start(data, -1.0)

    def widen(self, simpler: str, values: Values) -> Values:
        (scale,) = values
        return (2.0, scale * np.sqrt(2)) if simpler == "rayleigh" else (1.0, scale)
