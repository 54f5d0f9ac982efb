"""What the kept priors say, in numbers and in words."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, ndtri

from shrinkset.arrays import Floats
from shrinkset.numerics import mixture
from shrinkset.shrinkage.model import Prior
from shrinkset.shrinkage.priors.average import Average
from shrinkset.shrinkage.priors.ensemble import Ensemble
from shrinkset.shrinkage.priors.rivals import PROBITS, Verdict

# Dependence on precision is always allowed for, but only clear cases are reported.
CLEAR_P, CLEAR_Z = 0.005, 2.8
MEANINGS = {
    "normal": "a bell curve",
    "heavy-tailed": "a bell with more far-out units",
    "spike-and-slab": "most units nearly alike, some well apart",
    "skewed": "a long tail on one side",
    "two-humped": "two kinds of unit",
    "flexible": "a blend of several bell curves",
}
COMPUTED_ERRORS = (
    "If the standard errors were computed from the estimates themselves, as for "
    "proportions and rates, use shrink_proportions or shrink_rates."
)


def describe(average: Average, asked: str, shift: Floats, scale: float) -> Prior:
    """The fitted prior, where a value is `x @ shift + scale *` that of the fit."""
    verdict, table, trend = average.verdict, average.table, average.table.trend
    unit, p = table.unit * scale, table.p
    rivals = _rivals(verdict, len(table.y) * np.log(abs(unit)))
    coefficients = trend.coefficients[:p].copy()
    covariance = (trend.whitening.T @ trend.whitening)[:p, :p]
    if p:
        # The intercept is the mean effect over units of every precision.
        rest = average.prior_mean() - coefficients @ table.columns[:p]
        coefficients[0] += rest.mean()
        total = np.eye(p, len(trend.coefficients))
        total[0, p:] = table.columns[p : p + trend.degree].mean(axis=1)
        covariance = total @ trend.whitening.T @ trend.whitening @ total.T
        covariance[0, 0] += max(verdict.mean_doubt - trend.whitening[0, 0] ** 2, 0)
    z = ndtri((1 + average.level) / 2)
    low, middle, high = np.interp([-z, 0, z], PROBITS, verdict.variances)
    names = [str(name) for name in rivals["prior"]]
    scores = np.array(rivals["loglik"]) - np.array(rivals["parameters"])
    kept = [names[j] for j in np.argsort(-scores) if rivals["admissible"][j]]
    return Prior(
        name=kept[0],
        coefficients=shift + unit * coefficients,
        covariance=unit**2 * covariance,
        loglik=_loglik(average) - len(table.y) * float(np.log(abs(unit))),
        assumption=_assumption(kept, len(names) > 1),
        method=_method(names, kept, average),
        variance=float(middle * unit**2),
        variance_interval=(float(low * unit**2), float(high * unit**2)),
        rivals=rivals if asked == "auto" and len(names) > 1 else {},
        notes=_notes(verdict, unit),
    )


def densities(average: Average, scale: float) -> dict[str, tuple[Floats, Floats]]:
    """Each kept prior at its mode, about the prior mean of a typical unit."""
    verdict, unit = average.verdict, average.table.unit * scale
    centre = -unit * average.ensemble.mean(np.zeros(1))[0] if average.table.p else 0
    curves: dict[str, tuple[Floats, Floats]] = {}
    kept = [j for j in np.argsort(-verdict.weights) if verdict.admissible[j]]
    parts = [_alone(verdict, j).prior(np.zeros(1)) for j in kept]
    ends = [mixture.quantiles(*part, (0.002, 0.998))[0] for part in parts]
    low, high = np.min(ends), np.max(ends)
    for j, (weight, mean, variance) in zip(kept, parts, strict=True):
        near = (mean + np.sqrt(variance) * np.linspace(-4, 4, 41)).ravel()
        points = np.union1d(np.linspace(low, high, 201), np.clip(near, low, high))
        points = points if unit > 0 else points[::-1]
        height = np.exp(-0.5 * (points - mean) ** 2 / variance) / np.sqrt(variance)
        density = weight[:, 0] @ height / (np.sqrt(2 * np.pi) * abs(unit))
        curves.setdefault(
            verdict.modes[j].shape.name, (centre + unit * points, density)
        )
    return curves


def _alone(verdict: Verdict, j: int) -> Ensemble:
    return Ensemble.of([(verdict.modes[j].shape, verdict.modes[j].theta[None])])


def _rivals(verdict: Verdict, log_unit: float) -> dict[str, Sequence[object]]:
    """A row for each name; the skewed prior's two directions share one."""
    names = np.array([mode.shape.name for mode in verdict.modes])
    logliks = np.array([mode.loglik for mode in verdict.modes]) - log_unit
    slopes = max(len(verdict.table.trend.coefficients) - 1, 0)
    rows = [
        (
            name,
            float(logliks[names == name].max()),
            int(verdict.parameters[names == name].max()) + slopes,
            bool(verdict.admissible[names == name].any()),
            float(verdict.weights[names == name].sum()),
        )
        for name in dict.fromkeys(names.tolist())
    ]
    header = ("prior", "loglik", "parameters", "admissible", "weight")
    return dict(zip(header, zip(*rows, strict=True), strict=True))


