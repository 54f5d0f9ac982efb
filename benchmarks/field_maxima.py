"""Do the families that `fit` takes by name reach the best maximum of a plain search?

    python benchmarks/field_maxima.py [samples of each of 10 designs] [family ...]

The search is Nelder and Mead's from several starts, on SciPy's formulas. Where a
likelihood is unbounded, it keeps to the shapes with a bounded density, and counts
only if it ends inside them.
"""

import sys
import warnings
from itertools import product
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy import exp, log
from scipy import special, stats

import shrinkset as ss

STARTS, STEPS = 5, 70
"""The steps are for each parameter."""
SIZES = 25, 80
KINDS = "complete", "censored", "intervals", "truncated", "truncated, censored"
MISS, RIM = 1e-4, 0.03


def law(logpdf, sf):
    return SimpleNamespace(logpdf=logpdf, sf=sf)


def scipy_law(family, *values):
    density = getattr(family, "logpmf", None) or family.logpdf
    return law(lambda x: density(x, *values), lambda x: family.sf(x, *values))


def of_log(inner):
    return law(lambda x: inner.logpdf(log(x)) - log(x), lambda x: inner.sf(log(x)))


def prentice(mu, s, q):
    k = np.where(abs(q) > 1e-3, q, np.nan) ** -2.0

    def sf(y):
        w = log(k) + q * (y - mu) / exp(s)
        below = np.where(
            w < -40, exp(k * w - special.gammaln(k + 1)), special.gammainc(k, exp(w))
        )
        return np.where(q > 0, 1 - below, below)

    def logpdf(y):
        return (
            stats.loggamma.logpdf(log(k) + q * (y - mu) / exp(s), k) + log(abs(q)) - s
        )

    return of_log(law(logpdf, sf))


def gompertz(shape, r):
    def hazard(x):
        return exp(r) * np.expm1(shape * x) / shape

    return law(lambda x: r + shape * x - hazard(x), lambda x: exp(-hazard(x)))


def hosking(loc, s, k):
    def reduced(x):
        return -np.log1p(np.maximum(-k * (x - loc) / exp(s), -1)) / k

    return law(
        lambda x: stats.logistic.logpdf(reduced(x)) + k * reduced(x) - s,
        lambda x: special.expit(-reduced(x)),
    )


def pearson(mean, s, skew):
    """SciPy's own takes a small skew for none, and is slow."""
    k = 4 / np.where(abs(skew) > 1e-3, skew, np.nan) ** 2

    def gamma(x):
        return k + 2 * (x - mean) / (exp(s) * skew)

    def sf(x):
        below = special.gammainc(k, np.maximum(gamma(x), 0))
        return np.where(skew > 0, 1 - below, below)

    return law(lambda x: stats.gamma.logpdf(gamma(x), k) + log(k) / 2 - s, sf)


def skew_normal(loc, s, t):
    def sf(x):
        z = (x - loc) / exp(s)
        return special.ndtr(-z) + 2 * special.owens_t(z, np.sinh(t))

    return law(lambda x: stats.skewnorm.logpdf(x, np.sinh(t), loc, exp(s)), sf)


def trials(t):
    return np.where(t < 12, np.floor(exp(t)), np.nan)


def beta_binomial(m, t, c):
    n = trials(t)
    p, total = exp(m) / n, np.where(c < 14, exp(c), np.nan)
    values = n, p * total, (1 - p) * total

    def sf(x):
        k = np.arange(x.max(initial=0) + 1)[:, None]
        return 1 - np.sum(stats.betabinom.pmf(k, *values) * (k <= x), axis=0)

    return law(lambda x: stats.betabinom.logpmf(x, *values), sf)


class Case(NamedTuple):
    make: Any
    """From unbounded coordinates to a law."""
    box: list
    """The true coordinates, and the starts, are drawn from these ranges."""
    regular: tuple = (-np.inf, np.inf)
    """The range of the last coordinate in which the density is bounded."""


