"""Priors fitted to estimates with estimated errors, and their posteriors.

Priors are fitted to stand-ins with normal errors. A unit's posterior is the prior
times its own likelihood. The constants were chosen on `benchmarks/real_coverage.py`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.law import Law
from shrinkset.laws.normal import NormalMixture
from shrinkset.numerics.coded import (
    variance_along,
)
from shrinkset.shrinkage.likelihoods.base import Evidence
from shrinkset.shrinkage.likelihoods.estimated import EstimatedErrors
from shrinkset.shrinkage.likelihoods.noise import WILD, Noise, ordinariness
from shrinkset.shrinkage.likelihoods.normal import NormalErrors
from shrinkset.shrinkage.method import Method
from shrinkset.shrinkage.posterior import Units
from shrinkset.shrinkage.posteriors.normal import NormalSolution
from shrinkset.shrinkage.posteriors.solution import Solution
from shrinkset.shrinkage.posteriors.updated import Updated
from shrinkset.shrinkage.priors.base import Facts, FittedPrior, Learnt, Remark
from shrinkset.shrinkage.priors.noisy import NoisyPrior
from shrinkset.shrinkage.priors.normal import NormalPrior

Outcome = Solution | Remark
NormalSolver = Callable[[Sequence[Evidence], Method], Sequence[Outcome]]

EVEN_SKEWNESS = 0.45
"""Of the estimates' errors, at which the plain prior gets half the weight."""
BEND = 0.7
"""The plain prior's SD grows with its value as this power of the noise's SD does."""
UNSEEN = 0.25
"""Rare values that were not drawn also set units apart. This share of the noise's
variance, times its squared skewness, is added to the plain prior's."""
FAR_AFTER = 100
"""The far tail has the weight of one unit, among the table's and so many more."""
MOST_LEVERAGE = 0.999
MIXED_MODEL_ROUNDS, SETTLED = 200, 1e-9


def solve_estimated(
    tables: Sequence[Evidence], method: Method, solve: NormalSolver
) -> Sequence[Outcome]:
    """`solve` is the engine for normal errors."""
    if (method.estimator, method.interval) != ("adjusted", "calibrated"):
        named = replace(method, prior="normal")
        return [_as_exact(table, named, solve) for table in tables]
    pooled = [Evidence(_without_wild(_data(t)), t.design) for t in tables]
    plain = solve(pooled, replace(method, prior="normal"))
    working = [
        Evidence(_data(table).around(found.law().mean()), table.design)
        if isinstance(found, Solution)
        else own
        for table, own, found in zip(tables, pooled, plain, strict=True)
    ]
    return [
        _combine(table, method, first, second)
        for table, first, second in zip(
            tables, plain, solve(working, method), strict=True
        )
    ]


def _data(table: Evidence) -> EstimatedErrors:
    assert isinstance(table.likelihood, EstimatedErrors)
    return table.likelihood


def _without_wild(data: EstimatedErrors) -> NormalErrors:
    """Pooled errors, so wide for wild estimates that these leave the moments alone."""
    pooled, seen = data.pooled(), data.present
    y, se = data.y[seen], data.working()[1][seen]
    least = (
        pooled.se[seen] / (WILD * (np.abs(y - np.median(y)) + pooled.se[seen]))
    ) ** 2
    pooled.se[seen] /= np.sqrt(np.maximum(ordinariness(y, se), least))
    return pooled


def _combine(
    table: Evidence, method: Method, plain: Outcome, shaped: Outcome
) -> Outcome:
    if isinstance(plain, Remark) or isinstance(shaped, Remark):
        return plain if isinstance(plain, Remark) else shaped
    data, first, second = _data(table), plain.facts(), shaped.facts()
    noise, count, normal = data.noise, int(data.present.sum()), plain.prior()
    assert isinstance(normal, NormalPrior) and first.variance is not None
    weight = noise.skewness**4 / (noise.skewness**4 + EVEN_SKEWNESS**4)
    weight *= method.prior in ("auto", "normal")
    ends = noise.curve.centre + np.sqrt(first.variance) * np.array([-1, 1])
    low, high = np.log(noise.curve(ends) + noise.lift)
    bend = float(np.tanh(BEND * (high - low) / 4)) * (method.prior == "auto")
    unseen = UNSEEN * min(noise.skewness**2, 1) * noise.within * np.exp(-noise.log_n)
    normal = replace(normal, variance=normal.variance + unseen)
    far = 1 / (count + FAR_AFTER)
    prior = NoisyPrior(noise, shaped.prior(), normal, weight, bend, far)

    def between(name: str) -> Floats:
        own, other = (np.array(getattr(facts, name)) for facts in (first, second))
        return np.asarray(weight * own + (1 - weight) * other)

    low, high = between("variance_interval").tolist()
    skewed = bend and weight > 0.5
    name = "skewed" if skewed else second.name
    tried = second.model.details.get("tried", [second.name])
    facts = replace(
        second,
        name=name,
        coefficients=between("coefficients"),
        covariance=between("covariance"),
        loglik=None,
        model=Remark("estimated", {"name": name, "tried": tried, "plain": weight}),
        variance=float(between("variance")),
        variance_interval=(low, high),
        spiked=(1 - weight) * second.spiked,
    )
    learnt = Learnt(prior, facts, count)
    return FittedHere(learnt, table, method.level, elsewhere=False, shaped=shaped)


