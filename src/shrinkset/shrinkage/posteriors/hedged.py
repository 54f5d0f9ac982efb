"""The default for normal errors: the plain, shaped and pooled answers, by weight."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shrinkset.arrays import Floats, Index
from shrinkset.laws.law import Law
from shrinkset.laws.normal import NormalMixture, blend, quantiles
from shrinkset.laws.pieced import Pieced
from shrinkset.numerics.batches import blocks
from shrinkset.shrinkage.design import Design
from shrinkset.shrinkage.likelihoods.base import Evidence
from shrinkset.shrinkage.posterior import Units, tails
from shrinkset.shrinkage.posteriors.normal import NormalSolution
from shrinkset.shrinkage.posteriors.shaped import ShapedSolution
from shrinkset.shrinkage.posteriors.solution import Solution
from shrinkset.shrinkage.posteriors.updated import Updated
from shrinkset.shrinkage.priors.base import Facts, FittedPrior, Learnt, Remark
from shrinkset.shrinkage.priors.blend import BlendedPrior
from shrinkset.shrinkage.sampling import Sharing

Part = NormalSolution | ShapedSolution
# A trend in the mean is named beyond this z.
NAMED_Z = 2.0


@dataclass(frozen=True, eq=False)
class Hedged(Solution):
    """What cannot be averaged is that of the weightiest part."""

    weight: Floats
    parts: Sequence[Part]
    evidence: Evidence
    level: float
    trust: Floats
    """The parts' weights in the estimates, which follow a hint less than limits do."""
    remarks: tuple[Remark, ...]

    @property
    def _main(self) -> Solution:
        return self.parts[int(self.weight.argmax())]

    @property
    def _depth(self) -> int:
        return sum(part.depth for part in self.parts)

    def _mixture(self, units: Index) -> Law:
        return blend(self.weight, [part.mixture(units) for part in self.parts])

    def law(self) -> Law:
        return Pieced.of(self._mixture, len(self.evidence.design), self._depth)

    def units(self) -> Units:
        raw = self.evidence.likelihood.raw()
        parts = [
            part.units(limits=False)
            if isinstance(part, ShapedSolution)
            else part.units()
            for part in self.parts
        ]
        units = Units.averaged(self.trust, parts, raw)
        unbounded = np.isinf(units.sd)
        for block in blocks(len(raw), self._depth):
            law = self._mixture(block)
            assert isinstance(law, NormalMixture)
            (units.lower[block], units.upper[block]), units.sd[block] = quantiles(
                law.weight, law.parts.centre, law.parts.spread, tails(self.level)
            )
        units.sd[unbounded] = np.inf
        return units.around_estimates()

    def predict(self, design: Design) -> Units:
        learnt = Learnt(self.prior(), self.facts(), len(self.evidence.design))
        limits = Updated(learnt, self.evidence, self.level).predict(design)
        parts = [part.predict(design) for part in self.parts]
        units = Units.averaged(self.trust, parts, np.full(len(design), np.nan))
        units = units._replace(lower=limits.lower, upper=limits.upper, sd=limits.sd)
        return units.around_estimates()

    def prior(self) -> FittedPrior:
        return BlendedPrior(self.weight, tuple(part.prior() for part in self.parts))

    def population(self, rng: np.random.Generator) -> Law:
        return self.parts[rng.choice(len(self.parts), p=self.weight)].population(rng)

    def sharing(self) -> Sharing:
        return self._main.sharing()

    def residuals(self) -> Floats:
        return self._main.residuals()

    def densities(self) -> Mapping[str, tuple[Floats, Floats]]:
        return self._main.densities()

    def facts(self) -> Facts:
        every = [part.facts() for part in self.parts]
        main = every[int(self.weight.argmax())]

        def averaged(name: str) -> Floats:
            return np.asarray(
                np.array([getattr(f, name) for f in every]).T @ self.trust
            ).T

        low, high = averaged("variance_interval").tolist()
        return replace(
            main,
            coefficients=averaged("coefficients"),
            covariance=averaged("covariance"),
            variance=float(averaged("variance")),
            variance_interval=(low, high),
            spiked=float(self.weight @ [facts.spiked for facts in every]),
            remarks=(*self.remarks, *main.remarks),
        )


def hedge(
    table: Evidence,
    answers: tuple[NormalSolution, ShapedSolution | None, NormalSolution | None],
    refit: float,
    noisy: float,
    mean_z: float,
) -> Solution:
    """From the plain, shaped and pooled answers, and the weights of a `Screen`."""
    if not noisy and refit in (0, 1):
        return answers[1] or answers[0]
    # The pooled rule's weight is squared for the estimates, to cheapen false alarms.
    weight, trust = (
        np.array([(1 - w) * (1 - refit), (1 - w) * refit, w]) for w in (noisy, noisy**2)
    )
    used = weight > 0
    parts = [part for part, own in zip(answers, used, strict=True) if part and own]
    rising = bool(mean_z > 0) if abs(mean_z) > NAMED_Z else None
    remarks = (Remark("noisy_errors", {"rising": rising}),) * bool(noisy > 0.5)
    level = answers[0].batch.fit.method.level
    return Hedged(weight[used], parts, table, level, trust[used], remarks)
