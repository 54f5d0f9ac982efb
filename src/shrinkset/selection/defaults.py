"""Which families a sample is given when the user names none.

The plain families of one kind come first. Only where the best of them fails its test
of fit do richer rivals join them, the simplest first.

They come in rounds, until the best passes, and those that beat all earlier families by
AIC stay: a mass at zero or a cured share; then mixtures, a Pareto tail and a spline;
then categories and heaps, where many values repeat.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.families import FAMILIES, USUAL, Family
from shrinkset.laws.families.base import Support
from shrinkset.laws.families.richer import (
    Categorical,
    Cured,
    Heaped,
    Mixed,
    ParetoTail,
    Spline,
    ZeroInflated,
)
from shrinkset.selection.fitting.fits import Fits
from shrinkset.selection.fitting.maxima import fit_families, refit
from shrinkset.selection.fitting.rounding import FEWEST_REPEATS, exact_values
from shrinkset.selection.fitting.sample import Sample
from shrinkset.selection.fitting.scoreboard import Scoreboard, charge
from shrinkset.selection.fitting.sketch import needs_sketch, sketch_sample
from shrinkset.selection.sets.families import FittedFamilies
from shrinkset.selection.tests.goodness import (
    fine_step,
    goodness_of_fit,
    rough_p_values,
)

KINDS = {
    kind: {name: f for name, f in USUAL.items() if f.discrete == discrete}
    for kind, discrete in (("continuous", False), ("counts", True))
}
REJECTED = 0.05
"""The p-value below which richer rivals are tried, whatever the user's level."""
DOUBTED = 0.25
"""The p-value below which whole numbers are also fitted as the other kind."""
CLEARLY = 1.25
"""A rough p-value so many times a level is above it. In groups of 8 to 200 values of
many kinds, the rough ones near these levels were at most 1.07 times the exact ones."""
CLEAR_LEAD = 4.0
"""In penalised log-likelihood: what the other kind must win by. As small numbers are
mostly counts, measurements need `SMALL_COUNT` / (1 + the median) more."""
SMALL_COUNT = 20
COMMON_ZEROS = 0.03
"""As a share of the rows. One in thirty will do."""
SHORTLIST_BINS = 4_000
FAR_BEHIND = 20.0
"""In log-likelihood: such a rival has a weight below 1e-8."""
LIFETIMES = ("weibull", "lognormal", "loglogistic")
FEWEST_ROWS = 7
"""Distinct ones. Fewer do not settle the five parameters of a mixture."""
WRAPPED = 2
"""So many of the best plain families get a mass at zero."""


