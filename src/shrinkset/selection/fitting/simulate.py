"""New samples from a fit, truncated and censored as the observed one was."""

from dataclasses import replace

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.laws.families.law import FamilyLaw
from shrinkset.selection.fitting.fits import Fits
from shrinkset.selection.fitting.rounding import to_grid
from shrinkset.selection.fitting.sample import Sample


def one_row_each(sample: Sample, most: int) -> Sample:
    """A row for each observation, or for `most` of them evenly spaced."""
    total = float(sample.total[0])
    count = min(round(total), most)
    upto = sample.counts[0].cumsum()
    rows = upto.searchsorted((np.arange(count) + 0.5) * total / count)
    return replace(sample.part(rows), weights=None)


def simulate_like(
    fits: Fits, design: Sample, count: int, rng: np.random.Generator
) -> Sample:
    """Samples from a fit, with the truncation and the censoring of `design`.

    The design has no weights: see `one_row_each`.
    """
    shape, law = (count, design.x.shape[1]), fits.law_of(design)
    if design.low is None or design.high is None:
        x = law.draw(rng, shape[0] * shape[1] // len(law)).reshape(shape)
    else:
        x = law.within((design.low, design.high)).quantile(rng.random(shape))
    upper = None
    if design.upper is not None:
        x, upper = _censor(law, design.x, design.upper, x, rng)
        if design.low is not None and design.high is not None:
            x, upper = np.maximum(x, design.low), np.minimum(upper, design.high)
    if design.step is not None:
        exact = x == (x if upper is None else upper)
        x = np.where(exact, to_grid(x, design), x)
        upper = None if upper is None else np.where(exact, x, upper)
    return replace(design.repeated(count), x=x, upper=upper).sorted()


def _censor(
    law: FamilyLaw, lower: Floats, upper: Floats, x: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Observe each new value as the observed row nearest to it was observed.

    The data do not say how censoring came about. But once each censored row has a
    value drawn for it, they show how a value of any size tends to be recorded.
    """
    hidden = np.flatnonzero(upper[0] > lower[0])
    values = np.repeat(lower, len(x), axis=0)
    own = law.take(hidden) if len(law) > 1 else law
    within = own.within((lower[:, hidden], upper[:, hidden]))
    if len(hidden):
        values[:, hidden] = within.quantile(rng.random((len(x), len(hidden))))
    places = x
    if law.family.discrete:
        values, places = values + rng.random(x.shape), x + rng.random(x.shape)
    elif np.isinf(values).any():
        # Units that never fail are all alike, so each takes a donor among them by lot.
        values, places = (
            np.where(a == np.inf, 1e300 * (1 + rng.random(x.shape)), a)
            for a in (values, x)
        )
    donors = np.empty((2, *x.shape), dtype=np.intp)
    for b, order in enumerate(values.argsort(axis=1)):
        ordered = values[b, order]
        nearest = np.searchsorted((ordered[1:] + ordered[:-1]) / 2, places[b])
        beyond = nearest + np.where(places[b] > ordered[nearest], 1, -1)
        donors[:, b] = order.take([nearest, beyond], mode="clip")
    low, high = lower[0, donors], upper[0, donors]
    suits = (low == high) | ((low <= x) & (x <= high))
    second = suits[1] & ~suits[0]
    low, high = np.where(second, low[1], low[0]), np.where(second, high[1], high[0])
    # Where neither neighbour's interval holds the value, a rounding grid goes on.
    width = high - low + law.family.discrete
    regular = (high > low) & np.isfinite(width) & ~suits.any(axis=0)
    shift = np.zeros(x.shape)
    shift[regular] = (x - low)[regular] // width[regular] * width[regular]
    low, high = low + shift, high + shift
    covered = (low <= x) & (x <= high)
    # With no such donor, it is seen to outlast the longest time on record.
    never = (x == np.inf) & ~covered
    low, high = np.where(never, lower.max(), low), np.where(never, np.inf, high)
    covered |= never
    return np.where(covered, low, x), np.where(covered, high, x)
