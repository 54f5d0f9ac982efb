"""Shrinking samples from real populations. A unit's truth is the mean of its rows."""

from functools import cache, partial
from types import SimpleNamespace

import numpy as np
from scipy.special import ndtr

import shrinkset as ss

from . import populations as real
from .rows import LEVEL, Column, Row, covering, geometric_mean, grid

DESIGNS = {"3-8": (3, 8), "8-30": (8, 30), "30-100": (30, 100), "as found": None}
COLUMNS = {
    "Lowest cell": covering(np.min, "coverage"),
    "Mean coverage": covering(np.mean, "coverage"),
    "Lowest tenth": covering(np.min, "bottom|top"),
    "Worst error": Column(np.max, "error"),
    "Worst score": Column(np.max, "score"),
    "Score": Column(geometric_mean, "score"),
}


def sample(rng, source, design, units=200, shuffle=True):
    """Rows drawn with replacement (`values`, `unit`), and each unit's summaries."""
    columns, sizes = real.population(source)
    starts = sizes.cumsum() - sizes
    chosen = (rng.permutation(sizes.size) if shuffle else np.arange(sizes.size))[:units]
    if DESIGNS[design]:
        n = rng.integers(*DESIGNS[design], chosen.size, endpoint=True)
    else:
        n = np.rint(15 * sizes[chosen] / np.median(sizes[chosen])).clip(2).astype(int)
    unit = np.arange(chosen.size).repeat(n)
    rows = starts[chosen][unit] + rng.integers(sizes[chosen][unit])
    values = columns["value"][rows]
    total = np.bincount(unit, values)
    sd = np.sqrt(np.bincount(unit, (values - (total / n)[unit]) ** 2) / (n - 1))
    table = SimpleNamespace(values=values, unit=unit, n=n, total=total, sd=sd)
    table.mean, table.chosen, table.rows = total / n, chosen, rows
    table.truth = (np.add.reduceat(columns["value"], starts) / sizes)[chosen]
    table.keys = [columns[key][starts[chosen]] for key in source.keys.split()]
    return table


def mixed_model(table):
    """The yardstick for means: one pooled variance and a normal prior.

    It integrates over the prior's mean and variance, each with a flat prior, since
    an estimated variance of zero would make the yardstick too easy to beat.
    """
    noise = np.average(table.sd**2, weights=table.n - 1) / table.n
    tau = table.mean.std() * np.geomspace(1e-3, 5, 150)[:, None]
    precision = 1 / (tau**2 + noise)
    information = precision.sum(1, keepdims=True)
    residual = table.mean - (precision @ table.mean)[:, None] / information
    deviance = (precision * residual**2 - np.log(precision)).sum(1, keepdims=True)
    deviance += np.log(information / tau**4)
    weight = np.exp((deviance.min() - deviance) / 2).ravel()
    kept = weight > 1e-6
    weight = weight[kept] / weight[kept].sum()
    pull = noise * precision
    centre = (table.mean - pull * residual)[kept]
    spread = np.sqrt(tau**2 * pull + pull**2 / information)[kept]
    tails = np.array([[1 - LEVEL], [1 + LEVEL]]) / 2
    limits, step = np.tile(weight @ centre, (2, 1)), 4 * spread.max(0)
    for _ in range(20):
        step = step / 2
        below = weight @ ndtr((limits[:, None] - centre) / spread)
        limits += step * np.sign(tails - below)
    return SimpleNamespace(estimate=weight @ centre, lower=limits[0], upper=limits[1])


def means(table, **keywords):
    return ss.shrink_means(table.values, unit=table.unit, **keywords)


def without_n(table):
    """Several errors of zero are refused without n, so they get the least other one."""
    se = table.sd / np.sqrt(table.n)
    zero = se <= 1e-9 * np.abs(table.mean).max()
    return ss.shrink(table.mean, np.where(zero, se[~zero].min(), se))


def shares(table, **keywords):
    return ss.shrink_proportions(table.total, table.n, **keywords)


def rates(table, **keywords):
    return ss.shrink_rates(table.values, unit=table.unit, **keywords)


def held(result, truth, units=slice(None)):
    """Whether each interval holds its truth, but for rounding."""
    if np.isnan(result.estimate + result.upper - result.lower)[units].any():
        raise ValueError("an estimate or a limit is NaN")
    slack = 1e-12 * np.abs(truth)
    return ((result.lower <= truth + slack) & (truth - slack <= result.upper))[units]


def squared_error(estimate, truth):
    return np.mean((estimate - truth) ** 2)


