"""The range of any function of a law, as far as the fitted families allow.

With one family it is the profile-likelihood interval. With more, each family's region
shrinks as its score falls behind the best one's, and the range spans them all.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import ndtr, stdtrit

from shrinkset.arrays import Floats, Ints
from shrinkset.laws.families.base import Support
from shrinkset.laws.families.law import quietly
from shrinkset.laws.families.regressed import Regressed
from shrinkset.laws.law import Law
from shrinkset.numerics.spread import covariance_of_sums, independent_rows, whiten
from shrinkset.selection.fitting.fits import Fits
from shrinkset.selection.ranges.contour import Contour
from shrinkset.selection.ranges.extremes import extremes
from shrinkset.selection.sets.contest import Contest
from shrinkset.selection.sets.families import FittedFamilies

LawFunctions: TypeAlias = Callable[[Law, Ints], Floats]
"""`functions(law, which)`: for each law of a batch, the function with that number."""

OUTWARD = np.array([[-1.0], [1.0]])
"""Turns the lower and the upper ends into values of which the greater is the wider."""
HANDICAP = 0.75
"""The share of its gap in score that a family's region pays, since the gap is noisy.
With all plain families named, the 0.99 range covered 0.94 at 1 and 0.955 at 0.75."""
OPEN_HANDICAP = 0.5
"""The same where no family was named. A heavy tail often leaves no trace in a small
sample: at 0.75 the range covered 0.81 for 30 truncated Cauchy values."""


class Question(NamedTuple):
    """What is asked of one sample's families."""

    contest: Contest[FittedFamilies]
    drops: Floats
    """How far below its own maximum each rival's mean log-likelihood may fall. NaN
    for one that takes no part."""
    limits: tuple[float, float]
    """The laws are those of the values between these."""
    at: Floats | None = None
    """For a regression, which has a batch to itself: a row of predictors."""


class Span(NamedTuple):
    """The lower and the upper end of each function, (2, count)."""

    ends: Floats
    rivals: Ints


def profile_drop(families: FittedFamilies, i: int, z: float, gap: float = 0) -> float:
    """The fall in mean log-likelihood for `z` standard errors; NaN if below 0."""
    rivals = families.rivals
    if blocks := rivals.block_length:
        scores = families.fits[i].scores(families.rows)[:, 0]
        z = inflated(z, scores, blocks)
    handicap = HANDICAP if families.board.settings.named else OPEN_HANDICAP
    fall = _cut_off(families.fits[i], z) / 2 - handicap * gap
    return fall / rivals.n if fall >= 0 else np.nan


def _cut_off(fits: Fits, z: float) -> float:
    """z², or where coefficients flatter a spread, what is exact for normal errors."""
    family, sample = fits.family, fits.sample
    if not isinstance(family, Regressed) or family.family.size < 2:
        return z * z
    open_ended = 0 if sample.upper is None else np.isinf(sample.upper - sample.x)
    n = float((sample.counts * (1 - open_ended / 2)).sum())
    freedom = max(n - family.size, 1.0)
    t = stdtrit(freedom, float(ndtr(z)))
    if family.discrete:
        # The coefficients also bias the spread, by about so many standard errors. Among
        # measurements, rivals with heavier tails make up for that; counts have none.
        t += family.count / np.sqrt(2 * freedom)
    return float((freedom + family.size) * np.log1p(t * t / freedom))


def inflated(z: float, terms: Floats, block_length: int) -> float:
    """`z`, times the most that dependence widens any sum of `terms`, (k, rows)."""
    plain = covariance_of_sums(terms)
    white = whiten(terms, plain)
    ratios = np.linalg.eigvalsh(covariance_of_sums(white, None, block_length))
    freedom = independent_rows(terms.shape[1], block_length) - 1
    return float(stdtrit(freedom, float(ndtr(z))) * np.sqrt(ratios.max(initial=1.0)))


def joint_drops(contest: Contest[FittedFamilies], z: float, level: float) -> Floats:
    """For each rival. One outside the set, or with next to no weight, gets NaN."""
    score = contest.admission.score
    gaps = np.maximum(score[contest.best] - score, 0) * contest.rivals.n
    members, drops = contest.members(level), np.full(len(score), np.nan)
    for i in np.flatnonzero(members | (gaps == 0)).tolist():
        drops[i] = profile_drop(contest.evidence, i, z, gaps[i])
    return drops


def profile_spans(
    questions: Sequence[Question], functions: LawFunctions, count: int
) -> list[Span]:
    """For samples of one batch, whose regions are searched at once."""
    board = questions[0].contest.evidence.board
    rows = np.array([own.contest.evidence.row for own in questions])
    limits = np.array([own.limits for own in questions])
    drops = np.full((len(questions), len(board.fits)), np.nan)
    for row, own in zip(drops, questions, strict=True):
        row[own.contest.evidence.kept] = own.drops
    spans = np.full((*drops.shape, 2, count), np.nan)
    for j, fits in enumerate(board.fits):
        if len(some := np.flatnonzero(~np.isnan(drops[:, j]))):
            own_fits = fits if len(some) == len(fits.theta) else fits.take(rows[some])
            family = (own_fits := own_fits.at(questions[0].at)).family
            levers = family.levers() if isinstance(family, Regressed) else None
            contour = Contour(own_fits, drops[some, j], levers)
            spans[some, j] = _search(contour, limits[some], functions, count)
    return [
        _join(span[own.contest.evidence.kept], own.drops)
        for own, span in zip(questions, spans, strict=True)
    ]


@quietly
def _join(spans: Floats, drops: Floats) -> Span:
    """A region that is about to vanish fades out, so that the range does not jump."""
    outward, size = OUTWARD * spans, np.nan_to_num(drops, nan=-1.0)
    leader = outward[size.argmax()]
    share = 2 * np.sqrt(size / size.max())[:, None, None]
    faded = np.where(share < 1, leader + share * (outward - leader), outward)
    faded = np.fmax(faded, -np.inf)
    return Span(OUTWARD * faded.max(axis=0), faded.argmax(axis=0))


def _search(
    contour: Contour, limits: Floats, functions: LawFunctions, count: int
) -> Floats:
    fits = contour.fits
    cut = _cuts(fits, limits)

    def of_members(theta: Floats, owners: Ints, which: Ints) -> Floats:
        own = (limits[owners, 0], limits[owners, 1]) if cut else None
        return functions(fits.law(theta, owners).within(own), which)

    return extremes(contour, of_members, count)


def _cuts(fits: Fits, limits: Floats) -> bool:
    least = -np.inf if fits.family.support is Support.REAL else 0.0
    return bool((limits[:, 0] > least).any() or (limits[:, 1] < np.inf).any())
