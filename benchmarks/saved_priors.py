"""A saved prior: its size, its agreement with refitting, its coverage and its speed.

python benchmarks/saved_priors.py
"""

import json
import sys
import time

import numpy as np

import shrinkset as ss

EFFECTS = {
    "normal, SD 0.3": lambda rng, m: rng.normal(0, 0.3, m),
    "normal, SD 1": lambda rng, m: rng.normal(0, 1, m),
    "normal, SD 5": lambda rng, m: rng.normal(0, 5, m),
    "t3": lambda rng, m: rng.standard_t(3, m),
    "sparse": lambda rng, m: (rng.random(m) < 0.1) * rng.normal(0, 3, m),
}


def estimates(effects):
    def draw(rng, m):
        truth, se = effects(rng, m), rng.uniform(0.5, 2, m)
        return truth, rng.normal(truth, se), se

    return ss.shrink, draw


def proportions(rng, m):
    truth, trials = rng.beta(3, 20, m), rng.integers(10, 200, m)
    return truth, rng.binomial(trials, truth), trials


def rates(rng, m):
    truth, exposure = rng.gamma(3, 1 / 3, m), rng.uniform(1, 30, m)
    return truth, rng.poisson(truth * exposure), exposure


KINDS = {name: estimates(effects) for name, effects in EFFECTS.items()} | {
    "proportions": (ss.shrink_proportions, proportions),
    "rates": (ss.shrink_rates, rates),
}


def agreement(rng, tables=8, units=8):
    """In posterior SDs of the refit, for the estimate and each limit."""
    (shrink, draw), gaps, sizes = KINDS["sparse"], [], []
    for _ in range(tables):
        _, y, se = draw(rng, 2000)
        prior = shrink(y, se).export_prior()
        sizes.append(len(json.dumps(prior.to_dict())))
        for value, error in zip(*draw(rng, units)[1:], strict=True):
            new, refit = (
                shrink(value, error, prior=prior),
                shrink([value, *y], [error, *se]),
            )
            parts = ("estimate", "lower", "upper")
            gap = [getattr(new, k)[0] - getattr(refit, k)[0] for k in parts]
            gaps.append(np.abs(gap) / refit.sd[0])
    print(f"Largest file: {max(sizes) / 1000:.0f} kB")
    for name, values in (("Median", np.median(gaps, 0)), ("Largest", np.max(gaps, 0))):
        print(f"{name} gap in estimate, lower and upper limit: {values.round(3)} SD")
    _, y, se = draw(rng, 1_000_000)
    start = time.process_time()
    _ = shrink(y, se, prior=prior).lower
    print(f"A million new units: {time.process_time() - start:.1f} CPU s")
    return max(sizes) < 200_000 and np.max(gaps) < 0.1


def coverage(rng, tables=200):
    met = True
    print("| Learnt from 20 units | Coverage of new units | se |\n|---|---|---|")
    for name, (shrink, draw) in KINDS.items():
        by, shares = np.arange(20 * tables) // 20, []
        for fit in shrink(*draw(rng, len(by))[1:], by=by, n_jobs=1).values():
            truth, *data = draw(rng, 100)
            new = shrink(*data, prior=fit.export_prior())
            shares.append(np.mean((new.lower <= truth) & (truth <= new.upper)))
        mean, se = np.mean(shares), np.std(shares) / np.sqrt(tables)
        print(f"| {name} | {mean:.3f} | {se:.3f} |")
        met &= mean + 2 * se >= 0.94
    return met


if __name__ == "__main__":
    met = [run(np.random.default_rng(4)) for run in (agreement, coverage)]
    sys.exit(not all(met))
