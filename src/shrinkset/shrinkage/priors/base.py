"""A prior that has been learnt, and holds no unit's data."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shrinkset.arrays import Floats
from shrinkset.laws.law import Law
from shrinkset.shrinkage.design import Design
from shrinkset.shrinkage.likelihoods.base import Evidence, Likelihood


class FittedPrior(ABC):
    """Weighted values of a prior's parameters.

    Subclasses are frozen dataclasses of numbers, arrays, text and one another. Their
    fields are the saved format, so a changed field needs a new format version.
    """

    @property
    @abstractmethod
    def depth(self) -> int:
        """About how many components a unit's law has."""

    @abstractmethod
    def law(self, design: Design, likelihood: Likelihood | None = None) -> Law:
        """Of new units' true values, with the doubt about the parameters.

        A prior that follows precision reads that, and nothing else, from
        `likelihood`, in which every unit has data.
        """

    def posterior(self, evidence: Evidence) -> Law:
        """Of new units that all have data. Each is weighed on its own."""
        likelihood, design = evidence
        return likelihood.update(self.law(design, likelihood))


class Remark(NamedTuple):
    """Something for a report to put into words."""

    topic: str
    details: Mapping[str, Any] = {}


@dataclass(frozen=True)
class Facts:
    """The figures that describe a fitted prior, in the units of the data."""

    name: str
    coefficients: Floats
    """For the columns of `Design.matrix`, on the scale of the link."""
    covariance: Floats
    loglik: float | None
    model: Remark
    """What was assumed, and how it was fitted."""
    variance: float | None = None
    variance_interval: tuple[float, float] | None = None
    strength: float | None = None
    spiked: float = 0.0
    """From 0 to 1: how far many units may share one true value."""
    rivals: Mapping[str, Sequence[object]] = field(default_factory=dict)
    """Columns that list the priors tried, where the data chose among them."""
    remarks: tuple[Remark, ...] = ()


class Learnt(NamedTuple):
    """A prior from one table, for use on others."""

    prior: FittedPrior
    facts: Facts
    units: int
