"""What the order of the values says of a distribution function, whatever the law.

The share of a law that lies below the r-th of n values is Beta(r, n + 1 - r). Under
right censoring and late entry it is one less a product of betas, one for each event,
which is matched to a beta by its moments (Fay, Brittain and Proschan 2013).
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats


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
        return self.entry is None and bool(self.events.all())


@dataclass(frozen=True, eq=False)
class RankedValues:
    """The share of the law below each of `values` is Beta(below, above).

    Each distinct value stands twice: for the first and for the last of its ties.
    """

    values: Floats
    events: Floats
    below: Floats
    above: Floats
    seen: Floats
    """Kaplan and Meier's estimate of that share."""

    @classmethod
    def of(cls, rows: Lifetimes, step: float = 0.0) -> RankedValues:
        """Values that were rounded to `step` are spread evenly across it."""
        values, count = rows.end[rows.events > 0], rows.events[rows.events > 0]
        first = np.flatnonzero(np.r_[True, values[1:] > values[:-1]])
        values, count = values[first], np.add.reduceat(count, first)
        # A value that counts for less than one stands in the middle of its rank.
        ranks = np.minimum((1 + count) / 2, 1), np.maximum((1 + count) / 2, count)
        if rows.plain:
            upto = count.cumsum()
            below = _in_turn(*(upto - count + rank for rank in ranks))
            above, seen = upto[-1] + 1 - below, upto / upto[-1]
        else:
            below, above, seen = _products_of_betas(rows, values, count, ranks)
        half = step / 2 * np.maximum(1 - 1 / count, 0)
        return cls(
            _in_turn(values - half, values + half),
            (count / 2).repeat(2),
            below,
            above,
            _in_turn(np.r_[0, seen[:-1]], seen),
        )


@np.errstate(divide="ignore")
def _products_of_betas(
    rows: Lifetimes, values: Floats, count: Floats, ranks: tuple[Floats, Floats]
) -> tuple[Floats, Floats, Floats]:
    """For the distinct `values`, with their events and the `ranks` among those."""
    at_risk = _from(rows.end, rows.weight, values)
    if rows.entry is not None:
        order, later = rows.entry.argsort(), np.nextafter(values, np.inf)
        at_risk -= _from(rows.entry[order], rows.weight[order], later)

    def survive(events: Floats) -> Floats:
        """Logs of the mean chance, and of its mean square over its squared mean."""
        excess = events / ((at_risk + 2) * (at_risk - events + 1))
        return np.log1p([-events / (at_risk + 1), excess])

    before = (whole := survive(count)).cumsum(axis=1) - whole
    logs = _in_turn(*(before + survive(rank) for rank in ranks))
    size = np.expm1(-logs[0]) / np.expm1(logs[1]) - 1
    seen = -np.expm1(np.log1p(-np.minimum(count / at_risk, 1)).cumsum())
    return -size * np.expm1(logs[0]), size * np.exp(logs[0]), seen


def _in_turn(first: Floats, last: Floats) -> Floats:
    return np.stack([first, last], axis=-1).reshape(*first.shape[:-1], -1)


def _from(ascending: Floats, weight: Floats, values: Floats) -> Floats:
    """The weight at or above each of `values`."""
    total = np.append(weight[::-1].cumsum()[::-1], 0.0)
    return np.asarray(total[ascending.searchsorted(values)])
