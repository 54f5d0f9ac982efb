"""What an average unit would show with each unit's own rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkset.arrays import Bools, Floats, Index, Ints
from shrinkset.numerics.roots import find_root
from shrinkset.shrinkage.linked.mix import Pooled
from shrinkset.shrinkage.linked.rows import CountRows, NormalRows, RowData


@dataclass(frozen=True, eq=False)
class Expected:
    """Totals for counts, and means for measurements; NaN for a unit with no rows."""

    rows: RowData
    unit: Ints
    count: int
    offset: Floats
    """What each row adds to its unit's predictor."""

    def _by_unit(self, values: Floats) -> Floats:
        mean, size = Pooled.of(values, self.rows.size, self.unit, self.count)
        return mean if isinstance(self.rows, NormalRows) else mean * size

    def at(self, predictor: Floats) -> Floats:
        return self._by_unit(self.rows.link.value(predictor[self.unit] + self.offset))

    @cached_property
    def observed(self) -> Floats:
        own = self._by_unit(self.rows.value)
        return own if isinstance(self.rows, NormalRows) else own.round(9)

    @cached_property
    def expected(self) -> Floats:
        """The average unit is the one that gives the table's own total."""
        rows, link = self.rows, self.rows.link
        share = rows.size / rows.size.sum()
        goal = link.working(np.array([share @ rows.value]))

        def probe(x: Floats, _: Index) -> tuple[Floats, Floats, Bools]:
            values = link.value(x + self.offset)
            reached, slope = (
                link.working(mean := np.array([share @ values])),
                np.ones(1),
            )
            if isinstance(rows, CountRows):
                slope = (
                    share @ rows.family.variance(values) / rows.family.variance(mean)
                )
            return goal - reached, (goal - reached) / slope, abs(goal - reached) < 1e-6

        low, high = goal - self.offset.max(), goal - self.offset.min()
        level = find_root(probe, goal - share @ self.offset, low, high)
        return self.at(np.full(self.count, level[0]))


def heterogeneity(x: Floats, rows: NormalRows) -> tuple[float, float]:
    """Cochran's Q, and a typical row's variance (Higgins and Thompson 2002)."""
    root = np.sqrt(rows.size)
    basis, scaled = np.linalg.qr(x * root[:, None])[0], rows.value * root
    q = ((scaled - basis @ (scaled @ basis)) ** 2).sum()
    return float(q), (len(x) - x.shape[1]) / float(
        rows.size @ (1 - (basis**2).sum(axis=1))
    )