PLACED = [(0.5, 1.5), (-1, 0)]
CASES = {
    "generalised_gamma": Case(prentice, [*PLACED, (-1.5, 2)]),
    "gompertz": Case(gompertz, [(-0.2, 1.5), (-0.5, 1)]),
    "generalised_pareto": Case(
        lambda s, c: scipy_law(stats.genpareto, c, 0, exp(s)),
        [(-1, 1), (-0.5, 1)],
        (-1, np.inf),
    ),
    "burr": Case(
        lambda m, c, d: of_log(
            law(
                lambda y: (
                    c
                    + d
                    + exp(c) * (y - m)
                    - (1 + exp(d)) * np.logaddexp(0, exp(c) * (y - m))
                ),
                lambda y: exp(-exp(d) * np.logaddexp(0, exp(c) * (y - m))),
            )
        ),
        [(0, 1), (0, 1.5), (-0.7, 1.5)],
    ),
    "pareto": Case(
        lambda b, s: scipy_law(stats.pareto, exp(b), 0, exp(s)), [(0, 1.5), (-1, 1)]
    ),
    "pearson3": Case(pearson, [*PLACED, (-1.2, 1.5)], (-2, 2)),
    "log_pearson3": Case(lambda *p: of_log(pearson(*p)), [*PLACED, (-1, 1)], (-2, 2)),
    "generalised_logistic": Case(hosking, [*PLACED, (-0.5, 0.4)], (-1, 1)),
    "shifted_weibull": Case(
        lambda loc, s, c: scipy_law(
            stats.weibull_min, exp(np.where(c < 15, c, np.nan)), loc, exp(s)
        ),
        [(0, 1), (0, 1), (0.4, 1.5)],
        (0, np.inf),
    ),
    "frechet": Case(
        lambda c, s: scipy_law(stats.invweibull, exp(c), 0, exp(s)), [(0, 1.5), (-1, 1)]
    ),
    "skew_normal": Case(skew_normal, [*PLACED, (-2.5, 2.5)]),
    "johnson_su": Case(
        lambda loc, s, a, b: scipy_law(stats.johnsonsu, a, exp(b), loc, exp(s)),
        [*PLACED, (-1.5, 1.5), (-0.2, 1)],
        (-1.5, np.inf),
    ),
    "beta": Case(lambda a, b: scipy_law(stats.beta, exp(a), exp(b)), [(-0.5, 2.5)] * 2),
    "binomial": Case(
        lambda m, t: scipy_law(stats.binom, trials(t), exp(m) / trials(t)),
        [(1, 1.9), (2.3, 3.5)],
    ),
    "beta_binomial": Case(beta_binomial, [(0.8, 1.4), (2, 2.6), (0.5, 3)]),
}


def quantile(own, p, discrete):
    low, high = np.full(p.shape, -12.0), np.full(p.shape, 4.0 if discrete else 16.0)
    for _ in range(60):
        middle = (low + high) / 2
        x = np.floor(np.sinh(middle)) if discrete else np.sinh(middle)
        short = np.nan_to_num(own.sf(x), nan=1.0) > 1 - p
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return np.round(np.sinh(high)) if discrete else np.sinh(high)


def draw(name, kind, n, count, rng):
    """Each value's two ends (count, n), each sample's lower limit, and the truths."""
    case, discrete = CASES[name], "binomial" in name
    truth = rng.uniform(*np.transpose(case.box), (count, len(case.box)))
    own = case.make(*truth.repeat(n, axis=0).T)

    def at(p):
        return quantile(own, np.ravel(p + np.zeros((count, n))), discrete).reshape(
            count, n
        )

    # A Gompertz law can have values that never come: those are passed over.
    top = (
        1 - own.sf(np.full(count * n, 1e6)).reshape(count, n)
        if name == "gompertz"
        else 1
    )
    cut = 0.25 * ("truncated" in kind)
    x = at(top * rng.uniform(cut, 1, (count, n)))
    upper, limit = x.copy(), at(cut * top)[:, 0] if cut else None
    if "censored" in kind:
        end = at(top * rng.uniform(0.45, 0.999, (count, n)))
        x, upper = np.minimum(x, end), np.where(x > end, np.inf, x)
    if kind == "intervals":
        step = (
            2
            if discrete
            else np.ptp(at(top * np.resize([0.3, 0.7], n)), 1)[:, None] / 2
        )
        wide, floor = rng.random(x.shape) < 0.4, np.floor(x / step) * step
        x, upper = np.where(wide, floor, x), np.where(wide, floor + step - discrete, x)
    return x, upper, limit, truth


def loglik(name, theta, x, upper, limit):
    make, before = CASES[name].make, "binomial" in name
    if name == "generalised_pareto" and limit is not None:
        x, upper, limit = x - limit[:, None], upper - limit[:, None], None

    def tail(chosen, values):
        return make(*theta[chosen.nonzero()[0]].T).sf(values[chosen])

    rows, wide = make(*theta.T[:, :, None]).logpdf(x), upper > x
    mass = np.zeros(x.shape)
    mass[wide] = tail(wide, x - before)
    mass[wide & (upper < np.inf)] -= tail(wide & (upper < np.inf), upper)
    # Smaller probabilities have lost their digits, which a search would exploit.
    total = np.where(wide, log(np.where(mass > 1e-9, mass, 0)), rows).sum(axis=1)
    if limit is not None:
        kept = make(*theta.T).sf(limit - before)
        total -= x.shape[1] * log(np.where(kept > 1e-6, kept, np.nan))
    low, high = CASES[name].regular
    inside = (low < theta[:, -1]) & (theta[:, -1] < high) & np.isfinite(total)
    return np.where(inside, total, -np.inf)


