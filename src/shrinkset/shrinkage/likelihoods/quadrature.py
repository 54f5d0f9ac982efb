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
PRIOR_POINTS = ndtr(np.linspace(-6, 6, 17)).tolist()
# In standard errors: close near the estimate, and out to 45 for heavy tails.
OWN_POINTS = np.sinh(np.linspace(-4.5, 4.5, 31))[:, None]
REACH = 5.5
# A difference of probabilities that is smaller than this has lost its digits.
FAINT = 1e-10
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
    from_prior = link.working(prior.quantiles(PRIOR_POINTS))
    if not isinstance(link, Identity):
        from_prior = np.clip(from_prior, -FURTHEST_LINK, FURTHEST_LINK)
    first = np.vstack([from_prior, estimate + se * OWN_POINTS])
    law = _tabulate(loglik, link, prior, first)
    for count in (cells // 3, cells):
        own = law.quantile(ndtr(np.linspace(-REACH, REACH, count + 1))[:, None])
        # The first points stay, to keep the edges of a spike or a second peak.
        law = _tabulate(loglik, link, prior, np.vstack([first, own]))
    return law if isinstance(link, Identity) else Transformed(law, link)


@np.errstate(all="ignore")
def _tabulate(
    loglik: Callable[[Floats], Floats], link: Link, prior: Law, points: Floats
) -> Tabulated:
    points = np.sort(points, axis=0)
    width = np.diff(points, axis=0)
    middle = points[:-1] + width / 2
    value = link.value(middle)
    mass = np.diff(prior.cdf(link.value(points)), axis=0)
    by_density = prior.logpdf(value) + np.log(link.slope(middle) * width)
    logs = np.where(mass > FAINT, np.log(mass), by_density) + loglik(value)
    logs = np.nan_to_num(logs, nan=-np.inf, posinf=-np.inf, neginf=-np.inf)
    reached = np.zeros(points.shape)
    np.cumsum(np.exp(logs - logs.max(axis=0)), axis=0, out=reached[1:])
    return Tabulated(points, reached / reached[-1])
