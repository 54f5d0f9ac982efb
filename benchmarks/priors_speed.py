"""The choice of prior, robust intervals and discoveries."""

from functools import partial

import numpy as np
from harness import Contest, Feature, Race, main, per_unit
from normal_speed import as_good, svy_answer
from priors_coverage import simulate

import shrinkset as ss

MILLION = 1_000_000
SIZES = (200, 100_000, MILLION)


def table(effects, m, covariates=3):
    return [values[0] for values in simulate(effects, m, covariates, 1)]


def shrinking(effects, m, **options):
    _, y, se, x = table(effects, m)
    return lambda: per_unit(ss.shrink(y, se, covariates=x, **options))


def against_svy(effects):
    truth, y, se, x = table(effects, MILLION)
    ours = shrinking(effects, MILLION)
    return Contest(ours, partial(svy_answer, y, se, x), partial(as_good, truth))


def robust_against_calibrated():
    truth = table("t3", MILLION)[0]
    return Contest(
        shrinking("t3", MILLION, interval="robust"),
        shrinking("t3", MILLION, prior="normal"),
        lambda ours, _: np.mean((ours.lower < truth) & (truth < ours.upper)) >= 0.95,
    )


RACES = [
    Race("`robust`, m = 1,000,000", "`calibrated`", 1 / 3, robust_against_calibrated),
    *(
        Race(
            f"all defaults, {effects} effects, m = 1,000,000",
            "warm svy-sae",
            2,
            partial(against_svy, effects),
            900,
        )
        for effects in ("t3", "sparse", "skewed", "two-humped")
    ),
]


def grouped(effects, groups):
    _, y, se, _ = simulate(effects, 100, 0, groups)
    by = np.arange(y.size) // 100
    return lambda: per_unit(ss.shrink(y.ravel(), se.ravel(), by=by, n_jobs=1))


def of_result(use, m):
    _, y, se, x = table("nearly sparse 0.3", m)
    result = ss.shrink(y, se, covariates=x)
    return lambda: use(result, x)


QUESTIONS = {
    "`probability_above()`": (SIZES, lambda r, _: r.probability_above(1)),
    "`discoveries()`": (SIZES, lambda r, _: r.discoveries(0)),
    "`predict()`, chosen prior": (SIZES, lambda r, x: r.predict(x)),
    "`check()`, chosen prior": ((200, 1_000, 10_000), lambda r, _: r.check(tables=20)),
}
FEATURES = [
    *(
        Feature(f"prior `{prior}`", SIZES, partial(shrinking, effects, prior=prior))
        for prior, effects in {
            "auto": "normal",
            "heavy-tailed": "t3",
            "spike-and-slab": "sparse",
            "skewed": "skewed",
            "two-humped": "two-humped",
            "flexible": "skewed",
        }.items()
    ),
    Feature("interval `robust`", SIZES, partial(shrinking, "t3", interval="robust")),
    *(
        Feature(
            f"all defaults, groups of 100, {effects} effects",
            (10, 100, 1_000),
            partial(grouped, effects),
        )
        for effects in ("normal", "t3")
    ),
    *(
        Feature(name, sizes, partial(of_result, use))
        for name, (sizes, use) in QUESTIONS.items()
    ),
]

if __name__ == "__main__":
    main(RACES, FEATURES)
