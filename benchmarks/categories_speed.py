"""Many categories beside few."""

from functools import partial

import numpy as np
from harness import Contest, Feature, Race, main, per_unit

import shrinkset as ss

UNITS = 100_000


def table(m, categories):
    rng = np.random.default_rng(m)
    place, x = rng.integers(categories, size=m), rng.normal(size=m)
    truth = rng.normal(size=categories)[place] + x + rng.normal(size=m)
    se, n = rng.lognormal(0, 0.4, m), rng.integers(10, 200, m)
    hits = rng.binomial(n, 1 / (1 + np.exp(2 - truth / 3)))
    columns = {"y": rng.normal(truth, se), "se": se, "hits": hits, "n": n}
    return truth, columns | {"place": place, "x": x}


def shrinking(categories, m, job=ss.shrink, columns=("y", "se"), **options):
    options |= {"covariates": ["place", "x"], "categorical": "place"}
    data = table(m, categories)[1]
    return lambda: per_unit(job(*columns, data=data, **options))


def contest(**options):
    def covers(ours, _):
        truth = table(UNITS, 490)[0]
        return abs(np.mean((ours.lower < truth) & (truth < ours.upper)) - 0.95) < 0.003

    many, few = (shrinking(count, UNITS, **options) for count in (490, 30))
    return Contest(many, few, covers)


RACES = [
    Race(
        f"100,000 units in 490 categories, {name}",
        "ours with 30 categories",
        1 / 5,
        partial(contest, **options),
    )
    for name, options in (("all defaults", {}), ("normal prior", {"prior": "normal"}))
]
FEATURES = [
    Feature(
        f"200 categories, {name}",
        (1_000, 10_000, UNITS),
        partial(shrinking, 200, **options),
    )
    for name, options in {
        "estimates": {},
        "estimates with n": {"n": "n"},
        "proportions": {"job": ss.shrink_proportions, "columns": ("hits", "n")},
    }.items()
]

if __name__ == "__main__":
    main(RACES, FEATURES)
