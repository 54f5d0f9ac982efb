"""The calls whose answers `answers.py` records: real tables, and seeded ones."""

import zlib
from functools import cache, partial
from pathlib import Path

import numpy as np

import shrinkset as ss

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SIZES = (5, 12, 30, 80, 300, 800, 2_500, 12_000, 55_000)
"""One in each range of sizes that has, or has had, a computation of its own."""
DRAWS = 200
ESTIMATORS = "reml ml fay-herriot paule-mandel prasad-rao dersimonian-laird"
INTERVALS = "hierarchical direct robust mse morris"
BOOTSTRAPS = "bootstrap carlin-gelfand carlin-gelfand-conditional"
PRIORS = "heavy-tailed spike-and-slab skewed two-humped flexible"


@cache
def read(name):
    return ss.read_table(DATA / f"{name}.csv")


def real(function, name, *columns, **options):
    return lambda: function(*columns, data=read(name), **options)


def generator(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def each(keyword, choices, name, call, **options):
    for choice in choices.split():
        yield (
            f"{name}, {keyword}={choice}",
            partial(call, **{keyword: choice} | options),
        )


def estimates(m, shape="normal", *, equal=False, spoil=None, **options):
    rng = generator(m, shape)
    se = np.ones(m) if equal else rng.uniform(0.5, 2, m)
    truth = {
        "normal": rng.normal(size=m),
        "heavy": rng.standard_t(3, m),
        "sparse": rng.normal(0, 3, m) * (rng.random(m) < 0.1),
        "skewed": rng.lognormal(size=m),
        "humps": rng.normal(rng.choice([-2, 2], m), 0.5),
        "trend": rng.normal(3 * se, se),
        "alike": np.zeros(m),
    }[shape]
    table = {"y": rng.normal(truth, se), "se": se, **side_columns(rng, m)}
    for (column, row), value in (spoil or {}).items():
        table[column][row] = value
    return ss.shrink("y", "se", data=table, **options)


def side_columns(rng, m):
    return {
        "x": rng.normal(size=m),
        "kind": rng.choice(list("abc"), m),
        "group": np.arange(m) % 4,
    }


def shrink_cases():
    def on(name, **options):
        return real(ss.shrink, name, "estimate", "se", **options)

    for name in "eight_schools", "bcg", "milk", "ny_hospitals":
        yield name, on(name)
    yield "bcg, latitude", on("bcg", covariates="latitude", estimator="reml")
    areas = {"covariates": "major_area", "categorical": "major_area"}
    yield "milk, areas", on("milk", id="area", **areas)
    yield "milk, by area", on("milk", by="major_area")
    yield "genes, by split", on("genes", by="split", n_jobs=1)
    yield "recidivism", real(ss.shrink, "recidivism", "estimate", variance="variance")
    zones = partial(real, ss.shrink, "commuting_zones", "theta25", "se25")
    yield "commuting_zones", zones(covariates="stayer25")
    yield "commuting_zones, robust", zones(covariates="stayer25", interval="robust")
    for m in SIZES:
        yield f"{m} normal", partial(estimates, m)
        yield f"{m} sparse", partial(estimates, m, "sparse")
        yield (
            f"{m} normal prior, covariates",
            partial(estimates, m, prior="normal", covariates=["x", "kind"]),
        )
    for shape in "heavy", "skewed", "humps", "trend", "alike":
        yield f"30 {shape}", partial(estimates, 30, shape)
        yield f"100 {shape}", partial(estimates, 100, shape)
        yield f"400 {shape}, covariate", partial(estimates, 400, shape, covariates="x")
    yield from each("prior", PRIORS, "200 heavy", partial(estimates, 200, "heavy"))
    unequal = partial(estimates, 25, covariates="x")
    equal = partial(estimates, 25, equal=True)
    yield from each("estimator", ESTIMATORS, "unequal", unequal)
    yield from each("estimator", "james-stein positive-part truncated", "equal", equal)
    yield from each("interval", INTERVALS, "unequal", unequal)
    yield from each("interval", "naive corrected conditional", "equal", equal)
    yield from each("interval", BOOTSTRAPS, "simulated", unequal, draws=DRAWS)
    gaps = {("y", 0): np.nan, ("se", 1): np.inf, ("x", 2): np.nan}
    variants = {
        "missing rows": {"spoil": gaps, "covariates": "x"},
        "a known value": {"spoil": {("se", 3): 0}},
        "known values": {"spoil": {("se", 3): 0, ("se", 4): 0}, "zero_se": "known"},
        "a wild value": {"spoil": {("y", 5): 999_999}},
        "prior_mean": {"prior_mean": 0.2},
        "prior_mean column": {"prior_mean": "x"},
        "prior_variance": {"prior_variance": 0.8},
        "level": {"level": 0.8},
        "groups": {"by": "group", "spoil": gaps, "n_jobs": 1},
    }
    for name, options in variants.items():
        for m in 24, 200:
            yield f"{m} heavy, {name}", partial(estimates, m, "heavy", **options)
    for m in 20, 200:
        yield f"{m} ratios", partial(ratios, m)
    yield "too few", partial(estimates, 3)
    yield "refused", partial(estimates, 9, spoil={("se", 3): -1})
    yield "coverage", partial(ss.coverage, ["calibrated", "naive"], m=30, B=[0.3, 0.9])
    yield "risk", partial(ss.risk, m=18, B=0.8)


def ratios(m):
    rng = generator(m, "ratios")
    ratio, arm = rng.lognormal(0.2, 0.6, m), np.exp(rng.uniform(0.3, 1.2, m))
    return ss.shrink(ratio, lower=ratio / arm, upper=ratio * arm, log=True)


def counts(kind, m, *, gaps=False, **options):
    rng = generator(m, kind)
    n, mean = rng.integers(2, 60, m), rng.beta(3, 9, m)
    table = {"n": n, **side_columns(rng, m)}
    if kind == "proportions":
        function, values = ss.shrink_proportions, rng.binomial(n, mean)
    elif kind == "rates":
        function, values = ss.shrink_rates, rng.poisson(n * mean)
    else:
        values, known = {
            "normal": (rng.normal(mean, 0.5 / np.sqrt(n)), {"variance": 0.25}),
            "poisson": (rng.poisson(n * mean) / n, {}),
            "binomial": (rng.binomial(n, mean) / n, {}),
            "gamma": (rng.gamma(2 * n, mean / (2 * n)), {"shape": 2}),
            "negative_binomial": (
                rng.negative_binomial(2 * n, 2 / (2 + 8 * mean)) / n,
                {"shape": 2},
            ),
            "hyperbolic_secant": (rng.normal(4 * mean, np.sqrt(2 / n)), {"shape": 2}),
        }[kind]
        function = partial(ss.shrink_means, family=kind, **known)
    table["y"] = values.astype(float)
    if gaps:
        table["y"][:2], n[1], table["x"][2] = (np.nan, 0), 0, np.nan
    return function("y", "n", data=table, **options)


def counts_cases():
    shares, rates = partial(real, ss.shrink_proportions), partial(real, ss.shrink_rates)
    yield "baseball", shares("baseball", "hits", "at_bats", id="player")
    yield "batting_2010", shares("batting_2010", "hits", "at_bats")
    yield "rat_tumours", shares("rat_tumours", "tumours", "rats")
    yield "ny_hospitals", shares("ny_hospitals", "deaths", "cases", per=100)
    yield "medpar", shares("medpar", "died", unit="hospital")
    yield "pumps", rates("pumps", "failures", "thousand_hours")
    yield "lip_cancer", rates("lip_cancer", "observed", "expected", covariates="aff")
    yield "sids", rates("sids", "deaths", "births", by="period", per=1000, n_jobs=1)
    stays = {"unit": "hospital", "family": "gamma", "shape": 1}
    yield "medpar stays", real(ss.shrink_means, "medpar", "los", **stays)
    for kind in "proportions", "rates":
        for m in 3, 6, 30, 300, 2_500, 55_000:
            yield f"{m} {kind}", partial(counts, kind, m)
        yield f"2500 {kind}, covariate", partial(counts, kind, 2_500, covariates="x")
        usual = partial(counts, kind, 40)
        yield from each("estimator", "ml moments", kind, usual)
        yield from each("interval", "score naive direct", kind, usual)
        yield from each(
            "interval", "bootstrap", f"simulated {kind}", usual, draws=DRAWS
        )
        for name, options in {
            "covariates": {"covariates": ["x", "kind"]},
            "missing rows": {"covariates": "x", "gaps": True},
            "prior_mean": {"prior_mean": 0.25},
            "prior_strength": {"prior_strength": 8},
            "groups": {"by": "group", "n_jobs": 1},
        }.items():
            yield f"{kind}, {name}", partial(usual, **options)
    families = "normal poisson binomial gamma negative_binomial hyperbolic_secant"
    for family in families.split():
        yield f"10 {family} means", partial(counts, family, 10)
        yield f"80 {family} means", partial(counts, family, 80, covariates="x")


def sample(n, kind="exact", **options):
    rng = generator(n, kind)
    x = 10 * rng.weibull(1.6, n)
    stop, entry = rng.uniform(5, 25, n), rng.uniform(0, 3, n)
    x, more = {
        "exact": (x, {}),
        "signed": (rng.standard_t(4, n), {}),
        "counts": (rng.negative_binomial(2, 0.4, n), {}),
        "censored": (np.minimum(x, stop), {"event": x <= stop}),
        "rounded": (np.floor(x), {"upper": np.floor(x) + 1}),
        "truncated": (x[(x > 3) & (x < 20)], {"truncation": (3, 20)}),
        "late entry": (x[x > entry], {"truncation": entry[x > entry]}),
        "weighted": (x, {"weights": rng.integers(1, 5, n)}),
        "groups": (x, {"by": np.arange(n) % 3, "quantiles": [0.9], "n_jobs": 1}),
    }[kind]
    return ss.fit(x, **more, **options)


def fit_cases():
    on = partial(real, ss.fit)
    for name, column in {
        "port_pirie": "sea_level",
        "venice": "level",
        "groundbeef": "serving",
        "endosulfan": "atv",
        "sp500": "return_pct",
        "toxocara": "number",
        "biochemists": "art",
    }.items():
        yield name, on(name, column)
    yield "danish_losses", on("danish_losses", "loss", truncation=1)
    yield "toxicity", on("toxicity", "concentration", by="chemical", n_jobs=1)
    yield "salinity", on("salinity", "left", upper="right")
    times = {"lung": "time", "colon": "years", "fans": "hours", "motors": "hours"}
    for name, column in times.items():
        yield name, on(name, column, event="event")
    for n in 8, 30, 7_000:
        yield f"{n} exact", partial(sample, n)
    for kind in "signed", "counts", "censored", "weighted", "groups":
        yield f"120 {kind}", partial(sample, 120, kind)
    few = ["weibull", "gamma", "lognormal", "exponential", "normal"]
    for kind in "rounded", "truncated", "late entry":
        yield f"120 {kind}", partial(sample, 120, kind, families=few)
    usual = partial(sample, 60, families=few)
    yield from each("penalty", "aic aicc bic none cv eic", "60 exact", usual)
    yield "blocks", partial(usual, block_length=4, level=0.9)
    yield "SciPy", partial(sample, 60, families=["gamma", "fatiguelife", "norm(9, 6)"])


def regressions(name, models, **options):
    import pandas as pd
    import statsmodels.formula.api as smf

    table = pd.read_csv(DATA / f"{name}.csv")
    fits = {}
    for label, (kind, formula) in models.items():
        model = getattr(smf, kind)(formula, table)
        fits[label] = model.fit() if kind == "ols" else model.fit(disp=0)
    return ss.compare(fits, **options)


def logliks(n, **options):
    y = generator(n, "logliks").normal(size=n)
    laws = {"a": (0, 1), "b": (0.2, 1), "c": (0, 1.3), "d": (1, 2)}
    rows = {k: -(((y - m) / s) ** 2) / 2 - np.log(s) for k, (m, s) in laws.items()}
    return ss.compare(rows, parameters={"a": 1, "b": 2, "c": 2, "d": 3}, **options)


def compare_cases():
    full = "art ~ female + married + kid5 + phd + ment"
    articles = {
        "poisson": ("poisson", full),
        "negbin": ("negativebinomial", full),
        "mentor": ("negativebinomial", "art ~ ment"),
    }
    cars = {"line": ("ols", "dist ~ speed"), "square": ("ols", "dist ~ I(speed**2)")}
    yield "biochemists", partial(regressions, "biochemists", articles)
    yield "cars", partial(regressions, "cars", cars)
    yield "cars, tic", partial(regressions, "cars", cars, penalty="tic")
    for n in 20, 20_000:
        yield f"{n} rows", partial(logliks, n)
    usual = partial(logliks, 300)
    yield from each("penalty", "aicc bic none", "300 rows", usual)
    yield "blocks", partial(usual, block_length=5)
    yield "weights", partial(usual, weights=1 + np.arange(300) % 3)
    yield "groups", partial(usual, by=np.arange(300) % 3, n_jobs=1)


CASES = {
    "shrink": shrink_cases,
    "counts": counts_cases,
    "fit": fit_cases,
    "compare": compare_cases,
}
