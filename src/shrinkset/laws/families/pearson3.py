"""Pearson's type III, a shifted or mirrored gamma; theta = (mean, log sd, skew)."""

from collections.abc import Mapping
from types import MappingProxyType

import numpy as np

import shrinkset.laws.families.log_gamma as log_gamma
from shrinkset.arrays import Floats
from shrinkset.laws.families.axes import Axis
from shrinkset.laws.families.base import Values, join
from shrinkset.laws.families.formula import straightened
from shrinkset.laws.families.location_scale import SMALLEST_LOG_SCALE
from shrinkset.laws.families.shaped import Shaped
from shrinkset.laws.families.special import expm1_ratio
from shrinkset.numerics.jets import Value, bare, where


class Pearson3(Shaped):
    name = scipy_name = "pearson3"
    parameters = ("mean", "sd", "skew")
    scipy_parameters = ("loc", "scale", "skew")
    # Beyond a skew of 2 the density is unbounded, so only truncated or censored
    # values can have a maximum there.
    lower = np.array([-np.inf, SMALLEST_LOG_SCALE, -20.0])
    upper = np.array([np.inf, np.inf, 20.0])
    max_step = np.array([np.inf, 1.0, 0.4])
    tried = np.array([[0.0], [-1.3], [1.3]])
    nests: Mapping[str, bool] = MappingProxyType({"normal": False, "gamma": False})

    def kernel(self, z: Value, *shapes: Value) -> Value:
        q = shapes[0] / 2
        w = straightened(z, q)
        return where(np.isinf(bare(w)), -np.inf, log_gamma.kernel(w, q) - q * w)

    def above(self, z: Value, *shapes: Value) -> Value:
        q = shapes[0] / 2
        return log_gamma.above(straightened(z, q), q)

    def quantile(self, q: Floats, *shapes: Floats) -> Floats:
        return expm1_ratio(shapes[0] / 2, log_gamma.quantile(q, shapes[0] / 2))

    def values(self, theta: Floats, axis: Axis) -> Values:
        return *self.placing(theta, axis), theta[:, 2:]

    def theta(self, values: Values, axis: Axis) -> Floats:
        return join(self.placed(values[0], values[1], axis), values[2])

    def widen(self, simpler: str, values: Values) -> Values:
        if simpler == "normal":
            return *values, 0.0
        shape, scale = values
        return shape * scale, np.sqrt(shape) * scale, 2 / np.sqrt(shape)
