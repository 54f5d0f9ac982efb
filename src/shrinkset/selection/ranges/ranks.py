"""What the order of the values says of a distribution function, whatever the law.

The share of a law that lies below the r-th of n values is Beta(r, n + 1 - r). Under
right censoring and late entry it is one less a product of betas, one for each event,
which is matched to a beta by its moments (Fay, Brittain and Proschan 2013). Its mean
is nearly Kaplan and Meier's estimate.
"""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtri

from shrinkset.arrays import Bools, Floats

SUREST = 7.0
"""In standard errors. Further out, a chance rounds to 1."""


class Lifetimes(NamedTuple):
    """Rows that were each followed from `entry` to `end`, in ascending order of end."""

    end: Floats
    weight: Floats
    events: Floats
    """The weight of a row whose value is its end; 0 if it lies beyond."""
    entry: Floats | None = None

    @property
    def plain(self) -> bool:
        """Whether every value was seen, so that ranks are all there is to know."""
        return self.events is self.weight


@dataclass(frozen=True, eq=False)
class RankedValues:
    """The share of the law below each of `values` is Beta(below, above).

    Each distinct value stands twice: for the first and for the last of its ties.
    """

    values: Floats
    events: Floats
    below: Floats
    above: Floats

    @classmethod
    def of(cls, rows: Lifetimes, step: float = 0.0) -> RankedValues:
        """Values that were rounded to `step` are spread evenly across it."""
        seen: slice | Bools = slice(None) if rows.plain else rows.events > 0
        values, count = rows.end[seen], rows.events[seen]
        if not (new := values[1:] > values[:-1]).all():
            first = np.flatnonzero(np.r_[True, new])
            values, count = values[first], np.add.reduceat(count, first)
        ties = np.maximum(count - 1, 0)
        if rows.plain:
            upto = count.cumsum()
            below = _in_turn(upto - ties, upto)
            above = upto[-1] + 1 - below
        else:
            below, above = _products_of_betas(rows, values, count, ties)
        half = step / 2 * ties / count
        values = _in_turn(values - half, values + half)
        return cls(values, (count / 2).repeat(2), below, above)

    def mirrored(self) -> RankedValues:
        """The same for the values with their signs changed."""
        return RankedValues(
            -self.values[::-1], self.events[::-1], self.above[::-1], self.below[::-1]
        )

    def chance_beyond(self, q: float, i: int) -> float:
        """The confidence that the q quantile lies above the value at `i`."""
        return float(betainc(self.below[i], self.above[i], q))

    def limit(self, q: float, chance: float) -> float:
        """What the q quantile exceeds with this confidence; at most the last value."""
        count = len(self.values)
        i = bisect_left(range(count), -chance, key=lambda i: -self.chance_beyond(q, i))
        if i in (0, count):
            return float(self.values[min(i, count - 1)])
        scores = [self._score(q, i), self._score(q, i - 1)]
        return float(np.interp(ndtri(chance), scores, self.values[[i, i - 1]]))

    def _score(self, q: float, i: int) -> float:
        """`chance_beyond` in standard errors, which is nearly linear in the rank."""
        z = float(ndtri(self.chance_beyond(q, i)))
        if abs(z) < SUREST:
            return z
        size = self.below[i] + self.above[i]
        rough = abs(q - self.below[i] / size) * np.sqrt(size / (q * (1 - q)))
        return float(np.copysign(max(rough, SUREST), z))


def _products_of_betas(
    rows: Lifetimes, values: Floats, count: Floats, ties: Floats
) -> tuple[Floats, Floats]:
    """`below` and `above`, for the distinct `values` with their numbers of events."""
    at_risk = _from(rows.end, rows.weight, values)
    if rows.entry is not None:
        order = rows.entry.argsort()
        later = np.nextafter(values, np.inf)
        at_risk -= _from(rows.entry[order], rows.weight[order], later)

    def survive(events: Floats) -> Floats:
        """Logs of the mean chance, and of its mean square over its squared mean."""
        left = at_risk - events + 1
        excess = events / ((at_risk + 2) * left)
        return np.log1p([-events / (at_risk + 1), excess])

    whole = survive(count)
    upto = whole.cumsum(axis=1)
    logs = _in_turn(upto - whole + survive(count - ties), upto)
    size = np.expm1(-logs[0]) / np.expm1(logs[1]) - 1
    return -size * np.expm1(logs[0]), size * np.exp(logs[0])


def _in_turn(first: Floats, last: Floats) -> Floats:
    return np.stack([first, last], axis=-1).reshape(*first.shape[:-1], -1)


def _from(ascending: Floats, weight: Floats, values: Floats) -> Floats:
    """The weight at or above each of `values`."""
    total = np.append(weight[::-1].cumsum()[::-1], 0.0)
    return np.asarray(total[ascending.searchsorted(values)])
