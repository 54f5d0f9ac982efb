"""One posterior for all rows: the model's where it speaks, else the direct one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkset.arrays import Floats, Ints
from shrinkset.shrinkage.model import Posterior, Units


@dataclass(frozen=True, eq=False)
class Patched(Posterior):
    direct: Posterior
    model: Posterior
    modelled: Ints

    def _merge(self, direct: Floats, modelled: Floats) -> Floats:
        merged = np.array(direct, dtype=float)
        merged[..., self.modelled] = modelled
        return merged

    def _chance(
        self,
        direct: Callable[[float | Floats], Floats],
        model: Callable[[float | Floats], Floats],
        threshold: float | Floats,
    ) -> Floats:
        own = threshold[self.modelled] if np.ndim(threshold) else threshold  # type: ignore[index]
        return self._merge(direct(threshold), model(own))

    def units(self) -> Units:
        return Units(*map(self._merge, self.direct.units(), self.model.units()))

    def probability_above(self, threshold: float | Floats) -> Floats:
        above = self.direct.probability_above, self.model.probability_above
        return self._chance(*above, threshold)

    def probability_below(self, threshold: float | Floats) -> Floats:
        below = self.direct.probability_below, self.model.probability_below
        return self._chance(*below, threshold)

    def rough_quantiles(self, probits: Floats) -> Floats | None:
        direct = self.direct.rough_quantiles(probits)
        if direct is None or (model := self.model.rough_quantiles(probits)) is None:
            return None
        return self._merge(direct, model)

    def draw(self, rng: np.random.Generator, draws: int) -> Floats:
        return self._merge(self.direct.draw(rng, draws), self.model.draw(rng, draws))
