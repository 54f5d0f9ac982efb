"""The sparse factorisation against dense linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from shrinkset.numerics.sparse import Pattern


def grid(side):
    path = sparse.diags_array([np.ones(side - 1)] * 2, offsets=[-1, 1])
    return sparse.kronsum(path, path).toarray()


def star(size):
    graph = np.zeros((size, size))
    graph[0] = graph[:, 0] = 1
    return graph


def crossed(items, raters, share):
    """The items come first. Their numbers of raters vary, and one has them all."""
    rng, graph = np.random.default_rng(0), np.zeros((items + raters,) * 2)
    chance = np.append(1, rng.uniform(0, 2 * share, items - 1))
    graph[items:, :items] = rng.random((raters, items)) < chance
    return graph


APART = {"diagonal": 40, "few raters each": 200, "most raters each": 200}
GRAPHS = {
    "few raters each": crossed(200, 60, 0.05),
    "most raters each": crossed(200, 40, 0.5),
    "grid": grid(18),
    "hub": star(300),
    "diagonal": np.zeros((40, 40)),
    "dense": np.ones((30, 30)),
    "random": np.random.default_rng(0).random((250, 250)) < 0.006,
}


@pytest.mark.parametrize("name", GRAPHS)
def test_factor_solves_inverts_and_draws(name):
    rng, size = np.random.default_rng(1), len(GRAPHS[name])
    dense = np.tril(GRAPHS[name], -1) * rng.uniform(-1, 1, (3, size, size))
    dense += dense.mT
    dense += np.eye(size) * (abs(dense).sum(axis=1, keepdims=True) + 0.1)
    apart = np.arange(APART[name]) if name in APART else None
    pattern, (i, j) = Pattern(sparse.csr_array(dense[0]), apart), dense[0].nonzero()
    values = np.zeros((3, pattern.stored))
    values[:, pattern.place(i, j)] = dense[:, i, j]
    factor, inverse = pattern.factor(values), np.linalg.inv(dense)

    assert_allclose(factor.logdet, np.linalg.slogdet(dense)[1])
    right = rng.normal(size=(3, size, 2))
    assert_allclose(factor.solve(right), inverse @ right, atol=1e-10)
    found = factor.inverse()[:, pattern.place(i, j)]
    assert_allclose(found, inverse[:, i, j], atol=1e-10)
    root = factor.correlate(np.tile(np.eye(size), (3, 1, 1)))
    assert_allclose(root @ root.mT, inverse, atol=1e-10)
