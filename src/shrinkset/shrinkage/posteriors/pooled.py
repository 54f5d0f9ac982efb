"""Tables shrunk with one pooled sampling variance, as `priors/pooled.py` explains."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkset.arrays import Floats, Index, Ints
from shrinkset.laws.normal import NormalMixture
from shrinkset.numerics.coded import (
    gram,
    of_tables,
)
from shrinkset.shrinkage.engines.mixtures.screen import Screen
from shrinkset.shrinkage.engines.normal.data import Data
from shrinkset.shrinkage.engines.normal.fit import NormalFit
from shrinkset.shrinkage.engines.normal.marginal import Regression
from shrinkset.shrinkage.engines.normal.nodes import given
from shrinkset.shrinkage.likelihoods.base import Evidence
from shrinkset.shrinkage.posterior import Units
from shrinkset.shrinkage.posteriors.normal import NormalBatch, NormalSolution
from shrinkset.shrinkage.priors.base import Facts, FittedPrior, Remark
from shrinkset.shrinkage.priors.normal import NormalPrior
from shrinkset.shrinkage.priors.pooled import PooledNoise, PooledPrior


@dataclass(frozen=True, eq=False)
class PooledSolution(NormalSolution):
    """Only a `Hedged` gives its limits: `units` has the estimates and a rough SD."""

    noise: PooledNoise
    """On the scale of the fit, like the next."""
    own: Floats
    """Each unit's squared error."""

    @cached_property
    def data(self) -> Data:
        data = self.batch.fit.data.table(self.index, len(self.design))
        return replace(data, variance=self.noise.used(self.own)[None])

    @cached_property
    def _unevenness(self) -> Floats:
        """What the errors' unequal sizes add to the middle of a sandwich covariance."""
        data = self.batch.fit.data.table(self.index, len(self.design))
        x, fitted = data.columns, data.variance[0]
        seen = np.isfinite(fitted)
        excess = np.subtract(self.own, fitted, out=np.zeros(len(seen)), where=seen)
        return gram(x, excess / (fitted + self.noise.total - self.noise.variance) ** 2)

    def _own(self, values: Regression) -> Regression:
        own = super()._own(values)
        if self.design.p < 2:
            return own
        # The weights in the sandwich are those of the estimated τ², not each node's.
        ratio = self.noise.total / (own.tau2 + self.noise.variance)
        added = own.covariance @ self._unevenness @ own.covariance
        return own._replace(
            covariance=own.covariance + ratio[..., None, None] ** 2 * added
        )

    def units(self) -> Units:
        mean, pull, estimate, variance = (v[0, 0] for v in given(self.line, self.data))
        limits = np.full((2, len(mean)), np.nan)
        own = estimate, *limits, np.sqrt(variance), pull, mean
        return self.restore(own, self.design)

    def mixture(self, units: Index) -> NormalMixture:
        law, used = super().mixture(units), self.data.variance[0, units]
        pull, square = 1 / (1 + self._nodes.nodes.tau2.T / used), self.scale**2
        seen = np.isfinite(used)
        own = np.where(seen, self.own[units], 0)
        variance = square * self.noise.spread(law.parts.spread / square, pull, own)
        variance = np.where(seen, variance, law.parts.spread)
        return NormalMixture.of(law.weight, law.parts.centre, variance)

    def prior(self) -> FittedPrior:
        normal, (variance, total, count) = super().prior(), self.noise
        assert isinstance(normal, NormalPrior)
        square = self.scale**2
        return PooledPrior(
            normal, PooledNoise(square * variance, square * total, count)
        )

    def facts(self) -> Facts:
        facts = super().facts()
        header = "prior", "loglik", "parameters", "admissible", "weight"
        row = "normal", facts.loglik, self.design.p + 1, True, 1.0
        rivals = {name: (cell,) for name, cell in zip(header, row, strict=True)}
        return replace(facts, model=Remark("pooled"), rivals=rivals)

    def densities(self) -> Mapping[str, tuple[Floats, Floats]]:
        z, sd = np.linspace(-4, 4, 201), self.scale * np.sqrt(self.line.tau2.item())
        return {"normal": (sd * z, np.exp(-z * z / 2) / (np.sqrt(2 * np.pi) * sd))}


def pool_errors(
    screen: Screen, wanted: Ints, tables: Sequence[Evidence]
) -> dict[int, PooledSolution]:
    """Solve these tables of the batch."""
    if not len(wanted):
        return {}
    data, tally = screen.fit.data, screen.tally[wanted]
    seen = np.isfinite(data.variance[wanted])
    own = np.where(seen, data.variance[wanted], 0)
    mean = np.vecdot(tally, own)[:, None] / tally.sum(axis=1, keepdims=True)
    total = mean + screen.fit.tau2[wanted, None]
    count = np.vecdot(tally, own) ** 2 / np.vecdot(tally, own * own)
    # In τ², a unit then has its tally for a weight, as it has in the mean.
    root = np.sqrt(tally)
    fitted = mean + own * (1 - root) * total / (root * own + total)
    kept = of_tables(data.x, wanted), data.scale[wanted], data.shift[wanted]
    pooled = Data(data.y[wanted], np.where(seen, fitted, np.inf), *kept)
    batch = NormalBatch(NormalFit(pooled, screen.fit.method))
    noises = map(PooledNoise, mean[:, 0], mean[:, 0] + batch.fit.tau2, count)
    return {
        i: PooledSolution(
            batch, j, design := tables[i].design, noise, data.variance[i, : len(design)]
        )
        for j, (i, noise) in enumerate(zip(wanted.tolist(), noises, strict=True))
    }
