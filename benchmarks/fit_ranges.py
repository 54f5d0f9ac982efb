"""How often a quantile's range holds the truth, where the truth is one of the families.

python benchmarks/fit_ranges.py [--samples 100] [--sizes 30 200] [--ways exact,stopped]

`censored` hides 30% of the values at random, `stopped` all above the 0.8 quantile, and
`truncated` leaves out the lowest fifth. `--named` names every plain family, so that the
range rests on them. Length is the median, over the distance from the true median to the
true quantile.
"""

import argparse
import time

import numpy as np
from sets_coverage import TRUTHS

import shrinkset as ss
from shrinkset.laws.families import FAMILIES

WAYS = "exact,censored,truncated"


def observe(truth, way, shape, q, rng):
    """The keywords of `fit`, and the true quantile of what they describe."""
    if way == "truncated":
        limit = truth.ppf(0.2)
        hidden = truth.cdf(limit - hasattr(truth, "pmf"))
        x = truth.ppf(rng.uniform(hidden, 1, shape))
        return {"x": x, "truncation": limit}, truth.ppf(hidden + q * (1 - hidden))
    x = truth.rvs(shape, random_state=rng)
    if way == "exact":
        return {"x": x}, truth.ppf(q)
    stop = truth.ppf(0.8 if way == "stopped" else rng.random(shape) ** (3 / 7))
    stop = stop + hasattr(truth, "pmf")
    return {"x": np.minimum(x, stop), "event": x < stop}, truth.ppf(q)


def cell(name, way, n, options):
    truth, discrete = TRUTHS[name], FAMILIES[name].discrete
    rng = np.random.default_rng([options.seed, list(TRUTHS).index(name), n])
    given, value = observe(truth, way, options.samples * n, options.q, rng)
    if options.named:
        given["families"] = [k for k, f in FAMILIES.items() if f.discrete == discrete]
    elif discrete and "event" in given:
        given["families"] = "counts"
    labels = np.arange(options.samples).repeat(n)
    results = ss.fit(**given, by=labels, quantiles=options.q, n_jobs=1).values()
    found = [result.quantile(options.q) for result in results]
    lower, upper = np.array([(one.lower, one.upper) for one in found]).T
    return {
        "covered": np.mean((lower <= value) & (value <= upper)),
        "too low": np.mean(upper < value),
        "length": np.median(upper - lower) / abs(value - truth.median()),
        "endless": np.mean(np.isinf(upper - lower)),
        "in set": np.mean([name in result.confidence_set for result in results]),
        "richer best": np.mean([result.best not in FAMILIES for result in results]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--sizes", type=int, nargs="+", default=[30, 50, 200, 2_000])
    parser.add_argument("--ways", default=WAYS)
    parser.add_argument("--only", default=",".join(TRUTHS))
    parser.add_argument("--q", type=float, default=0.99)
    parser.add_argument("--named", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    names = options.only.split(",")
    error = np.sqrt(0.95 * 0.05 / options.samples)
    print(
        f"Standard errors: {error:.3f} a truth, {error / len(names) ** 0.5:.3f} a row."
    )
    for way in options.ways.split(","):
        for n in options.sizes:
            began = time.process_time()
            cells = {name: cell(name, way, n, options) for name in names}
            parts = (
                f"{key} {np.mean([own[key] for own in cells.values()]):.3f}"
                for key in cells[names[0]]
            )
            lowest = sorted(names, key=lambda name: cells[name]["covered"])[:3]
            print(
                f"{way}, n = {n}: {', '.join(parts)}; lowest",
                *(f"{name} {cells[name]['covered']:.2f}" for name in lowest),
                f"({time.process_time() - began:.0f} s)",
                flush=True,
            )


if __name__ == "__main__":
    main()
