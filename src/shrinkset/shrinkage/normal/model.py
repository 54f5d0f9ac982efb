"""One table of a batched normal fit, in the units of its data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.errors import InputError
from shrinkset.numerics.mixture import probability_above
from shrinkset.shrinkage.model import Model, Prior, Replications, Units
from shrinkset.shrinkage.normal import equal
from shrinkset.shrinkage.normal.data import Data
from shrinkset.shrinkage.normal.fit import NormalFit
from shrinkset.shrinkage.normal.likelihood import Regression
from shrinkset.shrinkage.normal.method import (
    ESTIMATOR_WORDS,
    INTERVAL_WORDS,
    KNOWN,
    Method,
    choose_method,
)
from shrinkset.shrinkage.normal.observe import Estimates
from shrinkset.shrinkage.normal.posterior import Mixture, components, given
from shrinkset.shrinkage.normal.simulate import replications, simulate
from shrinkset.shrinkage.task import Task

EQUAL_WITHIN = 1e-8


@dataclass(frozen=True, eq=False)
class NormalModel(Model):
    task: Task[Estimates]
    fit: NormalFit
    index: int

    @cached_property
    def data(self) -> Data:
        """This table alone, on the scale of the fit."""
        return self.fit.data.table(self.index, len(self.task.design.matrix))

    @property
    def scale(self) -> float:
        return float(self.fit.data.scale[self.index])

    def origin(self, matrix: Floats, known_mean: Floats | None) -> Floats:
        """The values that are zero on the scale of the fit."""
        if known_mean is not None:
            return known_mean
        return np.asarray(np.einsum("uj,j->u", matrix, self.fit.data.shift[self.index]))

    def _own(self, values: Regression) -> Regression:
        return Regression(*(part[self.index : self.index + 1] for part in values))

    def restore(self, units: Sequence[Floats], origin: Floats) -> Units:
        """Take results back to the units of the data, in place."""
        restored = Units(*units)
        restored.sd[:] *= self.scale
        for values in (*restored[:3], restored.prior_mean):
            values *= self.scale
            values += origin
        return restored

    def units(self) -> Units:
        if len(self.fit.data.y) == 1:
            # Nobody else needs the batch's results, so they need no copy.
            return self.restore_own([v[0] for v in self.fit.evaluate(self.fit.data)])
        count = len(self.task.design.matrix)
        return self.restore_own([v[self.index, :count].copy() for v in self.fit.units])

    def restore_own(self, standardised: Sequence[Floats]) -> Units:
        """`restore` for this table's rows; known values come back exactly."""
        design, observed = self.task.design, self.task.observed
        units = self.restore(
            standardised, self.origin(design.matrix, design.known_mean)
        )
        if observed.row_notes and (known := self.task.select(observed.se) == 0).any():
            for values in units[:3]:
                values[known] = self.task.select(observed.y)[known]
            units.sd[known] = units.shrinkage[known] = 0
        return units

    def predict(self, matrix: Floats, known_mean: Floats | None) -> Units:
        count, fit = len(matrix), self.fit
        if len(fit.data.y) > 1:
            fit = NormalFit(self.data, fit.method)
        new = replace(
            self.data,
            y=np.zeros((1, count)),
            variance=np.full((1, count), np.inf),
            x=matrix.T[None],
        )
        units = [values[0] for values in fit.evaluate(new)]
        return self.restore(units, self.origin(matrix, known_mean))

    def prior(self) -> Prior:
        fit, scale, line = self.fit, self.scale, self._own(self.fit.line)
        method, tau2 = fit.method, max(line.tau2.item(), 0)
        limits = None
        if method.estimator != KNOWN:
            low, high = fit.tau2_limits[self.index]
            if method.estimator == "adjusted":
                low, high = min(low, tau2), max(high, tau2)
            limits = float(low * scale**2), float(high * scale**2)
        seen = np.isfinite(self.data.variance[0])
        total = np.log(2 * np.pi * (self.data.variance[0, seen] + tau2))
        # NaN if a known value meets τ² = 0: the data then have no density.
        total += self.residuals()[seen] ** 2 + 2 * np.log(scale)
        return Prior(
            name="normal",
            coefficients=self.data.shift[0] + scale * line.beta[0, 0],
            covariance=scale**2 * line.covariance[0, 0],
            loglik=float(-total.sum() / 2),
            assumption=_assumption(method),
            method=_method_words(method),
            variance=tau2 * scale**2,
            variance_interval=limits,
            notes=_notes(method, line.tau2.item()),
        )

    def residuals(self) -> Floats:
        line, data = self._own(self.fit.line), self.data
        tau2 = max(line.tau2.item(), 0)
        sd = np.sqrt(data.variance[0] + tau2)
        residual = data.y[0] - line.beta[0, 0] @ data.x[0]
        undefined = np.isinf(sd) if tau2 else np.isinf(sd) | data.known[0]
        return np.where(undefined, np.nan, residual / sd)

    @cached_property
    def _mixture(self) -> Mixture:
        weight, nodes = self.fit.mixture
        return Mixture(weight[self.index : self.index + 1], self._own(nodes))

    def probability_above(self, threshold: float | Floats) -> Floats:
        return self._beyond(threshold, 1)

    def probability_below(self, threshold: float | Floats) -> Floats:
        return self._beyond(threshold, -1)

    def _beyond(self, threshold: float | Floats, side: int) -> Floats:
        design = self.task.design
        cut = (threshold - self.origin(design.matrix, design.known_mean)) / self.scale
        chance = np.empty(len(cut))
        for block in self.data.blocks(self._mixture.weight.shape[1]):
            weight, mean, variance = components(self._mixture, self.data.part(block))
            chance[block] = probability_above(
                weight, side * mean, variance, side * cut[None, block]
            )[0]
        if (known := self.data.known[0]).any():
            distance = self.task.select(self.task.observed.y) - threshold
            chance[known] = side * distance[known] > 0
        return chance

    def draw(self, rng: np.random.Generator, draws: int) -> Floats:
        weight, (tau2, beta, covariance) = self._mixture
        node = rng.choice(weight.size, draws, p=weight.ravel())
        shock = rng.standard_normal((draws, self.data.p))
        beta = beta[:, node] + np.matvec(np.linalg.cholesky(covariance[:, node]), shock)
        unit = given(Regression(tau2[:, node], beta, covariance), self.data)
        noise = rng.standard_normal(unit.mean.shape[1:])
        values: Floats = unit.mean[0] + np.sqrt(unit.own_variance[0]) * noise
        design = self.task.design
        return self.origin(design.matrix, design.known_mean) + self.scale * values

    def check_intervals(self) -> tuple[str, ...]:
        method = self.fit.method
        if method.estimator == KNOWN:
            return ("calibrated", "direct")
        rivals = ("calibrated", "hierarchical", "morris", "mse", "naive", "direct")
        return tuple(dict.fromkeys((method.interval, *rivals)))

    def replicate(
        self, intervals: Sequence[str], tables: int, rng: np.random.Generator
    ) -> Iterator[Replications]:
        line, own = self._own(self.fit.line), self.fit.method
        methods = [
            own if name == own.interval else self.rival(name) for name in intervals
        ]
        mean = given(line, self.data).prior_mean[0]
        batches = simulate(self.data, mean, max(line.tau2.item(), 0), tables, rng)
        return replications(batches, methods)

    def rival(self, interval: str) -> Method:
        """Another interval for this design, with the estimator that it brings."""
        return method_for(self.data, interval, self.fit.method)


