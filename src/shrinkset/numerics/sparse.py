"""Batches of sparse positive definite matrices that share one pattern.

Intervals need entries of the inverse, which no library with wheels gives (SuperLU,
QDLDL and cholespy were tried; scikit-sparse has no wheels). So SuperLU orders the
unknowns, and LAPACK works on the dense blocks of the factor, many at a time. The same
blocks then give the inverse on the factor's pattern (Takahashi and others, 1973).
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dlauum, dpotrf, dtrtri

from shrinkset.arrays import Floats, Ints
from shrinkset.numerics.elimination import PRODUCTS_PER_MOVE, Matrix, eliminate

__all__ = ["Factor", "Matrix", "Pattern", "apply", "times"]

# From this width up, LAPACK on each block beats NumPy on all of them at once.
WIDE_BLOCK = 16


class _Block(NamedTuple):
    """Supernodes of one shape, none of which waits for another."""

    columns: slice
    stored: slice
    width: int
    rows: Ints
    """Shape (supernodes, rows)."""
    pairs: Ints
    """Shape (supernodes, rows, rows): where each pair of those rows is stored."""

    def panels(self, values: Floats) -> Floats:
        shape = len(values), len(self.rows), -1, self.width
        return values[:, self.stored].reshape(shape)

    def own(self, x: Floats) -> Floats:
        return x[:, self.columns].reshape(len(x), len(self.rows), self.width, -1)


class Pattern:
    """Where the entries of a symmetric matrix, its factor and its inverse are kept."""

    def __init__(self, graph: Matrix, apart: Ints | None = None) -> None:
        """`apart` are unknowns of which no two are linked."""
        self.size = size = graph.shape[0]
        owner, level, node, row = eliminate(graph, apart)
        kinds = np.array([np.bincount(v, minlength=len(level)) for v in (node, owner)])
        sequence = np.lexsort(kinds := np.vstack([kinds, level]))
        renumbered, kinds = np.argsort(sequence), kinds[:, sequence]
        self.order = np.argsort(renumbered[owner], kind="stable")
        self.rank = np.argsort(self.order)

        depth, width = kinds[:2]
        height = width + depth
        first, start, front = (
            np.append(0, sizes.cumsum()) for sizes in (width, width * height, height)
        )
        self.stored = int(start[-1])
        self._owner = renumbered[owner[self.order]]
        members = np.append(self.rank, self.rank[row])
        self._keys = np.sort(renumbered[np.append(owner, node)] * size + members)
        self._width = width[self._owner]
        self._base = (start[:-1] - first[:-1] - front[:-1] * width)[self._owner]
        self._base += np.arange(size)

        self.blocks: list[_Block] = []
        changes = np.flatnonzero(np.diff(kinds).any(axis=0)) + 1
        for at, end in pairwise([0, *changes, len(level)]):
            fronts = self._keys[front[at] : front[end]].reshape(end - at, -1)
            rows = fronts[:, width[at] :] % size
            spans = slice(first[at], first[end]), slice(start[at], start[end])
            self.blocks.append(_Block(*spans, int(width[at]), rows, self._pairs(rows)))
        products = (width * height**2.0).sum() / PRODUCTS_PER_MOVE
        self.cost = float(self.stored + (depth**2).sum() + products)
        """Of one factorisation, in values moved."""

    def _pairs(self, rows: Ints) -> Ints:
        # A run of rows that have one owner needs only one search.
        owner, depth = self._owner[rows], rows.shape[1]
        fresh = np.diff(owner, prepend=-1) > 0
        keys = owner[fresh][:, None] * self.size + rows[fresh.nonzero()[0]]
        found = self._keys.searchsorted(keys) * self._width[rows[fresh]][:, None]
        upper = found.take(fresh.cumsum().reshape(rows.shape) - 1, axis=0)
        upper += self._base[rows][..., None]
        return np.where(np.tri(depth, dtype=bool), upper.mT, upper)

    def place(self, first: Ints, second: Ints) -> Ints:
        """Where these entries are stored. They must be in the graph."""
        i, j = self.rank[first], self.rank[second]
        later, earlier = np.maximum(i, j), np.minimum(i, j)
        row = self._keys.searchsorted(self._owner[earlier] * self.size + later)
        return np.asarray(self._base[earlier] + row * self._width[earlier])

    def products(self, left: Matrix, right: Matrix) -> Matrix:
        """The map from a stored matrix S to each row's `left[r] @ S @ right[r]`."""
        wide = np.diff(right.indptr)
        row = np.repeat(np.arange(len(wide)), np.diff(left.indptr))
        each = wide[row]
        i = np.repeat(np.arange(len(row)), each)
        j = np.arange(len(i)) + np.repeat(
            right.indptr[row] - each.cumsum() + each, each
        )
        places = self.place(left.indices[i].astype(int), right.indices[j].astype(int))
        starts = np.append(0, (np.diff(left.indptr) * wide).cumsum())
        entries = left.data[i] * right.data[j], places, starts
        return sparse.csr_array(entries, shape=(len(wide), self.stored))

    def factor(self, values: Floats) -> Factor:
        """Of matrices stored as shape (batch, stored), which are overwritten."""
        pivots = np.empty((len(values), self.size, 1))
        for block in self.blocks:
            panel, width = block.panels(values), block.width
            root = panel[..., :width, :] = _inverse_root(panel[..., :width, :])
            block.own(pivots)[..., 0] = root.diagonal(0, -2, -1)
            if depth := block.rows.shape[1]:
                below = _product(panel[..., width:, :], root.mT)
                panel[..., width:, :] = _product(below, root)
                # Both halves of the update land on the one stored entry.
                update = _product(below, np.multiply(below.mT, 0.5, order="C"))
                update = update.reshape(len(values), -1, depth * depth)
                update[..., :: depth + 1] *= 2
                _subtract(values, block.pairs, update)
        return Factor(self, values, -2 * np.log(pivots).sum(axis=(1, 2)))


