"""Any likelihood times any prior, tabulated for each unit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from shrinkset.arrays import Floats
from shrinkset.laws.law import Law
from shrinkset.laws.tabulated import Tabulated
from shrinkset.laws.transformed import Identity, Link, Transformed

# Its sinh is in standard errors: close near the estimate, out to 45 for heavy tails.
OWN_REACH = 4.5
# A difference of probabilities has lost its digits if it is smaller than the first,
# or than the second times their tail.
FAINT, FAINT_SHARE = 1e-10, 1e-5
# The share of a posterior that such cells may hold, before the density must mend them.
HARMLESS = 1e-3
# On a log or logit scale, a value further out rounds to the end of its range.
FURTHEST_LINK = 700


class Plan(NamedTuple):
    """How many points the tables have. The error falls with the square of these."""

    from_prior: int
    from_estimate: int
    later: tuple[tuple[int, float], ...]
    """The points that each later table adds, and their reach in SDs of a normal."""

    @property
    def points(self) -> int:
        return self.from_prior + self.from_estimate + sum(n for n, _ in self.later)


FINE = Plan(17, 31, ((33, 5.5), (97, 3.4)))
"""Limits are within 0.01 SD."""


def integrate(
    loglik: Callable[[Floats], Floats],
    estimate: Floats,
    se: Floats,
    link: Link,
    prior: Law,
    plan: Plan = FINE,
) -> Law:
    """The posterior. `estimate` and `se` say where `loglik` lies on the link's scale.

    A first table has points wherever either factor has mass, and each later one
    follows the one before. Cells take the prior's mass from its distribution
    function, so that no spike can fall between the points.
    """
    from_prior = link.working(prior.landmarks(plan.from_prior))
    if not isinstance(link, Identity):
        from_prior = np.clip(from_prior, -FURTHEST_LINK, FURTHEST_LINK)
    distances = np.sinh(np.linspace(-OWN_REACH, OWN_REACH, plan.from_estimate))
    new = np.vstack([from_prior, estimate + se * distances[:, None]])
    points, below, units = new[:0], new[:0], np.arange(len(estimate))
    for count, reach in (*plan.later, (0, 0)):
        # Earlier points stay, to keep the edges of a spike or a second peak.
        points = np.vstack([points, new])
        below = np.vstack([below, prior.rough_cdf(link.value(new))])
        order = np.argsort(points, axis=0, kind="stable") * len(units) + units
        points, below = points.take(order), below.take(order)
        law = _tabulate(loglik, link, prior, points, below)
        if count:
            new = law.quantile(ndtr(np.linspace(-reach, reach, count))[:, None])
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
    likely = np.exp(heights - heights.max(axis=0))
    least = FAINT + FAINT_SHARE * np.minimum(below, 1 - below)[1:]
    faint, shares = ~(mass > least), np.fmax(mass, 0) * likely
    at_stake = (faint * least * likely).max(axis=0)
    if len(own := np.flatnonzero(~(at_stake < HARMLESS * shares.max(axis=0)))):
        density = prior.take(own).logpdf(value[:, own])
        density += np.log(link.slope(middle) * width)[:, own]
        logs = np.where(faint[:, own], density, np.log(mass[:, own])) + heights[:, own]
        logs[~np.isfinite(logs)] = -np.inf
        shares[:, own] = np.exp(logs - logs.max(axis=0))
    reached = np.zeros(points.shape)
    np.cumsum(shares, axis=0, out=reached[1:])
    return Tabulated(points, reached / reached[-1])
