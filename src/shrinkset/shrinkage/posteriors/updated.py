"""The posterior of any units under any fitted prior, which they leave as it is."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from shrinkset.arrays import Floats, Ints
from shrinkset.laws.law import Law
from shrinkset.laws.mixture import Mixture
from shrinkset.laws.pieced import Pieced
from shrinkset.numerics.batches import blocks
from shrinkset.numerics.ramp import ramp
from shrinkset.shrinkage.design import Design
from shrinkset.shrinkage.engines.mixtures import lookup
from shrinkset.shrinkage.engines.mixtures.points import find_core
from shrinkset.shrinkage.likelihoods.base import Evidence, Likelihood
from shrinkset.shrinkage.likelihoods.normal import NormalErrors
from shrinkset.shrinkage.posterior import Units
from shrinkset.shrinkage.posteriors.solution import Solution
from shrinkset.shrinkage.priors.base import Facts, FittedPrior, Learnt
from shrinkset.shrinkage.priors.noisy import NoisyPrior
from shrinkset.shrinkage.priors.shaped import ShapedPrior
from shrinkset.shrinkage.sampling import Sharing

MOST_COMPANIONS = 2_000
ONE_SD = (0.1587, 0.8413)
# In normal SDs: a unit's distance from the prior, which chance gives one in 500
# million, and how far its estimate is pulled from its own data.
ALIEN, PULLED = (6.0, 8.0), (1.5, 2.5)


def prior_law(prior: FittedPrior, evidence: Evidence) -> Law:
    """Of each unit's true value, given its covariates and its precision."""
    return _by_presence(
        prior, evidence, lambda own: prior.law(own.design, own.likelihood)
    )


def _distance(law: Law, x: Floats) -> Floats:
    """The normal score of the lesser tail at x, as a positive number."""
    tail = np.minimum(law.cdf(x), 1 - law.below(x))
    return np.asarray(-ndtri(tail.clip(1e-300, 0.5)))


def _by_presence(
    prior: FittedPrior, evidence: Evidence, observed: Callable[[Evidence], Law]
) -> Law:
    def predicted(units: Ints) -> Law:
        return prior.law(evidence.design.take(units))

    makers = predicted, lambda units: observed(evidence.take(units))
    present = evidence.likelihood.present.astype(np.intp)
    return Pieced(makers, present, np.arange(len(present)), prior.depth)