@dataclass(frozen=True, eq=False)
class Factor:
    """Each panel holds its pivot's inverse root, over the multipliers of later rows."""

    pattern: Pattern
    values: Floats
    logdet: Floats

    def solve(self, right: Floats) -> Floats:
        """Shape (batch, size, columns), like the answer."""
        x = right.take(self.pattern.order, axis=1)
        columns = x.shape[-1]
        for block in self.pattern.blocks:
            own = block.own(x)
            moved = _product(block.panels(self.values), own)
            own[:] = moved[..., : block.width, :]
            places = block.rows[..., None] * columns + np.arange(columns)
            _subtract(x, places, moved[..., block.width :, :])
        return self.correlate(x)

    def correlate(self, x: Floats) -> Floats:
        """Overwrite white noise, to give draws with the matrix as their precision."""
        for block in reversed(self.pattern.blocks):
            own = block.own(x)
            front = np.concatenate([own, -x.take(block.rows, axis=1)], axis=-2)
            own[:] = _product(block.panels(self.values).mT, front)
        return x.take(self.pattern.rank, axis=1)

    def inverse(self) -> Floats:
        """Its stored entries."""
        inverse = np.empty_like(self.values)
        for block in reversed(self.pattern.blocks):
            panel, found = block.panels(self.values), block.panels(inverse)
            own = _square(panel[..., : block.width, :])
            onward = panel[..., block.width :, :]
            if block.rows.size:
                across = inverse.take(block.pairs, axis=1) @ onward
                found[..., block.width :, :] = -across
                own += _product(onward.mT, across)
            found[..., : block.width, :] = own
        return inverse


def times(matrix: Matrix, x: Floats) -> Floats:
    return np.asarray(matrix @ x)


def apply(matrix: Matrix, x: Floats) -> Floats:
    """The product with each of a batch, along the second axis."""
    flat = times(matrix, np.moveaxis(x, 1, 0).reshape(x.shape[1], -1))
    return np.moveaxis(flat.reshape(-1, len(x), *x.shape[2:]), 0, 1)


def _product(left: Floats, right: Floats) -> Floats:
    return left * right if left.shape[-1] == 1 else left @ right


def _subtract(values: Floats, places: Ints, amounts: Floats) -> None:
    starts = np.arange(len(values))[:, None] * values[0].size
    flat = places.ravel() if len(values) == 1 else (starts + places.ravel()).ravel()
    np.subtract.at(values.reshape(-1), flat, amounts.ravel())


def _inverse_root(pivots: Floats) -> Floats:
    """The inverses of the Cholesky factors, from the lower triangles."""
    width = pivots.shape[-1]
    count = pivots.size // width**2
    if width == 1 or width < min(WIDE_BLOCK, count / 3):
        # Gauss and Jordan's method, with the batch along the fastest axis.
        work = pivots.reshape(count, width, width).transpose(1, 2, 0).copy()
        for j, row in enumerate(work):
            if not row[j].min() > 0:
                raise np.linalg.LinAlgError("Matrix is not positive definite")
            row[j] = scale = 1 / np.sqrt(row[j])
            if width > 1:
                row[:j] *= scale
                column = row[j + 1 :] = work[j + 1 :, j] * scale
                work[j + 1 :, j] = 0
                work[j + 1 :] -= column[:, None] * row
                row[j + 1 :] = 0
        return np.ascontiguousarray(work.transpose(2, 0, 1)).reshape(pivots.shape)
    roots = pivots.copy()
    for root in roots.reshape(count, width, width):
        # The transpose is in LAPACK's order, so both steps work in place.
        if dpotrf(root.T, overwrite_a=True)[1]:
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        dtrtri(root.T, overwrite_c=True)
    return roots


def _square(roots: Floats) -> Floats:
    """The lower triangles of the pivots' inverses, from `_inverse_root`."""
    squares, width = roots.copy(), roots.shape[-1]
    if width < 2 * WIDE_BLOCK:
        return _product(squares.mT, roots)
    for square in squares.reshape(-1, width, width):
        dlauum(square.T, overwrite_c=True)
    return squares
