"""The mean of a sample's law: whole, up to a limit, or beyond a quantile."""

from __future__ import annotations

from functools import cached_property, lru_cache

import numpy as np
from scipy.special import ndtr

from shrinkset.arrays import Floats, Ints
from shrinkset.laws.families.law import quietly
from shrinkset.laws.law import Law
from shrinkset.laws.means import mean_of
from shrinkset.selection.ranges.answers import Answers, Query
from shrinkset.selection.ranges.any_law import AnyLaw
from shrinkset.selection.ranges.drawn_laws import DrawnLaws, unseen
from shrinkset.selection.ranges.extremes import ANY_VALUE
from shrinkset.selection.ranges.profile import OUTWARD
from shrinkset.selection.sets.contest import Contest
from shrinkset.selection.sets.families import FittedFamilies

DETAIL = 20
"""An estimate takes so many times the nodes of a search, or twice that for kinks."""


class MeanQuery(Query):
    def put_to(self, contest: Contest[FittedFamilies]) -> Answers:
        return Means(contest, self)


class TailMeanQuery(Query):
    def put_to(self, contest: Contest[FittedFamilies]) -> Answers:
        return TailMeans(contest, self)


class Means(Answers):
    def _asked(self) -> tuple[Floats, Floats]:
        """The share of the law that each mean leaves out below, and its limit."""
        return np.zeros(len(self.query.points)), self.query.points

    @cached_property
    def _spans(self) -> Floats:
        (shares, limits), stated = self._asked(), self.contest.evidence.board.settings
        top = stated.bounds[1] if stated.bounds else np.inf
        return np.array([shares, np.minimum(limits, top)])

    @property
    def allowed(self) -> tuple[float, float]:
        limits = self._spans[1]
        return min(self.possible[0], limits.min()), min(self.possible[1], limits.max())

    def of_law(self, law: Law) -> Floats:
        detail = DETAIL if self.discrete else 2 * DETAIL if self._rich else 4
        return np.concatenate(
            [self._mean(law, span[:, None], detail) for span in self._spans.T]
        )

    def _mean(self, law: Law, spans: Floats, detail: int) -> Floats:
        least = self.possible[0]
        return mean_of(law, *spans, discrete=self.discrete, detail=detail, least=least)

    @cached_property
    def _rich(self) -> bool:
        return any(fits.family.rich for fits in self.contest.evidence.fits)

    def searched(self, law: Law, which: Ints) -> Floats:
        kinked = self._rich and not self.discrete
        found = self._mean(law, self._spans[:, which], 1 + kinked)
        return np.where(np.isnan(found), ANY_VALUE, found)

    @cached_property
    def _laws(self) -> list[AnyLaw]:
        """One for each mean, unless some values went unrecorded: the order of the
        others says nothing of them."""
        if (law := self.any_law) is None or self.recorded_shares[1] < 1 - 1e-9:
            return []
        return [self.independent(law, share or 0.5) for share in self._spans[0]]

    @cached_property
    @quietly
    def free(self) -> Floats:
        """(3, points): the lower end, the upper end and the middle."""
        found, chance = np.full((3, self._spans.shape[1]), np.nan), ndtr(-self.query.z)
        draw = lru_cache(1)(DrawnLaws.of)
        for own, law, span in zip(found.T, self._laws, self._spans.T, strict=False):
            low, high = draw(law, self.contest.rivals.seed).means(*span)
            middle = (np.median(low) + np.median(high)) / 2
            own[:] = np.quantile(low, chance), np.quantile(high, 1 - chance), middle
        return found

    @cached_property
    @quietly
    def beyond(self) -> Floats:
        shares = list(map(unseen, self._laws, *self._spans))
        return np.zeros((2, self._spans.shape[1])) + (shares or np.nan)

    def own_ends(self, law: AnyLaw, by_families: Floats) -> tuple[Floats, Floats]:
        """Reciprocals are averaged, so a family with no mean cannot take over."""
        own, middle = OUTWARD * self.free[:2], OUTWARD * self.free[2]
        near, far = own - middle, by_families - middle
        wider = middle + 1 / ((1 - self.beyond) / near + self.beyond / far)
        return own, np.where((far > near) & (self.beyond > 0), np.fmax(wider, own), own)


class TailMeans(Means):
    def _asked(self) -> tuple[Floats, Floats]:
        return self.query.points, np.full(len(self.query.points), np.inf)