class Entry:
    """One sample's row of a scoreboard, with the test of its best family."""

    def __init__(self, board: Scoreboard, row: int, observed: Sample) -> None:
        self.families = FittedFamilies(board, row, observed)
        self.rough_p_value = np.nan

    @cached_property
    def _scores(self) -> Floats:
        board, row = self.families.board, self.families.row
        return np.asarray(np.fmax(board.loglik[row] - board.penalty[row], -np.inf))

    @property
    def score(self) -> float:
        return float(self._scores.max())

    def _fails_at(self, enough: float) -> bool:
        """Whether the best family's p-value is below `enough`."""
        own, settings = self.families, self.families.board.settings
        if self.score == -np.inf:
            return True
        if self.rough_p_value > CLEARLY * enough:
            return False
        fits = own.board.fits[self._scores.argmax()].take(
            slice(own.row, own.row + 1), own.sample
        )
        options = settings.block_length, settings.seed, enough
        return goodness_of_fit(fits, own.rows, *options).p_value < enough

    @cached_property
    def rejected(self) -> bool:
        return self._fails_at(REJECTED)

    @property
    def counts(self) -> bool:
        return self.families.board.fits[0].family.discrete

    @cached_property
    def lead(self) -> float:
        """What whole numbers must gain as the other kind, to be taken as that."""
        if not self.counts:
            return CLEAR_LEAD
        sample = self.families.sample
        median = sample.ranked(sample.total[:, None] // 2).item()
        return float(CLEAR_LEAD + SMALL_COUNT / (1 + median))

    @property
    def doubted(self) -> bool:
        """Whether the other kind is worth fitting."""
        _, counts = exact_values(self.families.sample)
        # No law gives the sample a higher probability than its own frequencies do.
        room = counts @ np.log(counts / counts.sum()) - _chance(self)
        sample = self.families.sample
        unlike = sample.low is not None or sample.place is not None
        return (unlike or room > self.lead) and self._fails_at(DOUBTED)

    @cached_property
    def enriched(self) -> Entry:
        """With the richer rivals that beat every plain family, until one passes."""
        return self._with(_rounds)

    @cached_property
    def completed(self) -> Entry:
        """The same, and as a last resort with masses at the values that repeat."""
        return self.enriched._with(_last_resorts)

    def _with(
        self, rounds: Callable[[Sample, dict[str, Fits]], Iterator[Sequence[Family]]]
    ) -> Entry:
        if self.families.sample.place is not None or not self.rejected:
            return self
        own, entry = self.families, self
        board, rows = own.board, slice(own.row, own.row + 1)
        fits = {
            name: fit.take(rows, own.sample)
            for name, fit in zip(board.names, board.fits, strict=True)
        }
        to_beat = max(map(_akaike, fits.values()))
        for rivals in rounds(own.sample, fits):
            named = _shortlist({f.name: f for f in rivals}, own.sample, fits)
            found = fit_families(named, own.sample, fits.values())
            if found := {k: f for k, f in found.items() if _akaike(f) > to_beat}:
                fits |= found
                entry = Entry(charge(fits, board.settings), 0, own.observed)
                if not entry.rejected:
                    break
        return entry


def screen(entries: Sequence[Entry]) -> None:
    """Spare most of a board's rows a test of their own, by a rough one of them all."""
    board = entries[0].families.board
    if len(entries) == 1 or board.settings.block_length or board.sample.low is not None:
        return
    scores = np.fmax(board.loglik - board.penalty, -np.inf)
    leaders = np.where(board.any_kept, scores.argmax(axis=1), -1)
    for j in set(leaders.tolist()) - {-1}:
        fits = board.fits[j].take(rows := np.flatnonzero(leaders == j))
        own, discrete = [entries[row] for row in rows.tolist()], fits.family.discrete
        steps = [fine_step(e.families.sample, discrete=discrete) for e in own]
        for entry, p in zip(own, rough_p_values(fits, np.array(steps)), strict=True):
            entry.rough_p_value = p


def _shortlist(
    rivals: dict[str, Family], sample: Sample, fits: dict[str, Fits]
) -> dict[str, Family]:
    """In a large sample, those that come near the best on a sketch of it."""
    if not needs_sketch(sample.x.shape[1], SHORTLIST_BINS):
        return rivals
    rough = sketch_sample(sample, SHORTLIST_BINS)
    scores = {k: _akaike(fit) for k, fit in fit_families(rivals, rough).items()}
    leader = _akaike(refit(max(fits.values(), key=_akaike), rough))
    least = max([leader, *(score - FAR_BEHIND for score in scores.values())])
    return {name: rivals[name] for name, score in scores.items() if score > least - 1}


def _akaike(fits: Fits) -> float:
    return float(np.fmax(fits.loglik[0] - fits.family.size, -np.inf))


def _rounds(sample: Sample, fits: dict[str, Fits]) -> Iterator[Sequence[Family]]:
    """The rivals of each round. `fits` gains each round's before the next."""
    values, _ = exact_values(sample)
    varied = sample.x.shape[1] >= FEWEST_ROWS
    zeros, signed = 0 in values, bool(sample.outside(Support.NON_NEGATIVE).any())
    if "poisson" in fits:
        plain = [FAMILIES["poisson"], FAMILIES["negative_binomial"]]
        yield list(map(ZeroInflated, plain)) if zeros else []
        # A mixture only adds spread, of which a fit at the Poisson limit wants less.
        if varied and not fits["negative_binomial"].at_limit[0]:
            yield list(map(Mixed, plain))
        return
    leaders = _leaders(fits)
    if zeros:
        top = sample.x if sample.upper is None else sample.upper
        rest = sample.counts * ((sample.x != 0) | (top != 0))
        leaders = _leaders(fit_families(KINDS["continuous"], sample.reweighted(rest)))
        yield list(map(ZeroInflated, leaders[:WRAPPED]))
    if sample.upper is not None and np.isposinf(sample.upper).any() and not signed:
        cured = [Cured(FAMILIES[name]) for name in LIFETIMES]
        yield list(map(ZeroInflated, cured)) if zeros else cured
    humps = ["normal"] if signed else ["normal", "lognormal"]
    rivals = [*(Mixed(FAMILIES[name]) for name in humps), *map(ParetoTail, leaders[:1])]
    rivals = [*rivals, Spline()] if varied else [Spline()]
    # Among values of both signs, zero is special only if a mass there has helped.
    piled = zeros and (not signed or _ranked(fits)[0].rich)
    yield list(map(ZeroInflated, rivals)) if piled else rivals


def _last_resorts(sample: Sample, fits: dict[str, Fits]) -> Iterator[Sequence[Family]]:
    _, counts = exact_values(sample)
    if counts.sum() - len(counts) >= FEWEST_REPEATS or len(counts) == 2:
        discrete = next(iter(fits.values())).family.discrete
        yield [Categorical(discrete=discrete)]
        yield [Heaped(FAMILIES["negative_binomial"] if discrete else Spline())]


def _ranked(fits: dict[str, Fits]) -> list[Family]:
    ranked = sorted(fits.values(), key=_akaike, reverse=True)
    return [fit.family for fit in ranked if np.isfinite(fit.loglik[0])]


def _leaders(fits: dict[str, Fits]) -> list[Family]:
    return [family for family in _ranked(fits) if family.smooth]


class KindChoice(NamedTuple):
    """What whole numbers were taken to be."""

    counts: bool
    overturned: bool = False
    """Whether the likelihood went against the look of the values."""


def look_like_counts(sample: Sample) -> bool:
    """Whether whole numbers are mostly small or repeats, which settles a close call."""
    values, counts = exact_values(sample)
    half = counts.sum() / 2
    return bool(counts[values <= SMALL_COUNT].sum() >= half or len(values) <= half)


def are_censored_counts(sample: Sample) -> bool:
    """Censored whole numbers are mostly lifetimes, unless zeros are common."""
    values, counts = exact_values(sample)
    return bool(counts[values == 0].sum() >= COMMON_ZEROS * sample.total[0])


def overturns(other: Entry, presumed: Entry) -> bool:
    """Whether whole numbers are clearly likelier as the other kind."""
    lead = presumed.lead
    if presumed.enriched.rejected or _chance(other) > _chance(presumed) + lead:
        if presumed.enriched.rejected and other.enriched.rejected:
            other, presumed = other.completed, presumed.completed
            return _chance(other) > _chance(presumed) + lead
        other = other.enriched
    return _chance(other) > _chance(presumed.enriched) + lead


def _chance(entry: Entry) -> float:
    """The best score as a probability: for measurements, that of their cells."""
    own = entry.families
    if entry.counts:
        return entry.score
    gaps = np.diff(exact_values(own.sample)[0])
    step = np.gcd.reduce(gaps[gaps < 2.0**62].astype(np.int64))
    return float(entry.score + own.sample.total[0] * np.log(max(step, 1)))