@dataclass(frozen=True, eq=False)
class FittedHere(Updated):
    """The units taught the prior, so each is first taken out of its regression."""

    shaped: Solution = field(kw_only=True)

    def _posterior(self, some: Evidence) -> Law:
        prior, x = self.prior(), some.design.x
        assert isinstance(prior, NoisyPrior)
        law, plain, data = prior.short_law(some), prior.plain, _data(some)
        doubt = variance_along(x, plain.covariance)
        total = plain.variance[:, None] + data.pooled().se ** 2
        leverage = np.clip(plain.weight @ (doubt / total), 0, MOST_LEVERAGE)
        odds = leverage / (1 - leverage)
        error = variance_along(x, self.facts().covariance)
        without = NormalMixture.of(
            law.weight,
            law.parts.centre - odds * (data.y - law.mean()),
            law.parts.spread + odds * error,
        )
        return data.update(without)

    def units(self) -> Units:
        """Among few units the prior is so flat that skew can carry a mean far out."""
        units, raw = super().units(), self.evidence.likelihood.raw()
        low, high = np.nanmin(raw), np.nanmax(raw)
        ends = np.minimum(low, units.prior_mean), np.maximum(high, units.prior_mean)
        np.clip(units.estimate, *ends, out=units.estimate)
        return units.pulled_from(raw).around_estimates()

    def densities(self) -> Mapping[str, tuple[Floats, Floats]]:
        return self.shaped.densities()


@dataclass(frozen=True, eq=False)
class AsExact(NormalSolution):
    """A named estimator or interval, with the errors that `noise` gives as exact."""

    noise: Noise = field(kw_only=True)
    given: EstimatedErrors = field(kw_only=True)

    def units(self) -> Units:
        units, method = super().units(), self.batch.fit.method
        if method.interval == "direct":
            own, seen = self.given.unaided(method.level), self.given.present
            units.lower[seen], units.upper[seen] = own.lower[seen], own.upper[seen]
        return units

    def prior(self) -> FittedPrior:
        normal = super().prior()
        assert isinstance(normal, NormalPrior)
        return NoisyPrior(self.noise, normal, normal, 0.0, 0.0, 0.0)

    def facts(self) -> Facts:
        return replace(
            super().facts(), model=Remark("as_exact", {"pooled": self.given.of_rows})
        )


def _as_exact(table: Evidence, method: Method, solve: NormalSolver) -> Outcome:
    """For means of rows, the mixed model; otherwise, with moderated errors."""
    data, design = _data(table), table.design
    if not data.of_rows:
        (found,) = solve([Evidence(data.steady(), design)], method)
        return _with_noise(found, data.noise, data)
    se, n = (values[~np.isnan(data.se)] for values in (data.se, data.n))
    # With no unit of two rows among those modelled, the table's others must serve.
    squares, df = (n * (n - 1)) @ se**2, (n - 1).sum()
    within = squares / df if squares else data.noise.within
    for _ in range(MIXED_MODEL_ROUNDS):
        errors = NormalErrors(data.y, np.sqrt(within / data.n))
        (found,) = solve([Evidence(errors, design)], method)
        if isinstance(found, Remark) or method.estimator not in ("reml", "ml"):
            break
        # The likelihood's maximum over the rows' variance, at this ratio of variances.
        free = data.present.sum() - design.p * (method.estimator == "reml")
        change = (squares / within + np.nansum(found.residuals() ** 2)) / (df + free)
        if abs(change - 1) < SETTLED or not squares:
            break
        within *= change
    return _with_noise(found, Noise.constant(within, data.noise.log_n), data)


def _with_noise(found: Outcome, noise: Noise, given: EstimatedErrors) -> Outcome:
    if not isinstance(found, NormalSolution):
        return found
    return AsExact(
        found.batch,
        found.index,
        found.design,
        noise=noise,
        given=given,
    )