def _loglik(average: Average) -> float:
    table, total = average.table, 0.0
    for block in average.ensemble.blocks(len(table.y)):
        weight, mean, variance = average.ensemble.prior(table.imprecision[block])
        variance += table.variance[block]
        logs = np.log(variance) + (table.trend.residual[block] - mean) ** 2 / variance
        least = logs.min(axis=0)
        total += np.sum(np.log(weight[:, 0] @ np.exp((least - logs) / 2)) - least / 2)
    return float(total - len(table.y) * np.log(2 * np.pi) / 2)


def _assumption(kept: list[str], chosen: bool) -> str:
    start = "Each estimate is its unit's true value plus noise of the stated size. "
    first = f"the {kept[0]} prior ({MEANINGS[kept[0]]})"
    if not chosen:
        return f"{start}The true values follow {first}."
    if len(kept) == 1:
        return f"{start}Of the shapes tried for the true values, only {first} fits."
    return (
        f"{start}The true values are best described by {first}, but the data also "
        f"allow: {', '.join(kept[1:])}. The answers are averaged over these."
    )


def _method(tried: list[str], kept: list[str], average: Average) -> str:
    table = average.table
    text = (
        "Estimates were modelled as normal around their true values, with known "
        "standard errors (se). Priors for the true values, each a finite mixture of "
        f"normals, were fitted by marginal likelihood: {', '.join(tried)}. "
    )
    if len(tried) > 1:
        text += (
            f"Those admissible by AIC were kept ({', '.join(kept)}) and weighted by "
            "their posterior probabilities. "
        )
    if table.measure.limit:
        text += "The prior's scale was a fitted power of se. "
    tempered = (
        ", moved toward the plain normal prior's by that prior's posterior probability"
        if average.normal is not None
        else ""
    )
    if degree := table.trend.degree:
        text += f"Its mean included a polynomial of degree {degree} in log se. "
    return (
        f"{text}Estimates are posterior means{tempered}, and the "
        f"{average.level * 100:g}% intervals are equal-tailed posterior intervals, "
        "with the priors' parameters integrated out by importance sampling."
    )


def _notes(verdict: Verdict, unit: float) -> tuple[str, ...]:
    table, trend, notes = verdict.table, verdict.table.trend, []
    if table.circular:
        notes.append(
            "The standard errors seem to be computed from the estimates themselves, so "
            "any link between the two was not used. For proportions and rates, "
            "shrink_proportions and shrink_rates are more accurate."
        )
    if trend.degree and chdtrc(trend.degree, trend.chi_square) < CLEAR_P:
        line = trend.coefficients[table.p :] @ table.columns[table.p :][: trend.degree]
        rising = unit * (line @ (table.imprecision - table.imprecision.mean())) > 0
        notes.append(
            f"Units with larger standard errors tend to have "
            f"{'higher' if rising else 'lower'} values, so each is pulled toward "
            f"units of its own precision. {COMPUTED_ERRORS}"
        )
    elasticity, error = verdict.elasticity
    if table.measure.limit and abs(elasticity) > CLEAR_Z * error:
        notes.append(
            "Units with larger standard errors truly differ "
            f"{'more' if elasticity > 0 else 'less'} from one another: twice the "
            f"standard error goes with {2**elasticity:.2g} times the spread. "
            "The estimates and intervals allow for this."
        )
    return tuple(notes)