@dataclass(frozen=True, eq=False)
class Updated(Solution):
    learnt: Learnt
    evidence: Evidence
    level: float
    elsewhere: bool = True
    """Whether the prior was learnt from other units."""

    def prior(self) -> FittedPrior:
        return self.learnt.prior

    def facts(self) -> Facts:
        return self.learnt.facts

    def law(self) -> Law:
        return _by_presence(self.prior(), self.evidence, self._unless_alien)

    def _posterior(self, some: Evidence) -> Law:
        return self.prior().posterior(some)

    @property
    def _meets_aliens(self) -> bool:
        # With estimated errors, the prior has a Cauchy tail for them.
        return self.elsewhere and not isinstance(self.prior(), NoisyPrior)

    def _alien(self, some: Evidence, estimate: Floats) -> Floats:
        """From 0 to 1: how clearly each new unit is unlike any that taught the prior.

        No prior knows its tail that far out, so such a unit rests on its own data.
        """
        alien, prior = np.zeros(len(estimate)), self.prior()
        pulled = _distance(some.likelihood.direct(), estimate)
        if len(rows := np.flatnonzero(pulled > PULLED[0])):
            out = _distance(prior_law(prior, some.take(rows)), estimate[rows])
            alien[rows] = ramp(np.hypot(pulled[rows], out), *ALIEN)
        return alien * ramp(pulled, *PULLED)

    def _unless_alien(self, some: Evidence) -> Law:
        law = self._posterior(some)
        if not self._meets_aliens:
            return law
        alien = self._alien(some, law.mean())
        if not len(rows := np.flatnonzero(alien)):
            return law
        own = law.take(rows), some.likelihood.take(rows).direct()
        both = Mixture(np.array([1 - alien[rows], alien[rows]]), own)
        return Pieced.joined(len(law), [(np.arange(len(law)), law), (rows, both)])

    def population(self, rng: np.random.Generator) -> Law:
        return prior_law(self.prior(), self.evidence)

    def _units(self, law: Law, before: Law, raw: Floats, design: Design) -> Units:
        mean = before.mean() if design.known_mean is None else design.known_mean
        return Units.of(law, self.level, raw, mean)

    def units(self) -> Units:
        prior, (likelihood, design) = self.prior(), self.evidence
        seen, unseen = (np.flatnonzero(likelihood.present == v) for v in (True, False))

        def parts() -> Iterator[tuple[Ints, Units]]:
            yield unseen, self.predict(design.take(unseen))
            if len(seen) > lookup.EXACT_UP_TO and (found := self._looked_up(seen)):
                yield seen, found
                return
            for block in blocks(len(seen), prior.depth):
                own = self.evidence.take(seen[block])
                laws = self._posterior(own), prior.law(own.design, own.likelihood)
                yield seen[block], self._units(*laws, own.likelihood.raw(), own.design)

        units = Units.gathered(len(design), parts())
        if not self._meets_aliens:
            return units
        rows = seen[self._alien(self.evidence.take(seen), units.estimate[seen]) > 0]
        if not len(rows):
            return units
        own = self.evidence.take(rows)
        laws = self._unless_alien(own), prior_law(prior, own)
        found = self._units(*laws, own.likelihood.raw(), own.design)
        return Units.gathered(len(design), [(slice(None), units), (rows, found)])

    def _looked_up(self, seen: Ints) -> Units | None:
        """Many units under a prior of any shape share their work, as in its fit."""
        prior, (data, design) = self.prior(), self.evidence.take(seen)
        if not isinstance(prior, ShapedPrior) or not isinstance(data, NormalErrors):
            return None
        if data.sized:
            return None
        unit, noise = prior.unit, np.maximum((data.se / prior.unit) ** 2, 1e-300)
        imprecision = prior.measure(noise)
        powers = prior.measure.powers(imprecision, len(prior.usual_powers))
        line, doubt = prior.line(design.x, powers)
        origin = design.mean(prior.shift) + unit * line
        value, effects = (data.y - origin) / unit, prior.effects
        core = find_core(value, noise)
        rows = lookup.summarise(
            effects.as_one(), value, noise, doubt, prior.measure, core, self.level
        )
        estimate, *limits = origin + unit * rows[:3]
        lower, upper = limits if unit > 0 else limits[::-1]
        mean = design.known_mean
        mean = origin + unit * effects.mean(imprecision) if mean is None else mean
        units = Units(estimate, lower, upper, abs(unit) * rows[3], rows[4], mean)
        return units.pulled_from(data.y).around_estimates()

    def predict(self, design: Design) -> Units:
        def of(own: Design) -> Units:
            law = self.prior().law(own)
            return self._units(law, law, np.full(len(own), np.nan), own)

        places = blocks(len(design), self.prior().depth)
        return Units.gathered(len(design), ((b, of(design.take(b))) for b in places))

    def _on_link(self, law: Law) -> tuple[Floats, Floats]:
        """The centre and SD of a like normal law, on the link's scale."""
        ends = self.evidence.likelihood.link.working(law.quantiles(ONE_SD))
        low, high = np.nan_to_num(ends, posinf=700, neginf=-700)
        return (low + high) / 2, (high - low) / 2

    def sharing(self) -> Sharing:
        """Units share the error in the coefficients, as far as they rest on them."""
        before = self._on_link(prior_law(self.prior(), self.evidence))[1][None]
        after = self._on_link(self.law())[1][None]
        pull = np.minimum(after / np.maximum(before, after + 1e-300), 1) ** 2
        x, covariance = self.evidence.design.matrix.T, self.facts().covariance[None]
        return Sharing(np.ones(1), 0 * pull, after**2, pull, x, covariance)

    def residuals(self) -> Floats:
        y, se = self.evidence.likelihood.working()
        centre, sd = self._on_link(prior_law(self.prior(), self.evidence))
        return (y - centre) / np.hypot(se, sd)

    def companions(self, rng: np.random.Generator) -> Likelihood | None:
        likelihood = self.evidence.likelihood
        if not (self.elsewhere and len(seen := np.flatnonzero(likelihood.present))):
            return None
        seen = seen[np.lexsort(likelihood.take(seen).working())]
        count = min(self.learnt.units, MOST_COMPANIONS)
        like = self.evidence.take(seen[np.arange(count) * len(seen) // count])
        return like.likelihood.simulate(
            prior_law(self.prior(), like).draw(rng, 1)[0], rng
        )
