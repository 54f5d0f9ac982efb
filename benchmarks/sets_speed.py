"""The confidence set beside arch's, and the tests and plots of a fit or comparison."""

from dataclasses import replace
from functools import partial

import numpy as np
from harness import Contest, Feature, Race, main

import shrinkset as ss

MODELS = 20
ROWS = (50, 10_000, 100_000)
FEW_ROWS = (50, 500, 5_000)


def logliks(n, k=MODELS):
    """Rivals that fall away slowly, so that every step of the set takes work."""
    rng = np.random.default_rng(0)
    gaps = np.linspace(0, 6 / np.sqrt(n), k)[:, None]
    rows = rng.normal(size=n) + rng.normal(size=(k, n)) - gaps
    return {f"model {i}": row for i, row in enumerate(rows)}


def against_arch(n):
    models = logliks(n)
    losses = -np.column_stack(list(models.values()))

    def peer():
        from arch.bootstrap import MCS

        found = MCS(losses, 0.05, reps=1_000, block_size=1, seed=1)
        found.compute()
        return found.pvalues.sort_index().to_numpy()[:, 0]

    def agree(ours, theirs):
        # Three standard errors of a p-value from the peer's 1,000 resamples.
        return np.abs([ours[name] for name in models] - theirs).max() < 0.05

    return Contest(lambda: ss.compare(models, parameters=0).p_values, peer, agree)


def sample(n):
    return np.random.default_rng(1).gamma(3, size=n)


def of_fit(ask):
    """The question alone: a fresh copy of the result has kept no answers."""

    def prepare(n):
        result = ss.fit(sample(n))
        return lambda: ask(replace(result))

    return prepare


def of_groups(ask):
    def prepare(count):
        x = sample(50 * count)
        return lambda: ask(ss.fit(x, by=np.arange(len(x)) // 50, n_jobs=1))

    return prepare


def comparing(n, **options):
    models = logliks(n)
    return lambda: ss.compare(models, parameters=1, **options).p_values


def regressions(n):
    import statsmodels.api as sm

    rng = np.random.default_rng(2)
    x = sm.add_constant(rng.normal(size=(n, 3)))
    y = rng.poisson(rng.gamma(3, size=n) * np.exp(x[:, 1] / 3))
    kinds = {"poisson": sm.Poisson, "negbin": sm.NegativeBinomial}
    models = {name: kind(y, x).fit(disp=0) for name, kind in kinds.items()}
    return lambda: ss.compare(models).test(*models)


def contains(result):
    return result.contains(result["gamma"].distribution, level=0.95)


def pair(method):
    return of_fit(
        lambda result: result.test("gamma", "lognormal", method=method, draws=99)
    )


RACES = [
    Race(f"confidence set, n = {n:,}", "arch", target, partial(against_arch, n))
    for n, target in ((1_000, 30), (100_000, 100))
]
FEATURES = [
    Feature("compare", ROWS, comparing),
    Feature("compare, in blocks", ROWS, partial(comparing, block_length=10)),
    Feature("compare, statsmodels", ROWS, regressions),
    Feature("confidence set of a fit", ROWS, of_fit(lambda r: r.p_values)),
    Feature("printing a fit", ROWS, of_fit(repr)),
    Feature("contains, at a level", ROWS, of_fit(contains)),
    Feature("region", ROWS, of_fit(lambda r: r.region(r.best, level=0.95).bounds)),
    Feature("Vuong's test", ROWS, pair("vuong")),
    Feature("Cox's test", FEW_ROWS, pair("cox")),
    *(
        Feature(
            f"plot of a fit, {kind}", ROWS, of_fit(lambda r, kind=kind: r.plot(kind))
        )
        for kind in ("density", "qq", "tails", "region")
    ),
    Feature(
        "table of fits, groups", (10, 100, 1_000), of_groups(lambda g: g.columns())
    ),
    Feature("JSON of fits, groups", (10, 100, 1_000), of_groups(lambda g: g.to_dict())),
]

if __name__ == "__main__":
    main(RACES, FEATURES)
