"""How often the goodness-of-fit test rejects at 5%: a true family, and a wrong one.

python benchmarks/sets_goodness.py [--samples 1000] [--sizes 30 200] [--only rounded]
"""

import argparse

import numpy as np
from scipy import stats

import shrinkset as ss

SIZES = (30, 200)
HIGHEST_SIZE = 0.06


def exact(x, rng):
    return {"x": x}


def censored(x, rng):
    end = rng.exponential(2 * np.median(x), x.shape)
    return {"x": np.minimum(x, end), "event": 1.0 * (x <= end)}


def rounded(x, rng):
    """To half an SD of the standard normal, which `fit` is not told."""
    return {"x": np.round(2 * x) / 2}


def intervals(x, rng):
    return {"x": np.floor(2 * x) / 2, "upper": np.floor(2 * x) / 2 + 0.5}


def truncated(x, rng):
    return {"x": x, "truncation": 1.0}


# The family, a member of it, a law outside it, and how the values are observed.
CASES = [
    ("normal", stats.norm(), stats.t(4), exact),
    ("laplace", stats.laplace(), stats.norm(), exact),
    ("cauchy", stats.cauchy(), stats.norm(), exact),
    ("student_t", stats.t(5), stats.gumbel_r(), exact),
    ("gev", stats.genextreme(-0.1), stats.laplace(), exact),
    ("gamma", stats.gamma(2), stats.lognorm(0.8), exact),
    ("exponential", stats.expon(), stats.weibull_min(1.4), exact),
    ("poisson", stats.poisson(0.15), stats.nbinom(0.1, 0.25), exact),
    ("poisson", stats.poisson(0.7), stats.geom(0.6, loc=-1), exact),
    ("poisson", stats.poisson(10), stats.nbinom(10, 0.5), exact),
    ("negative_binomial", stats.nbinom(2, 0.4), stats.binom(8, 0.5), exact),
    ("weibull", stats.weibull_min(1.5), stats.lognorm(0.8), censored),
    ("normal", stats.norm(), stats.gumbel_r(), intervals),
    ("normal", stats.norm(), stats.gumbel_r(), rounded),
    ("lognormal", stats.lognorm(0.6, scale=2), stats.norm(3, 1), truncated),
]


def rejections(family, law, observe, n, samples, rng):
    least = law.cdf(1.0) if observe is truncated else 0.0
    columns = observe(law.ppf(rng.uniform(least, 1, samples * n)), rng)
    labels = np.arange(samples).repeat(n)
    groups = ss.fit(columns.pop("x"), families=family, by=labels, n_jobs=1, **columns)
    return np.mean([not result.any_fits for result in groups.values()])


def _cell(rates):
    return " ".join(f"{rate:.3f}" for rate in rates)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=1_000)
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--only", help="one way of observing the values")
    options = parser.parse_args()
    samples, sizes = options.samples, options.sizes
    error = np.sqrt(0.05 * 0.95 / samples)
    print(f"Each cell lists n = {sizes}. At 0.05 the standard error is {error:.3f}.\n")
    print("| Family | Values | Rejected when true | Another truth | Rejected then |")
    print("|---|---|---|---|---|")
    rng, highest = np.random.default_rng(0), 0.0
    for family, member, other, observe in CASES:
        if options.only not in (None, observe.__name__):
            continue
        size, power = (
            [rejections(family, law, observe, n, count, rng) for n in sizes]
            for law, count in ((member, samples), (other, samples // 5))
        )
        highest = max(highest, *size)
        print(
            f"| {family} | {observe.__name__} | {_cell(size)} "
            f"| {other.dist.name} | {_cell(power)} |",
            flush=True,
        )
    raise SystemExit(int(highest > HIGHEST_SIZE + 3 * error))


if __name__ == "__main__":
    main()
