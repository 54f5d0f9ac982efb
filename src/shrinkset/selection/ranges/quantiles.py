"""Quantiles of fitted laws, truncated or not, and their range over a region."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from shrinkset.arrays import Bools, Columns, Floats, Ints
from shrinkset.laws.families.base import Support
from shrinkset.laws.families.law import quietly
from shrinkset.selection.ranges.contour import Contour
from shrinkset.selection.ranges.extremes import extremes
from shrinkset.selection.ranges.regions import region_drop
from shrinkset.selection.sets.contest import Contest
from shrinkset.selection.sets.families import FittedFamilies


@quietly
def quantile_span(contour: Contour, levels: Floats, *, truncated: bool) -> Floats:
    """The lowest and highest value of each quantile over each region, (batch, 2, q).

    With `truncated`, a sample whose rows share their limits is cut to them.
    """
    family, sample = contour.fits.family, contour.fits.sample
    limits = np.tile([[-np.inf], [np.inf]], (len(contour.drop), 1, 1))
    if truncated := truncated and sample.low is not None:
        for row, own in enumerate(limits):
            own[:, 0] = sample.take(slice(row, row + 1)).shared_limits() or own[:, 0]

    def quantiles(theta: Floats, owners: Ints, which: Ints) -> Floats:
        cut = (limits[owners, 0, 0], limits[owners, 1, 0]) if truncated else None
        law, q = contour.fits.law(theta, owners).within(cut), levels[which]
        x = law.quantile(q)
        if family.discrete:
            # Steps have no slope to climb: interpolate, and round up at the end.
            fraction = (law.cdf(x) - q) / law.mass(x)
            x = x - np.clip(np.nan_to_num(fraction), 0, 1 - 1e-9)
        return x

    span = extremes(contour, quantiles, len(levels))
    least = np.maximum(limits[:, :1], -np.inf if family.support is Support.REAL else 0)
    span = np.clip(np.ceil(span) if family.discrete else span, least, limits[:, 1:])
    return span + 0.0


def ranged(contest: Contest[FittedFamilies], level: float) -> Bools:
    """The families that a quantile's range is taken over."""
    kept = contest.members(level).copy()
    kept[contest.best] = True
    return kept


def fitted_quantiles(
    families: FittedFamilies, i: int, levels: Floats, *, truncated: bool
) -> Floats:
    limits = families.sample.shared_limits() if truncated else None
    return families.fits[i].law().within(limits).quantile(levels)


def quantile_tables(
    contests: Sequence[Contest[FittedFamilies]],
    levels: Floats,
    level: float,
    *,
    truncated: bool = True,
) -> list[Columns]:
    """For samples of one batch, whose regions are searched at once."""
    board = contests[0].evidence.board
    drops = np.full((len(contests), len(board.fits)), np.nan)
    for own, contest in zip(drops, contests, strict=True):
        for i in np.flatnonzero(ranged(contest, level)).tolist():
            own[contest.evidence.kept[i]] = region_drop(contest, i, level)
    rows = np.array([contest.evidence.row for contest in contests])
    spans = np.full((*drops.shape, 2, len(levels)), np.nan)
    for j, fits in enumerate(board.fits):
        if len(some := np.flatnonzero(~np.isnan(drops[:, j]))):
            whole = len(some) == len(fits.theta)
            contour = Contour(fits if whole else fits.take(rows[some]), drops[some, j])
            spans[some, j] = quantile_span(contour, levels, truncated=truncated)

    def table(contest: Contest[FittedFamilies], spans: Floats) -> Columns:
        families, kept = contest.evidence, ranged(contest, level)
        members = np.flatnonzero(kept).tolist()
        fitted = np.array(
            [
                fitted_quantiles(families, i, levels, truncated=truncated)
                for i in members
            ]
        )
        spans = spans[families.kept[members]]
        lower, upper = np.fmin(spans[:, 0], fitted), np.fmax(spans[:, 1], fitted)
        names = np.array(contest.rivals.names, dtype=object)[members]
        weights = contest.weights(kept)[members]
        return {
            "q": levels,
            "best": fitted[members.index(contest.best)],
            "average": weights[weights > 0] @ fitted[weights > 0],
            "lower": lower.min(axis=0),
            "upper": upper.max(axis=0),
            "lower_family": names[lower.argmin(axis=0)],
            "upper_family": names[upper.argmax(axis=0)],
        }

    return list(map(table, contests, spans))
