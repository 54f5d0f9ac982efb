"""Any likelihood times any prior, tabulated for each unit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats, Index
from shrinkset.laws.law import Law
from shrinkset.laws.mixture import average
from shrinkset.laws.tabulated import Tabulated
from shrinkset.laws.transformed import Identity, Link, Transformed
from shrinkset.numerics.interpolation import locate

# Its sinh is in standard errors: close near the estimate, out to 45 for heavy tails.
OWN_REACH = 4.5
# A difference of probabilities has lost its digits if it is smaller than the first,
# or than the second times their tail.
FAINT, FAINT_SHARE = 1e-10, 1e-5
# The share of a posterior that such cells may hold, before the density must mend them.
HARMLESS = 1e-3
# On a log or logit scale, a value further out rounds to the end of its range.
FURTHEST_LINK = 700
# Cells count for less from about this tail outwards, and a cell's tail is at least this
# share of its neighbours' mass, as a peak may lie just beyond their edge.
THIN_TAIL, SPILL = 0.004, 0.02
# The share of a cell's error in mass that counts against the far side of a valley, and
# the most SDs that a whole tail's mass is taken to move a quantile there. These and the
# plans were chosen against brute force, on sparse tables with df from 2 to 30.
TAIL_WORTH, MOST_LEVERAGE = 0.15, 50.0
# The most that the log-density is taken to change over a cell.
STEEPEST = 4.0
MOST_ROUNDS = 8
EVERY = slice(None)


class Plan(NamedTuple):
    from_prior: int
    from_estimate: int
    added: int
    """The points that a unit gains in each round."""
    error: float
    """In posterior SDs: what one cell may cost a limit."""

    @property
    def points(self) -> int:
        """Of a usual unit."""
        return self.from_prior + self.from_estimate + self.added


FINE = Plan(17, 31, 96, 0.01)


def integrate(
    loglik: Callable[[Floats, Index], Floats],
    estimate: Floats,
    se: Floats,
    link: Link,
    prior: Law,
    plan: Plan = FINE,
) -> Law:
    """The posterior. `estimate` and `se` say where `loglik` lies on the link's scale.

    A first table has points wherever either factor has mass. Its rough cells are then
    split, in as many rounds as each unit needs; `loglik` is told which units those are.
    Cells take the prior's mass from its distribution function, so that no spike can
    fall between the points.
    """
    from_prior = link.working(prior.landmarks(plan.from_prior))
    if not isinstance(link, Identity):
        from_prior = np.clip(from_prior, -FURTHEST_LINK, FURTHEST_LINK)
    distances = np.sinh(np.linspace(-OWN_REACH, OWN_REACH, plan.from_estimate))

    def extended(
        units: Index, points: Floats, below: Floats, new: Floats
    ) -> tuple[Tabulated, Floats]:
        own, count = prior.take(units), new.shape[1]
        points = np.vstack([points, new])
        below = np.vstack([below, own.rough_cdf(link.value(new))])
        order = np.argsort(points, axis=0, kind="stable") * count + np.arange(count)
        points, below = points.take(order), below.take(order)
        return _tabulate(lambda t: loglik(t, units), link, own, points, below), below

    new = np.vstack([from_prior, estimate + se * distances[:, None]])
    law, below = extended(EVERY, new[:0], new[:0], new)
    units, cost, tables = np.arange(len(law)), _cost(law, plan.error), []
    for turn in range(MOST_ROUNDS):
        new = _splits(law.points, cost, plan.added)
        law, below = extended(units if turn else EVERY, law.points, below, new)
        tables.append((units, law))
        cost = _cost(law, plan.error)
        if not len(rough := np.flatnonzero(cost.max(axis=0) > 1)):
            break
        units, law = units[rough], law.take(rough)
        below, cost = below[:, rough], cost[:, rough]
    law = Tabulated.gathered(tables)
    return law if isinstance(link, Identity) else Transformed(law, link)


def _splits(points: Floats, cost: Floats, count: int) -> Floats:
    """New points, which cut the costly cells into equal parts."""
    # A cell's error falls with the square of the number of its parts. Those within
    # half of their allowed width get hardly any points.
    parts, given = np.sqrt(cost) + 1e-30, np.zeros(points.shape)
    np.cumsum(np.maximum(parts - 0.5, parts / 50), axis=0, out=given[1:])
    given = np.rint(given * (count / given[-1]))
    number, units = np.arange(count, dtype=np.float64)[:, None], points.shape[1]
    cell = locate(given, number + 0.5) * units + np.arange(units)
    first, left = given.take(cell), points.take(cell)
    share = (number - first + 1) / (given.take(cell + units) - first + 1)
    return np.asarray(left + share * (points.take(cell + units) - left))


@np.errstate(all="ignore")
def _cost(law: Tabulated, error: float) -> Floats:
    """What each cell may cost a limit, as a multiple of `error`.

    A cell over which the log-density changes by c misplaces a quantile by up to c / 8
    of its width.
    """
    mass, middle, width = law.cells()
    # This is the SD of a normal law, but a rare far value does not swamp it.
    width /= 1.25 * average(mass, np.abs(middle - average(mass, middle)) + width / 8)
    tail = np.minimum(law.reached[1:], 1 - law.reached[:-1]).astype(np.float32)
    mass, width = mass.astype(np.float32), width.astype(np.float32)
    density = mass / width
    slope = np.abs(np.diff(np.log(density), axis=0)) / (width[1:] + width[:-1])
    # Between two peaks, a small error in their masses carries a quantile far.
    leverage = np.fmax.reduce(tail * (tail > THIN_TAIL / 4) / density, axis=0)
    worth = TAIL_WORTH * np.fmin(leverage, MOST_LEVERAGE)
    change = np.zeros_like(width)
    np.fmax(slope, 0, out=change[1:])
    np.fmax(slope, change[:-1], out=change[:-1])
    change = np.fmin(2 * change * width, STEEPEST)
    tail[1:] += SPILL * mass[:-1]
    tail[:-1] += SPILL * mass[1:]
    cost = change * (width * tail + worth * mass) / (tail + THIN_TAIL)
    return np.asarray(np.fmin(np.fmax(cost, 0) / (8 * error), 1e30), dtype=float)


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
