"""Two groups compared, and questions about what has lasted, where the law is known."""

from functools import cache

import numpy as np

import shrinkset as ss

from .rows import Row, covering, grid
from .simulated_fitting import ASKED, COUNTS, holds

TRUTHS = ["lognormal", "weibull", "loglogistic", "negative_binomial"]
ARMS = {"at": {"arm": "b"}, "against": {"arm": "a"}}


@cache
def arm_laws(name):
    """The second arm's values, or its mean count, are 1.4 times the first's."""
    law = ASKED[name]
    if name in COUNTS:
        return law, law.dist(3, 3 / (3 + 1.4 * law.mean()))
    return law, law.dist(*law.args, scale=1.4)


@cache
def population(law):
    return law.ppf((np.arange(100_000) + 0.5) / 100_000)


def observed(rng, laws, n, censored):
    """The keywords for `fit`. Censoring hides about a third."""
    x, *ends = np.hstack([law.rvs((3, n), random_state=rng) for law in laws])
    if not censored:
        return {"x": x}
    # A censored count is a least value.
    end, whole = np.max(ends, axis=0), hasattr(laws[0].dist, "pmf")
    return {"x": np.minimum(x, end + whole), "event": x <= end}


def fitted(name, named, **given):
    kind = "counts" if name in COUNTS else None
    return ss.fit(**given, families=name if named else kind)


def two_groups(rng, name, named, censored, n=40):
    laws, arm = arm_laws(name), np.repeat(["a", "b"], n)
    given = observed(rng, laws, n, censored)
    result = fitted(name, named, covariates={"arm": arm}, **given)
    (a, b), limit = map(population, laws), laws[0].ppf(0.75)
    medians, high = (np.quantile([a, b], q, axis=1) for q in (0.5, 0.95))
    means = np.minimum([a, b], limit).mean(axis=1)
    chances = np.mean(np.greater([a, b], limit), axis=1)
    return {
        "Median": holds(result.quantile(0.5, **ARMS), np.diff(medians)),
        "Limited mean": holds(result.mean(limit, **ARMS), np.diff(means)),
        "Ratio of chances": holds(
            result.probability_above(limit, ratio=True, **ARMS), chances[1] / chances[0]
        ),
        "Ratio of 0.95 quantiles": holds(
            result.quantile(0.95, ratio=True, **ARMS), high[1] / high[0]
        ),
    }


def lasted(rng, name, named, censored, n=60):
    """Given the median; and given the 0.9 quantile, which about six values pass."""
    law = ASKED[name]
    result = fitted(name, named, **observed(rng, [law], n, censored))
    values, (middle, later, late) = population(law), law.ppf([0.5, 0.8, 0.9])
    above, few = values[values > middle], values[values > late]
    return {
        "Probability": holds(
            result.probability_below(later, given=middle), np.mean(above <= later)
        ),
        "Mean": holds(result.mean(given=middle), above.mean()),
        "Median of the last tenth": holds(
            result.quantile(0.5, given=late), np.median(few)
        ),
    }


def rows(section, trial, titles, draws):
    """Named families are quicker, and get more draws."""
    columns = {title: covering(np.mean, title + "$") for title in titles}
    return [
        Row(
            section,
            ("The true family named" if named else "Default families")
            + ", censored" * censored,
            grid(trial, TRUTHS, [named], [censored]),
            columns,
            draws * (3 if named else 1),
        )
        for named in (False, True)
        for censored in (False, True)
    ]


COMPARED = "Median", "Limited mean", "Ratio of chances", "Ratio of 0.95 quantiles"
ROWS = [
    *rows("against", two_groups, COMPARED, 5),
    *rows("given", lasted, ["Probability", "Mean", "Median of the last tenth"], 5),
]
