"""What a fit has to tell, in figures that a report puts into words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from shrinkset.arrays import Floats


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
    pooled: tuple[float, float] | None = None
    """The intercept and its error by the stated errors, where others were used."""
