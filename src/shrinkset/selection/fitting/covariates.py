"""Regressions of each family: what the covariates move, and where the climb begins."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.families import Family, likelihood
from shrinkset.laws.families.anchored import Anchored
from shrinkset.laws.families.axes import Excess, Linear, Raw
from shrinkset.laws.families.base import Support, join
from shrinkset.laws.families.beta import Beta
from shrinkset.laws.families.counts import CountFamily
from shrinkset.laws.families.gamma import MeanPrecision
from shrinkset.laws.families.generalised_pareto import GeneralisedPareto
from shrinkset.laws.families.held import Held
from shrinkset.laws.families.law import quietly
from shrinkset.laws.families.location_scale import Placed
from shrinkset.laws.families.lomax import Lomax
from shrinkset.laws.families.moved import Moved, ShiftRule
from shrinkset.laws.families.profiled import Profiled
from shrinkset.laws.families.regressed import Predictors, Regressed
from shrinkset.laws.families.richer import Categorical, Heaped, ZeroInflated
from shrinkset.laws.families.scale import Scaled
from shrinkset.laws.families.weibull import Weibull
from shrinkset.selection.fitting.fits import Fits, Status
from shrinkset.selection.fitting.maxima import Known, fit_family, no_fit
from shrinkset.selection.fitting.sample import Sample
from shrinkset.selection.fitting.sketch import needs_sketch

SHIFTED_BY_FIRST = (Placed, Scaled, MeanPrecision, Lomax, GeneralisedPareto)
"""Their first coordinate is a location or a log scale, so derivatives are exact."""
PILOT_ROUNDS = 5
ROUGH_ROWS = 2_000
"""About so many rows of a large sample show where its climb should begin."""
COLLAPSED = 1e-6
"""A spread that has shrunk to this share of its start is heading for nothing."""


def takes_covariates(family: Family) -> bool:
    """Whether it has a location, a scale or a mean count that is free to move."""
    match family:
        case Profiled() | Beta() | Categorical() | Heaped():
            return False
        case Held():
            free = 0 in family.kept if family.discrete else family.size > 0
            return free and takes_covariates(family.family)
        case ZeroInflated():
            return multiplied(family) and takes_covariates(family.first)
    return isinstance(family, CountFamily) if family.discrete else family.size > 0


def multiplied(family: Family) -> bool:
    """Whether covariates multiply its values, rather than add to them."""
    if isinstance(family, Regressed):
        return family.link.multiplies
    return family.support is not Support.REAL or _from_limit(family)


def _from_limit(family: Family) -> bool:
    return (family.family if isinstance(family, Held) else family).axis is Excess


def fit_regressions(
    families: Mapping[str, Family], sample: Sample, predictors: Predictors
) -> dict[str, Fits]:
    """For a single sample, whose rows have their `place` among the predictors."""
    regressions = _Regressions(sample, predictors)
    return {name: regressions.fit(family) for name, family in families.items()}


class _Pilot(NamedTuple):
    """A rough regression, and the sample with its effect taken out."""

    link: ShiftRule
    slopes: Floats
    residuals: Sample
    marked: float


@dataclass(frozen=True, eq=False)
class _Regressions:
    sample: Sample
    predictors: Predictors
    known: Known = field(default_factory=dict)
    pilots: dict[ShiftRule, _Pilot | None] = field(default_factory=dict)

    @cached_property
    def rough(self) -> Sample:
        """Evenly spaced rows with weights, and more of those with rare covariates."""
        sample = self.sample
        if not needs_sketch(sample.x.shape[1], ROUGH_ROWS):
            return sample
        columns = self.predictors.matrix[:, :-1]
        leverage = np.einsum("ij,ij->i", columns, columns)[sample.place]
        size = sample.counts * (1 + leverage)
        chance = np.minimum(ROUGH_ROWS / size.sum() * size, 1.0)
        # The extremes decide which laws can hold the sample at all.
        chance[0, [0, -1]] = 1.0
        (rows,) = np.diff(np.floor(chance[0].cumsum() + 0.5), prepend=0).nonzero()
        return replace(sample.part(rows), weights=(sample.counts / chance)[:, rows])

    @quietly
    def fit(self, family: Family) -> Fits:
        key, sample = ("regressed", *family.identity), self.sample
        if key not in self.known:
            if sample.outside(family.support).any():
                return no_fit(family, sample, Status.OUTSIDE_SUPPORT)
            if (regressed := self._regressed(family)) is None:
                return no_fit(family, sample, Status.NO_MAXIMUM)
            fits = fit_family(regressed, sample, None, self.known)
            sound = self._sound(regressed, fits.theta)
            self.known[key] = (
                fits if sound else no_fit(family, sample, Status.NO_MAXIMUM)
            )
        return self.known[key]

    def _sound(self, family: Regressed, theta: Floats) -> bool:
        """No part of the law may close in on the few rows that a plane can meet."""
        if not np.isfinite(theta).all():
            return False
        if (family.unit(theta) < COLLAPSED * family.unit(family.starts[:1])).any():
            return family.discrete
        if family.discrete or not family.rich:
            return True
        left = self._without(self.sample, family.link, theta[0, : family.count])
        points, own = left.points(family.own_axis), theta[:, family.count :]
        return bool(family.family.sound(points, left.total, own)[0])

    def _regressed(self, family: Family) -> Regressed | None:
        unexposed = self.predictors.exposed and not multiplied(family)
        if unexposed or not takes_covariates(family):
            return None
        if (pilot := self._pilot(family)) is None:
            return None
        placed, residuals = family, pilot.residuals
        if isinstance(family, Held) and family.discrete:
            view = residuals.view(family.family.axis)
            placed = family.placed(view.axis, view.start_data)
        if placed.tailored or not placed.exact:
            plain = fit_family(family, residuals)
            placed, axis, own = plain.family, plain.axis, plain.theta
            if not np.isfinite(own).all():
                return None
        else:
            axis, _, data, _ = residuals.view(placed.axis)
            own, spares = placed.start(data), placed.spare_starts(data)
            own = own if spares is None else np.concatenate([own, *spares])
        starts, nested = [join(np.tile(pilot.slopes, (len(own), 1)), own)], {}
        # Without truncation, the Weibull likelihood has one peak, so needs no help.
        alone = isinstance(family, Weibull) and self.sample.low is None
        for simpler in () if alone or family.tailored else family.contained:
            fits = self.fit(simpler)
            if isinstance(inner := fits.family, Regressed) and inner.link == pilot.link:
                slopes, rest = np.hsplit(fits.theta, [inner.count])
                values = inner.family.values(rest, inner.own_axis)
                starts.append(join(slopes, family.embed(inner.family, values, axis)))
                nested[simpler.name] = inner
        of_row = placed if placed.axis is Raw else Anchored(placed, axis)
        if not (placed.discrete or isinstance(placed, SHIFTED_BY_FIRST)):
            of_row = Moved(of_row, pilot.link, pilot.marked)
        regressed = Regressed(
            placed, of_row, axis, pilot.link, self.predictors, np.vstack(starts), nested
        )
        if self.rough is not self.sample:
            theta = fit_family(regressed, self.rough).theta
            if self._sound(regressed, theta):
                regressed.starts = self._best(
                    regressed, np.vstack([theta, *starts[1:]])
                )
        return regressed

    def _best(self, family: Regressed, starts: Floats) -> Floats:
        if len(starts) == 1:
            return starts
        heights = likelihood.mean_loglik(family, self.sample.view(Raw).points, starts)
        return starts[[np.fmax(heights, -np.inf).argmax()]]

    def _pilot(self, family: Family) -> _Pilot | None:
        low, origin = self.sample.low, 0.0
        if _from_limit(family) and low is not None and np.isfinite(low.min()):
            origin = float(low.min())
        if isinstance(family, Held) and _from_limit(family):
            origin = family.given.get("loc", origin)
        if (link := ShiftRule(multiplied(family), origin)) not in self.pilots:
            self.pilots[link] = self._make_pilot(link, family.discrete)
        return self.pilots[link]

    def _make_pilot(self, link: ShiftRule, discrete: bool) -> _Pilot | None:
        """Least squares, reweighted toward least distances to resist outliers."""
        sample = self.rough
        assert sample.place is not None
        rows = self.predictors.matrix[sample.place[0]]
        y = sample.x[0]
        if sample.upper is not None:
            y = np.where(np.isinf(y), top := sample.upper[0], y)
            y = np.where(np.isinf(top), y, (y + top) / 2)
        if link.multiplies:
            y = np.log(y - link.origin + discrete / 2) - rows[:, -1]
        if not (usable := np.isfinite(y)).any():
            return None
        design = join(np.ones((len(y), 1)), rows[:, :-1])[usable]
        y, counts = y[usable], sample.counts[0, usable]
        y, counts = y - np.sort(y)[len(y) // 2], counts / counts.sum()
        weights, size = counts, np.abs(y).mean()
        # A category may have no usable row.
        ridge = 1e-13 * (counts @ design**2).max() * np.eye(design.shape[1])
        for _ in range(PILOT_ROUNDS):
            weighted = design.T * weights
            slopes = np.linalg.solve(weighted @ design + ridge, weighted @ y)
            misses = np.abs(y - design @ slopes)
            if not (marked := float(misses @ counts)) > 1e-10 * size:
                break
            weights = counts / np.maximum(misses / marked, 0.3)
        if not (marked > 1e-10 * size or discrete):
            return None
        residuals = self._without(sample, link, slopes[1:])
        if link.multiplies:
            return _Pilot(link, slopes[1:], residuals, min(marked, 1.0))
        unit = residuals.view(Linear).axis.spread.item()
        return _Pilot(link._replace(unit=unit), slopes[1:] / unit, residuals, 1.0)

    def _without(self, sample: Sample, link: ShiftRule, slopes: Floats) -> Sample:
        """The sample as it would be at the covariates' means."""
        shift = self.predictors.matrix[sample.place] @ np.append(slopes, 1.0)
        ends = {
            name: link.move(values, -shift)
            for name in ("x", "upper", "low", "high")
            if (values := getattr(sample, name)) is not None
        }
        return replace(sample, step=None, place=None, **ends).sorted()
