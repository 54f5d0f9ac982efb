"""Fit the rival priors, keep the admissible ones, and weigh them.

Each is fitted by marginal likelihood, and kept if it is admissible by AIC. Importance
sampling on fixed points integrates its parameters out and gives its weight. Limits are
those of the averaged posterior, with the error in the slopes taken from a regression
that leaves the unit out. Estimates are moved back toward the plain normal prior's:
an interval must allow for what the data cannot rule out, but an estimate should not
chase it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import digamma, ndtr, zeta

from shrinkset.arrays import Floats
from shrinkset.laws.normal import NormalMixture
from shrinkset.numerics.ramp import ramp
from shrinkset.shrinkage.engines.mixtures.fitting import (
    BestFit,
    PointBatch,
    Search,
    climb,
)
from shrinkset.shrinkage.engines.mixtures.growth import grow
from shrinkset.shrinkage.engines.mixtures.importance import Importance, explore
from shrinkset.shrinkage.engines.mixtures.points import stack
from shrinkset.shrinkage.engines.mixtures.table import ScaledTable
from shrinkset.shrinkage.priors.ensemble import Ensemble, Members
from shrinkset.shrinkage.priors.shapes import (
    ELASTICITY,
    NORMAL,
    SHAPES,
    SPIKE_AND_SLAB,
    TWO_HUMPED,
    Bulk,
    Shape,
    first_guesses,
)

ROUNDS = 4
FEWEST_IN_HUMP = (1.5, 4)
PROBITS = np.linspace(-3, 3, 13)
# The prior odds that the spread does not follow precision are even, and double by this
# many units, among which a trend shows by itself. At even odds, intervals for 2,000
# normal effects with an SD of 0.4 se were 4% longer than the normal prior's.
LEVEL_UNITS = 700
# The prior odds of each departure from the plain normal prior, for the estimates alone.
# At the limits' own odds, 100 normal effects with an SD of 0.4 se cost 12% more squared
# error; at these, under 2%. The cases are those of benchmarks/priors_coverage.py.
SCEPTICAL_ODDS = 0.05
# A rival's weight fades out as its margin of admissibility falls over these values,
# and as it becomes too small to move a limit.
MARGIN, NEGLIGIBLE = (0, 2), (0.005, 0.02)
# Over these numbers of units, four values come to stand for each shape's parameters.
MANY_UNITS = (1500, 3000)
# Over these elasticities, a normal prior's weights come to differ from least squares'.
SLIGHT_ELASTICITY = (0.2, 0.4)


@dataclass(frozen=True, eq=False)
class Judgement:
    """What the data say of the rivals for one table; arrays follow `modes`."""

    table: ScaledTable
    modes: list[BestFit]
    admitted: Floats
    """From 0 to 1: how far each is admissible."""
    weights: Floats
    draws: list[Members]
    departure: float
    """The probability that the plain normal prior is wrong, for a sceptic."""
    clouds: dict[int, Importance]
    """The parameters of the modes that have weight, until `outlook` has read them."""

    def __getstate__(self) -> dict[str, object]:
        # The clouds and the ensemble are large, and would be sent for every group.
        _ = self.outlook
        return {name: kept for name, kept in vars(self).items() if name != "ensemble"}

    @cached_property
    def outlook(self) -> tuple[float, Floats]:
        """The variance of the effects' mean, and their variance at `PROBITS`."""
        found = _outlook(self.modes, self.clouds, self.weights, self.table)
        self.clouds.clear()
        return found

    @cached_property
    def ensemble(self) -> Ensemble:
        return Ensemble.of(self.draws, 1e-3 / self.table.count)

    @property
    def spiked(self) -> float:
        """From 0 to 1: how far the normal prior gives way to ones with a spike."""
        names = np.array([mode.shape.name for mode in self.modes])
        spiky = np.isin(names, ("spike-and-slab", "flexible"))
        normal = self.admitted[names == "normal"].sum()
        return float((1 - normal) * self.admitted[spiky].max(initial=0))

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


