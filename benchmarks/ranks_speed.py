"""Ranks beside the fit that they rest on."""

from functools import partial

import numpy as np
from harness import Contest, Feature, Race, main, per_unit

import shrinkset as ss

UNITS = 200
EFFECTS = {
    "normal": lambda rng, m: rng.normal(size=m),
    "t3": lambda rng, m: rng.standard_t(3, m),
}


def table(effects, m):
    rng = np.random.default_rng(m)
    truth, se = EFFECTS[effects](rng, m), rng.uniform(0.5, 2, m)
    return truth, rng.normal(truth, se), se


def contest(effects, groups):
    truth, y, se = table(effects, UNITS * groups)
    by = {"by": np.arange(len(y)) // UNITS, "n_jobs": 1} if groups > 1 else {}
    result = ss.shrink(y, se, **by)
    per_unit(result)

    def covers(ranks, _):
        true = 1 + (-truth).reshape(groups, -1).argsort().argsort().ravel()
        inside = (ranks["rank_lower"] <= true) & (true <= ranks["rank_upper"])
        return abs(inside.mean() - 0.95) < 0.01 + 3 * np.sqrt(0.05 * 0.95 / len(y))

    return Contest(
        lambda: result.ranks().columns(),
        lambda: per_unit(ss.shrink(y, se, **by)),
        covers,
    )


RACES = [
    Race(
        f"`ranks()`, {where}, {effects} effects",
        "our fit of that table",
        1,
        partial(contest, effects, groups),
    )
    for where, groups in (("m = 200", 1), ("50 groups of 200", 50))
    for effects in EFFECTS
]


def ranking(kind, top, m):
    truth, y, se = table("t3", m)
    if kind == "estimates":
        result = ss.shrink(y, se)
    else:
        rng, trials = np.random.default_rng(0), np.rint(100 / se**2).astype(int)
        hits = rng.binomial(trials, 1 / (1 + np.exp(2 - truth / 4)))
        result = ss.shrink_proportions(hits, trials)
    return lambda: result.ranks(top)


FEATURES = [
    Feature(f"`ranks({top or ''})` of {kind}", sizes, partial(ranking, kind, top))
    for kind, top, sizes in [
        ("estimates", None, (200, 100_000, 1_000_000)),
        ("estimates", 10, (200, 30_000, 300_000)),
        ("proportions", 10, (200, 3_000, 30_000)),
    ]
]

if __name__ == "__main__":
    main(RACES, FEATURES)
