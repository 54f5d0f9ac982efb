"""Quantiles of a sample's law: their estimates, and the range of each by itself."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from shrinkset.arrays import Columns, Floats, Ints
from shrinkset.laws.families.law import quietly
from shrinkset.laws.law import Law
from shrinkset.selection.ranges.any_law import AnyLaw, in_interval
from shrinkset.selection.ranges.profile import (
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
INNER_SHARE = 0.5
"""Of the way from the tail's limit to the families', for the end nearer the data. Each
alone missed in about 2.5% of censored samples, and the wider of the two in under 1%."""


@dataclass(frozen=True, eq=False)
class QuantileQuery:
    levels: Floats
    level: float
    side: str = "both"
    truncated: bool = True
    """Whether a sample whose rows share their truncation limits is cut to them."""

    def same_as(self, other: QuantileQuery) -> bool:
        return all(map(np.array_equal, astuple(self), astuple(other)))

    @property
    def z(self) -> float:
        """How many standard errors each end lies out."""
        chance = (1 - self.level) / (2 if self.side == "both" else 1)
        return float(max(-ndtri(chance), 0.0))


@dataclass(frozen=True, eq=False)
class SampleQuantiles:
    """A query put to one sample. Ends are (2, quantiles), the lower first."""

    contest: Contest[FittedFamilies]
    query: QuantileQuery

    @cached_property
    def limits(self) -> tuple[float, float] | None:
        shared = self.contest.evidence.sample.shared_limits()
        return shared if self.query.truncated else None

    @cached_property
    def possible(self) -> tuple[float, float]:
        return _overlap(self.contest.evidence.bounds, self.limits)

    def fitted(self, i: int) -> Floats:
        law = self.contest.evidence.fits[i].law().within(self.limits)
        return np.clip(law.quantile(self.query.levels), *self.possible) + 0.0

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
        if families.board.settings.named or cut_unevenly:
            return None
        bounds = _overlap(families.bounds, self._recordable)
        best = families.fits[self.contest.best].law()
        found = AnyLaw.of(families.sample, best, bounds)
        return found if len(found.ranks.values) else None

    @cached_property
    @quietly
    def _among_recorded(self) -> Floats:
        """Each probability, as a share of the values that could have been recorded."""
        if self.limits or self._recordable is None:
            return self.query.levels
        law = self.contest.evidence.fits[self.contest.best].law()
        inside = np.exp(law.log_between(*self._recordable))
        return np.asarray((self.query.levels - law.below(self._recordable[0])) / inside)

    @cached_property
    def free(self) -> Floats:
        """Each end's `Limit` as (3, 2, quantiles); NaN where it has none."""
        found = np.full((len(self.query.levels), 2, 3), np.nan)
        for own, q in zip(found, self._among_recorded.tolist(), strict=True):
            if self.any_law is not None and 0 < q < 1:
                law, chance = self._independent(self.any_law, q), ndtr(-self.query.z)
                own[:] = law.limit(q, 1 - chance), law.limit(q, chance)
        return found.T

    def _independent(self, law: AnyLaw, q: float) -> AnyLaw:
        """Rows in time order tell less if neighbours fall on one side of a quantile."""
        families = self.contest.evidence
        if not (blocks := families.rivals.block_length):
            return law
        x = families.observed.x
        rarest = min(3 / np.sqrt(x.size), 0.5)
        above = x > np.quantile(x, np.clip(q, rarest, 1 - rarest))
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
        if self.leans_on_families or self.free[2].any():
            drops = joint_drops(self.contest, query.z, query.level)
        if not self.leans_on_families:
            # A richer rival adds nothing to the ranks and the tail but its cost.
            drops[[fits.family.rich for fits in families.fits]] = np.nan
        # A family that the user did not choose says nothing of impossible values.
        cut = self.limits if families.board.settings.named else self.possible
        return Question(self.contest, drops, cut or (-np.inf, np.inf))

    @quietly
    def _ends(self, span: Span) -> tuple[Floats, NDArray[np.object_]]:
        """Each end, turned outward, and what sets it."""
        discrete = self.contest.evidence.fits[0].family.discrete
        by_families = OUTWARD * (np.ceil(span.ends) if discrete else span.ends)
        names = np.array(self.contest.rivals.names, dtype=object)[span.rivals]
        if self.any_law is None:
            return by_families, names
        value, edge, beyond = self.free
        whole = np.round(value) if discrete else self.any_law.recorded(value)
        own = OUTWARD * whole if discrete else np.maximum(*OUTWARD * [value, whole])
        if self.leans_on_families:
            ends = np.fmax(own, by_families)
        else:
            ends = _widen(own, by_families, OUTWARD * edge, beyond)
            ends = np.ceil(ends) if discrete else ends
        source = np.where(value == edge, RANKS, TAIL)
        return ends, np.where(ends <= own, source, names)

    @quietly
    def table(self, span: Span) -> Columns:
        contest, query = self.contest, self.query
        best, (ends, sources) = self.fitted(contest.best), self._ends(span)
        sources[~(ends >= OUTWARD * best)] = contest.rivals.names[contest.best]
        ends = OUTWARD * np.fmax(ends, OUTWARD * best)
        ends, possible = np.clip(ends, *self.possible) + 0.0, np.c_[self.possible].T
        sources[np.isfinite(ends) & (ends == possible)] = BOUND
        if query.side != "both":
            unasked = int(query.side == "lower")
            ends[unasked], sources[unasked] = possible[unasked], ""
        members = contest.members(query.level).copy()
        members[contest.best] = True
        weights = contest.weights(members)
        average = sum(
            weights[i] * self.fitted(i) for i in np.flatnonzero(weights).tolist()
        )
        return {
            "q": query.levels,
            "best": best,
            "average": np.clip(average, *ends),
            "lower": ends[0],
            "upper": ends[1],
            "lower_family": sources[0],
            "upper_family": sources[1],
        }


def quantile_tables(
    contests: Sequence[Contest[FittedFamilies]], query: QuantileQuery
) -> list[Columns]:
    """For samples of one batch."""
    discrete = contests[0].evidence.board.fits[0].family.discrete

    def quantiles(law: Law, which: Ints) -> Floats:
        x = law.quantile(q := query.levels[which])
        if not discrete:
            return x
        # Steps have no slope to climb: interpolate, and round up at the end.
        fraction = (law.cdf(x) - q) / law.mass(x)
        return x - np.clip(np.nan_to_num(fraction), 0, 1 - 1e-9)

    samples = [SampleQuantiles(contest, query) for contest in contests]
    questions = [sample.question for sample in samples]
    spans = profile_spans(questions, quantiles, len(query.levels))
    return list(map(SampleQuantiles.table, samples, spans))


def _widen(own: Floats, by_families: Floats, edge: Floats, beyond: Floats) -> Floats:
    """Move ends beyond the data toward those of the families. All are turned outward.

    The share of the way starts from nothing, so that an end leaves the data smoothly.
    The families cannot bring an end back past an observed value.
    """
    inner = own < edge
    reach = np.where(inner, np.minimum(by_families, edge), by_families)
    share = beyond * np.where(inner, INNER_SHARE, 1.0)
    return np.where((beyond > 0) & (reach > own), own + share * (reach - own), own)


def _overlap(
    bounds: tuple[float, float], limits: tuple[float, float] | None
) -> tuple[float, float]:
    return (max(bounds[0], limits[0]), min(bounds[1], limits[1])) if limits else bounds
