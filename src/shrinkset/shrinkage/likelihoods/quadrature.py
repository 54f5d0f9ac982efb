"""Any likelihood times any prior, tabulated for each unit."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from shrinkset.arrays import Floats
from shrinkset.laws.law import Law
from shrinkset.laws.tabulated import Tabulated
from shrinkset.laws.transformed import Identity, Link, Transformed

# The error falls with the square of this. With 96, limits are within 0.01 SD.
CELLS = 96
# How far the first, second and last points reach, in SDs of a normal.
PRIOR_REACH, REACH, LAST_REACH = 6, 5.5, 3.4
# Its sinh is in standard errors: close near the estimate, out to 45 for heavy tails.
OWN_REACH = 4.5
# A difference of probabilities that is smaller than this has lost its digits.
FAINT = 1e-10
# The share of a posterior that such cells may hold, before the density must mend them.
HARMLESS = 1e-5
# On a log or logit scale, a value further out rounds to the end of its range.
FURTHEST_LINK = 700


def integrate(
    loglik: Callable[[Floats], Floats],
    estimate: Floats,
    se: Floats,
    link: Link,
    prior: Law,
    cells: int = CELLS,
) -> Law:
    """The posterior. `estimate` and `se` say where `loglik` lies on the link's scale.

    A first table has points wherever either factor has mass, and each later one
    follows the one before. Cells take the prior's mass from its distribution
    function, so that no spike can fall between the points.
    """
    chances = ndtr(np.linspace(-PRIOR_REACH, PRIOR_REACH, cells // 6 + 1))
    from_prior = link.working(prior.quantiles(chances.tolist()))
    if not isinstance(link, Identity):
        from_prior = np.clip(from_prior, -FURTHEST_LINK, FURTHEST_LINK)
    distances = np.sinh(np.linspace(-OWN_REACH, OWN_REACH, cells // 3 - 1))
    new = np.vstack([from_prior, estimate + se * distances[:, None]])
    points, below = new[:0], new[:0]
    for count, reach in ((cells // 3, REACH), (cells, LAST_REACH), (0, 0)):
        # Earlier points stay, to keep the edges of a spike or a second peak.
        points = np.vstack([points, new])
        below = np.vstack([below, prior.cdf(link.value(new))])
        order = np.argsort(points, axis=0, kind="stable")
        points, below = (np.take_along_axis(v, order, 0) for v in (points, below))
        law = _tabulate(loglik, link, prior, points, below)
        new = law.quantile(ndtr(np.linspace(-reach, reach, count + 1))[:, None])
    return law if isinstance(link, Identity) else Transformed(law, link)


@np.errstate(all="ignore")
def _tabulate(
    loglik: Callable[[Floats], Floats],
    link: Link,
    prior: Law,
    points: Floats,
    below: Floats,
) -> Tabulated:
    width, mass = np.diff(points, axis=0), np.diff(below, axis=0)
    middle = points[:-1] + width / 2
    value = link.value(middle)
    heights = np.fmax(loglik(value), -np.inf)
    logs = np.log(np.maximum(mass, 0)) + heights
    faint = ~(mass > FAINT)
    at_stake = np.where(faint, heights, -np.inf).max(axis=0) + np.log(FAINT / HARMLESS)
    if len(own := np.flatnonzero(~(at_stake < logs.max(axis=0)))):
        density = prior.take(own).logpdf(value[:, own]) + heights[:, own]
        density += np.log(link.slope(middle) * width)[:, own]
        logs[:, own] = np.where(faint[:, own], density, logs[:, own])
    logs[~np.isfinite(logs)] = -np.inf
    reached = np.zeros(points.shape)
    np.cumsum(np.exp(logs - logs.max(axis=0)), axis=0, out=reached[1:])
    return Tabulated(points, reached / reached[-1])
