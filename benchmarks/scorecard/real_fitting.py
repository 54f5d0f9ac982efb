"""Fitting samples from real columns: plain, with presets, and with covariates."""

import numpy as np
from scipy import stats

import shrinkset as ss

from . import populations as real
from .rows import LEVEL, Column, Row, covering, grid

SOURCES = real.COLUMNS | real.OTHER_COLUMNS
COLUMNS = {
    "Within the data": covering(np.mean, "within"),
    "Lowest cell": covering(np.min, "within"),
    "Beyond the data": covering(np.mean, "beyond"),
    "Lowest beyond": covering(np.min, "beyond"),
    "Width": Column(np.median, "width"),
    "Gap": Column(np.median, "gap"),
    "Worst gap": Column(np.max, "gap"),
}


def meets(answer, values, levels):
    """Whether each range meets the quantile of sorted values, which has two ends."""
    place = levels * len(values)
    least, most = np.ceil(place - 1e-9).astype(int) - 1, (place + 1e-9).astype(int)
    return (answer.lower <= values[most]) & (answer.upper >= values[least])


def widths(answer, x, levels):
    """Over those of the order-statistic intervals; NaN where these lack an end."""
    tails = [[(1 - LEVEL) / 2], [(1 + LEVEL) / 2]]
    low, high = stats.binom.ppf(tails, len(x), levels).astype(int)
    ends = np.r_[np.nan, np.sort(x), np.nan]
    return (answer.upper - answer.lower) / (ends[high + 1] - ends[low])


def by_level(name, levels, values):
    return {f"{name} {q}": value for q, value in zip(levels, values, strict=True)}


def gap(result, x, values):
    """The best fit's largest distance from the population, over the sample's own."""
    distinct = np.unique(values)
    midway = (distinct[1:] + distinct[:-1]) / 2
    midway = midway[:: len(midway) // 2_000 + 1]
    truth = values.searchsorted(midway) / len(values)
    own = np.sort(x).searchsorted(midway) / len(x)
    fitted = result[result.best].distribution.cdf(midway)
    return np.abs(fitted - truth).max() / np.abs(own - truth).max()


def plain(rng, name, n):
    values, levels = real.column(SOURCES[name]), np.array([0.05, 0.5, 0.9, 0.99])
    result = ss.fit(x := rng.choice(values, n))
    answer = result.quantile(levels)
    inside, within = (
        meets(answer, values, levels),
        n * np.fmin(levels, 1 - levels) > 2.99,
    )
    return (
        by_level("within", levels[within], inside[within])
        | by_level("beyond", levels[~within], inside[~within])
        | by_level("width", levels, widths(answer, x, levels))
        | {"gap": gap(result, x, values)}
    )


def plain_row(name, sources, sizes, draws=40, long_only=False):
    cells = grid(plain, sources, sizes)
    return Row("real columns", name, cells, COLUMNS, draws, long_only)


def preset(rng, name, families):
    values, levels = real.column(SOURCES[name]), np.array([0.05, 0.99])
    values = values[values > 0]
    result = ss.fit(x := rng.choice(values, 2_000), families=families)
    answer, tail = result.quantile(levels), result.tail_mean(0.95)
    tail_mean = values[round(0.95 * len(values)) :].mean()
    return (
        by_level("coverage", levels, meets(answer, values, levels))
        | {"coverage tail mean": tail.lower <= tail_mean <= tail.upper}
        | by_level("width", levels, widths(answer, x, levels))
    )


AT = {
    "wage by education": (SOURCES["wage"], {"education": 16, "smsa": "yes"}),
    "delay by origin": (SOURCES["delay"], {"origin": "LGA"}),
    "delay by hour": (SOURCES["delay"], {"hour": 8}),
    "price by carat": (SOURCES["diamond price"], {"carat": 1.01}),
    "weight by foot": (SOURCES["weight"], {"hindfoot_length": 36}),
    "visits by age": (SOURCES["visits"], {"age": 55}),
}


def with_covariates(rng, name, n):
    """The truth is that of all rows with these covariates."""
    (source, at), levels = AT[name], np.array([0.1, 0.5, 0.9])
    columns, (size,) = real.population(source._replace(covariates=" ".join(at)))
    alike = np.all([columns[key] == value for key, value in at.items()], axis=0)
    rows = rng.integers(size, size=n)
    data = {key: values[rows] for key, values in columns.items()}
    answer = ss.fit("value", covariates=list(at), data=data).quantile(levels, at=at)
    inside = meets(answer, np.sort(columns["value"][alike]), levels)
    category = all(isinstance(value, str) for value in at.values())
    ratios = widths(answer, data["value"][alike[rows]], levels)
    return by_level("coverage", levels, inside) | by_level(
        "width in category" if category else "width", levels, ratios
    )


RANGES = {
    "Mean coverage": covering(np.mean, "coverage"),
    "Lowest cell": covering(np.min, "coverage"),
    "Width": Column(np.median, "width"),
    "Width in a category": Column(np.median, "width in category"),
}
PRESETS = grid(
    preset, ["wage", "air time", "check time", "weight"], ["losses", "toxicity"]
)
ROWS = [
    plain_row("30 values", real.COLUMNS, [30]),
    plain_row("300 values", real.COLUMNS, [300]),
    plain_row("3,000 values", real.COLUMNS, [3_000]),
    plain_row(
        "Ten other columns, 30 or 300",
        real.OTHER_COLUMNS,
        [30, 300],
        16,
        long_only=True,
    ),
    Row("presets", "2,000 values", PRESETS, RANGES, 20),
    Row("covariates", "200 rows", grid(with_covariates, AT, [200]), RANGES, 40),
    Row("covariates", "3,000 rows", grid(with_covariates, AT, [3_000]), RANGES, 15),
]
