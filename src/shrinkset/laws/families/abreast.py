"""Several location-scale families as one, which has another of them in each row.

In a small sample a step of the solver costs the same for five rows as for one.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from shrinkset.arrays import Floats, Ints
from shrinkset.laws.families.location_scale import LocationScale
from shrinkset.laws.families.points import StartData


class Abreast(LocationScale):
    """For complete samples that are taken in one piece."""

    name = "abreast"

    def __init__(self, members: Sequence[LocationScale]) -> None:
        self.members = members
        self.lower = np.array([member.lower for member in members])
        super().__init__()

    def of_rows(self, rows: Ints) -> Abreast:
        return Abreast([self.members[i] for i in rows.tolist()])

    def _each(self, method: str, values: Floats) -> Floats:
        pairs = zip(self.members, values, strict=True)
        return np.array([getattr(member, method)(row) for member, row in pairs])

    def curve(self, z: Floats) -> tuple[Floats, Floats, Floats]:
        value, slope, bend = self._each("curve", z).swapaxes(0, 1)
        return value, slope, bend

    def kernel(self, z: Floats) -> Floats:
        return self._each("kernel", z)

    def below(self, z: Floats) -> Floats:
        return self._each("below", z)

    def above(self, z: Floats) -> Floats:
        return self._each("above", z)

    def quantile(self, q: Floats) -> Floats:
        return self._each("quantile", q)

    def start(self, data: StartData) -> Floats:
        return np.concatenate([member.start(data) for member in self.members])
