"""Any family of lifetimes, with a share of the units that never fail."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.families.base import Family
from shrinkset.laws.families.points import StartData
from shrinkset.laws.families.richer.atom import WithAtom

TRIED_SHARES = (0.4, 0.8)


class Cured(WithAtom):
    prefix = "cured_"

    def __init__(self, base: Family) -> None:
        super().__init__(base, np.inf, 1.0, "cured_share")

    def variants(self, data: StartData) -> Iterator[Family]:
        return map(Cured, self.first.variants(data))

    def start(self, data: StartData) -> Floats:
        return np.hstack([self.first.start(data), np.full_like(data.total, 0.1)])

    def spare_starts(self, data: StartData) -> Floats:
        """The longest times are taken as those of units that never fail."""
        starts = [
            self.starts_from(data.between(0, 1 - share), np.array(share))
            for share in TRIED_SHARES
        ]
        return np.concatenate(starts)