def judge(
    tables: Sequence[ScaledTable], prior: str, shaped: Floats, spread_z: Floats
) -> list[Judgement]:
    """Fit the named prior, or with "auto" all the rivals, to a batch of tables.

    `shaped` is each table's weight on the choice among rivals; the rest goes to the
    normal shape. `spread_z` is its score for a spread that follows precision.
    """
    shapes = [shape for shape in SHAPES if prior in ("auto", shape.name)]
    tables = list(tables)
    fits = _fit(tables, shapes or [NORMAL, SPIKE_AND_SLAB, TWO_HUMPED], prior, shaped)
    if not shapes:
        fits = [[mode for mode in modes if mode.shape.name == prior] for modes in fits]

    admitted = [_admitted(modes) for modes in fits]
    waiting: dict[tuple[object, int], list[tuple[int, int]]] = defaultdict(list)
    for i, modes in enumerate(fits):
        for j, mode in enumerate(modes):
            if admitted[i][j] or (j == 0 and shaped[i] < 1):
                waiting[mode.shape.components, len(mode.theta)].append((i, j))

    batch = _batch(tables)
    clouds: list[dict[int, Importance]] = [{} for _ in tables]
    for places in waiting.values():
        owners = np.array([i for i, _ in places])
        found = explore([fits[i][j] for i, j in places], batch.take(owners))
        for (i, j), cloud in zip(places, found, strict=True):
            clouds[i][j] = _or_level(cloud, tables[i])
    return list(map(_weigh, tables, fits, admitted, clouds, shaped, spread_z))


def _admitted(modes: list[BestFit]) -> Floats:
    """A rival is admissible if its log-likelihood reaches the best score by AIC."""
    margins = [mode.loglik for mode in modes] - np.max([mode.score for mode in modes])
    return np.asarray(ramp(margins, *MARGIN) * [mode.support for mode in modes])


def _weigh(
    table: ScaledTable,
    modes: list[BestFit],
    admitted: Floats,
    clouds: dict[int, Importance],
    shaped: float,
    spread_z: float,
) -> Judgement:
    logs = np.full(len(modes), -np.inf)
    for j in np.flatnonzero(admitted).tolist():
        logs[j] = clouds[j].log_evidence + modes[j].shape.log_odds + np.log(admitted[j])
    weights = np.exp(logs - np.logaddexp.reduce(logs)) * shaped
    weights[0] += 1 - shaped
    departure, chances = 1.0, table.trend.chances
    if modes[0].shape is NORMAL:
        odds = [own[1:].sum() / (own[0] + 1e-300) for own in (weights, chances)]
        odds.append(np.exp(min(spread_z**2 / 2, 600)))
        departure = float(-np.expm1(-np.log1p(SCEPTICAL_ODDS * np.array(odds)).sum()))
    weights *= ramp(weights, *NEGLIGIBLE)
    weights /= weights.sum()

    draws, many = [], float(ramp(table.count, *MANY_UNITS))
    for j in np.flatnonzero(weights).tolist():
        shape, cloud, weight = modes[j].shape, clouds[j], weights[j]
        if many < 1:
            draws.append(Members(shape, cloud.sigma_points(), weight * (1 - many)))
        if many > 0:
            draws.append(Members(shape, cloud.four_points(shape), weight * many))
    kept = {j: cloud for j, cloud in clouds.items() if weights[j]}
    return Judgement(table, modes, admitted, weights, draws, departure, kept)


def _or_level(cloud: Importance, table: ScaledTable) -> Importance:
    """With the chance that the spread does not follow precision at all.

    Its odds are Savage and Dickey's ratio of two densities, each taken as normal.
    """
    if not table.measure.limit:
        return cloud
    a, b, _, scale = ELASTICITY[:4]
    mean = scale * (digamma(a) - digamma(b))
    variance = scale**2 * (zeta(2, a) + zeta(2, b))
    centre, covariance = cloud.moments()
    own = max(covariance[1, 1], 1e-12)
    surprise = centre[1] ** 2 / own - mean**2 / variance
    odds = 1 + (table.count / LEVEL_UNITS) ** 2
    odds *= np.sqrt(variance / own) * np.exp(-surprise / 2)
    level = cloud.theta - np.outer(cloud.theta[:, 1], covariance[1] / own)
    return Importance(
        np.vstack([cloud.theta, level]),
        np.append(cloud.weight, odds * cloud.weight) / (1 + odds),
        cloud.log_evidence + float(np.log1p(odds)),
    )


