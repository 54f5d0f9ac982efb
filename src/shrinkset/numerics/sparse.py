"""Batches of sparse positive definite matrices that share one pattern.

Intervals need entries of the inverse, which no library with wheels gives (SuperLU,
QDLDL and cholespy were tried; scikit-sparse has no wheels). So SuperLU orders the
unknowns, and LAPACK works on the dense blocks of the factor, many at a time. The same
blocks then give the inverse on the factor's pattern (Takahashi and others, 1973).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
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
    front: Ints
    """Shape (supernodes, height): their own columns, then the later rows."""
    pairs: Ints
    """Shape (supernodes, rows, rows): where each pair of those rows is stored."""

    def panels(self, values: Floats) -> Floats:
        shape = len(values), *self.front.shape, self.width
        return values[:, self.stored].reshape(shape)

    def own(self, x: Floats) -> Floats:
        return x[:, self.columns].reshape(len(x), len(self.front), self.width, -1)


class _Leaves(NamedTuple):
    """The single columns that go first, whose heights vary: rows of a sparse matrix."""

    starts: Ints
    """Where each is stored, its pivot first; then where they end."""
    front: Ints
    """The row of each stored entry."""
    runs: Ints
    partner: Ints
    """In a run for each entry under a pivot: itself and the entries under it."""
    pairs: Ints
    """Where the pair of its row and the partner's is stored."""
    diagonal: Ints
    """Where its row's own entry is stored."""

    def matrix(self, values: Floats, size: int) -> Matrix:
        return _stacked(values[:, : len(self.front)], self.front, self.starts, size)

    def factor(self, values: Floats) -> Floats:
        """Returns the pivots' inverse roots."""
        own, heads = values[:, : len(self.front)], self.starts[:-1]
        roots = _inverse_root(own.take(heads, axis=1)[..., None, None])[..., 0, 0]
        own *= (scale := roots.repeat(np.diff(self.starts), axis=1))
        partners = own.take(self.partner, axis=1)
        update = _stacked(partners, self.pairs, self.runs, values.shape[1])
        values -= np.asarray(update.T @ own.ravel()).reshape(values.shape)
        own *= -scale
        own[:, heads] = roots
        return roots

    def invert(self, values: Floats, inverse: Floats) -> None:
        own, heads = values[:, : len(self.front)], self.starts[:-1]
        among, flat = inverse.take(self.pairs, axis=1), own.ravel()
        half = _stacked(among, self.partner, self.runs, len(self.front))
        across = (half @ flat + half.T @ flat).reshape(own.shape)
        across -= inverse.take(self.diagonal, axis=1) * own
        across[:, heads] = own[:, heads]
        across[:, heads] = np.add.reduceat(across * own, heads, axis=1)
        inverse[:, : len(self.front)] = across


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

        single = int(((kinds[2] < 0) & (width == 1)).sum())
        self.leaves = self._leaves(start[: single + 1])
        self.blocks: list[_Block] = []
        changes = np.flatnonzero(np.diff(kinds[:, single:], prepend=-2).any(axis=0))
        for at, end in pairwise([*changes + single, len(level)]):
            fronts = self._keys[front[at] : front[end]].reshape(end - at, -1)
            fronts, wide = fronts % size, int(width[at])
            spans = slice(first[at], first[end]), slice(start[at], start[end])
            pairs = self._pairs(fronts[:, wide:])
            self.blocks.append(_Block(*spans, wide, fronts, pairs))
        products = (width * height**2.0).sum() / PRODUCTS_PER_MOVE
        self.cost = float(self.stored + (depth**2).sum() + products)
        """Of one factorisation, in values moved."""

    def _leaves(self, starts: Ints) -> _Leaves:
        front, each = self._keys[: starts[-1]] % self.size, np.arange(starts[-1])
        counts = starts[1:].repeat(np.diff(starts)) - each
        counts[starts[:-1]] = 0
        runs = np.append(0, counts.cumsum())
        partner = np.arange(runs[-1]) + (each - runs[:-1]).repeat(counts)
        pairs = self._place(front.take(partner), front.repeat(counts))
        return _Leaves(starts, front, runs, partner, pairs, self._place(front, front))

    def _pairs(self, rows: Ints) -> Ints:
        # A run of rows that have one owner needs only one search.
        owner, depth = self._owner[rows], rows.shape[1]
        fresh = np.diff(owner, prepend=-1) > 0
        keys = owner[fresh][:, None] * self.size + rows[fresh.nonzero()[0]]
        found = self._keys.searchsorted(keys) * self._width[rows[fresh]][:, None]
        upper: Ints = found.take(fresh.cumsum().reshape(rows.shape) - 1, axis=0)
        upper += self._base[rows][..., None]
        return np.where(np.tri(depth, dtype=bool), upper.mT, upper)

    def place(self, first: Ints, second: Ints) -> Ints:
        """Where these entries are stored. They must be in the graph."""
        i, j = self.rank[first], self.rank[second]
        return self._place(np.maximum(i, j), np.minimum(i, j))

    def _place(self, later: Ints, earlier: Ints) -> Ints:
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
        pivots[:, : len(self.leaves.starts) - 1, 0] = self.leaves.factor(values)
        for block in self.blocks:
            panel, width = block.panels(values), block.width
            root = panel[..., :width, :] = _inverse_root(panel[..., :width, :])
            block.own(pivots)[..., 0] = root.diagonal(0, -2, -1)
            if depth := block.pairs.shape[1]:
                below = root @ panel[..., width:, :].mT
                panel[..., width:, :] = below.mT @ -root
                # Both halves of the update land on the one stored entry.
                update = below.mT @ (-0.5 * below)
                update.reshape(-1, depth * depth)[:, :: depth + 1] *= 2
                _add(values, block.pairs, update)
        return Factor(self, values, -2 * np.log(pivots).sum(axis=(1, 2)))


