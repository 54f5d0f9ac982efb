"""Does each fit reach the best interior maximum that SciPy finds from several starts?

python benchmarks/fit_maxima.py [--samples 1000]
"""

import argparse
import warnings
from collections import Counter, defaultdict

import numpy as np
from scipy import optimize, stats

import shrinkset as ss
from shrinkset.selection.defaults import KINDS

ALLOWED = 1e-6
SIZES = (8, 12, 20, 30, 50, 100, 200, 500, 2000)
SIZE_ODDS = np.array([2, 3, 4, 4, 4, 3, 2, 1, 0.5])


def two_humps(rng, n):
    second = rng.normal(rng.uniform(2, 12), rng.uniform(0.05, 2), n)
    return np.where(rng.random(n) < rng.uniform(0.1, 0.7), second, rng.normal(size=n))


def with_outlier(rng, n):
    return np.r_[rng.gamma(4, size=n - 1), 10 ** rng.uniform(1.5, 5)]


SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.random(n),
    "laplace": lambda rng, n: rng.laplace(size=n),
    "logistic": lambda rng, n: rng.logistic(size=n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "student t": lambda rng, n: rng.standard_t(10 ** rng.uniform(-0.2, 1.3), n),
    "gumbel": lambda rng, n: rng.gumbel(size=n),
    "gev": lambda rng, n: stats.genextreme.ppf(rng.random(n), rng.uniform(-1, 0.8)),
    "lognormal": lambda rng, n: rng.lognormal(0, rng.uniform(0.1, 2.5), n),
    "gamma": lambda rng, n: rng.gamma(10 ** rng.uniform(-0.6, 2), size=n),
    "weibull": lambda rng, n: rng.weibull(10 ** rng.uniform(-0.4, 1), n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "lomax": lambda rng, n: rng.pareto(rng.uniform(0.6, 6), n),
    "inverse gaussian": lambda rng, n: rng.wald(1, 10 ** rng.uniform(-1, 1), n),
    "beta": lambda rng, n: rng.beta(*rng.uniform(0.4, 5, 2), n),
    "left skew": lambda rng, n: 12 - rng.gamma(1.5, size=n),
    "two humps": two_humps,
    "outlier": with_outlier,
    "poisson": lambda rng, n: rng.poisson(10 ** rng.uniform(0, 2.5), n),
    "negative binomial": lambda rng, n: rng.negative_binomial(
        10 ** rng.uniform(-0.5, 1.5), rng.uniform(0.02, 0.5), n
    ),
}


def make_sample(seed):
    """Values, and whether they are counts."""
    rng = np.random.default_rng([5, seed])
    n = rng.choice(SIZES, p=SIZE_ODDS / SIZE_ODDS.sum())
    x = list(SHAPES.values())[seed % len(SHAPES)](rng, n)
    if x.dtype.kind == "i":
        return np.r_[x[1:], x.max() + 1].astype(float), True
    if rng.random() < 0.15:
        step = stats.iqr(x) / rng.uniform(3, 20)
        x = np.ceil(x / step) * step
    if rng.random() < 0.3:
        x = x - x.min() + stats.iqr(x) * 10 ** rng.uniform(-1, 3)
    return x * 10 ** rng.uniform(-8, 8), False


def scipy_starts(z):
    """Each family's SciPy law, and starts (shapes, loc, scale) beside its own."""
    first, median, third = np.quantile(z, [0.25, 0.5, 0.75])
    half = (third - first) / 2 or z.std()
    placed = [(median, half), (z.mean(), z.std())]
    real = {
        "normal": (stats.norm, []),
        "laplace": (stats.laplace, []),
        "cauchy": (stats.cauchy, placed),
        "logistic": (stats.logistic, placed[:1]),
        "gumbel": (stats.gumbel_r, []),
        "student_t": (
            stats.t,
            [(20, *placed[1]), (2, *placed[0])]
            + [(0.6, centre, half / 4) for centre in (first, median, third)],
        ),
        "gev": (
            stats.genextreme,
            [(c, median, half + 1.1 * np.max(c * (z - median))) for c in (0.5, 0.1)]
            + [(c, first, half + 1.1 * np.max(c * (z - first))) for c in (-0.3, -1.5)],
        ),
    }
    positive = {
        "lognormal": (stats.lognorm, []),
        "gamma": (stats.gamma, []),
        "weibull": (stats.weibull_min, [(1, 0, z.mean())]),
        "exponential": (stats.expon, []),
        "loglogistic": (stats.fisk, [(median / half, 0, median)]),
        "inverse_gaussian": (stats.invgauss, []),
        "lomax": (
            stats.lomax,
            [(8, 0, 7 * z.mean()), (1, 0, median), (0.3, 0, 2 * z.min())],
        ),
        "rayleigh": (stats.rayleigh, []),
    }
    return real, positive if z.min() > 0 else {}


def is_interior(name, found):
    """The limits within which the three unbounded likelihoods are searched."""
    if name == "student_t" and not found[0] > 0.25:
        return False
    if name == "gev" and not -4 < found[0] < 0.999:
        return False
    return found[-1] > 1e-9 or name not in ("cauchy", "student_t", "gev")


def settle(law, z, found, fixed):
    """Carry on from where SciPy stopped, which may be on a slope, not a peak."""

    def simplex(function, start, args, disp):
        options = {"xtol": 1e-12, "ftol": 1e-12, "maxfun": 4000, "maxiter": 4000}
        return optimize.fmin(function, start, args, disp=False, **options)

    for _ in range(3):
        found = run(law, z, found, fixed, optimizer=simplex)
    return found


def run(law, z, start, fixed, **options):
    if start is None:
        return law.fit(z, **fixed)
    *shapes, loc, scale = start
    return law.fit(z, *shapes, **(fixed or {"loc": loc}), scale=scale, **options)


def continuous_maxima(x, ours):
    """SciPy's best log-likelihoods. It gets data in a unit near 1, to be fair."""
    best = {}
    for shifted in (True, False):
        unit = (stats.iqr(x) or x.std()) if shifted else abs(np.median(x)) or 1.0
        # SciPy's first steps are 5% of each value, so no location may start near 0.
        z = (x - np.median(x)) / unit + 5 if shifted else x / unit
        fixed = {} if shifted else {"floc": 0}

        def loglik(law, found, z=z, unit=unit):
            return law.logpdf(z, *found).sum() - len(z) * np.log(unit)

        for name, (law, starts) in scipy_starts(z)[not shifted].items():
            best[name] = -np.inf
            for start in (None, *starts):
                try:
                    found = run(law, z, start, fixed)
                    ahead = loglik(law, found) > ours.get(name, -np.inf) + ALLOWED
                    if ahead and is_interior(name, found):
                        found = settle(law, z, found, fixed)
                except (RuntimeError, ValueError):
                    continue
                if is_interior(name, found):
                    best[name] = np.fmax(best[name], loglik(law, found))
    return best


def count_maxima(x):
    mean = x.mean()

    def loss(log_size):
        size = np.exp(log_size)
        return -stats.nbinom.logpmf(x, size, size / (size + mean)).sum()

    # Beyond a size of e^12, rounding in SciPy's formula is above the allowance.
    spans = ((-8, -1), (-1, 3), (3, 7), (7, 12))
    found = (optimize.minimize_scalar(loss, bounds=s).fun for s in spans)
    return {
        "poisson": stats.poisson.logpmf(x, mean).sum(),
        "geometric": stats.geom.logpmf(x + 1, 1 / (1 + mean)).sum(),
        "negative_binomial": -min(found),
    }


def shortfalls(seed):
    """By how much each of our log-likelihoods is below SciPy's."""
    x, counts = make_sample(seed)
    plain = list(KINDS["counts" if counts else "continuous"])
    result = ss.fit(x, families=plain, rounding=0)
    ours = {name: result[name].loglik for name in result}
    with warnings.catch_warnings(action="ignore"):
        theirs = count_maxima(x) if counts else continuous_maxima(x, ours)
    return {k: v - ours.get(k, -np.inf) for k, v in theirs.items() if v > -np.inf}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--samples", type=int, default=1000)
    gaps, misses = defaultdict(list), Counter()
    for seed in range(parser.parse_args().samples):
        for name, gap in shortfalls(seed).items():
            gaps[name].append(gap)
            if gap > ALLOWED:
                misses[name] += 1
                print(f"Sample {seed}: {name} is {gap:.3g} below SciPy", flush=True)
    print("| Family | Samples | Largest shortfall | Misses | Higher by 0.001 |")
    print("|---|---|---|---|---|")
    for name, values in gaps.items():
        higher = sum(gap < -1e-3 for gap in values)
        cells = (name, len(values), f"{max(values):.1e}", misses[name], higher)
        print(f"| {' | '.join(map(str, cells))} |")
    raise SystemExit(1 if misses else 0)


if __name__ == "__main__":
    main()
