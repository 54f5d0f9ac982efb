"""How a table is to be shrunk."""

from dataclasses import dataclass

from shrinkset.shrinkage.posterior import tails
from shrinkset.shrinkage.priors.base import Learnt

ADAPTIVE = "adaptive"
"""The default prior of proportions and rates."""
KNOWN = "known"
"""The estimator of a variance that needs none."""
DRAWS = 1_000


@dataclass(frozen=True)
class Method:
    estimator: str
    interval: str
    level: float
    seed: int
    prior: str = "normal"
    d: float | None = None
    draws: int = DRAWS
    prior_variance: float | None = None
    """In the units of the data, where the estimator is `KNOWN`."""
    concentration: float | None = None
    """Of a conjugate prior, if known. Coefficients are then fitted by `estimator`."""
    bounds: tuple[float, float] | None = None
    """Of the true values, on the scale of the model."""
    exact: bool = True
    """False if normal errors may be noisy, or follow the estimates."""
    learnt: Learnt | None = None
    """A prior to use as it is, in place of fitting one."""

    @property
    def tails(self) -> tuple[float, float]:
        return tails(self.level)
