"""Questions put to a sample's law: the estimates, and the range of each by itself."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from shrinkset.arrays import Bools, Columns, Floats, Ints
from shrinkset.laws.families import Family
from shrinkset.laws.families.law import quietly
from shrinkset.laws.families.richer import Cured
from shrinkset.laws.law import Law
from shrinkset.numerics.ties import tie_margin
from shrinkset.selection.ranges.any_law import AnyLaw, in_interval
from shrinkset.selection.ranges.profile import (
    HANDICAP,
    OUTWARD,
    Question,
    Span,
    inflated,
    joint_drops,
    profile_spans,
)
from shrinkset.selection.sets.contest import Contest
from shrinkset.selection.sets.families import FittedFamilies

SIDES = ("both", "lower", "upper")
RANKS, TAIL, BOUND = "order statistics", "Pareto tail", "bound"


@dataclass(frozen=True, eq=False)
class Query(ABC):
    points: Floats
    """What each answer is for: a probability, a value or a limit."""
    level: float
    side: str = "both"
    truncated: bool = True
    """Whether a sample whose rows share their truncation limits is cut to them."""
    at: Floats | None = None
    """For a regression: a row of predictors."""

    @property
    def z(self) -> float:
        """How many standard errors each end lies out."""
        chance = (1 - self.level) / (2 if self.side == "both" else 1)
        return float(max(-ndtri(chance), 0.0))

    @abstractmethod
    def put_to(self, contest: Contest[FittedFamilies]) -> Answers:
        """This query, for one sample."""


@dataclass(frozen=True, eq=False)
class Answers(ABC):
    """A query put to one sample. Ends are (2, points), the lower first."""

    contest: Contest[FittedFamilies]
    query: Query

    @abstractmethod
    def searched(self, law: Law, which: Ints) -> Floats:
        """For each law of a batch, a smooth form of the answer with that number."""

    @abstractmethod
    def of_law(self, law: Law) -> Floats:
        """Every answer, for one law."""

    @abstractmethod
    def own_ends(self, law: AnyLaw, by_families: Floats) -> tuple[Floats, Floats]:
        """The ends that hold whatever the law, and those widened beyond the data.

        They are turned outward, as are those of the families.
        """

    @property
    @abstractmethod
    def beyond(self) -> Floats:
        """How far each of the `own_ends` rests on a tail, from 0 to 1."""

    def from_search(self, ends: Floats) -> Floats:
        return ends

    def needless(self, family: Family) -> bool:
        """A richer rival adds nothing to the ranks and the tail but its cost, unless
        it has a share that never fails."""
        return family.rich and Cured.prefix not in family.name

    @property
    def discrete(self) -> bool:
        return self.contest.evidence.board.fits[0].family.discrete

    def law(self, i: int) -> Law:
        return self.contest.evidence.fits[i].at(self.query.at).law().within(self.limits)

    def fitted(self, i: int) -> Floats:
        return np.clip(self.of_law(self.law(i)), *self.allowed) + 0.0

    @property
    def allowed(self) -> tuple[float, float]:
        """The possible answers."""
        return self.possible

    @cached_property
    def limits(self) -> tuple[float, float] | None:
        shared = self.contest.evidence.sample.shared_limits()
        return shared if self.query.truncated else None

    @cached_property
    def possible(self) -> tuple[float, float]:
        return _overlap(self.contest.evidence.bounds, self.limits)

    @cached_property
    def _recordable(self) -> tuple[float, float] | None:
        """The widest truncation limits of any row."""
        low, high = (sample := self.contest.evidence.sample).low, sample.high
        return None if low is None or high is None else (low.min(), high.max())

    @cached_property
    def any_law(self) -> AnyLaw | None:
        """None where the range must rest on the families alone."""
        families, high = self.contest.evidence, self.contest.evidence.sample.high
        cut_unevenly = high is not None and (high < high.max()).any()
        if families.board.settings.named or cut_unevenly or self.query.at is not None:
            return None
        bounds = _overlap(families.bounds, self._recordable)
        best = families.fits[self.contest.best].law()
        found = AnyLaw.of(families.sample, best, bounds)
        return found if found.rows.events.any() else None

    @cached_property
    @quietly
    def recorded_shares(self) -> tuple[float, float]:
        """The best fit's chance below the recordable values, and of them."""
        if self.limits or self._recordable is None:
            return 0.0, 1.0
        law = self.contest.evidence.fits[self.contest.best].law()
        inside = np.exp(law.log_between(*self._recordable))
        return law.below(self._recordable[0]).item(), inside.item()

    def independent(self, law: AnyLaw, q: float) -> AnyLaw:
        """Rows in time order tell less if neighbours fall on one side of a quantile."""
        families = self.contest.evidence
        if not (blocks := families.rivals.block_length):
            return law
        x = families.observed.x
        rarest = min(3 / np.sqrt(x.size), 0.5)
        q = np.clip(q, rarest, 1 - rarest)
        above = x > np.quantile(x, q + tie_margin(q), method="lower")
        z = max(self.query.z, 1.0)
        return law.thinned((z / inflated(z, above.astype(float), blocks)) ** 2)

    @cached_property
    def leans_on_families(self) -> bool:
        """Whether the fits decide where values lie, or how many went unrecorded."""
        unseen = self._recordable is not None and not self.limits
        inexact = in_interval(self.contest.evidence.sample).any()
        return bool(self.any_law is None or unseen or inexact)

    @cached_property
    def question(self) -> Question:
        families, query = self.contest.evidence, self.query
        drops = np.full(len(families.kept), np.nan)
        if self.leans_on_families or self.beyond.any():
            drops = joint_drops(self.contest, query.z, query.level)
        if not self.leans_on_families:
            drops[[self.needless(fits.family) for fits in families.fits]] = np.nan
        # A family that the user did not choose says nothing of impossible values.
        cut = self.limits if families.board.settings.named else self.possible
        return Question(self.contest, drops, cut or (-np.inf, np.inf), query.at)

    def _ends(self, span: Span) -> tuple[Floats, NDArray[np.object_]]:
        """Each end, turned outward, and what sets it."""
        by_families = OUTWARD * self.from_search(span.ends)
        names = np.array(self.contest.rivals.names, dtype=object)[span.rivals]
        if self.any_law is None:
            return by_families, names
        own, ends = self.own_ends(self.any_law, by_families)
        if self.leans_on_families:
            ends = np.fmax(own, by_families)
        return ends, np.where(ends <= own, np.where(self.on_tail, TAIL, RANKS), names)

    @property
    def on_tail(self) -> Bools:
        return self.beyond > 0

    @quietly
    def table(self, span: Span) -> Columns:
        contest, query = self.contest, self.query
        best, (ends, sources) = self.fitted(contest.best), self._ends(span)
        sources[~(ends >= OUTWARD * best)] = contest.rivals.names[contest.best]
        # What the best fit leaves undefined could be anything.
        ends = OUTWARD * np.fmax(ends, np.where(np.isnan(best), np.inf, OUTWARD * best))
        ends, possible = np.clip(ends, *self.allowed) + 0.0, np.c_[self.allowed].T
        sources[np.isfinite(ends) & (ends == possible)] = BOUND
        if query.side != "both":
            unasked = int(query.side == "lower")
            ends[unasked], sources[unasked] = possible[unasked], ""
        members = contest.members(query.level).copy()
        members[contest.best] = True
        weights = contest.weights(members)
        # A family with next to no weight must not make the average infinite.
        slight = weights < weights.max() * np.exp(-(query.z**2) / 2 / HANDICAP)
        held = np.flatnonzero(weights)
        each = np.array([self.fitted(i) for i in held.tolist()])
        shares = weights[held, None] * (np.isfinite(each) | ~slight[held, None])
        average = np.where(shares > 0, shares * each, 0.0).sum(axis=0) / shares.sum(0)
        return {
            "best": best,
            "average": np.clip(average, *ends),
            "lower": ends[0],
            "upper": ends[1],
            "lower_family": sources[0],
            "upper_family": sources[1],
        }


def answer_tables(
    contests: Sequence[Contest[FittedFamilies]], query: Query
) -> list[Columns]:
    """For samples of one batch."""
    samples = [query.put_to(contest) for contest in contests]
    questions = [sample.question for sample in samples]
    spans = profile_spans(questions, samples[0].searched, len(query.points))
    return list(map(Answers.table, samples, spans))


def _overlap(
    bounds: tuple[float, float], limits: tuple[float, float] | None
) -> tuple[float, float]:
    return (max(bounds[0], limits[0]), min(bounds[1], limits[1])) if limits else bounds
