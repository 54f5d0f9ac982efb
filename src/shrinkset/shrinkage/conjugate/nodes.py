"""The posterior of the prior's parameters, as weighted nodes in its spread."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Floats, Ints
from shrinkset.numerics.newton import Index
from shrinkset.shrinkage.conjugate.batch import Batch
from shrinkset.shrinkage.conjugate.likelihood import (
    Line,
    Penalty,
    fit_coefficients,
    invert,
    log_hyperprior,
)
from shrinkset.shrinkage.conjugate.modes import Peak

# The trapezoid rule with these steps, in standard deviations of t and in t itself,
# is within about 1e-3 for the most skewed posteriors and 1e-5 for a normal one.
STEP_IN_SDS, WIDEST_STEP = 1.25, 0.65
# How far the log density falls before the rule ends.
DROP = 7.5
MAX_STEPS = 400
# The solver adds the rise that its last step promises, so it may stop early.
TOLERANCE = 1e-3


class Nodes(NamedTuple):
    """Shape (tables, nodes, ...). Spare nodes have weight zero."""

    weight: Floats
    lines: Line

    def take(self, index: Index) -> Nodes:
        return Nodes(self.weight[index], self.lines.take(index))

    def line(self, node: int) -> Line:
        return Line(*(values[:, node] for values in self.lines))


def single_node(line: Line) -> Nodes:
    weight = np.ones((len(line.beta), 1))
    return Nodes(weight, Line(*(values[:, None] for values in line)))


def posterior_nodes(batch: Batch, peak: Peak) -> Nodes:
    """Walk outwards from the peak in equal steps, for as long as there is mass.

    Laplace's method integrates the coefficients out at each node. A walk, unlike a
    fixed rule, lets each node start from its neighbours and take one evaluation.
    """
    count = len(batch)
    covariance, log_determinant, _ = invert(peak.hessian[:, :-1, :-1])
    drift = np.matvec(covariance, peak.hessian[:, :-1, -1])
    bend = -peak.hessian[:, -1, -1] - np.vecdot(drift, peak.hessian[:, :-1, -1])
    step = STEP_IN_SDS / np.sqrt(np.fmax(bend, (STEP_IN_SDS / WIDEST_STEP) ** 2))

    which = np.arange(count)
    height = peak.value - log_determinant / 2 - peak.t
    height += log_hyperprior(batch, which, peak.t, restrict=False).value
    height -= log_hyperprior(batch, which, peak.t, restrict=True).value
    visited = [(which, peak.t, height, peak.beta, covariance)]
    highest = height.copy()

    which, stride = np.tile(which, 2), np.concatenate([-step, step])
    t, beta, move = peak.t[which], peak.beta[which], drift[which] * stride[:, None]
    for _ in range(MAX_STEPS):
        t = t + stride
        found = fit_coefficients(
            batch, which, beta + move, t, Penalty.ALL, TOLERANCE, hold_separated=True
        )
        covariance, log_determinant, sound = invert(found.hessian)
        prior = log_hyperprior(batch, which, t, restrict=False).value
        height = found.value - log_determinant / 2 + prior - t
        sound &= found.converged
        visited.append(
            (
                which[sound],
                t[sound],
                height[sound],
                found.theta[sound],
                covariance[sound],
            )
        )
        np.maximum.at(highest, which[sound], height[sound])
        between = (peak.first[which] < t) & (t < peak.last[which])
        going = sound & (between | (height > highest[which] - DROP))
        if not going.any():
            break
        move, beta = (found.theta - beta)[going], found.theta[going]
        which, t, stride = which[going], t[going], stride[going]

    which, t, height, beta, covariance = map(np.concatenate, zip(*visited, strict=True))
    if len(redo := np.flatnonzero(batch.has_separated[which])):
        found = fit_coefficients(batch, which[redo], beta[redo], t[redo], Penalty.ALL)
        beta[redo], covariance[redo] = found.theta, invert(found.hessian)[0]
    concentration = batch.family.weakest + batch.scale[which] * np.exp(t)
    weight = np.exp(height - highest[which])
    return _by_table(which, weight, Line(concentration, beta, covariance))


def _by_table(which: Ints, weight: Floats, lines: Line) -> Nodes:
    order = np.argsort(which, kind="stable")
    counts = np.bincount(which)[:, None]
    node = np.arange(counts.max())
    index = order[np.cumsum(counts)[:, None] - counts + node * (node < counts)]
    weight = weight[index] * (node < counts)
    return Nodes(weight / weight.sum(axis=1, keepdims=True), lines.take(index))
