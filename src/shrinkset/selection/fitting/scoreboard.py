"""Every family's log-likelihood and penalty, for a batch of samples."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from shrinkset.api.fit.observations import Observations
from shrinkset.arrays import Bools, Floats, Ints
from shrinkset.laws.families import Family
from shrinkset.laws.families.axes import Linear
from shrinkset.selection.fitting.fits import Fits, Status
from shrinkset.selection.fitting.maxima import fit_families
from shrinkset.selection.fitting.penalties import count_penalty, takeuchi
from shrinkset.selection.fitting.resampling import Resampling, resampled_penalties
from shrinkset.selection.fitting.sample import Sample

WIDEST_SPAN = 1e150
"""In interquartile ranges. Beyond it, squares overflow."""


@dataclass(frozen=True)
class Settings:
    penalty: str
    level: float
    seed: int
    resampling: Resampling | None = None
    block_length: int | None = None
    quantiles: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Scoreboard:
    """Arrays are (batch, families)."""

    settings: Settings
    names: tuple[str, ...]
    fits: tuple[Fits, ...]
    sample: Sample
    sizes: Ints
    """Each family's number of parameters."""
    status: Ints
    loglik: Floats
    """NaN for a family that is left out."""
    penalty: Floats
    trace: Floats
    """tr(J⁻¹I), or the number of parameters where that does not exist."""
    counted: Bools
    """Where the number of parameters stands in for the penalty asked for."""
    spans: dict[tuple[int, int], Floats] = field(default_factory=dict)
    """The ranges of `settings.quantiles` that have been found, by row and family."""

    @cached_property
    def kept(self) -> Bools:
        return np.isfinite(self.loglik)

    @cached_property
    def any_kept(self) -> list[bool]:
        return list(np.asarray(self.kept.any(axis=1)))

    @cached_property
    def params(self) -> list[dict[str, Floats]]:
        return [fit.params() for fit in self.fits]

    @cached_property
    def pointwise(self) -> Floats:
        """(families, batch, rows): far quicker for all groups at once than for each."""
        return np.array([fit.pointwise() for fit in self.fits])

    def reasons(self, row: int, data: Observations) -> dict[str, str]:
        """Why each family that was left out could not be compared."""
        left_out = np.flatnonzero(~self.kept[row]).tolist()
        return {self.names[j]: self._reason(row, j, data) for j in left_out}

    def _reason(self, row: int, j: int, data: Observations) -> str:
        family, status = self.fits[j].family, self.status[row, j]
        if status == Status.OUTSIDE_SUPPORT:
            bad = data.sample.outside(family.support)[0]
            values = data.sample.x[0, bad]
            count, zeros = len(values), not values.any()
            kind = "zero" if zeros else "negative value"
            if not zeros and not values.all():
                kind = "zero or negative value"
            return (
                f"Only for {family.support.value}, but the data hold {count:,} "
                f"{kind}{'s' * (count > 1)} ({data.rows.describe(bad)})."
            )
        n = self.sample.total[row]
        if _too_few(family.size, n) or (
            self.settings.penalty == "aicc" and n <= family.size + 1
        ):
            return f"{n:.0f} values are too few for {family.size} parameters."
        if status == Status.NO_MAXIMUM:
            with np.errstate(all="ignore"):
                y = self.sample.view(Linear).outline.y[row]
            if not np.abs(y).max() < WIDEST_SPAN:
                return "The values span too many orders of magnitude to compute with."
            return family.no_maximum
        if self.penalty[row, j] == np.inf:
            return (
                "Under cross-validation, a fit to part of the data gave a held-out "
                "value no probability at all."
            )
        return "Under cross-validation, most parts of the data could not be fitted."

    def remark(self, row: int, j: int) -> str:
        """What is unusual about a fit that was kept."""
        family, status = self.fits[j].family, self.status[row, j]
        said = []
        if not status and not self.counted[row, j]:
            return ""
        if status == Status.LIMIT:
            said.append(f"Best at its limit, where it is the {family.limit} fit.")
        elif status == Status.EDGE:
            said.append(
                "Best on the boundary of its parameters, so their values mean little."
                if family.exact
                else "Best on a boundary or corner of its likelihood."
            )
        if self.counted[row, j]:
            if self.settings.penalty == "eic":
                said.append("Most bootstrap refits failed.")
            elif not said:
                said.append("Its curvature (J) is singular or cannot be estimated.")
            said.append("The penalty is the number of parameters.")
        return " ".join(said)


def score(
    families: Mapping[str, Family], sample: Sample, settings: Settings
) -> Scoreboard:
    """Fit each family to each sample, and charge it the penalty."""
    fits = tuple(fit_families(families, sample).values())
    sizes = np.array([fit.family.size for fit in fits])
    status = np.array([fit.status for fit in fits]).T
    loglik = np.array([fit.loglik for fit in fits]).T
    n = sample.total[:, None]

    trace = _traces(fits, sizes)
    irregular = ~np.isfinite(trace) | (status != int(Status.INTERIOR))
    if not sample.complete:
        irregular |= [not fit.family.smooth for fit in fits]
    trace = np.where(irregular, sizes, trace)
    counted = np.zeros(trace.shape, dtype=bool)
    if settings.penalty == "tic":
        penalty, counted = trace, irregular
    elif settings.resampling is None:
        penalty = count_penalty(settings.penalty, sizes, n)
    else:
        penalty = resampled_penalties(fits, settings.resampling)
        if settings.penalty == "eic":
            counted = np.isnan(penalty)
            penalty = np.where(counted, sizes, penalty)
    loglik = np.where(np.isfinite(penalty) & ~_too_few(sizes, n), loglik, np.nan)
    return Scoreboard(
        settings,
        tuple(families),
        fits,
        sample,
        sizes,
        status,
        loglik,
        penalty,
        trace,
        counted,
    )


def _too_few(size: Ints | int, n: Floats) -> Bools:
    """Two values settle a location and a scale, but a shape needs one to spare."""
    return np.asarray((size > 2) & (n <= size))


def _traces(fits: tuple[Fits, ...], sizes: Ints) -> Floats:
    """tr(J⁻¹I) for all families at once, padded with parameters that add nothing."""
    most = sizes.max()
    hessian, outer = np.zeros((2, len(fits[0].theta), len(fits), most, most))
    hessian += np.eye(most)
    for j, fit in enumerate(fits):
        size = fit.family.size
        hessian[:, j, :size, :size], outer[:, j, :size, :size] = fit.J, fit.I
    return takeuchi(hessian, outer)
