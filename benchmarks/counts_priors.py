"""Proportions whose true values follow no beta law, and the effect of a further unit.

Each cell compares the default with `prior="conjugate"` on the same simulated tables.

    python benchmarks/counts_priors.py [--units 20000]
"""

import argparse

import numpy as np
from scipy.special import expit

import shrinkset as ss


def sizes(rng, shape, least, most):
    return np.rint(np.exp(rng.uniform(np.log(least), np.log(most), shape)))


def beta(rng, shape, mean, strength):
    return rng.beta(mean * strength, (1 - mean) * strength, shape)


def falling(rng, shape):
    n = sizes(rng, shape, 20, 2000)
    return n, 0.08 * (n / 20) ** -0.2 * rng.lognormal(0, 0.2, shape)


def ten_apart(rng, shape, n=None):
    truth = rng.normal(0.05, 0.005, shape)
    truth[:, :10] = 0.15
    return rng.integers(30, 401, shape) if n is None else n, truth


def ten_apart_small(rng, shape):
    return ten_apart(rng, shape, sizes(rng, shape, 30, 400))


def widening(rng, shape):
    n = sizes(rng, shape, 10, 3000)
    return n, expit(rng.normal(-1, 1.1 / np.sqrt(n)))


def two_kinds(rng, shape):
    mean = np.where(rng.random(shape) < 0.4, 0.1, 0.3)
    return sizes(rng, shape, 20, 200), beta(rng, shape, mean, 300)


def some_never(rng, shape):
    truth = beta(rng, shape, 0.1, 50) * (rng.random(shape) < 0.8)
    return sizes(rng, shape, 20, 200), truth


def conjugate(rng, shape):
    return sizes(rng, shape, 10, 100), beta(rng, shape, 0.25, 30)


CELLS = (
    ("8% at 20 cases, 3.2% at 2,000", falling, (50, 200, 1000)),
    ("ten at 15%, the rest near 5%", ten_apart, (500,)),
    ("the same, more of them small", ten_apart_small, (500,)),
    ("a true SD of se/2", widening, (200, 1000)),
    ("two kinds", two_kinds, (200,)),
    ("a fifth at exactly 0", some_never, (200,)),
    ("beta", conjugate, (8, 30, 200, 2000)),
)


def shrunk(function, count, size, **keywords):
    """Estimate, lower limit, upper limit and SD, with a table in each row."""
    by = np.repeat(np.arange(len(size)), size.shape[1])
    found = function(count.ravel(), size.ravel(), by=by, n_jobs=1, **keywords)
    parts = found.estimate, found.lower, found.upper, found.sd
    return np.reshape(parts, (4, *size.shape))


def measure(draw, m, units):
    """For the conjugate prior and the default: coverage, squared error and length.

    Coverage is that of the worst third by size, or of the ten units that are apart.
    """
    rng = np.random.default_rng(m)
    n, truth = draw(rng, (max(units // m, 10), m))
    count = rng.binomial(n.astype(int), truth)
    third = n.argsort(axis=1).argsort(axis=1) * 3 // m
    groups = [third == k for k in range(3)]
    if draw in (ten_apart, ten_apart_small):
        groups = [truth == 0.15]
    for prior in ("conjugate", "auto"):
        estimate, lower, upper, _ = shrunk(ss.shrink_proportions, count, n, prior=prior)
        held = (lower <= truth) & (truth <= upper)
        shares = [(held & group).sum(axis=1) / group.sum(axis=1) for group in groups]
        worst = min(shares, key=np.mean)
        coverage = f"{worst.mean():.3f} ({worst.std(ddof=1) / len(worst) ** 0.5:.3f})"
        yield coverage, np.mean((estimate - truth) ** 2), np.mean(upper - lower)


def largest_move(m, tables=4):
    """In SDs, of any limit, when a unit with next to no exposure or trials is added."""
    rng, moves = np.random.default_rng(m), []
    for draw in (falling, two_kinds, some_never, conjugate):
        n, truth = draw(rng, (tables, m))
        count = rng.binomial(n.astype(int), truth)
        for function in (ss.shrink_proportions, ss.shrink_rates):
            before = shrunk(function, count, n)
            more = (
                np.pad(values, ((0, 0), (0, 1)), constant_values=last)
                for values, last in ((count, 0), (n, 1e-4))
            )
            after = shrunk(function, *more)[..., :m]
            moves.append(np.max(np.abs(after - before)[1:3] / before[3]))
    return max(moves)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--units", type=int, default=20_000, help="simulated in a cell")
    units = parser.parse_args().units
    print("| True values | Units | Conjugate | Default | Squared error | Length |")
    print("|---" * 6 + "|")
    for name, draw, counts in CELLS:
        for m in counts:
            plain, own = measure(draw, m, units)
            ratios = f"{own[1] / plain[1]:.2f} | {own[2] / plain[2]:.2f}"
            print(f"| {name} | {m:,} | {plain[0]} | {own[0]} | {ratios} |", flush=True)
    move, m = max((largest_move(m), m) for m in range(10, 201, 10))
    print(
        f"\nA further, all but empty unit moves a limit by {move:.4f} SD ({m} units)."
    )


if __name__ == "__main__":
    main()
