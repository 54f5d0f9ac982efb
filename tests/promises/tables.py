"""One small table on which every keyword of every function has something to say."""

import numpy as np
from scipy.special import expit

import shrinkset as ss

AREAS = 12
CHAIN = {f"a{i}": [f"a{i + 1}"] for i in range(AREAS - 1)}
JOBS = {
    "estimates": (ss.shrink, {"estimate": "value", "se": "se"}),
    "proportions": (ss.shrink_proportions, {"successes": "hits", "trials": "size"}),
    "rates": (ss.shrink_rates, {"events": "hits", "exposure": "size"}),
    "means": (ss.shrink_means, {"mean": "value", "n": "size", "sd": "sd"}),
}


def table(periods=1, rows=1, groups=1):
    rng = np.random.default_rng(0)
    group, area, year, row = np.indices((groups, AREAS, periods, rows)).reshape(4, -1)
    income, age = rng.normal(size=AREAS)[area], rng.normal(size=len(area))
    truth = 0.5 * (rng.normal(size=AREAS)[area] + area % 3 - 1) + 0.2 * (income + year)
    size = rng.integers(20, 60, len(area))
    se = 3 / np.sqrt(size)
    value = 10 + truth + 0.2 * age * (rows > 1) + se * rng.normal(size=len(area))
    return {
        "group": group,
        "area": np.array([f"a{i}" for i in area]),
        "region": np.array([f"r{i % 3}" for i in area]),
        "rater": (area + row) % 4,
        "year": 2020 + year,
        "coast": area % 2,
        "income": income,
        "age": age,
        "weight": rng.integers(1, 4, len(area)),
        "size": size,
        "hits": rng.binomial(size, expit(truth - 1 + 0.2 * age * (rows > 1))),
        "value": value,
        "rounded": np.rint(value),
        "se": se,
        "variance": se**2,
        "margin": 2 * se,
        "low": value - 2 * se,
        "high": value + 2 * se,
        "sd": 3 * np.sqrt(rng.chisquare(size - 1) / (size - 1)),
    }


def table_for(keywords):
    """With as many periods, rows and groups as these keywords can use."""
    return table(
        3 if "time" in keywords else 1,
        4 if "unit" in keywords else 1,
        2 if "by" in keywords else 1,
    )


def run(job, data=None, **keywords):
    function, columns = JOBS[job]
    data = table_for(keywords) if data is None else data
    return function(data=data, **columns | keywords)
