"""The engine for independent units: any likelihood with any prior."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from shrinkset.numerics.batches import pad
from shrinkset.shrinkage.engines.conjugate import fit as conjugate
from shrinkset.shrinkage.engines.mixtures.choice import fit_rivals
from shrinkset.shrinkage.engines.mixtures.screen import Screen
from shrinkset.shrinkage.engines.normal.data import stack
from shrinkset.shrinkage.engines.normal.fit import NormalFit
from shrinkset.shrinkage.likelihoods.base import Evidence, Likelihood
from shrinkset.shrinkage.likelihoods.estimated import EstimatedErrors
from shrinkset.shrinkage.likelihoods.normal import NormalErrors
from shrinkset.shrinkage.likelihoods.totals import Totals
from shrinkset.shrinkage.method import ADAPTIVE, KNOWN, Method
from shrinkset.shrinkage.posteriors.adaptive import AdaptiveBatch, AdaptiveSolution
from shrinkset.shrinkage.posteriors.conjugate import ConjugateBatch, ConjugateSolution
from shrinkset.shrinkage.posteriors.estimated import solve_estimated
from shrinkset.shrinkage.posteriors.hedged import hedge
from shrinkset.shrinkage.posteriors.normal import NormalBatch, NormalSolution
from shrinkset.shrinkage.posteriors.pooled import pool_errors
from shrinkset.shrinkage.posteriors.shaped import ShapedSolution
from shrinkset.shrinkage.posteriors.solution import Solution
from shrinkset.shrinkage.posteriors.updated import Updated, prior_law
from shrinkset.shrinkage.priors.base import FittedPrior, Learnt, Remark
from shrinkset.shrinkage.priors.conjugate.parameters import Counts
from shrinkset.shrinkage.priors.linked import LinkedPrior, on_link

Outcome = Solution | Remark
"""A remark says why a table has no solution."""

# With fewer residual degrees of freedom the spread's posterior is improper.
SPARE_UNITS = 3
MATCHINGS = 4


def units_needed(method: Method, p: int) -> int:
    if method.learnt is not None:
        return 0
    if method.estimator == KNOWN:
        return p
    return p + SPARE_UNITS if method.concentration is None else max(p, 1)


def solve(tables: Sequence[Evidence], method: Method) -> Sequence[Outcome]:
    """Fit, in one batch, tables of one kind with the same p and enough units."""
    if not tables:
        return []
    if method.learnt is not None:
        return [Updated(method.learnt, table, method.level) for table in tables]
    if isinstance(tables[0].likelihood, NormalErrors):
        return solve_normal(tables, method)
    if isinstance(tables[0].likelihood, EstimatedErrors):
        return solve_estimated(tables, method, solve_normal)
    if method.prior in ("conjugate", ADAPTIVE):
        return solve_conjugate(tables, method)
    return solve_by_quadrature(tables, method)


def _around(
    failed: Mapping[int, Remark],
    tables: Sequence[Evidence],
    again: Callable[[list[Evidence]], Sequence[Outcome]],
) -> list[Outcome]:
    """Solve the tables that did not fail in a batch of their own."""
    rest = [table for i, table in enumerate(tables) if i not in failed]
    solved = iter(again(rest) if rest else ())
    return [failed.get(i) or next(solved) for i in range(len(tables))]


def solve_normal(
    tables: Sequence[Evidence], method: Method, *, trend: bool = True
) -> Sequence[Outcome]:
    """Normal errors. Without `trend`, no prior follows their size."""
    fit = NormalFit(stack(tables), method)
    if swamped := fit.swamped():
        failed = {i: Remark("swamped", {"direction": v}) for i, v in swamped.items()}
        return _around(
            failed, tables, lambda rest: solve_normal(rest, method, trend=trend)
        )
    _ = fit.line
    batch = NormalBatch(fit)
    plain = [NormalSolution(batch, i, table.design) for i, table in enumerate(tables)]
    if method.prior == "normal":
        return plain
    size = fit.data.variance if trend else np.ones(fit.data.y.shape)
    if trend and tables[0].likelihood.sized:
        sizes = pad([table.likelihood.followed() for table in tables], np.inf)
        size = (sizes / fit.data.scale[:, None]) ** 2
    screen, every = Screen(fit, size), np.ones(len(tables))
    noisy = 0 * every if method.exact else screen.noisy_weight
    refit = screen.refit_weight if method.prior == "auto" else every
    pooled = pool_errors(screen, np.flatnonzero(noisy), tables)
    verdicts = fit_rivals(screen, np.flatnonzero(refit * (1 - noisy)), method.prior)
    shaped = {i: ShapedSolution(plain[i], v, tables[i]) for i, v in verdicts.items()}
    return [
        hedge(
            table,
            (plain[i], shaped.get(i), pooled.get(i)),
            refit[i],
            noisy[i],
            screen.trend_z[0][i],
        )
        for i, table in enumerate(tables)
    ]


def solve_conjugate(tables: Sequence[Evidence], method: Method) -> Sequence[Outcome]:
    totals = [t.likelihood for t in tables if isinstance(t.likelihood, Totals)]
    family = totals[0].family
    counts = Counts.of(totals, [table.design for table in tables])
    if len(blank := np.flatnonzero(~conjugate.identified(family, counts, method))):
        failed = {
            i: Remark("blank_counts", {"totals": totals[i]}) for i in blank.tolist()
        }
        return _around(failed, tables, lambda rest: solve_conjugate(rest, method))
    fit, merged = conjugate.fit_totals(family, counts, method)
    rows = [slice(len(own)) if merged is None else merged for own in totals]
    shape = family.shares_shape
    if method.prior == ADAPTIVE:
        adaptive = AdaptiveBatch(fit)
        return [
            AdaptiveSolution(adaptive, i, rows[i], shape, own.usual_dispersion())
            for i, own in enumerate(totals)
        ]
    batch = ConjugateBatch(fit)
    return [ConjugateSolution(batch, i, own, shape) for i, own in enumerate(rows)]


def solve_by_quadrature(
    tables: Sequence[Evidence], method: Method
) -> Sequence[Outcome]:
    """Any likelihood, with a prior of any shape on the scale of its link.

    The prior is fitted to working estimates with normal errors, which are matched
    to the likelihood by expectation propagation. Each unit's posterior is then that
    prior times its own, exact likelihood.
    """
    link = tables[0].likelihood.link.name
    working = [
        Evidence(NormalErrors(*table.likelihood.working()), on_link(table.design, link))
        for table in tables
    ]
    for _ in range(MATCHINGS):
        rough = solve_normal(working, replace(method, prior="normal"))
        working = [
            _matched(table.likelihood, own, found.prior())
            if isinstance(found, Solution)
            else own
            for table, own, found in zip(tables, working, rough, strict=True)
        ]

    def exact(table: Evidence, found: Solution) -> Solution:
        facts = found.facts()
        model = Remark("on_link", {"link": link, "name": facts.name})
        facts = replace(facts, loglik=None, model=model, rivals={}, remarks=())
        count = int(table.likelihood.present.sum())
        learnt = Learnt(LinkedPrior(found.prior(), link), facts, count)
        return Updated(learnt, table, method.level, elsewhere=False)

    fitted = solve_normal(working, method, trend=False)
    return [
        exact(table, found) if isinstance(found, Solution) else found
        for table, found in zip(tables, fitted, strict=True)
    ]


def _matched(likelihood: Likelihood, working: Evidence, prior: FittedPrior) -> Evidence:
    seen = np.flatnonzero(likelihood.present)
    law = prior_law(prior, working.take(seen))
    y, se = np.full((2, len(likelihood)), np.nan)
    y[seen], se[seen] = likelihood.take(seen).matched(law.mean(), law.variance())
    return Evidence(NormalErrors(y, se), working.design)