def _batch(tables: Sequence[ScaledTable]) -> PointBatch:
    return PointBatch(
        stack([table.points for table in tables]),
        np.array([table.log_noise for table in tables]),
        np.array([table.belief_scales for table in tables]),
    )


def _fit(
    tables: list[ScaledTable], shapes: list[Shape], prior: str, shaped: Floats
) -> list[list[BestFit]]:
    """Alternate between the shapes and the slopes; `tables` is brought up to date."""
    fits: list[list[BestFit]] = [[] for _ in tables]
    active = list(range(len(tables)))
    for round_number in range(1, ROUNDS + 1):
        before = {i: fits[i] for i in active}
        for i in active:
            fits[i] = []
        own, searches = [tables[i] for i in active], []
        bulk, rivalled = _bulk(own), np.flatnonzero(shaped[active])
        for j, shape in enumerate(shapes if len(rivalled) else shapes[:1]):
            which = rivalled if j else np.arange(len(own))
            starts = first_guesses(shape, bulk)[which]
            if round_number > 1:
                last = np.array([before[active[i]][j].theta for i in which])[:, None]
                starts = np.hstack([last, starts[:, :1]])
            searches.append(Search(shape, which, starts))
        for search, modes in zip(searches, climb(searches, _batch(own)), strict=True):
            humps = search.shape is TWO_HUMPED and search.shape.name != prior
            for i, mode in zip(search.tables, modes, strict=True):
                fits[active[i]].append(_peopled(mode, own[i].count) if humps else mode)
        active = []
        for i in before:
            if shaped[i] and prior in ("auto", "flexible"):
                fits[i] += grow(fits[i], _batch([tables[i]]), prior == "flexible")
            if round_number < ROUNDS and (
                better := _reweighted(tables[i], fits[i], shaped[i])
            ):
                tables[i] = better
                active.append(i)
        if not active:
            break
    return fits


def _peopled(mode: BestFit, count: float) -> BestFit:
    """A hump needs units: one that hugs a wild value would tie the slopes to it."""
    least = np.exp(mode.shape.components(mode.theta[2:]).log_weight.min())
    return replace(mode, support=float(ramp(count * least, *FEWEST_IN_HUMP)))


def _bulk(tables: Sequence[ScaledTable]) -> Bulk:
    centre, core, _ = np.array([table.core for table in tables]).T
    centre *= [table.p > 0 for table in tables]
    total = np.log([table.total_variance for table in tables])
    return Bulk(total, centre, np.log(core))


def _reweighted(
    table: ScaledTable, modes: list[BestFit], shaped: float
) -> ScaledTable | None:
    """With slopes fitted under the best rival, and any that come close to it."""
    scores = np.array([mode.score for mode in modes])
    weights = ramp(scores - scores.max(), -1, 0)
    weights *= shaped / weights.sum()
    weights[0] += 1 - shaped
    share = 1.0
    if modes[0].shape is NORMAL:
        # Other shapes can bring out a trend; this one only refines slopes that exist.
        sloped = max(table.p > 1, float(ramp(table.trend.chances[0], 0.7, 0.3)))
        uneven = float(ramp(abs(modes[0].theta[1]), *SLIGHT_ELASTICITY))
        share = weights[1:].sum() + weights[0] * sloped * uneven
    if not share:
        return None
    pairs = zip(modes, weights, strict=True)
    members = [Members(mode.shape, mode.theta[None], w) for mode, w in pairs if w]
    return table.reweighted(Ensemble.of(members, 1e-3 / table.count), share)


def _outlook(
    modes: list[BestFit],
    clouds: dict[int, Importance],
    weights: Floats,
    table: ScaledTable,
) -> tuple[float, Floats]:
    ordered = np.sort(table.imprecision[table.tally > 0])
    step = max(len(ordered) // 16, 1)
    levels = ordered[: len(ordered) // step * step].reshape(-1, step).mean(axis=1)
    blocks = []
    for j, cloud in clouds.items():
        shape, theta, weight = modes[j].shape, cloud.theta, weights[j]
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
