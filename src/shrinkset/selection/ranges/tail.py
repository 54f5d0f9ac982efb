"""What lies beyond the largest value: a generalised Pareto tail, with its doubt.

With rate = shape / scale, log(1 + rate × excess) / rate is exponential with mean
`scale` (Zhang and Stephens 2009). So the posterior needs one pass over the data for
each rate of a grid, and right censoring and late entry only change a sum.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtr

from shrinkset.arrays import Floats
from shrinkset.laws.families.special import expm1_ratio, log1p_ratio
from shrinkset.numerics.ties import tie_margin
from shrinkset.selection.ranges.ranks import Lifetimes, RankedValues


class ShapePrior(NamedTuple):
    """A logistic law, whose tails give way to a few hundred values."""

    centre: float
    width: float

    def logpdf(self, shape: Floats) -> Floats:
        z = (shape - self.centre) / (2 * self.width)
        return np.asarray(-2 * np.logaddexp(z, -z))


OPEN_END = ShapePrior(0.05, 0.14)
BOUNDED_END = ShapePrior(-0.15, 0.08)
"""Toward a bound a power law, which is shape 0, is about as heavy as tails get. With
these priors a 97.5% limit beyond the data held in about that share of samples of 10 to
300 from the columns of benchmarks/fit_populations.py."""
TAIL_VALUES = 3.0
"""The tail is so many times the root of the number of values, up to `MOST_SHARE`."""
MOST_SHARE = 2 / 3
RATES = 48
SCALE_NODES = np.linspace(-3.5, 5.5, 19)
SHARE_NODES = np.linspace(-3.2, 3.2, 9)
NEGLIGIBLE = 14.0
"""A fall in log weight."""


@dataclass(frozen=True, eq=False)
class TailPosterior:
    """Weighted tails above `threshold`, on the scale of `_working`."""

    bound: float
    threshold: float
    last: float
    shape: Floats
    scale: Floats
    share: Floats
    """The chance of a value above the threshold."""
    weight: Floats

    def limit(self, q: float, chance: float) -> float:
        """What the q quantile exceeds with this chance, if it is past the last."""
        rise = self.scale * expm1_ratio(self.shape, np.log(self.share / (1 - q)))
        x = self.threshold + rise.ravel()
        order = np.flatnonzero(x > self.last)
        order = order[np.argsort(-x[order])]
        weight = self.weight.ravel()[order]
        beyond = np.append(weight.cumsum() - weight / 2, weight.sum())
        found = np.interp(chance * beyond[-1], beyond, np.append(x[order], self.last))
        return float(self.bound - np.exp(-found) if self.bound < np.inf else found)

    def draw(self, rng: np.random.Generator, count: int, depths: Floats) -> Floats:
        """Tails (count, depths): values with exp(-depth) of the last one's chance."""
        upto = self.weight.sum(axis=1).cumsum()
        evenly = (rng.permutation(count) + 0.5) / count
        chosen = upto.searchsorted(evenly * upto[-1])
        shape = self.shape[chosen]
        scale = np.maximum(self.scale[chosen] + shape * (self.last - self.threshold), 0)
        x = self.last + scale * expm1_ratio(shape, depths)
        return np.asarray(self.bound - np.exp(-x) if self.bound < np.inf else x)


def _working(x: Floats, bound: float) -> Floats:
    """Toward a bound, the log of the distance left, so that it is never passed."""
    return np.asarray(-np.log(bound - x)) if bound < np.inf else x


@np.errstate(all="ignore")
def fit_tail(
    ranks: RankedValues, bound: float, rows: Lifetimes | None
) -> TailPosterior | None:
    """None if the values end on the bound, or are too few. `rows` give censoring."""
    values, total = _working(ranks.values, bound), ranks.events.sum()
    body = 1 - min(TAIL_VALUES / np.sqrt(total), MOST_SHARE)
    start = min(
        ranks.events.cumsum().searchsorted(total * (body - tie_margin(body))),
        values.searchsorted(values[-1]) - 1,
    )
    start = values.searchsorted(values[start], "right") - 1
    if not values[start] < values[-1] < np.inf:
        return None
    excess, events = values[start + 1 :] - values[start], ranks.events[start + 1 :]
    spans, signs = excess, events
    if rows is not None:
        spans, signs = rows.end, rows.weight
        if rows.entry is not None:
            spans, signs = np.r_[spans, rows.entry], np.r_[signs, -signs]
        spans = _working(spans, bound) - values[start]
        spans, signs = spans[spans > 0], signs[spans > 0]
    unit, count = spans.max(), events.sum()
    # Far from a bound, the log of the distance to it is just another linear scale.
    near = -np.expm1(-excess[-1]) if bound < np.inf else 0.0
    prior = ShapePrior(*np.average([OPEN_END, BOUNDED_END], 0, [1 - near, near]))
    excess, spans = excess / unit, spans / unit

    def posterior(places: Floats) -> tuple[Floats, Floats, Floats]:
        rate = np.expm1(places)[:, None]
        mean = (log1p_ratio(rate, spans) @ signs)[:, None] / count
        log_ratio = SCALE_NODES / np.sqrt(count)
        scale = mean * np.exp(log_ratio)
        logs = (
            (places - np.log1p(rate * excess) @ events)[:, None]
            - (count - 1) * np.log(scale)
            - count * np.exp(-log_ratio)
            + prior.logpdf(rate * scale)
        )
        return rate * scale, scale, np.fmax(logs, -np.inf)

    # `places` is log(1 + rate). Each pass closes in on where its weight lies.
    places = np.linspace(-12.0, 40.0, RATES)
    for _ in range(2):
        heights = posterior(places)[2].max(axis=1)
        first, last = np.flatnonzero(heights >= heights.max() - NEGLIGIBLE)[[0, -1]]
        first, last = places.take([first - 1, last + 1], mode="clip")
        places = np.linspace(first, last, RATES)
    shape, scale, logs = posterior(places)
    if not np.isfinite(logs.max()):
        return None
    kept = logs > logs.max() - NEGLIGIBLE
    return TailPosterior(
        bound,
        float(values[start]),
        float(values[-1]),
        shape[kept, None],
        unit * scale[kept, None],
        betaincinv(ranks.above[start], ranks.below[start], ndtr(SHARE_NODES)),
        np.exp(logs[kept, None] - logs.max() - SHARE_NODES**2 / 2),
    )