@dataclass(frozen=True, eq=False)
class Factor:
    """Each panel holds its pivot's inverse root, over minus later rows' multipliers."""

    pattern: Pattern
    values: Floats
    logdet: Floats

    def solve(self, right: Floats) -> Floats:
        """Shape (batch, size, columns), like the answer."""
        x = right.take(self.pattern.order, axis=1)
        columns, own = x.shape[-1], x[:, : len(self.pattern.leaves.starts) - 1]
        moved = np.asarray(self._leaves.T @ own.reshape(-1, columns))
        own[:] = 0
        x += moved.reshape(x.shape)
        # With the columns in front, the innermost loops are long.
        x = np.ascontiguousarray(x.mT)
        for block in self.pattern.blocks:
            own = x[..., block.columns].reshape(*x.shape[:2], -1, block.width)
            moved = own.swapaxes(1, 2) @ block.panels(self.values).mT
            own[:] = 0
            _add(x.reshape(-1, x.shape[-1]), block.front, moved.swapaxes(1, 2))
        return self.correlate(np.ascontiguousarray(x.mT))

    @cached_property
    def _leaves(self) -> Matrix:
        return self.pattern.leaves.matrix(self.values, self.pattern.size)

    def correlate(self, x: Floats) -> Floats:
        """Overwrite white noise, to give draws with the matrix as their precision."""
        for block in reversed(self.pattern.blocks):
            front = x.take(block.front, axis=1)
            block.own(x)[:] = block.panels(self.values).mT @ front
        own = times(self._leaves, x.reshape(-1, x.shape[-1]))
        x[:, : len(own) // len(x)] = own.reshape(
            len(x), len(own) // len(x), x.shape[-1]
        )
        return x.take(self.pattern.rank, axis=1)

    def inverse(self) -> Floats:
        """Its stored entries."""
        inverse = np.zeros(self.values.shape)
        for block in reversed(self.pattern.blocks):
            panel, found = block.panels(self.values), block.panels(inverse)
            own = _square(panel[..., : block.width, :])
            onward = panel[..., block.width :, :]
            if block.pairs.size:
                among = inverse.take(block.pairs, axis=1)
                across = found[..., block.width :, :] = among @ onward
                own += onward.mT @ across
            found[..., : block.width, :] = own
        self.pattern.leaves.invert(self.values, inverse)
        return inverse


def times(matrix: Matrix, x: Floats) -> Floats:
    return np.asarray(matrix @ x)


def apply(matrix: Matrix, x: Floats) -> Floats:
    """The product with each of a batch, along the second axis."""
    flat = times(matrix, np.moveaxis(x, 1, 0).reshape(x.shape[1], -1))
    return np.moveaxis(flat.reshape(-1, len(x), *x.shape[2:]), 0, 1)


def _stacked(values: Floats, columns: Ints, starts: Ints, width: int) -> Matrix:
    """A batch of sparse matrices with one pattern, along the diagonal of one."""
    if (batch := len(values)) > 1:
        each = np.arange(batch)[:, None]
        starts = np.append(0, starts[1:] + each * len(columns))
        columns = (columns + each * width).ravel()
    shape = len(starts) - 1, batch * width
    return sparse.csr_array((values.ravel(), columns, starts), shape=shape)


def _add(values: Floats, places: Ints, amounts: Floats) -> None:
    """At the same places in each row of the values."""
    if len(values) > 1:
        places = np.arange(0, values.size, values.shape[1])[:, None] + places.ravel()
    np.add.at(values.reshape(-1), places.ravel(), amounts.ravel())


def _inverse_root(pivots: Floats) -> Floats:
    """The inverses of the Cholesky factors, from the lower triangles."""
    width = pivots.shape[-1]
    count = pivots.size // width**2
    if width == 1 or width < min(WIDE_BLOCK, count / 3):
        # Gauss and Jordan's method, with the batch along the fastest axis.
        work = pivots.reshape(count, width, width).transpose(1, 2, 0).copy()
        for j, row in enumerate(work):
            if not (row[j] > 0).all():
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
        return squares.mT @ roots
    for square in squares.reshape(-1, width, width):
        dlauum(square.T, overwrite_c=True)
    return squares
