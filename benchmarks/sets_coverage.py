"""How often the confidence set and `contains` hold the truth.

python benchmarks/sets_coverage.py [--samples 400] [--only normal,gev] [--sizes 30 200]
"""

import argparse
from collections import defaultdict

import numpy as np
from scipy import stats

import shrinkset as ss
from shrinkset.selection.defaults import KINDS

SIZES = [30, 50, 200, 2_000]
TARGETS = {"set": 0.94, "contains": 0.93}
# A cell misses if it is this many standard errors short: there are some 170 cells.
ERRORS = 3

# Most lie close to a nested rival, and far enough from 0 for positive families to run.
TRUTHS = {
    "normal": stats.norm(10, 2),
    "laplace": stats.laplace(20, 1),
    "cauchy": stats.cauchy(100, 1),
    "logistic": stats.logistic(20, 1),
    "student_t": stats.t(6, 20, 1),
    "gumbel": stats.gumbel_r(5, 1),
    "gev": stats.genextreme(-0.1, 5, 1),
    "lognormal": stats.lognorm(0.5, scale=3),
    "gamma": stats.gamma(1.3, scale=2),
    "weibull": stats.weibull_min(1.8, scale=2),
    "exponential": stats.expon(scale=2),
    "loglogistic": stats.fisk(4, scale=2),
    "inverse_gaussian": stats.invgauss(0.5, scale=4),
    "lomax": stats.lomax(6, scale=5),
    "rayleigh": stats.rayleigh(scale=2),
    "poisson": stats.poisson(4),
    "negative_binomial": stats.nbinom(10, 10 / 14),
    "geometric": stats.geom(0.3, loc=-1),
}
OUTSIDERS = {
    "skew normal": lambda rng, size: stats.skewnorm.rvs(
        3, 10, size=size, random_state=rng
    ),
    "two humps": lambda rng, size: rng.normal(10 + 3 * (rng.random(size) < 0.3)),
    "beta": lambda rng, size: rng.beta(2, 5, size),
    "Burr": lambda rng, size: stats.burr12.rvs(2, 3, size=size, random_state=rng),
    "contaminated": lambda rng, size: rng.normal(30, 1 + 3 * (rng.random(size) < 0.05)),
    "extra zeros": lambda rng, size: rng.poisson(3.0 * (rng.random(size) < 0.85)),
}


def fit_each(samples, **options):
    """The default fit of each row, a few hundred at a time."""
    for part in np.array_split(samples, -(-len(samples) // 200)):
        labels = np.arange(len(part)).repeat(part.shape[1])
        yield from ss.fit(part.ravel(), by=labels, n_jobs=1, **options).values()


def holds(result, truth):
    """Counts that were taken for measurements can hold no law of counts."""
    try:
        return result.contains(truth, level=0.95)
    except ss.InputError:
        return False


def inside(family, n, samples):
    """Rates with `family` as the truth, the mean size, and false warnings."""
    truth = TRUTHS[family]
    rng = np.random.default_rng([list(TRUTHS).index(family), n])
    seen = defaultdict(list)
    for result in fit_each(truth.rvs((samples, n), random_state=rng)):
        seen["set"].append(family in result.confidence_set)
        seen["contains"].append(holds(result, truth))
        seen["size"].append(len(result.confidence_set))
        seen["warned"].append(not result.any_fits)
    return {name: np.mean(values) for name, values in seen.items()}


def outside(name, n, samples):
    """The same for a truth in no plain family. Other samples say which scores best.

    Only those are fitted: a richer rival that holds the truth rightly ousts them all.
    """
    rng = np.random.default_rng([100 + list(OUTSIDERS).index(name), n])
    pilot, main = OUTSIDERS[name](rng, (2, samples, n))
    plain = list(KINDS["counts" if pilot.dtype.kind == "i" else "continuous"])
    gaps = defaultdict(list)
    for result in fit_each(pilot, families=plain):
        for family in result:
            gaps[family].append(result[family].score - result.threshold)
    usual = [family for family in gaps if len(gaps[family]) > 0.99 * samples]
    best = max(usual, key=lambda family: np.mean(gaps[family]))
    seen = [
        (best in r.confidence_set, len(r.confidence_set), not r.any_fits)
        for r in fit_each(main, families=plain)
    ]
    return dict(zip(("set", "size", "warned"), np.mean(seen, axis=0), strict=True))


def misses(cells, samples):
    """What falls short in one truth's cells, which are in order of size."""
    short = [
        name
        for name, target in TARGETS.items()
        if min(cell.get(name, 1) for cell in cells)
        < target - ERRORS * np.sqrt(target * (1 - target) / samples)
    ]
    return short + ["size"] * int(cells[-1]["size"] >= cells[0]["size"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=400)
    parser.add_argument("--only", default="")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    options = parser.parse_args()
    error = np.sqrt(0.95 * 0.05 / options.samples)
    print(f"Each cell lists n = {options.sizes}. Standard errors are {error:.3f}.\n")
    print("| Truth | In the set | `contains` | Size | Warned | Misses |")
    print("|---|---|---|---|---|---|")
    failed = False
    for name in options.only.split(",") if options.only else [*TRUTHS, *OUTSIDERS]:
        run = inside if name in TRUTHS else outside
        cells = [run(name, n, options.samples) for n in options.sizes]
        texts = [
            " ".join(
                f"{cell[key]:.{1 if key == 'size' else 3}f}"
                for cell in cells
                if key in cell
            )
            for key in (*TARGETS, "size", "warned")
        ]
        short = misses(cells, options.samples)
        failed |= bool(short)
        print(f"| {name} | {' | '.join(texts)} | {', '.join(short)} |", flush=True)
    raise SystemExit(int(failed))


if __name__ == "__main__":
    main()
