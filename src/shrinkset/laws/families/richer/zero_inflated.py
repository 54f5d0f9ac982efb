"""Any family with a further mass at zero."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.families.anchored import anchor
from shrinkset.laws.families.axes import Raw
from shrinkset.laws.families.base import Family, Support
from shrinkset.laws.families.points import StartData
from shrinkset.laws.families.richer.atom import WithAtom


class ZeroInflated(WithAtom):
    """Among measurements, a zero stands for the stretch up to the nearest other value.

    Its probability over that `width` is a density, so the likelihood can be ranked
    against those of plain families, and whatever the unit.
    """

    prefix = "zero_inflated_"

    def __init__(self, base: Family, width: float | None = None) -> None:
        super().__init__(base, 0.0, width or 1.0, "zero_share")
        if not base.discrete:
            self.axis, self.tailored = Raw, width is None
        if base.support is Support.POSITIVE:
            self.support = Support.NON_NEGATIVE

    def variants(self, data: StartData) -> Iterator[Family]:
        if not np.count_nonzero(others := data.y[data.y != 0]):
            return
        rest = data.reweighted(data.y != 0)
        for base in self.first.variants(rest):
            yield ZeroInflated(anchor(base, rest), float(np.abs(others).min()))

    def start(self, data: StartData) -> Floats:
        zeros = data.average(data.y == 0)
        own = self.first.start(data.reweighted(data.y != 0))
        return np.hstack([own, 0.9 * zeros])

    def spare_starts(self, data: StartData) -> Floats:
        zeros = data.average(data.y == 0)
        return self.starts_from(data.reweighted(data.y != 0), 0.9 * zeros)[1:]
