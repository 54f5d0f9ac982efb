"""A family's share of the admissible set, or of the confidence set."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkset.api.result import Result, Summary
from shrinkset.arrays import Columns, Floats, Ints
from shrinkset.numerics.chisquare import weighted_chi2_quantile
from shrinkset.plain import plain, records
from shrinkset.selection.fitting.fits import Fits
from shrinkset.selection.ranges.contour import Contour
from shrinkset.selection.ranges.extremes import extremes
from shrinkset.selection.sets.admissible import reaches

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def calibrated_drop(fits: Fits, eigenvalues: Floats, n: float, level: float) -> float:
    """How far below its maximum the mean log-likelihood of the truth may lie.

    Twice the summed fall is a sum of chi-squares, weighted by the eigenvalues of
    J⁻¹I. Small samples underestimate those, so they are floored at 1, their value
    when the family is right. The last factor stands in for Bartlett's correction.
    """
    size = fits.family.size
    if not size:
        return 0.0
    weights = np.ones(size)
    weights[: len(eigenvalues)] = np.maximum(eigenvalues, 1.0)
    ratio = weighted_chi2_quantile(level, weights) * (1 + size / n)
    return ratio / (2 * float(fits.sample.total[0]))


def holds(contour: Contour, theta: Floats | None) -> bool:
    """Whether a member of the family, if it is one, lies in the region."""
    if theta is None:
        return False
    return bool(reaches(contour.fits.mean_loglik(theta)[0], contour.floor[0]))


@dataclass(frozen=True, eq=False, repr=False)
class Region(Result):
    """The members of one family that belong to the set."""

    family: str
    level: float | None
    """None for the admissible set, which has no level."""
    empty: bool
    """Whether the family as a whole is outside the set."""
    contour: Contour
    _backend: str | None = None

    @property
    def threshold(self) -> float:
        """The mean log-likelihood that a member must reach."""
        return float(self.contour.floor[0])

    def contains(self, distribution: Any) -> bool:
        """Whether a frozen SciPy distribution is a member that lies in the region."""
        theta = self.contour.fits.locate(distribution)
        return not self.empty and holds(self.contour, theta)

    __contains__ = contains

    @cached_property
    def _span(self) -> Floats:
        fits, size = self.contour.fits, self.contour.fits.family.size
        if self.empty or not size:
            return np.full((2, size), np.nan)

        def parameters(theta: Floats, _: Ints, which: Ints) -> Floats:
            values = np.array(list(fits.params(theta).values()))
            return np.asarray(values[which, np.arange(len(which))])

        return np.asarray(extremes(self.contour, parameters, size)[0])

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """The range of each parameter. The region fills only part of this box."""
        ends = zip(*(end.tolist() for end in self._span), strict=True)
        return dict(zip(self.contour.fits.family.parameters, ends, strict=True))

    def boundary(self, points: int = 200) -> dict[str, Floats]:
        """Parameters on the edge of the region; with two, in order round it."""
        fits = self.contour.fits
        if self.empty or not fits.family.size:
            return {name: np.empty(0) for name in fits.family.parameters}
        return fits.params(self.contour.edge(int(np.clip(points, 4, 10_000))))

    def columns(self) -> Columns:
        fitted = self.contour.fits.params()
        return {
            "parameter": np.array(list(fitted), dtype=object),
            "fit": np.array([value[0] for value in fitted.values()]),
            "lower": self._span[0].copy(),
            "upper": self._span[1].copy(),
        }

    def to_dict(self) -> dict[str, Any]:
        return {
            "family": self.family,
            "level": self.level,
            "empty": self.empty,
            "threshold": None if self.empty else plain(self.threshold),
            "parameters": records(self.columns()),
        }

    @property
    def kind(self) -> str:
        level = self.level
        return "admissible" if level is None else f"{100 * level:g}% confidence"

    def summary(self) -> Summary:
        if self.empty:
            text = (
                f"The region is empty: {self.family} is not in the {self.kind} set. "
                "To take the family as given, fit it alone."
            )
        else:
            text = (
                f"Every member with a mean log-likelihood of at least "
                f"{self.threshold:.6g}. The table gives the range of each parameter; "
                "not every combination within those ranges belongs to the region."
            )
        title = f"The {self.kind} region of {self.family}"
        return Summary(title, (text,), self.columns())

    @property
    def plot_kinds(self) -> tuple[str, ...]:
        return ("region",)

    def plot(self, kind: str | None = None) -> Figure:
        """Draw the region, for each pair of parameters."""
        from shrinkset.report.fit_plots import draw_regions

        return draw_regions([self])
