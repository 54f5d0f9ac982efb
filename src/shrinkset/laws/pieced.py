"""A long batch of laws, made a block at a time and from several sources."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shrinkset.arrays import Floats, Index, Ints
from shrinkset.laws.law import Law, Numbers
from shrinkset.numerics.batches import blocks

Maker = Callable[[Ints], Law]


@dataclass(frozen=True, eq=False)
class Pieced(Law):
    """A million mixtures would not fit in memory at once, so none is kept."""

    makers: Sequence[Maker]
    source: Ints
    """The maker of each law; with -1 there is no law, and every answer is NaN."""
    position: Ints
    """What to ask that maker for."""
    depth: int = 1
    """About how many values one law holds."""

    @classmethod
    def of(cls, make: Maker, count: int, depth: int = 1) -> Pieced:
        return cls([make], np.zeros(count, dtype=np.intp), np.arange(count), depth)

    @classmethod
    def joined(cls, count: int, parts: Sequence[tuple[Ints, Law]]) -> Pieced:
        """Each law at its own places. A later one replaces an earlier one."""
        source, position = np.full((2, count), -1, dtype=np.intp)
        for j, (places, _) in enumerate(parts):
            source[places], position[places] = j, np.arange(len(places))
        return cls([law.take for _, law in parts], source, position)

    def __len__(self) -> int:
        return len(self.source)

    def take(self, index: Index) -> Pieced:
        return replace(self, source=self.source[index], position=self.position[index])

    def _gather(self, ask: Callable[[Law, Floats], Floats], x: Numbers = 0.0) -> Floats:
        answer = np.full(self.shape_with(x), np.nan)
        at = np.asarray(x)
        shared = at.ndim == 0 or at.shape[-1] != len(self)
        for j, make in enumerate(self.makers):
            own = np.flatnonzero(self.source == j)
            for block in blocks(len(own), self.depth):
                places = own[block]
                law = make(self.position[places])
                answer[..., places] = ask(law, at if shared else at[..., places])
        return answer

    def sketch(self) -> Law:
        """Each piece is made once, so this is for a block of the laws."""
        parts = []
        for j, make in enumerate(self.makers):
            if len(own := np.flatnonzero(self.source == j)):
                parts.append((own, make(self.position[own]).sketch()))
        whole = len(parts) == 1 and len(parts[0][0]) == len(self)
        return parts[0][1] if whole else Pieced.joined(len(self), parts)

    def logpdf(self, x: Numbers) -> Floats:
        return self._gather(lambda law, x: law.logpdf(x), x)

    def cdf(self, x: Numbers) -> Floats:
        return self._gather(lambda law, x: law.cdf(x), x)

    def sf(self, x: Numbers) -> Floats:
        return self._gather(lambda law, x: law.sf(x), x)

    def mass(self, x: Numbers) -> Floats:
        return self._gather(lambda law, x: law.mass(x), x)

    def below(self, x: Numbers) -> Floats:
        return self._gather(lambda law, x: law.below(x), x)

    def quantile(self, q: Numbers) -> Floats:
        return self._gather(lambda law, q: law.quantile(q), q)

    def quantiles(self, probabilities: Sequence[float]) -> Floats:
        rows = np.empty((len(probabilities), 1))
        return self._gather(lambda law, _: law.quantiles(probabilities), rows)

    def mean(self) -> Floats:
        return self._gather(lambda law, _: law.mean())

    def variance(self) -> Floats:
        return self._gather(lambda law, _: law.variance())

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return self._gather(lambda law, _: law.draw(rng, count), np.empty((count, 1)))