def simplex(height, start):
    """Nelder and Mead's search, from every start at once."""
    count, size = start.shape
    each = np.arange(count)
    corners = start[:, None] + np.vstack([np.zeros(size), 0.3 * np.eye(size)])
    heights = np.array([height(corners[:, j], each) for j in range(size + 1)]).T
    for _ in range(STEPS * size):
        order = np.argsort(-heights, axis=1)
        corners, heights = corners[each[:, None], order], heights[each[:, None], order]
        if not len(rows := np.flatnonzero(heights[:, 0] - heights[:, -1] > 1e-8)):
            break
        centre = corners[rows, :-1].mean(axis=1)
        away, own = centre - corners[rows, -1], heights[rows]
        first = height(centre + away, rows)
        reach = np.where(
            first > own[:, 0], 2.0, np.where(first > own[:, -2], 1.0, -0.5)
        )
        second = first.copy()
        again = reach != 1
        second[again] = height((centre + reach[:, None] * away)[again], rows[again])
        reach, found = np.where(second > first, reach, 1.0), np.maximum(first, second)
        rose = found > own[:, -1]
        corners[rows[rose], -1] = (centre + reach[:, None] * away)[rose]
        heights[rows[rose], -1] = found[rose]
        if len(stuck := rows[~rose]):
            corners[stuck] = (corners[stuck] + corners[stuck, :1]) / 2
            again = height(corners[stuck].reshape(-1, size), stuck.repeat(size + 1))
            heights[stuck] = again.reshape(len(stuck), -1)
    return corners[each, heights.argmax(axis=1)], heights.max(axis=1)


def search(name, x, upper, limit, truth, rng):
    case, owner = CASES[name], np.arange(len(x)).repeat(STARTS)

    def height(theta, rows):
        own = owner[rows]
        return loglik(
            name, theta, x[own], upper[own], limit if limit is None else limit[own]
        )

    start = truth[owner]
    for _ in range(6):
        (rows,) = np.nonzero(
            (start == truth[owner]).all(1) & (np.arange(len(owner)) % STARTS > 0)
        )
        tried = rng.uniform(*np.transpose(case.box), (len(rows), truth.shape[1]))
        held = height(tried, rows) > -np.inf if len(rows) else []
        start[rows[held]] = tried[held]
    theta, heights = simplex(height, start)
    heights[np.abs(theta[:, -1:] - case.regular).min(axis=1) < RIM] = -np.inf
    heights = heights.reshape(-1, STARTS)
    return heights.max(axis=1), theta.reshape(len(x), STARTS, -1)[
        range(len(x)), heights.argmax(1)
    ]


def settled(name, theta, sample, g):
    """A search may have stopped on its way to a pole, so one that leads is resumed."""

    def height(theta, rows):
        return loglik(
            name, theta, *(a if a is None else a[g + 0 * rows] for a in sample)
        )

    for _ in range(3):
        (theta,), (top,) = simplex(height, theta[None])
    return theta, top if np.abs(
        theta[-1] - CASES[name].regular
    ).min() > RIM else -np.inf


def ours(name, x, upper, limit):
    n, label = x.shape[1], np.arange(len(x)).repeat(x.shape[1])
    groups = ss.fit(
        x.ravel(),
        upper=upper.ravel() if (upper > x).any() else None,
        truncation=limit if limit is None else limit.repeat(n),
        families=name,
        rounding=0,
        by=label,
        n_jobs=1,
    )
    return np.array(
        [groups[g][name].loglik if g in groups else -np.inf for g in range(len(x))]
    )


def searched(name, count):
    rng = np.random.default_rng(list(CASES).index(name))
    for kind, n in product(KINDS, SIZES):
        *sample, truth = draw(name, kind, n, count, rng)
        yield kind, sample, *search(name, *sample, truth, rng)


def report(name, designs):
    gaps, none = [], 0
    for kind, sample, theirs, theta in designs:
        found = ours(name, *sample)
        none += np.sum(np.isinf(found) & np.isinf(theirs))
        for g in np.flatnonzero(theirs > found + MISS):
            theta[g], theirs[g] = settled(name, theta[g], sample, g)
        gaps.extend(gap := np.where(np.isinf(theirs), 0, theirs - found))
        for g in np.flatnonzero(gap > MISS):
            print(
                f"  {kind}, n = {sample[0].shape[1]}, sample {g}: {gap[g]:.2g} below",
                theta[g].round(3),
            )
    missed = np.sum(np.array(gaps) > MISS)
    print(
        f"{name}: {missed} of {len(gaps)} missed; worst {max(gaps):.1g}; "
        f"no maximum in {none}",
        flush=True,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in sys.argv[2:] or CASES:
        report(name, searched(name, int(sys.argv[1]) if sys.argv[1:] else 20))
