"""Shrinking simulated estimates and counts. A draw is a batch of tables."""

from functools import partial

import numpy as np
from scipy.special import expit

import shrinkset as ss

from .real_shrinking import held, squared_error
from .rows import Column, Row, covering, grid

UNITS_IN_A_DRAW = 1_000
COVARIATES = {"plain": 0, "covariates": 3}
FDR = 0.05
FALSE_DISCOVERIES = Column(np.max, "false", enough=FDR)


def batch_shape(m):
    return max(UNITS_IN_A_DRAW // m, 1), m


def log_uniform(rng, shape, least, most):
    return np.exp(rng.uniform(np.log(least), np.log(most), shape))


def shrink_each(function, values, sizes, **keywords):
    """Shrink each row of `values` as a table of its own."""
    by = np.arange(len(values)).repeat(values.shape[1])
    groups = function(values.ravel(), sizes.ravel(), by=by, n_jobs=1, **keywords)
    if groups.failed:
        raise ValueError(groups.failed)
    return groups


def held_in_order(result, truth, key):
    inside = held(result, truth.ravel()).reshape(truth.shape)
    return np.take_along_axis(inside, key.argsort(axis=1, kind="stable"), axis=1)


def thirds(name, ordered):
    parts = np.array_split(ordered, 3, axis=1)
    return {f"{name} {i}": part.mean() for i, part in enumerate(parts, 1)}


def costs(result, other, truth):
    return {
        "error": [squared_error(r.estimate, truth.ravel()) for r in (result, other)],
        "length": [np.mean(r.upper - r.lower) for r in (result, other)],
    }


def false_share(result, truth):
    found = truth[result.discoveries(0, fdr=FDR).selected]
    return np.sum(found <= 0) / max(found.size, 1)


def sparse(rng, se, rest=0):
    return rng.normal(size=se.shape) * np.where(rng.random(se.shape) < 0.1, 3, rest)


SHAPES = {
    "normal": lambda rng, se: rng.normal(size=se.shape),
    "normal, SD 0.4": lambda rng, se: rng.normal(0, 0.4, se.shape),
    "t3": lambda rng, se: rng.standard_t(3, se.shape) / np.sqrt(3),
    "sparse": sparse,
    "nearly sparse": partial(sparse, rest=0.3),
    "skewed": lambda rng, se: rng.exponential(size=se.shape) - 1,
    "two-humped": lambda rng, se: rng.normal(rng.choice([-1.5, 1.5], se.shape), 0.5),
    "mean follows se": lambda rng, se: rng.normal(1.5 * (se - 1), 0.7),
    "an SD of se": lambda rng, se: rng.normal(0, se),
    "an SD of se/2": lambda rng, se: rng.normal(0, se / 2),
}


def estimates(rng, effects, shape, covariates=0, widest=2):
    """True values, estimates, their exact errors, and covariates."""
    se = log_uniform(rng, shape, 1 / widest, widest)
    truth, x = SHAPES[effects](rng, se), rng.normal(size=(se.size, covariates))
    truth += (x @ [1, -0.5, 0][:covariates]).reshape(shape)
    return truth, rng.normal(truth, se), se, x if covariates else None


def shaped(rng, m, covariates, effects, widest=2, **keywords):
    shape = batch_shape(m)
    truth, y, se, x = estimates(rng, effects, shape, COVARIATES[covariates], widest)
    result = shrink_each(ss.shrink, y, se, covariates=x, **keywords)
    found = {"coverage": held(result, truth.ravel()).mean()}
    found["false"] = np.mean(list(map(false_share, result.values(), truth[:5])))
    if m < 200:
        return found | thirds("small third", held_in_order(result, truth, se))
    normal = shrink_each(ss.shrink, y, se, covariates=x, prior="normal")
    for name, own in ("tail", result), ("normal tail", normal):
        ordered = held_in_order(own, truth, y)
        found[f"{name} low"] = ordered[:, : m // 20].mean()
        found[f"{name} high"] = ordered[:, -m // 20 :].mean()
    found |= thirds("third", held_in_order(result, truth, se))
    return found | costs(result, normal, truth)


def shape_row(effects, note="", **keywords):
    sizes = [20, 50, 200, 2_000]
    cells = grid(shaped, sizes, COVARIATES, effects=effects, **keywords)
    columns = {
        "All units": covering(np.min, "coverage"),
        "Worse 5% tail": covering(np.min, "tail"),
        "Normal prior's": covering(np.min, "normal tail"),
        "Worst third": covering(np.min, "third"),
        "The same, under 200 units": covering(np.min, "small third"),
        "Squared error": Column(np.max, "error"),
        "Length": Column(np.max, "length"),
        "False discoveries": FALSE_DISCOVERIES,
    }
    return Row("shapes", effects + note, cells, columns, 3)


def beta(rng, shape, mean, strength):
    return rng.beta(mean * strength, (1 - mean) * strength, shape)


def ten_apart(rng, n):
    return np.where(np.arange(n.shape[1]) < 10, 0.15, rng.normal(0.05, 0.005, n.shape))


def two_kinds(rng, n):
    return beta(rng, n.shape, rng.choice([0.1, 0.3], n.shape, p=[0.4, 0.6]), 300)


def some_never(rng, n):
    return beta(rng, n.shape, 0.1, 50) * (rng.random(n.shape) < 0.8)


def falling(rng, n):
    return 0.08 * (n / 20) ** -0.2 * rng.lognormal(0, 0.2, n.shape)


def widening(rng, n):
    return expit(rng.normal(-1, 1.1 / np.sqrt(n)))


def proportions(rng, m, draw, least, most, even=False):
    n = np.rint(log_uniform(rng, batch_shape(m), least, most)).astype(int)
    n = rng.integers(least, most + 1, n.shape) if even else n
    truth = draw(rng, n)
    shrink = partial(shrink_each, ss.shrink_proportions, rng.binomial(n, truth), n)
    result, conjugate = shrink(), shrink(prior="conjugate")
    found = {"coverage": held(result, truth.ravel()).mean()}
    for name, own in ("default", result), ("conjugate", conjugate):
        if draw is ten_apart:
            found[name] = held(own, truth.ravel())[truth.ravel() == 0.15].mean()
        else:
            found |= thirds(name, held_in_order(own, truth, n))
    return found | costs(result, conjugate, truth)


def count_row(name, m, draw, least, most, **keywords):
    cells = grid(proportions, [m], draw=draw, least=least, most=most, **keywords)
    columns = {
        "All units": covering(np.min, "coverage"),
        "Conjugate": covering(np.min, "conjugate"),
        "Default": covering(np.min, "default"),
        "Squared error": Column(np.max, "error"),
        "Length": Column(np.max, "length"),
    }
    return Row("counts", f"{name}, {m:,} units", cells, columns, 12)


NULLS = {"none": (0, 0), "both ways": (0, 6), "one way": (4, 1.5)}
VARIANCES = {
    "inverse chi-square": lambda rng, m: 4 / rng.chisquare(4, m),
    "lognormal": lambda rng, m: rng.lognormal(0, 1, m),
}


def discoveries(rng, effects, variances, df, m=1_000):
    """A tenth of the units have an effect, and errors are estimated."""
    truth = rng.normal(*NULLS[effects], m) * (rng.random(m) < 0.1)
    sd = np.sqrt(VARIANCES[variances](rng, m))
    se = sd * np.sqrt(rng.chisquare(df, m) / df)
    result = ss.shrink(rng.normal(truth, sd), se, df=df)
    found = {
        "false": false_share(result, truth),
        "coverage": held(result, truth).mean(),
    }
    if effects != "none":
        found["found"] = result.discoveries(0, fdr=FDR).selected[truth > 0].mean()
    return found


def discovery_row(df):
    columns = {
        "False discoveries": Column(np.mean, "false", enough=FDR),
        "Worst cell": FALSE_DISCOVERIES,
        "Effects found": Column(np.mean, "found", higher_is_better=True),
        "Lowest coverage": covering(np.min, "coverage"),
    }
    cells = grid(discoveries, NULLS, VARIANCES, [df])
    return Row("discoveries", f"{df} degrees of freedom", cells, columns, 3)


def units_of(rng, kind, m):
    """The function for this kind of unit, true values, and the two columns."""
    if kind == "proportions":
        truth, n = rng.beta(3, 20, m), rng.integers(10, 200, m)
        return ss.shrink_proportions, truth, rng.binomial(n, truth), n
    if kind == "rates":
        truth, n = rng.gamma(3, 1 / 3, m), rng.uniform(1, 30, m)
        return ss.shrink_rates, truth, rng.poisson(truth * n), n
    return ss.shrink, *estimates(rng, kind, m)[:3]


def saved(rng, kind, m):
    """New units under a saved prior. The gap is from a refit with the first of them."""
    shrink, _, *old = units_of(rng, kind, m)
    _, truth, *new = units_of(rng, kind, 100)
    result = shrink(*new, prior=shrink(*old).export_prior())
    refit = shrink(*(np.r_[a[0], b] for a, b in zip(new, old, strict=True)))
    gaps = result.lower[0] - refit.lower[0], result.upper[0] - refit.upper[0]
    gap = np.abs(gaps).max() / (refit.upper[0] - refit.lower[0])
    return {"coverage": held(result, truth).mean(), "gap": gap}


def saved_row(m, draws):
    kinds = "normal", "normal, SD 0.4", "t3", "sparse", "proportions", "rates"
    columns = {
        "Lowest cell": covering(np.min, "coverage"),
        "Mean coverage": covering(np.mean, "coverage"),
        "Gap from a refit": Column(np.max, "gap"),
    }
    cells = grid(saved, kinds, [m])
    return Row("saved priors", f"Learnt from {m} units", cells, columns, draws)


ROWS = [
    *map(shape_row, SHAPES),
    shape_row("mean follows se", ", with `df=inf`", df=np.inf),
    shape_row("an SD of se/2", ", wide errors", widest=5),
    count_row("beta", 200, lambda rng, n: beta(rng, n.shape, 0.25, 30), 10, 100),
    count_row("8% at 20 cases, 3.2% at 2,000", 200, falling, 20, 2_000),
    count_row("two kinds", 200, two_kinds, 20, 200),
    count_row("a fifth at exactly 0", 200, some_never, 20, 200),
    count_row("ten at 15%, the rest near 5%", 500, ten_apart, 30, 400, even=True),
    count_row("the same, more of them small", 500, ten_apart, 30, 400),
    count_row("a true SD of se/2", 200, widening, 10, 3_000),
    count_row("a true SD of se/2", 1_000, widening, 10, 3_000),
    *map(discovery_row, [2, 4, 10]),
    saved_row(20, draws=30),
    saved_row(500, draws=6),
]
