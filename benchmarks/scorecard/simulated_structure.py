"""Case mix, groups, time and neighbours, simulated with few units."""

import numpy as np
from scipy.special import expit

import shrinkset as ss

from .real_shrinking import held, squared_error
from .rows import Column, Row, covering, grid

UNITS, GROUPS, YEARS = 8, 3, 4
# The SDs of the units and of the structure, in typical errors of a unit's own data.
SPREADS = {"absent": (1, 0), "alone": (0, 1), "both": (1.5, 3)}
ERROR = {"estimates": 1, "means": 1, "shares": 0.5, "rates": 0.4}
ROWS_IN_A_UNIT = {"estimates": 1, "means": 6, "shares": 20, "rates": 6}
KINDS = {
    "Case mix": ["means", "shares", "rates"],
    "Nested": ["estimates", "means", "shares"],
    "Crossed": ["means", "shares"],
    "Time": ["estimates", "rates"],
    "Neighbours": ["estimates", "rates"],
}


def correlated(rng, correlation, *shape):
    return (
        rng.normal(size=(*shape, len(correlation))) @ np.linalg.cholesky(correlation).T
    )


def simulate(rng, structure, kind, spreads):
    """Rows, the keywords that name their structure, and the true values."""
    own, shared = ERROR[kind] * np.array(SPREADS[spreads])
    each, value = np.arange(UNITS), rng.normal(0, own, UNITS) - (kind == "shares")
    cells = {"unit": each, "group": each % GROUPS}
    if structure == "Nested":
        value += rng.normal(0, shared, GROUPS)[cells["group"]]
        model = {"effects": ["group"]}
    elif structure == "Neighbours":
        # A smooth surface, which is not the model that is fitted.
        place = np.c_[each // 2, each % 2]
        apart = np.linalg.norm(place[:, None] - place, axis=2)
        value += shared * correlated(rng, np.exp(-apart / 3))
        model = {"neighbours": apart == 1}
    elif structure == "Time":
        years = np.arange(YEARS)
        moves = correlated(rng, 0.6 ** abs(years[:, None] - years), UNITS)
        moves += rng.normal(0, 0.3, YEARS).cumsum()
        value = (value[:, None] + shared * moves).ravel()
        cells = {"unit": each.repeat(YEARS), "year": np.tile(years, UNITS)}
        model = {"time": "year"}
    usual = ROWS_IN_A_UNIT[kind]
    sizes = np.rint(usual * rng.uniform(0.4, 1.6, len(value))).clip(1).astype(int)
    cell = np.arange(len(value)).repeat(1 if kind == "estimates" else sizes)
    rows = {name: values[cell] for name, values in cells.items()}
    predictor, mix = value[cell], np.zeros(1)
    if structure == "Crossed":
        rows["rater"] = rng.integers(GROUPS, size=len(cell))
        predictor += rng.normal(0, shared, GROUPS)[rows["rater"]]
        model = {"effects": ["rater"]}
    elif structure == "Case mix":
        x = rng.normal(size=len(cell)) + rng.normal(0, 0.5, UNITS)[cell]
        rows["x"], model = x - x.mean(), {"covariates": ["x"]}
        predictor += (mix := shared / 2 * rows["x"])
    link = {"shares": expit, "rates": np.exp}.get(kind, lambda t: t)
    se = rng.uniform(0.5, 1.5, len(cell))
    rows["se"] = se if kind == "estimates" else np.full(len(cell), usual**0.5)
    draw = {"shares": lambda mean: rng.binomial(1, mean), "rates": rng.poisson}
    rows["y"] = draw.get(kind, lambda mean: rng.normal(mean, rows["se"]))(
        link(predictor)
    )
    return rows, model, link(value[:, None] + mix).mean(axis=1)


def shrink(kind, rows, **model):
    if kind == "estimates":
        naming = "id" if len(rows["y"]) == UNITS or "time" in model else "unit"
        return ss.shrink("y", "se", df=np.inf, data=rows, **{naming: "unit"}, **model)
    functions = {"means": ss.shrink_means, "shares": ss.shrink_proportions}
    return functions.get(kind, ss.shrink_rates)("y", unit="unit", data=rows, **model)


def trial(rng, structure, kind, spreads):
    rows, model, truth = simulate(rng, structure, kind, spreads)
    result = shrink(kind, rows, **model)
    found = {"coverage": held(result, truth).mean()}
    if spreads == "absent":
        without = shrink(kind, rows).estimate.repeat(len(truth) // UNITS)
        found["error"] = [squared_error(x, truth) for x in (result.estimate, without)]
    return found


COLUMNS = {
    "Lowest cell": covering(np.min, "coverage"),
    "Mean coverage": covering(np.mean, "coverage"),
    "Error where absent": Column(np.max, "error"),
}
ROWS = [
    Row("simulated structure", name, grid(trial, [name], kinds, SPREADS), COLUMNS, 20)
    for name, kinds in KINDS.items()
]
