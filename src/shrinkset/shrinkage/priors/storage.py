"""Fitted priors as plain JSON values, and back. Only listed types are ever built."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from shrinkset.laws.conjugate.binomial import Proportions
from shrinkset.laws.conjugate.gamma import GammaMeans
from shrinkset.laws.conjugate.hyperbolic_secant import HyperbolicSecant
from shrinkset.laws.conjugate.negative_binomial import NegativeBinomialMeans
from shrinkset.laws.conjugate.poisson import PoissonMeans, Rates
from shrinkset.shrinkage.likelihoods.noise import Dispersions, Noise, VarianceCurve
from shrinkset.shrinkage.priors.blend import BlendedPrior
from shrinkset.shrinkage.priors.conjugate.adaptive import AdaptivePrior
from shrinkset.shrinkage.priors.conjugate.departures import Departures
from shrinkset.shrinkage.priors.conjugate.fitted import ConjugatePrior
from shrinkset.shrinkage.priors.conjugate.trend import SizeTrend
from shrinkset.shrinkage.priors.ensemble import Ensemble
from shrinkset.shrinkage.priors.imprecision import Imprecision
from shrinkset.shrinkage.priors.linked import LinkedPrior
from shrinkset.shrinkage.priors.noisy import NoisyPrior
from shrinkset.shrinkage.priors.normal import NormalPrior
from shrinkset.shrinkage.priors.pooled import PooledNoise, PooledPrior
from shrinkset.shrinkage.priors.shaped import ShapedPrior

# The names are part of the saved format.
TYPES: Mapping[str, type] = {
    "normal prior": NormalPrior,
    "shaped prior": ShapedPrior,
    "conjugate prior": ConjugatePrior,
    "adaptive conjugate prior": AdaptivePrior,
    "size trend": SizeTrend,
    "departures": Departures,
    "linked prior": LinkedPrior,
    "blended prior": BlendedPrior,
    "prior with noise": NoisyPrior,
    "noise": Noise,
    "variance curve": VarianceCurve,
    "dispersions": Dispersions,
    "pooled prior": PooledPrior,
    "pooled noise": PooledNoise,
    "ensemble": Ensemble,
    "imprecision": Imprecision,
    "proportions": Proportions,
    "rates": Rates,
    "poisson means": PoissonMeans,
    "gamma means": GammaMeans,
    "negative binomial means": NegativeBinomialMeans,
    "hyperbolic secant means": HyperbolicSecant,
}
_ARRAYS = {"numbers": np.float64, "integers": np.intp}


def encode(value: Any, types: Mapping[str, type] = TYPES) -> Any:
    """Strict JSON, in which a number that is not finite is written as text."""
    if value is None or isinstance(value, str | bool | int):
        return value
    if isinstance(value, float | np.ndarray | np.generic):
        array = np.asarray(value)
        cells = [v if np.isfinite(v) else str(v) for v in array.ravel().tolist()]
        if array.ndim == 0 and np.isfinite(array):
            return cells[0]
        name = "integers" if array.dtype.kind == "i" else "numbers"
        return {"type": name, "shape": list(array.shape), "values": cells}
    for name, kind in types.items():
        if type(value) is kind:
            keys = getattr(kind, "_fields", None) or [f.name for f in fields(kind)]
            return {"type": name} | {k: encode(getattr(value, k), types) for k in keys}
    return [encode(item, types) for item in value]


def decode(value: Any, types: Mapping[str, type] = TYPES) -> Any:
    """The inverse of `encode`. It raises on anything else."""
    if isinstance(value, list):
        return tuple(decode(item, types) for item in value)
    if not isinstance(value, dict):
        return value
    if (name := value["type"]) in _ARRAYS:
        return np.array(value["values"], _ARRAYS[name]).reshape(value["shape"])[()]
    return types[name](**{k: decode(v, types) for k, v in value.items() if k != "type"})
