"""Fit the rival priors, keep the admissible ones, and weigh them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, ndtr

from shrinkset.arrays import Bools, Floats
from shrinkset.laws.normal import NormalMixture
from shrinkset.selection.sets.admissible import admit
from shrinkset.shrinkage.engines.mixtures.fitting import (
    BestFit,
    Importance,
    PointBatch,
    climb,
    explore,
    resample,
)
from shrinkset.shrinkage.engines.mixtures.growth import grow
from shrinkset.shrinkage.engines.mixtures.points import stack
from shrinkset.shrinkage.engines.mixtures.table import Scaled
from shrinkset.shrinkage.priors.ensemble import Ensemble
from shrinkset.shrinkage.priors.shapes import (
    ELASTICITY,
    NORMAL,
    SHAPES,
    SPIKE_AND_SLAB,
    TWO_HUMPED,
    Bulk,
    Shape,
    elasticity_centre,
    first_guesses,
)

ROUNDS = 4
PROBITS = np.linspace(-3, 3, 13)
SCEPTICAL_ODDS = 0.04
MOST_DRAWS, FEWEST_DRAWS = 32, 4


@dataclass(frozen=True, eq=False)
class Judgement:
    """What the data say of the rivals for one table; arrays follow `modes`."""

    table: Scaled
    modes: list[BestFit]
    parameters: Floats
    admissible: Bools
    weights: Floats
    draws: list[tuple[Shape, Floats]]
    mean_doubt: float
    """The posterior variance of the effects' mean."""
    variances: Floats
    """Posterior quantiles of the effects' variance, at `PROBITS`."""

    def __getstate__(self) -> dict[str, object]:
        # It is quick to make again, and would be sent for every group.
        return {name: kept for name, kept in vars(self).items() if name != "ensemble"}

    @cached_property
    def ensemble(self) -> Ensemble:
        return Ensemble.of(self.draws, 1e-3 / len(self.table.y))

    @property
    def spiked(self) -> bool:
        pairs = zip(self.modes, self.admissible, strict=True)
        kept = {mode.shape.name for mode, admissible in pairs if admissible}
        return "normal" not in kept and bool(kept & {"spike-and-slab", "flexible"})

    def prior_mean(self) -> Floats:
        """Of the observed units, on the scale of the table."""
        table = self.table
        if table.p == 0:
            return np.zeros(len(table.y))
        return table.y - table.trend.residual + self.ensemble.mean(table.imprecision)

    @cached_property
    def elasticity(self) -> tuple[float, float]:
        """Under the weightiest rival, and its standard error."""
        best = self.modes[int(self.weights.argmax())]
        unit = best.curvature.diagonal() ** -0.5
        scaled = best.curvature * unit * unit[:, None]
        return float(best.theta[1]), float(unit[1] * np.linalg.inv(scaled)[1, 1] ** 0.5)

    @cached_property
    def departure(self) -> float:
        """The probability that the plain normal prior is wrong, for a sceptic.

        The normal shape must be the first rival.
        """
        with np.errstate(divide="ignore"):
            log_factors = [np.log(self.weights[1:].sum() / self.weights[0])]
        if self.table.measure.limit:
            # Savage and Dickey's ratio of prior to posterior density at zero.
            value, error = self.elasticity
            scale = self.table.belief_scales[1]
            share = expit(-elasticity_centre(scale) / scale)
            at_zero = ELASTICITY.a * share**ELASTICITY.a * (1 - share) / scale
            ratio = np.sqrt(2 * np.pi) * error * at_zero
            log_factors.append(np.log(ratio) + (value / error) ** 2 / 2)
        if degree := self.table.trend.degree:
            log_factors.append(self.table.trend.chi_square / 2 - degree)
        against = np.logaddexp(0, np.log(SCEPTICAL_ODDS) + np.array(log_factors))
        return float(-np.expm1(-against.sum()))


