"""What a fitted model gives the result, whatever its likelihood and prior."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Bools, Floats


class Units(NamedTuple):
    """One value for each unit, along the last axis; NaN where there is none."""

    estimate: Floats
    lower: Floats
    upper: Floats
    sd: Floats
    shrinkage: Floats
    prior_mean: Floats


class Replications(NamedTuple):
    """Simulated tables, shape (tables, units), each refitted from scratch."""

    truth: Floats
    limits: Mapping[str, tuple[Floats, Floats]]
    """Lower and upper limits, by the interval's name."""


@dataclass(frozen=True)
class Prior:
    """The fitted prior, in the units of the data."""

    name: str
    coefficients: Floats
    """For the columns of `Design.matrix`, on the scale of the link."""
    covariance: Floats
    loglik: float
    assumption: str
    """What was assumed, in a sentence or two for a reader who is no statistician."""
    method: str
    """The same for a paper, with references."""
    variance: float | None = None
    variance_interval: tuple[float, float] | None = None
    strength: float | None = None
    rivals: Mapping[str, Sequence[object]] = field(default_factory=dict)
    """Columns that list the priors tried, where the data chose among them."""
    notes: tuple[str, ...] = ()


class Posterior(ABC):
    """What is known of each unit's true value."""

    @abstractmethod
    def units(self) -> Units:
        """Estimates and limits. The result calls this once and keeps the answer."""

    @abstractmethod
    def probability_above(self, threshold: float | Floats) -> Floats:
        """The probability that each true value exceeds the threshold, or its own."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, draws: int) -> Floats:
        """Draws of all the true values, shape (draws, units)."""

    def probability_below(self, threshold: float | Floats) -> Floats:
        """The probability that each true value is under the threshold."""
        return 1 - self.probability_above(threshold)

    def rough_quantiles(self, probits: Floats) -> Floats | None:
        """Shape (probits, units), where a normal law would be a poor first guess."""
        return None


class Model(Posterior):
    """A prior fitted to the rows of one table that have all their covariates.

    Rows without an observation are among its units, and get the prior's
    prediction. Models are pickled to and from workers.
    """

    @abstractmethod
    def prior(self) -> Prior:
        """The fitted prior. The result calls this once and keeps the answer."""

    @abstractmethod
    def predict(self, matrix: Floats, known_mean: Floats | None) -> Units:
        """The prior's prediction for new rows of the design matrix."""

    @abstractmethod
    def residuals(self) -> Floats:
        """Each observation's distance from its prior mean, in marginal SDs."""

    @abstractmethod
    def check_intervals(self) -> tuple[str, ...]:
        """The intervals that `check` compares unless the user names some."""

    @abstractmethod
    def replicate(
        self, intervals: Sequence[str], tables: int, rng: np.random.Generator
    ) -> Iterator[Replications]:
        """Simulate from the fitted prior and this design, a batch at a time.

        Raises `InputError` for an interval that this model does not have.
        """

    def prior_densities(self) -> Mapping[str, tuple[Floats, Floats]]:
        """Points and density of each kept prior, where the data chose among them."""
        return {}


@dataclass(frozen=True, eq=False)
class Observed:
    """The units' own data, for every input row. A likelihood may add fields."""

    kind: str
    """Plural, for the summary: 'estimates', 'proportions', 'rates' or 'means'."""
    present: Bools
    """Rows that have an observation."""
    direct: Posterior
    """Each unit from its own data alone; NaN where it has none."""
    row_notes: Mapping[str, Bools] = field(default_factory=dict)
    """A short note, and the rows that it applies to."""
    apart: Bools | None = None
    """Rows that take no part in the fit and keep their direct values."""
    log: bool = False
    """The model works on logarithms, and results are reported back as ratios."""
