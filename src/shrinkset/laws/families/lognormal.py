"""The lognormal law: log x is normal."""

from collections.abc import Mapping

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.families.axes import Axis, Logarithmic
from shrinkset.laws.families.base import Support, Values, join, split
from shrinkset.laws.families.normal import NormalFamily


class Lognormal(NormalFamily):
    name = "lognormal"
    parameters = ("meanlog", "sdlog")
    scipy_name = "lognorm"
    axis = Logarithmic
    support = Support.POSITIVE

    def values(self, theta: Floats, axis: Axis) -> Values:
        loc, log_scale = split(theta)
        return np.log(axis.centre) + loc, np.exp(log_scale)

    def theta(self, values: Values, axis: Axis) -> Floats:
        meanlog, sdlog = values
        return join(meanlog - np.log(axis.centre), np.log(sdlog))

    def to_scipy(self, values: Values) -> dict[str, float]:
        return {"s": values[1], "scale": float(np.exp(values[0]))}

    def from_scipy(self, given: Mapping[str, float]) -> Values:
        return np.log(given["scale"]), given["s"]
