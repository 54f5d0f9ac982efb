"""Quadrature rules for many one-dimensional densities at once."""

from collections.abc import Callable
from functools import cache

import numpy as np

from shrinkset.arrays import Floats, Ints

FIRST_STEP = 0.16
STRETCH_FROM = 3.0
# The trapezoid rule's error squares when its step halves, so this leaves 1e-5.
HALVING_GAP = 3e-3
MAX_HALVINGS = 6


def density_rule(
    log_density: Callable[[Ints, Floats], Floats],
    centre: Floats,
    width: Floats,
    low: Floats,
    high: Floats,
) -> tuple[Floats, Floats]:
    """Nodes and weights that sum to one, shape (densities, nodes).

    `log_density(which, nodes)` evaluates the densities `which`, up to a constant.
    Each has a peak of about `width` at `centre`, and no mass outside `low` to
    `high`. Nodes spread out away from the peak, and are refined where a second
    peak needs it. Spare nodes have weight zero.
    """
    stretch = STRETCH_FROM * width
    first = np.arcsinh((low - centre) / stretch)
    last = np.arcsinh((high - centre) / stretch)
    pending, finished = np.arange(len(centre)), []
    for halving in range(MAX_HALVINGS + 1):
        step = FIRST_STEP / 2**halving
        count = int(((last - first)[pending] / step).max()) + 1
        grid = first[pending, None] + step * np.arange(count)
        inside = grid <= last[pending, None]
        grid = np.minimum(grid, last[pending, None])
        nodes = centre[pending, None] + stretch[pending, None] * np.sinh(grid)
        logs = np.where(inside, log_density(pending, nodes), -np.inf)
        weights = np.exp(logs - logs.max(axis=1, keepdims=True)) * np.cosh(grid)
        weights /= weights.sum(axis=1, keepdims=True)
        # Two phases of the same alternating sum, as one can vanish by symmetry.
        signed = weights * (-1.0) ** np.arange(count)
        gap = np.hypot(signed.sum(axis=1), (signed * grid).sum(axis=1) / (6 * step))
        done = (gap < HALVING_GAP) | (halving == MAX_HALVINGS)
        if done.any():
            finished.append((pending[done], nodes[done], weights[done]))
        if done.all():
            break
        pending = pending[~done]
    return merge_rules(finished, centre)


def merge_rules(
    parts: list[tuple[Ints, Floats, Floats]], filler: Floats
) -> tuple[Floats, Floats]:
    """Stack the rules (which, nodes, weights), padding with `filler` at weight 0."""
    count = max(nodes.shape[1] for _, nodes, _ in parts)
    all_nodes = np.repeat(filler[:, None], count, axis=1)
    all_weights = np.zeros_like(all_nodes)
    for which, nodes, weights in parts:
        all_nodes[which, : nodes.shape[1]] = nodes
        all_weights[which, : nodes.shape[1]] = weights
    return all_nodes, all_weights


def rule_moments(nodes: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mean and standard deviation under each rule."""
    mean = np.vecdot(weights, nodes)
    return mean, np.sqrt(np.vecdot(weights, (nodes - mean[:, None]) ** 2))


def gauss_rule(nodes: Floats, weights: Floats, count: int) -> tuple[Floats, Floats]:
    """The rule of `count` nodes with the same first 2 * count - 1 moments.

    Golub and Welsch (1969), with the recurrence from Lanczos' method.
    """
    mean, sd = rule_moments(nodes, weights)
    x = (nodes - mean[:, None]) / sd[:, None]
    jacobi = np.zeros((len(x), count, count))
    vectors = np.zeros((len(x), count, x.shape[1]))
    vectors[:, 0] = np.sqrt(weights)
    for k in range(count):
        following = x * vectors[:, k]
        overlap = np.matvec(vectors[:, : k + 1], following)
        jacobi[:, k, k] = overlap[:, k]
        if k + 1 < count:
            following -= np.vecmat(overlap, vectors[:, : k + 1])
            norm = np.sqrt(np.vecdot(following, following))
            jacobi[:, k + 1, k] = norm
            vectors[:, k + 1] = following / np.maximum(norm, 1e-300)[:, None]
    roots, eigenvectors = np.linalg.eigh(jacobi)
    return mean[:, None] + sd[:, None] * roots, eigenvectors[:, 0] ** 2


@cache
def _legendre(count: int) -> tuple[Floats, Floats]:
    return np.polynomial.legendre.leggauss(count)


def panel_rule(edges: Floats, count: int) -> tuple[Floats, Floats]:
    """Gauss–Legendre nodes and weights, `count` between each two sorted edges."""
    roots, weights = _legendre(count)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + roots)).ravel(), (half * weights).ravel()
