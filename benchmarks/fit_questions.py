"""How often each question's range holds the truth, with and without covariates.

python benchmarks/fit_questions.py [--samples 40] [--sizes 30] [--ways plain,censored]

`censored` hides a third of the values at random. `regression` and `both` add a numeric
and a two-valued covariate, and ask one standard deviation from the middle. `--named`
names the true family alone. The probability is that above the true 0.9 quantile, the
limit is the true 0.75 quantile, and the return level is for 100 years.
"""

import argparse
import time

import numpy as np
from scipy import stats

import shrinkset as ss

TRUTHS = {
    "normal": stats.norm(-1, 2),
    "gumbel": stats.gumbel_r(-1, 2),
    "logistic": stats.logistic(-1, 2),
    "lognormal": stats.lognorm(0.8),
    "gamma": stats.gamma(2),
    "weibull": stats.weibull_min(1.5),
    "loglogistic": stats.fisk(4),
    "negative_binomial": stats.nbinom(3, 0.4),
}
AT = {"z": 1.0, "arm": 1}
QUESTIONS = ["probability", "mean", "limited", "tail_mean", "return_level"]


def draw(name, way, n, rng):
    """The columns of one sample. The row `AT` has the law of `TRUTHS`."""
    truth, given, shift = TRUTHS[name], {}, np.zeros(n)
    if way in ("regression", "both"):
        z, arm = rng.normal(size=n), np.arange(n) % 2
        given = {"z": z, "arm": arm}
        shift = 0.4 * (z - 1) + 0.3 * (arm - 1)

    def values():
        if name == "negative_binomial":
            return rng.negative_binomial(3, 3 / (3 + 4.5 * np.exp(shift)))
        x = truth.rvs(n, random_state=rng)
        return x + 2 * shift if truth.support()[0] < 0 else x * np.exp(shift)

    x = values()
    if way in ("censored", "both"):
        end = np.maximum(values(), values())
        x, given["event"] = np.minimum(x, end), x <= end
        if name == "negative_binomial":
            x = x + ~given["event"]  # A censored count is a least value.
    return {"x": x, **given}


def true_answers(truth):
    grid = truth.ppf((np.arange(400_000) + 0.5) / 400_000)
    high, limit = truth.ppf([0.9, 0.75])
    capped, tail = np.minimum(grid, limit).mean(), grid[360_000:].mean()
    return high, limit, [truth.sf(high), truth.mean(), capped, tail, truth.ppf(0.99)]


def measure(name, way, n, samples, named, rng):
    high, limit, expected = true_answers(TRUTHS[name])
    drawn = [draw(name, way, n, rng) for _ in range(samples)]
    table = {k: np.concatenate([own[k] for own in drawn]) for k in drawn[0]}
    regression = "z" in table
    groups = ss.fit(
        "x",
        data=table,
        event="event" if "event" in table else None,
        covariates=list(AT) if regression else None,
        at=AT if regression else None,
        families=name if named else None,
        probability_above=high,
        mean=True,
        limit=[np.inf, limit],
        tail_mean=0.9,
        return_level=100,
        by=np.arange(samples).repeat(n),
        n_jobs=1,
    )
    for label in groups:
        result = groups[label]
        found = (
            result.probability_above(high),
            result.mean([np.inf, limit]),
            result.tail_mean(0.9),
            result.return_level(100),
        )
        lower, upper = np.hstack([np.c_[a.lower, a.upper].T for a in found])
        held = (lower <= expected) & (expected <= upper)
        yield *held, name in result.confidence_set, upper[1] == np.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=40)
    parser.add_argument("--sizes", type=int, nargs="+", default=[30])
    parser.add_argument("--ways", default="plain,censored,regression,both")
    parser.add_argument("--truths", default=",".join(TRUTHS))
    parser.add_argument("--named", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    truths = args.truths.split(",")
    error = np.sqrt(0.95 * 0.05 / args.samples / len(truths))
    print(f"Standard error: {error:.3f}.")
    for n in args.sizes:
        for way in args.ways.split(","):
            start, rng = time.process_time(), np.random.default_rng([args.seed, n])
            rows = [
                np.mean(list(measure(name, way, n, args.samples, args.named, rng)), 0)
                for name in truths
            ]
            names = *QUESTIONS, "in set", "endless mean"
            shares = zip(names, np.mean(rows, 0), strict=True)
            lowest = np.array(rows)[:, :5].mean(axis=1)
            print(
                f"{way}, n = {n}: {', '.join(f'{k} {v:.3f}' for k, v in shares)}; "
                f"lowest {truths[lowest.argmin()]} {lowest.min():.2f} "
                f"({time.process_time() - start:.0f} s)",
                flush=True,
            )


if __name__ == "__main__":
    main()
