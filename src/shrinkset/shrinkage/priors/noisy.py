"""A prior for estimates with estimated errors, kept with the noise that was learnt."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.law import Law
from shrinkset.laws.normal import NormalMixture, blend
from shrinkset.shrinkage.design import Design
from shrinkset.shrinkage.likelihoods.base import Evidence, Likelihood
from shrinkset.shrinkage.likelihoods.estimated import EstimatedErrors
from shrinkset.shrinkage.likelihoods.noise import Noise
from shrinkset.shrinkage.likelihoods.normal import NormalErrors
from shrinkset.shrinkage.priors.base import FittedPrior
from shrinkset.shrinkage.priors.normal import NormalPrior

# A lognormal law as five overlapping normals: their places and SD on the log scale.
PLACES, OVERLAP = 1.2 * np.arange(-1.5, 3)[:, None, None], 0.63
# Components are merged if their log variances are about this near, and their means
# about this many SDs. At twice this step in variance, a limit between two peaks moved
# by up to 0.5 SD on sparse tables; with these, by under 0.1.
VARIANCE_STEP, MEAN_STEP = 0.35, 1.0


@dataclass(frozen=True, eq=False)
class NoisyPrior(FittedPrior):
    """A mixture of two priors.

    A fit of shapes takes skewed noise for skewed true values, and finds the rest too
    alike. So the more the noise is skewed, the more weight goes to a lognormal law
    with the mean and variance of the plain mixed model, which skewness does not bias.
    """

    noise: Noise
    shaped: FittedPrior
    plain: NormalPrior
    weight: float
    """Of the plain prior."""
    bend: float
    """The SD of its logarithm, with the sign of its skew."""
    far: float
    """The weight of a Cauchy tail. Without one, Student's would explain every far
    estimate as noise. So a prior that has none takes the errors as exact."""

    @property
    def depth(self) -> int:
        return self.shaped.depth + len(PLACES) * self.plain.depth

    def law(
        self, design: Design, likelihood: Likelihood | None = None
    ) -> NormalMixture:
        law = self.shaped.law(design, likelihood)
        if self.weight:
            weights = np.array([1 - self.weight, self.weight])
            law = blend(weights, [law, self._skewed(self.plain.law(design))])
        assert isinstance(law, NormalMixture)
        return law

    def _skewed(self, normal: Law) -> Law:
        """Each component as a lognormal law of the same mean and variance."""
        assert isinstance(normal, NormalMixture)
        if not self.bend:
            return normal
        share = np.exp(-(PLACES**2) / (2 * (1 - OVERLAP**2)))
        share /= share.sum()
        bend = abs(self.bend)
        offset, width = np.expm1(bend * PLACES) / bend, OVERLAP * np.exp(bend * PLACES)
        offset -= np.sum(share * offset)
        scale = np.sqrt(normal.parts.spread / np.sum(share * (offset**2 + width**2)))
        mean = normal.parts.centre + np.sign(self.bend) * offset * scale
        parts = share * normal.weight, mean, (width * scale) ** 2
        return NormalMixture.of(*map(np.concatenate, parts))

    @cached_property
    def _merging(self) -> Floats:
        """Which components go into which, as judged for a typical unit."""
        p, zero = self.plain.coefficients.shape[1], np.zeros(1)
        se = np.sqrt(self.noise.within * np.exp(-self.noise.log_n))
        design = Design(np.eye(1, p), None if p else zero)
        law = self.law(design, NormalErrors(zero, zero + se))
        mean, variance = law.parts.centre[:, 0], law.parts.spread[:, 0]
        middle = np.average(mean, weights=law.weight[:, 0] / variance)
        width = np.rint(np.log(variance / se**2) / VARIANCE_STEP)
        sd = se * np.exp(width * VARIANCE_STEP / 2)
        place = np.rint((mean - middle) / (MEAN_STEP * sd))
        kind = np.unique(width + 1j * place, return_inverse=True)[1]
        return np.asarray(np.arange(kind.max() + 1)[:, None] == kind, dtype=float)

    def short_law(self, evidence: Evidence) -> NormalMixture:
        """`law`, in few components for the quadrature, and with the far tail."""
        law = self.law(evidence.design, evidence.likelihood)
        centre, total = law.mean(), law.variance()
        offset = law.parts.centre - centre
        share = np.broadcast_to(law.weight + 1e-300, offset.shape)
        weight = self._merging @ share
        mean = self._merging @ (share * offset) / weight
        offset -= self._merging.T @ mean
        variance = self._merging @ (share * (law.parts.spread + offset**2)) / weight
        # Of a Cauchy law's normal components, only that of the unit's distance counts.
        reach = total + (evidence.likelihood.raw() - centre) ** 2
        weight = np.vstack([weight, self.far * np.sqrt(total / reach)])
        return NormalMixture.of(
            weight / weight.sum(axis=0),
            centre + np.vstack([mean, 0 * centre]),
            np.vstack([variance, reach]),
        )

    def posterior(self, evidence: Evidence) -> Law:
        data, design = evidence
        if self.far:
            return data.update(self.short_law(evidence))
        exact = data.steady() if isinstance(data, EstimatedErrors) else data
        return exact.update(self.law(design, data))
