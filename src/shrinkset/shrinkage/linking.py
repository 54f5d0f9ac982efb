"""Solving a table of linked units, and tables simulated like it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.numerics.threads import threads_for
from shrinkset.shrinkage.engines.linked.mix import Pooled, scatter
from shrinkset.shrinkage.engines.linked.rows import BinomialRows, CountRows, NormalRows
from shrinkset.shrinkage.likelihoods.base import Evidence, Likelihood
from shrinkset.shrinkage.likelihoods.dispersion import Scatter
from shrinkset.shrinkage.likelihoods.estimated import EstimatedErrors
from shrinkset.shrinkage.likelihoods.totals import Totals
from shrinkset.shrinkage.method import Method
from shrinkset.shrinkage.posteriors.linked import LinkedSolution, LinkedTable
from shrinkset.shrinkage.posteriors.solution import Solution
from shrinkset.shrinkage.posteriors.widened import Widened
from shrinkset.shrinkage.priors.base import Remark
from shrinkset.shrinkage.simulation import Replications
from shrinkset.shrinkage.solve import SPARE_UNITS, solve

# However many units there are, comparing them counts as comparing about so many.
UNITS_COMPARED = 8


def solve_linked(table: LinkedTable, method: Method) -> LinkedSolution | Remark:
    layout, rows = table[:2]
    usable, needed = layout.seen, table.design.p + SPARE_UNITS
    if usable < needed:
        return Remark("too_few", {"needed": needed, "usable": usable})
    if isinstance(rows, CountRows) and (
        not rows.value.any() or (rows.value >= rows.family.high).all()
    ):
        crude = Pooled.of(rows.value, rows.size, layout.unit, layout.count)
        return Remark("blank_counts", {"totals": crude.likelihood(rows, 1)})
    default = (method.estimator, method.interval) == ("adjusted", "calibrated")
    # Even wide blocks lose from threads: the pools of NumPy and SciPy take turns.
    with threads_for(layout.p):
        found = LinkedSolution.of(table, method)
        if len(layout.terms) > 1 or not default:
            return found
        # With the case mix taken out, the units are independent. They can then have
        # any prior, and errors that are skewed or differ between units.
        found = _slopes_within(found)
        (apart,) = solve([Evidence(_own_data(found), table.design)], method)
    if not isinstance(apart, Solution):
        return found
    return replace(found, apart=Widened(apart, rows.link, _widening(found)))


def _slopes_within(found: LinkedSolution) -> LinkedSolution:
    """With the case mix's slopes taken mostly from comparisons within units.

    Comparisons between units are biased if better units have an easier mix. That bias
    does not fall with their number, so they count for less the more units there are.
    """
    (layout, _, _, design), spread = found.table, found.spread
    if (count := layout.p - design.p) < 1:
        return found
    mode, theta = spread.mode, found.theta
    variance, noise = np.exp(theta[0]), mode.hyperprior.noise
    theta[0] = np.log(variance + (variance + noise) * layout.count / UNITS_COMPARED)
    ((_, at),) = mode.at(theta[None])
    scale = mode.working.scale
    root, line = scale * at.root[0], scale * at.coefficients[0]
    mix = layout.x.T - layout.reference.T.take(layout.unit, axis=1)
    axes = np.linalg.eigh(mix @ mix.T)[1][:, -count:]
    # The other coefficients follow the slopes as they do in the posterior.
    across = spread.covariance @ axes
    follow = across @ np.linalg.solve(axes.T @ across, axes.T)
    move = follow @ (line - found.point.coefficients)
    more = follow @ (root @ root.T - spread.covariance) @ follow.T
    point = replace(found.point, lines=found.point.lines + move)
    return replace(
        found, point=point, spread=replace(spread, within=spread.within + more)
    )


def _own_data(found: LinkedSolution) -> Likelihood:
    (layout, rows, shown, _), own = found.table, found.own
    if isinstance(rows, NormalRows) and rows.df is not None:
        moved = replace(rows, value=rows.value - found.offset)
        squares, df = scatter(moved, layout.unit, layout.count)
        if not squares.any():
            return found.likelihood()
        # The slopes were fitted to these same rows.
        squares *= df.sum() / max(df.sum() - layout.p + found.table.design.p, 1)
        se = np.sqrt(squares / np.where(df > 0, df * own.size, np.nan))
        n = np.where(own.size > 0, df + 1, np.nan)
        return EstimatedErrors.learn(own.value[shown], se[shown], n[shown], True)
    if isinstance(rows, CountRows) and found.method.prior != "conjugate":
        totals = own.likelihood(rows, 1)
        assert isinstance(totals, Totals)
        if not rows.can_vary_more:
            return totals.take(shown)
        # The rows as they would have been at their unit's average mix.
        fitted = rows.link.value(found.predictor[layout.unit] + found.offset)
        size, total = rows.own_size, rows.own_size * rows.value
        if isinstance(rows, BinomialRows):
            usual = Pooled.of(fitted, rows.size, layout.unit, layout.count).value
            # A unit of all or none shows no scatter: its noise would be rounding alone.
            crude = Pooled.of(rows.value, rows.size, layout.unit, layout.count).value
            mixed = ((crude > 0) & (crude < 1))[layout.unit]
            total = total - mixed * size * (fitted - usual[layout.unit])
        else:
            size = size * np.exp(found.offset)
        # A last, empty row keeps the units at the end that have none.
        unit = np.append(layout.unit, layout.count - 1)
        total, size = np.append(total, 0), np.append(size, 0)
        return Scatter.of(rows.family, unit, total, size).effective(totals).take(shown)
    return found.likelihood()


def _widening(found: LinkedSolution) -> Floats:
    """The slopes' error moves a unit's own data as far as its mix is unusual."""
    point, shown = found.spread, found.table.shown
    sums, layout = point.mode.working.sums, found.table.layout
    seen = layout.bundle_unit
    unusual = sums.mean[:, :-1] - point.targets.x[seen]
    doubt = np.vecdot(unusual @ point.covariance, unusual)
    noise = point.mode.working.scale**2 / sums.weight
    if sums.count:
        noise *= np.exp(point.weight @ point.theta[:, -1])
    factor = np.ones(layout.count)
    factor[seen] = np.sqrt(1 + doubt / noise / (1 + noise / found.variances[0]))
    return factor[shown]


def replicate_linked(
    fitted: LinkedSolution,
    methods: Mapping[str, Method],
    count: int,
    rng: np.random.Generator,
) -> Iterator[Replications]:
    """As `replicate`, with every effect and every row drawn anew."""
    own = fitted.method
    plug_in = replace(own, estimator="ml", interval="naive")
    for _ in range(count):
        truth, table = fitted.simulate(rng)
        solved = {
            name: solve_linked(table, plug_in if name == "direct" else method)
            for name, method in {"direct": own, **methods}.items()
        }
        if not isinstance(rough := solved.pop("direct"), LinkedSolution):
            continue
        direct = np.array(rough.likelihood().unaided(own.level)[1:3])
        direct = np.where(np.isnan(direct), rough.units()[1:3], direct)
        ends = {"direct": direct} | {
            name: np.array(found.units()[1:3])
            for name, found in solved.items()
            if isinstance(found, LinkedSolution)
        }
        yield Replications(truth[None], {k: (v[:1], v[1:]) for k, v in ends.items()})
