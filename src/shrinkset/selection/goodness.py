"""Does a fitted family fit? One test for exact, censored, truncated and count data.

The Anderson-Darling statistic is a weighted sum of squares of Legendre components of
the values F(x) (Durbin and Knott 1972, JRSS B 34, 290-307). A censored value or a
count gives an interval of F, and so each component's mean over that interval. Fitting
takes from the components whatever the scores explain; the covariance of the rest
gives the null law, a weighted sum of chi-squares.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.numerics.chisquare import weighted_chi2_sf
from shrinkset.selection.fits import Fits, quietly
from shrinkset.selection.quantiles import log_mass
from shrinkset.selection.sample import Sample
from shrinkset.selection.spread import CHUNK, covariance_of_sums

COMPONENTS = 24
"""Those beyond add 1/25 to the statistic on average, and 0.007 to its spread."""
ORDERS = np.arange(1.0, COMPONENTS + 1)[:, None]
LOADINGS = np.sqrt((2 * ORDERS + 1) / (ORDERS * (ORDERS + 1)))
NARROW = 1e-6


class Goodness(NamedTuple):
    statistic: float
    p_value: float


@quietly
def goodness_of_fit(fits: Fits, sample: Sample, block_length: int | None) -> Goodness:
    """Test one fit. `sample` holds its rows, in time order if there are blocks."""
    rows, n = sample.x.shape[1], float(sample.total[0])
    size = COMPONENTS + fits.family.size
    sums, products = np.zeros(size), np.zeros((size, size))
    chunk = rows if block_length else CHUNK
    for start in range(0, rows, chunk):
        part = sample.part(slice(start, start + chunk))
        scores = np.nan_to_num(fits.scores(part)[:, 0], posinf=0, neginf=0)
        terms = np.vstack([_components(*shares_below(fits, part)), scores])
        weighted = terms if part.weights is None else terms * part.weights
        sums += weighted.sum(axis=1)
        if block_length:
            products += covariance_of_sums(terms, None, block_length)
        else:
            products += weighted @ terms.T
    statistic = float(sums[:COMPONENTS] @ sums[:COMPONENTS] / n)
    if not np.isfinite(statistic):
        return Goodness(np.nan, np.nan)

    # A parameter that a bound holds was not fitted, and takes nothing away.
    family, theta = fits.family, fits.theta[0]
    free = COMPONENTS + np.flatnonzero((theta > family.lower) & (theta < family.upper))
    free = free[products.diagonal()[free] > 0]
    size_of = np.sqrt(products.diagonal()[free])
    shared = products[:COMPONENTS, free] / size_of
    among = products[free][:, free] / size_of / size_of[:, None]
    explained = shared @ np.linalg.pinv(among, 1e-12, hermitian=True) @ shared.T
    weights = np.linalg.eigvalsh(products[:COMPONENTS, :COMPONENTS] - explained) / n
    if statistic < 1e-9:
        return Goodness(statistic, 1.0)
    return Goodness(statistic, weighted_chi2_sf(statistic, np.maximum(weights, 0.0)))


@quietly
def shares_below(fits: Fits, sample: Sample) -> tuple[Floats, Floats]:
    """The fitted distribution function, within truncation, at both ends of each row."""
    if sample.low is not None:
        inside = log_mass(fits, sample.low, sample.high)

    def share(x: Floats) -> Floats:
        if sample.low is None:
            return np.asarray(fits.cdf(x)[0])
        logs = log_mass(fits, sample.low, x) - inside
        return np.asarray(np.exp(np.minimum(np.fmax(logs, -np.inf), 0.0))[0])

    if sample.upper is None and not fits.family.discrete:
        return (exact := share(sample.x)), exact
    upper = sample.x if sample.upper is None else sample.upper
    return share(sample.x - fits.family.discrete), share(upper)


def _components(low: Floats, high: Floats) -> Floats:
    """Each weighted Legendre polynomial, averaged over each row's interval."""
    values = _legendre(low + high - 1)[1:-1]
    if (wide := np.flatnonzero(high - low > NARROW)).size:
        rise = _legendre(2 * high[wide] - 1) - _legendre(2 * low[wide] - 1)
        width = 2 * (high[wide] - low[wide])
        values[:, wide] = (rise[2:] - rise[:-2]) / (2 * ORDERS + 1) / width
    return np.asarray(values * LOADINGS)


def _legendre(t: Floats) -> Floats:
    return np.asarray(np.polynomial.legendre.legvander(t, COMPONENTS + 1).T)
