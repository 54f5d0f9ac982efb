"""Cox's test of two fitted families, by parametric bootstrap."""

from __future__ import annotations

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.errors import InputError
from shrinkset.report.progress import progress
from shrinkset.selection.fits import Fits
from shrinkset.selection.pairwise import CoxSide, cox_from_draws
from shrinkset.selection.quantiles import quantile_between
from shrinkset.selection.sample import Sample

MOST_OBSERVATIONS = 1_000_000
CELLS = 1 << 17
SMALL_SAMPLE = 1_000


def cox_side(null: Fits, other: Fits, draws: int | None, seed: int) -> CoxSide:
    """Draw samples from `null`, observed as the data were, and refit both."""
    n = int(null.sample.total[0])
    if n > MOST_OBSERVATIONS:
        raise InputError(
            f"Cox's test simulates whole samples, of up to {MOST_OBSERVATIONS:,} "
            f"observations, and here there are {n:,}. Use method 'vuong'."
        )
    if draws is None:
        quick = n <= SMALL_SAMPLE and null.family.exact and other.family.exact
        draws = 999 if quick else 199
    rng, design = np.random.default_rng(seed), _one_row_each(null.sample)
    ratios = np.empty(draws)
    with progress("Refitting", draws) as advance:
        for start in range(0, draws, height := max(CELLS // n, 1)):
            count = min(height, draws - start)
            samples = simulate_like(null, design, count, rng)
            ours, theirs = null.refit(samples), other.refit(samples)
            # Samples on which either family has no fit are left out: the data have one.
            ratios[start : start + count] = ours.loglik - theirs.loglik
            advance(count)
    return cox_from_draws(float(null.loglik[0] - other.loglik[0]), ratios)


def _one_row_each(sample: Sample) -> Sample:
    if sample.weights is None:
        return sample
    counts = sample.weights[0].astype(np.intp)
    x, upper, low, high = (
        a if a is None or a.shape[1] == 1 else a.repeat(counts, axis=1)
        for a in (sample.x, sample.upper, sample.low, sample.high)
    )
    assert x is not None
    return Sample(x, upper, None, low, high)


def simulate_like(
    fits: Fits, design: Sample, count: int, rng: np.random.Generator
) -> Sample:
    """Samples from a fit, with the truncation and the censoring of `design`."""
    shape = count, design.x.shape[1]
    if design.low is None:
        x = fits.draw(rng, shape)
    else:
        x = quantile_between(fits, rng.random(shape), (design.low, design.high))
    upper = None
    if design.upper is not None:
        x, upper = _censor(fits, design.x, design.upper, x, rng)
        if design.low is not None and design.high is not None:
            x, upper = np.maximum(x, design.low), np.minimum(upper, design.high)
    return Sample.of(x, upper, None, design.low, design.high)


def _censor(
    fits: Fits, lower: Floats, upper: Floats, x: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Observe each new value as the observed row nearest to it was observed.

    The data do not say how censoring came about. But once each censored row has a
    value drawn for it, they show how a value of any size tends to be recorded.
    """
    hidden = np.flatnonzero(upper[0] > lower[0])
    values = np.repeat(lower, len(x), axis=0)
    values[:, hidden] = quantile_between(
        fits, rng.random((len(x), len(hidden))), (lower[:, hidden], upper[:, hidden])
    )
    places = x
    if fits.family.discrete:
        values, places = values + rng.random(x.shape), x + rng.random(x.shape)
    donors = np.empty(x.shape, dtype=np.intp)
    for b, order in enumerate(values.argsort(axis=1)):
        ordered = values[b, order]
        donors[b] = order[np.searchsorted((ordered[1:] + ordered[:-1]) / 2, places[b])]
    low, high = lower[0, donors], upper[0, donors]
    covered = (low <= x) & (x <= high)
    return np.where(covered, low, x), np.where(covered, high, x)
