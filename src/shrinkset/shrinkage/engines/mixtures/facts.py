"""What the kept priors say, as figures."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import ndtri

from shrinkset.arrays import Floats
from shrinkset.laws.normal import NormalMixture
from shrinkset.numerics.batches import blocks
from shrinkset.shrinkage.engines.mixtures.rivals import PROBITS, Judgement
from shrinkset.shrinkage.priors.base import Facts, Remark
from shrinkset.shrinkage.priors.ensemble import Ensemble, Members

# Dependence on precision is always allowed for, but only clear cases are reported.
CLEAR_CHANCE, CLEAR_Z = 0.92, 2.8


def describe(
    verdict: Judgement, asked: str, level: float, shift: Floats, scale: float
) -> Facts:
    """The fitted prior, where a value is `x @ shift + scale *` that of the fit."""
    table, trend = verdict.table, verdict.table.trend
    unit, p = table.unit * scale, table.p
    rivals = _rivals(verdict, table.count * float(np.log(abs(unit))))
    mean_doubt, variances = verdict.outlook
    coefficients = trend.coefficients[:p].copy()
    covariance = (trend.whitening.T @ trend.whitening)[:p, :p]
    if p:
        # The intercept is the mean effect over units of every precision.
        rest = verdict.prior_mean() - coefficients @ table.x
        coefficients[0] += table.tally @ rest / table.count
        total = np.eye(p, len(trend.coefficients))
        total[0, p:] = table.powers @ table.tally / table.count
        covariance = total @ trend.whitening.T @ trend.whitening @ total.T
        covariance[0, 0] += max(mean_doubt - trend.whitening[0, 0] ** 2, 0)
    z = ndtri((1 + level) / 2)
    low, middle, high = np.interp([-z, 0, z], PROBITS, variances)
    names = [str(name) for name in rivals["prior"]]
    scores = np.array(rivals["loglik"]) - np.array(rivals["parameters"])
    kept = [names[j] for j in np.argsort(-scores) if rivals["admissible"][j]]
    model = {
        "tried": names,
        "kept": kept,
        "scaled": bool(table.measure.limit),
        "degree": trend.degree,
        "tempered": asked == "auto",
    }
    return Facts(
        name=kept[0],
        coefficients=shift + unit * coefficients,
        covariance=unit**2 * covariance,
        loglik=_loglik(verdict) - len(table.y) * float(np.log(abs(unit))),
        model=Remark("shaped", model),
        variance=float(middle * unit**2),
        variance_interval=(float(low * unit**2), float(high * unit**2)),
        rivals=rivals if asked == "auto" and len(names) > 1 else {},
        spiked=verdict.spiked,
        remarks=tuple(_remarks(verdict, unit)),
    )


def densities(verdict: Judgement, scale: float) -> dict[str, tuple[Floats, Floats]]:
    """Each kept prior at its mode, about the prior mean of a typical unit."""
    unit = verdict.table.unit * scale
    centre = -unit * verdict.ensemble.mean(np.zeros(1))[0] if verdict.table.p else 0
    curves: dict[str, tuple[Floats, Floats]] = {}
    kept = [j for j in np.argsort(-verdict.weights) if verdict.admitted[j]]
    parts = [_alone(verdict, j).prior(np.zeros(1)) for j in kept]
    ends = [NormalMixture.of(*part).quantiles((0.002, 0.998)) for part in parts]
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


def _alone(verdict: Judgement, j: int) -> Ensemble:
    mode = verdict.modes[j]
    return Ensemble.of([Members(mode.shape, mode.theta[None])])


def _rivals(verdict: Judgement, log_unit: float) -> dict[str, Sequence[object]]:
    """A row for each name: the best of its directions or numbers of components."""
    table, rows = verdict.table, []
    names = np.array([mode.shape.name for mode in verdict.modes])
    slopes = max(table.p - 1, 0) + int(table.trend.chances.argmax())
    fixed = (table.p == 0) + (table.measure.limit == 0)
    for name in dict.fromkeys(names.tolist()):
        own = (mode for mode in verdict.modes if mode.shape.name == name)
        best = max(own, key=lambda mode: mode.score)
        rows.append(
            (
                name,
                best.loglik - log_unit,
                len(best.theta) - fixed + slopes,
                bool(verdict.admitted[names == name].any()),
                float(verdict.weights[names == name].sum()),
            )
        )
    header = ("prior", "loglik", "parameters", "admissible", "weight")
    return dict(zip(header, zip(*rows, strict=True), strict=True))


def _loglik(verdict: Judgement) -> float:
    table, total = verdict.table, 0.0
    for block in blocks(len(table.y), len(verdict.ensemble.member)):
        weight, mean, variance = verdict.ensemble.prior(table.imprecision[block])
        variance += table.variance[block]
        logs = np.log(variance) + (table.trend.residual[block] - mean) ** 2 / variance
        least = logs.min(axis=0)
        total += np.sum(np.log(weight[:, 0] @ np.exp((least - logs) / 2)) - least / 2)
    return float(total - len(table.y) * np.log(2 * np.pi) / 2)


def _remarks(verdict: Judgement, unit: float) -> Iterator[Remark]:
    table, trend = verdict.table, verdict.table.trend
    if trend.chances[1:].sum() > CLEAR_CHANCE:
        line = trend.coefficients[table.p :] @ table.powers
        rising = unit * (line @ (table.imprecision - table.imprecision.mean())) > 0
        yield Remark("mean_trend", {"rising": bool(rising)})
    elasticity, error = verdict.elasticity
    if table.measure.limit and abs(elasticity) > CLEAR_Z * error:
        yield Remark("spread_trend", {"elasticity": elasticity})