def interval_score(result, truth):
    outside = np.maximum(result.lower - truth, truth - result.upper).clip(0)
    return np.mean(result.upper - result.lower + 2 / (1 - LEVEL) * outside)


def judge(result, truth, other_estimate, yardstick):
    inside = held(result, truth)[np.argsort(result.estimate, kind="stable")]
    tenth = max(1, inside.size // 10)
    return {
        "coverage": inside.mean(),
        "bottom": inside[:tenth].mean(),
        "top": inside[-tenth:].mean(),
        "error": [squared_error(x, truth) for x in (result.estimate, other_estimate)],
        "score": [interval_score(own, truth) for own in (result, yardstick)],
    }


def plain(name, sources, method, units=200, draws=20, long_only=False):
    direct = partial(method, interval="direct")
    yardstick = direct if method in (shares, rates) else mixed_model

    def trial(rng, population, design):
        table = sample(rng, sources[population], design, units)
        return judge(method(table), table.truth, table.mean, yardstick(table))

    cells = grid(trial, sources, DESIGNS)
    return Row("real data", name, cells, COLUMNS, draws, long_only)


def with_structure(rng, name, design):
    """Error and score are over those of the default with the structure left out."""
    source = (real.NESTED | real.OVER_TIME)[name]
    if name in real.NESTED:
        table = sample(rng, source, design)
        labels = {"unit": np.arange(table.n.size), "group": table.keys[0]}
        model = {"effects": ["group"]}
    else:
        table = sample(rng, source, design, units=400, shuffle=False)
        labels = {"unit": table.keys[0], "period": table.keys[1]}
        model = {"time": "period"}
    if source.value in (real.CANCELLED, real.FEMALE):
        result = ss.shrink_proportions(
            table.total, table.n, id="unit", data=labels, **model
        )
        without = shares(table)
    else:
        rows = {key: values[table.unit] for key, values in labels.items()}
        result = ss.shrink_means(table.values, unit="unit", data=rows, **model)
        without = means(table)
    return judge(result, table.truth, without.estimate, without)


CASE_MIX = {
    "school maths": "ses minrty sx",
    "income by area": "educ exper",
    "pharmacy visits": "age illness sex",
    "income by occupation": "age gender",
    "chemistry scores": "gcsescore gender",
    "medical spending": "xage disea",
}


@cache
def adjusted(source):
    """The rows' covariates, their slopes within units, and each unit's level."""
    columns, sizes = real.population(source)
    values = [columns[name] for name in ("value", *source.covariates.split())]
    values = np.transpose([x == x[0] if x.dtype.kind == "U" else x for x in values])
    centres = np.add.reduceat(values, sizes.cumsum() - sizes) / sizes[:, None]
    within = values - centres.repeat(sizes, 0)
    slopes = np.linalg.lstsq(within[:, 1:], within[:, 0])[0]
    return values[:, 1:], slopes, centres[:, 0] - centres[:, 1:] @ slopes


def with_case_mix(rng, name, design):
    """A unit's truth is its mean at the sample's mix."""
    source = (real.MEANS | real.OTHER_MEANS)[name]._replace(covariates=CASE_MIX[name])
    table, (x, slopes, level) = sample(rng, source, design), adjusted(source)
    truth = level[table.chosen] + x[table.rows].mean(axis=0) @ slopes
    without = means(table)
    result = means(table, covariates=x[table.rows])
    return judge(result, truth, without.estimate, without)


STRUCTURES = grid(with_structure, real.NESTED | real.OVER_TIME, ["3-8", "30-100"])
ROWS = [
    plain("Means of eight tables, from rows", real.MEANS, means, draws=14),
    plain("The eight, with 20 units", real.MEANS, means, units=20, draws=25),
    plain("The eight, by the mixed model", real.MEANS, mixed_model),
    plain("The eight, without n", real.MEANS, without_n),
    plain(
        "Ten other means, from rows", real.OTHER_MEANS, means, draws=8, long_only=True
    ),
    plain("Ten other means, without n", real.OTHER_MEANS, without_n, long_only=True),
    plain("Four shares", real.SHARES, shares),
    plain("Seven other shares", real.OTHER_SHARES, shares, draws=8, long_only=True),
    plain("Pharmacy visits, as rates", real.RATES, rates),
    plain("Three other rates", real.OTHER_RATES, rates, draws=8, long_only=True),
    Row("real structure", "Groups or periods", STRUCTURES, COLUMNS, 12),
    Row(
        "real structure", "Case mix", grid(with_case_mix, CASE_MIX, DESIGNS), COLUMNS, 5
    ),
]