def method_for(design: Data, interval: str, like: Method) -> Method:
    method = choose_method(
        None,
        interval,
        like.level,
        like.seed,
        draws=like.draws,
        prior_variance=like.prior_variance,
    )
    if method.interval == "naive" and not has_equal_variances(design):
        return replace(method, estimator="reml")
    method = replace(method, d=like.d)
    check_method(method, design)
    return method


def has_equal_variances(table: Data) -> bool:
    seen = table.variance[np.isfinite(table.variance)]
    return bool(np.ptp(seen) <= EQUAL_WITHIN * seen.max())


def check_method(method: Method, table: Data) -> None:
    """Refuse a method that this table is not fit for."""
    if method.estimator in equal.RULES:
        equal.check_d(method.d, int(np.isfinite(table.variance).sum()), table.p)
        if not has_equal_variances(table):
            what = f"{method.estimator} estimator"
            remedy = 'estimator="adjusted" (the default) or "reml"'
            if method.interval == "naive":
                what, remedy = "naive interval's own estimator", 'estimator="reml"'
            elif method.interval in ("corrected", "conditional"):
                what = f"{method.interval} interval"
                remedy = 'interval="calibrated" (the default)'
            raise InputError(
                f"The {what} needs equal standard errors, and these differ. "
                f"Use {remedy}."
            )
    if method.interval.startswith(("bootstrap", "carlin")):
        from shrinkset.shrinkage.normal.bootstrap import check_size

        check_size(method, int(np.isfinite(table.variance).sum()))


def _assumption(method: Method) -> str:
    if method.interval == "robust":
        return (
            "Each estimate is its unit's true value plus normal noise. The intervals "
            "assume no shape for the true values, only their spread and tail weight."
        )
    return (
        "Each estimate is its unit's true value plus noise of the stated size, and "
        "the true values scatter in a bell curve (a normal prior)."
    )


def _method_words(method: Method) -> str:
    model = (
        "Estimates were modelled as normal around their true values, with known "
        "standard errors (se), and the true values as "
        + ("having" if method.interval == "robust" else "normal with")
        + " variance τ² around the prior mean. "
    )
    if method.estimator == KNOWN:
        interval = INTERVAL_WORDS["direct"] if method.interval == "direct" else "exact"
        return f"{model}τ² was taken as known. The intervals are {interval}."
    return (
        f"{model}τ² was estimated by {ESTIMATOR_WORDS[method.estimator]}. "
        f"The {method.level * 100:g}% intervals are {INTERVAL_WORDS[method.interval]}."
    )


def _notes(method: Method, tau2: float) -> tuple[str, ...]:
    if tau2 > 0 or method.estimator == KNOWN:
        return ()
    if tau2 < 0:
        return (
            "The james-stein rule pulls these units past the prior mean, as they vary "
            'less than noise alone would. estimator="positive-part" stops there.',
        )
    note = (
        f"The {method.estimator} estimate of the variance between units is exactly 0, "
        "so every unit is pulled all the way to its prior mean. The default "
        "estimator never does this."
    )
    if method.interval == "naive":
        note += " The naive intervals then have no width, and cannot be trusted."
    return (note,)