def judge(tables: Sequence[Scaled], prior: str) -> list[Judgement]:
    """Fit the named prior, or with "auto" all the rivals, to a batch of tables."""
    shapes = [shape for shape in SHAPES if prior in ("auto", shape.name)]
    tables = list(tables)
    fits = _fit(tables, shapes or [NORMAL, SPIKE_AND_SLAB, TWO_HUMPED], prior)
    if not shapes:
        fits = [modes[-1:] for modes in fits]

    counts, kept = [], []
    waiting: dict[tuple[object, int], list[tuple[int, int]]] = defaultdict(list)
    for i, (table, modes) in enumerate(zip(tables, fits, strict=True)):
        fixed = (table.p == 0) + (table.measure.limit == 0)
        counts.append(np.array([len(mode.theta) - fixed for mode in modes], float))
        logliks = [mode.loglik for mode in modes]
        kept.append(admit(logliks, counts[i], len(table.y)).admissible)
        for j in np.flatnonzero(kept[i]).tolist():
            waiting[modes[j].shape.components, len(modes[j].theta)].append((i, j))

    batch = _batch(tables)
    clouds: dict[tuple[int, int], Importance] = {}
    for places in waiting.values():
        owners = np.array([i for i, _ in places])
        found = explore([fits[i][j] for i, j in places], batch.take(owners))
        clouds.update(zip(places, found, strict=True))

    verdicts = []
    for i, (table, modes) in enumerate(zip(tables, fits, strict=True)):
        chosen = np.flatnonzero(kept[i]).tolist()
        own, own_shapes = (
            [clouds[i, j] for j in chosen],
            [modes[j].shape for j in chosen],
        )
        odds = np.array([cloud.log_evidence for cloud in own])
        odds += [shape.log_odds for shape in own_shapes]
        weights = np.zeros(len(modes))
        weights[chosen] = np.exp(odds - np.logaddexp.reduce(odds))
        # The more units, the less the parameters are in doubt.
        size = int(np.clip(1000 / np.sqrt(len(table.y)), FEWEST_DRAWS, MOST_DRAWS))
        draws = resample(own_shapes, own, weights[chosen], size)
        outlook = _outlook(own_shapes, own, weights[chosen], table)
        verdicts.append(
            Judgement(table, modes, counts[i], kept[i], weights, draws, *outlook)
        )
    return verdicts


def _batch(tables: Sequence[Scaled]) -> PointBatch:
    return PointBatch(
        stack([table.points for table in tables]),
        np.array([table.log_noise for table in tables]),
        np.array([table.belief_scales for table in tables]),
    )


def _fit(tables: list[Scaled], shapes: list[Shape], prior: str) -> list[list[BestFit]]:
    """Alternate between the shapes and the slopes; `tables` is brought up to date."""
    fits: list[list[BestFit]] = [[] for _ in tables]
    active = list(range(len(tables)))
    for round_number in range(1, ROUNDS + 1):
        own = [tables[i] for i in active]
        batch = _batch(own)
        centre, core, _ = np.array([table.core for table in own]).T
        centre *= [table.p > 0 for table in own]
        total = np.log([table.total_variance for table in own])
        found = []
        for j, shape in enumerate(shapes):
            starts = first_guesses(shape, Bulk(total, centre, np.log(core)))
            if round_number > 1:
                last = np.array([fits[i][j].theta for i in active])[:, None]
                starts = np.hstack([last, starts[:, :1]])
            found.append(climb(shape, batch, starts))
        moving = []
        for i, *modes in zip(active, *found, strict=True):
            if prior in ("auto", "flexible"):
                larger = grow(modes, _batch([tables[i]]), forced=prior == "flexible")
                modes += [larger] if larger else []
            fits[i] = modes
            best = max(modes, key=lambda mode: mode.loglik - len(mode.theta))
            if round_number == ROUNDS:
                continue
            if (better := tables[i].reweighted(best)) is not None:
                tables[i] = better
                moving.append(i)
        if not (active := moving):
            break
    return fits


def _outlook(
    shapes: list[Shape], clouds: list[Importance], weights: Floats, table: Scaled
) -> tuple[float, Floats]:
    """The variance of the effects' mean, and their variance at each of `PROBITS`."""
    step = max(len(table.y) // 16, 1)
    ordered = np.sort(table.imprecision)
    levels = ordered[: len(ordered) // step * step].reshape(-1, step).mean(axis=1)
    blocks = []
    for shape, cloud, weight in zip(shapes, clouds, weights, strict=True):
        theta = cloud.theta
        log_weight, offset, variance = shape.components(theta[:, 2:])
        effects = NormalMixture.of(np.exp(log_weight).T, offset.T, variance.T)
        mean, spread = effects.mean(), effects.variance()
        scale = np.exp(theta[:, 1] * levels[:, None])
        mean, spread = theta[:, 0] + mean * scale.mean(0), spread * (scale**2).mean(0)
        blocks.append([cloud.weight * weight, mean, spread])
    share, mean, spread = np.hstack(blocks)
    order = np.argsort(spread)
    below = share[order].cumsum() - share[order] / 2
    quantiles = np.interp(ndtr(PROBITS), below, spread[order])
    return float(share @ (mean - share @ mean) ** 2), quantiles
