"""One table of a batched conjugate fit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkset.arrays import Bools, Floats, Ints
from shrinkset.errors import InputError
from shrinkset.options import check_choice
from shrinkset.shrinkage.conjugate.batch import Tables
from shrinkset.shrinkage.conjugate.families.base import Family
from shrinkset.shrinkage.conjugate.fit import Fit, simulated_limits
from shrinkset.shrinkage.conjugate.method import ESTIMATORS, INTERVALS
from shrinkset.shrinkage.conjugate.mixture import Mixture
from shrinkset.shrinkage.conjugate.observe import (
    ConjugatePosterior,
    out_of_range,
    reported,
)
from shrinkset.shrinkage.conjugate.posterior import rough_mixture, unit_priors
from shrinkset.shrinkage.model import Model, Prior, Replications, Units


@dataclass(frozen=True, eq=False)
class ConjugateModel(ConjugatePosterior, Model):
    fit: Fit
    index: int
    rows: slice | Ints
    """Where the table's units are among the rows of the fit."""
    per: float
    report_shape: bool
    """Whether `Prior.strength` is the shared shape, where there is one."""

    def units(self) -> Units:
        own = Units(*(values[self.index, self.rows] for values in self.fit.units))
        return reported(own, self.per)

    def laws(self) -> tuple[Family, Floats, Floats, float]:
        total, strength = (values[self.index, self.rows] for values in self.fit.law[:2])
        return self.fit.family, total, strength, self.per

    @cached_property
    def _rough(self) -> tuple[Bools, Mixture] | None:
        fit, own = self.fit, slice(self.index, self.index + 1)
        if not (rough := fit.law.rough[own, self.rows]).any():
            return None
        tables = fit.tables.part(own, self.rows)
        priors = unit_priors(fit.family, tables, fit.nodes.take(own))
        return rough[0], rough_mixture(fit.family, tables, priors, rough)

    def tail(self, x: Floats, above: bool) -> Floats:
        chance = super().tail(x, above)
        if self._rough is not None:
            rough, mixture = self._rough
            chance[rough] = mixture.tail(np.broadcast_to(x, rough.shape)[rough], above)
        return chance

    def predict(self, matrix: Floats, known_mean: Floats | None) -> Units:
        fit, offset = self.fit, None
        if known_mean is not None:
            outside, rule = out_of_range(fit.family, known_mean, self.per)
            if outside.any():
                raise InputError(f"prior_mean {rule}.")
            offset = fit.family.link(known_mean / self.per)[None]
        nothing = np.zeros((1, len(matrix)))
        new = Tables(nothing, nothing, matrix.T[None], offset)
        units = fit.evaluate(new, fit.method.interval, self.index)
        return reported(Units(*(values[0] for values in units)), self.per)

    def residuals(self) -> Floats:
        fit, own = self.fit, slice(self.index, self.index + 1)
        family, tables, line = fit.family, fit.tables.part(own), fit.line.take(own)
        mean = family.mean(tables.link(line.beta))
        strength = family.strength(line.concentration[:, None], mean)
        size = np.where(tables.size > 0, tables.size, np.nan)
        # At the weakest prior the variance is infinite, and every residual is zero.
        weight = size * (strength - family.quadratic[2]) / (strength + size)
        residual = (tables.total / size - mean) * np.sqrt(
            weight / family.variance(mean)
        )
        return np.asarray(residual[0, self.rows])

    def check_intervals(self) -> tuple[str, ...]:
        rivals = ("calibrated", "score", "naive", "direct")
        return tuple(dict.fromkeys((self.fit.method.interval, *rivals)))

    def replicate(
        self, intervals: Sequence[str], tables: int, rng: np.random.Generator
    ) -> Iterator[Replications]:
        fit = self.fit
        names = [check_choice("interval", name, INTERVALS) for name in intervals]
        return (
            Replications(truth, simulated_limits(fit.family, data, fit.method, names))
            for truth, data in fit.simulate(self.index, tables, rng)
        )

    def prior(self) -> Prior:
        fit, index = self.fit, self.index
        strength = np.inf if fit.alike[index] else float(fit.line.concentration[index])
        if fit.family.shares_shape and not self.report_shape:
            strength /= float(np.exp(fit.line.beta[index, 0]))
        if fit.method.concentration is not None:
            strength = fit.method.concentration
        return Prior(
            name=fit.family.prior_name,
            coefficients=fit.line.beta[index],
            covariance=fit.line.covariance[index],
            loglik=float(fit.loglik[index]),
            assumption=self._assumption(strength),
            method=self._method(),
            strength=strength,
            notes=tuple(self._notes()),
        )

    def _assumption(self, strength: float) -> str:
        family = self.fit.family
        words = (
            f"Each unit's data vary by chance as the {family.title} law says, and the "
            f"true values scatter as the {family.prior_name} law does."
        )
        if np.isinf(strength):
            return words
        worth = np.format_float_positional(strength, 3, fractional=False, trim="-")
        if family.shares_shape and self.report_shape:
            return (
                f"{words} That prior carries as much weight as {worth} expected "
                f"events: noise aside, rates differ by about {strength**-0.5:.0%} of "
                "their mean."
            )
        what = "trials" if family.high == 1 else "observations"
        return f"{words} That prior carries as much weight as {worth} {what}."

    def _method(self) -> str:
        family, method = self.fit.family, self.fit.method
        shared = "shape" if family.shares_shape else "strength"
        estimated = "coefficients were" if method.concentration else "parameters were"
        return (
            f"The data were modelled as {family.title}, and the true values as "
            f"{family.prior_name}, with a {family.link_name} link for the prior mean "
            f"and a common {shared}{', taken as known' * bool(method.concentration)}. "
            f"The prior's {estimated} estimated by {ESTIMATORS[method.estimator]}. "
            f"The {method.level * 100:g}% intervals are {INTERVALS[method.interval]}."
        )

    def _notes(self) -> Iterator[str]:
        fit, index = self.fit, self.index
        batch, method = fit.batch, fit.method
        if fit.unsettled[index]:
            yield (
                "The search for the prior did not converge, so these results may be "
                "wrong. Look for extreme values or covariates, and compare with the "
                "direct intervals."
            )
        if fit.alike[index]:
            yield (
                "The units vary no more than chance alone would: the "
                f"{method.estimator} estimate lies at infinite concentration, so every "
                "unit is pulled all the way to its prior mean. The default estimator "
                "never does this."
            )
            if method.interval == "naive":
                yield (
                    "The naive intervals would have no width, so they show "
                    + (
                        "the prior mean's error"
                        if batch.tables.p
                        else "the direct limits"
                    )
                    + " instead."
                )
        elif fit.underdispersed[index]:
            yield (
                "The units vary no more than chance alone would: the likelihood is "
                "highest at infinite concentration. These results allow for "
                "differences too small for the data to show."
            )
        elif fit.weakest[index]:
            yield (
                f"The {method.estimator} estimate is the weakest prior of its family: "
                "the units differ at least as widely as it can describe."
            )
            if method.interval in ("naive", "bootstrap") and fit.family.discrete:
                yield f"The {method.interval} intervals give way to the direct ones."
        if batch.separated is not None and batch.separated[index].any():
            count = int(batch.weight[index] @ batch.separated[index])
            yield (
                f"The covariates single out {count:,} unit{'s' * (count != 1)} with no "
                f"events{' (or no failures)' * (fit.family.high == 1)}. Jeffreys' "
                "prior, worth half an event, keeps their prior means inside the range."
            )
