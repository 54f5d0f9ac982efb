"""The chance of a value up to, or above, a given one."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from scipy.special import betaincinv, expit, ndtr

from shrinkset.arrays import Floats, Ints
from shrinkset.laws.law import Law
from shrinkset.selection.ranges.answers import Answers, Query
from shrinkset.selection.ranges.any_law import AnyLaw
from shrinkset.selection.ranges.profile import OUTWARD
from shrinkset.selection.sets.contest import Contest
from shrinkset.selection.sets.families import FittedFamilies

LARGEST_LOG_ODDS = 700.0
FURTHEST_LOG_ODDS = 30.0
"""Beyond these odds, a share has too few digits left to have a quantile."""
LEAST_SHARE = 2 * np.exp(-FURTHEST_LOG_ODDS)
HALVINGS = 22


class BelowQuery(Query):
    def put_to(self, contest: Contest[FittedFamilies]) -> Answers:
        return ChancesBelow(contest, self)


class AboveQuery(Query):
    def put_to(self, contest: Contest[FittedFamilies]) -> Answers:
        return ChancesAbove(contest, self)


class ChancesBelow(Answers):
    sign = 1

    @property
    def allowed(self) -> tuple[float, float]:
        return 0.0, 1.0

    def _inside(self, chances: Floats) -> Floats:
        """What a fit puts beyond a bound counts as lying on it."""
        x, (least, most) = self.query.points, self.possible
        settled = (x >= most) if self.sign > 0 else (x < least)
        return np.where((x < least) | (x >= most), settled, chances)

    def of_law(self, law: Law) -> Floats:
        return self._inside((law.cdf if self.sign > 0 else law.sf)(self.query.points))

    def searched(self, law: Law, which: Ints) -> Floats:
        x = self.query.points[which]
        odds = self.sign * (np.log(law.cdf(x)) - np.log(law.sf(x)))
        return np.asarray(np.clip(odds, -LARGEST_LOG_ODDS, LARGEST_LOG_ODDS))

    def from_search(self, ends: Floats) -> Floats:
        return self._inside(expit(np.where(ends > -LARGEST_LOG_ODDS, ends, -np.inf)))

    @cached_property
    def free(self) -> Floats:
        """(3, 2, points): each end, the most that the ranks allow, and `beyond`."""
        if (law := self.any_law) is None:
            return np.zeros((3, 2, len(self.query.points)))
        found = np.array([self._limits(law, x) for x in self.query.points.tolist()]).T
        before, inside = self.recorded_shares
        found[:2] = before + inside * found[:2]
        if self.sign < 0:
            found = found[:, ::-1]
            found[:2] = 1 - found[:2]
        found[:2] = self._inside(found[:2])
        return found

    def _limits(self, law: AnyLaw, x: float) -> list[tuple[float, float, float]]:
        """From the values on either side of x, or else by turning quantiles round."""
        share = float(np.average(law.rows.end <= x, weights=law.rows.weight))
        law, chance = self.independent(law, share), float(ndtr(-self.query.z))
        # The range holds the share of both the rounded and the unrounded values.
        sides = [np.floor(x) + 0.5] * 2 if self.discrete else [x, x + law.step / 2]
        ranks, found = law.ranks, []
        for end, (y, level) in enumerate(zip(sides, (chance, 1 - chance), strict=True)):
            passed = int(ranks.values.searchsorted(y, "right"))
            most = float(end)
            if 0 <= (i := passed - 1 + end) < len(ranks.values):
                most = float(betaincinv(ranks.below[i], ranks.above[i], level))
            # Ties at an extreme do not show that the next value is impossible.
            if ranks.values[0] - law.step / 2 <= y <= ranks.values[-1] + law.step / 2:
                found.append((most, most, 0.0))
            else:
                q = _share_reaching(law, y, level)
                # Only an end that moves outward is rounded to certainty.
                whole = end if abs(q - end) < LEAST_SHARE else q
                found.append((whole, most, law.limit(q, level).beyond))
        return found

    @property
    def beyond(self) -> Floats:
        return np.asarray(self.free[2])

    def own_ends(self, law: AnyLaw, by_families: Floats) -> tuple[Floats, Floats]:
        own, most = OUTWARD * self.free[:2]
        wider = own + self.beyond * np.fmax(by_families - own, 0)
        return np.minimum(own, most), np.minimum(wider, most)


class ChancesAbove(ChancesBelow):
    sign = -1


def _share_reaching(law: AnyLaw, x: float, chance: float) -> float:
    """The largest q for which the limit of the q quantile is at most x."""
    odds, step = 0.0, FURTHEST_LOG_ODDS
    for _ in range(HALVINGS):
        step /= 2
        odds += step if law.limit(expit(odds), chance).value <= x else -step
    return float(expit(odds))
