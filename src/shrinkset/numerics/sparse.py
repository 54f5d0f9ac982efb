"""Batches of sparse positive definite matrices that share one pattern.

Intervals need entries of the inverse, which no library with wheels gives (SuperLU,
QDLDL and cholespy were tried; scikit-sparse has no wheels). So SuperLU orders the
unknowns, and LAPACK works on the dense blocks of the factor, many at a time. The same
blocks then give the inverse on the factor's pattern (Takahashi and others, 1973).
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.sparse.linalg import spilu

from shrinkset.arrays import Floats, Ints

Matrix: TypeAlias = "sparse.csr_array[np.float64, tuple[int, int]]"

# Moving a value to a scattered place takes as long as this many multiplications.
PRODUCTS_PER_MOVE = 30
# From this width up, LAPACK's triangular routines beat NumPy's batched general ones.
WIDE_BLOCK = 16
# A dense block of this width takes 800 MB.
WIDEST_BLOCK = 10_000


class TooDenseError(Exception):
    """The factor would not fit in memory."""


class _Supernode(NamedTuple):
    """Columns that are eliminated together, and the later rows that they touch."""

    columns: list[int]
    rows: set[int]
    height: int

    def kind(self) -> tuple[int, int, int]:
        return self.height, len(self.columns), len(self.rows)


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

    def __init__(self, graph: Matrix) -> None:
        self.size = size = graph.shape[0]
        order = _ordering(graph)
        nodes = sorted(_supernodes(graph[order][:, order]), key=_Supernode.kind)
        sequence = np.array([j for node in nodes for j in node.columns])
        self.order, renumbered = order[sequence], np.argsort(sequence)
        self.rank = np.argsort(self.order)

        width, depth = np.array([node.kind()[1:] for node in nodes]).T
        height = width + depth
        first, start, front = (
            np.append(0, sizes.cumsum()) for sizes in (width, width * height, height)
        )
        self.stored = int(start[-1])
        self._owner = np.repeat(np.arange(len(nodes)), width)
        members = renumbered[[j for n in nodes for j in (*n.columns, *n.rows)]]
        self._keys = np.sort(np.repeat(np.arange(len(nodes)), height) * size + members)
        self._width = width[self._owner]
        self._base = (start[:-1] - first[:-1] - front[:-1] * width)[self._owner]
        self._base += np.arange(size)

        self.blocks: list[_Block] = []
        end = 0
        for (_, wide, deep), alike in groupby(nodes, _Supernode.kind):
            at, end = end, end + len(list(alike))
            fronts = self._keys[front[at] : front[end]].reshape(end - at, -1)
            rows = fronts[:, wide:] % size
            i, j = np.triu_indices(deep)
            pairs = np.empty((end - at, deep, deep), dtype=np.intp)
            pairs[:, i, j] = pairs[:, j, i] = self._place(rows[:, j], rows[:, i])
            spans = slice(first[at], first[end]), slice(start[at], start[end])
            self.blocks.append(_Block(*spans, wide, rows, pairs))
        products = (width * height**2.0).sum() / PRODUCTS_PER_MOVE
        self.cost = float(self.stored + (depth**2).sum() + products)
        """Of one factorisation, in values moved."""

    def _place(self, later: Ints, earlier: Ints) -> Ints:
        row = self._keys.searchsorted(self._owner[earlier] * self.size + later)
        return np.asarray(self._base[earlier] + row * self._width[earlier])

    def place(self, first: Ints, second: Ints) -> Ints:
        """Where these entries are stored. They must be in the graph."""
        i, j = self.rank[first], self.rank[second]
        return self._place(np.maximum(i, j), np.minimum(i, j))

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
        logdet = np.zeros(len(values))
        for block in self.blocks:
            panel, width = block.panels(values), block.width
            root = panel[..., :width, :] = _inverse_root(panel[..., :width, :])
            logdet -= 2 * np.log(root.diagonal(0, -2, -1)).sum(axis=(1, 2))
            if depth := block.rows.shape[1]:
                below = _product(panel[..., width:, :], root.mT)
                panel[..., width:, :] = _product(below, root)
                # Both halves of the update land on the one stored entry.
                update = _product(below, below.mT) * (0.5 + 0.5 * np.eye(depth))
                _subtract(values, block.pairs, update)
        return Factor(self, values, logdet)


@dataclass(frozen=True, eq=False)
class Factor:
    """Each panel holds its pivot's inverse root, over the multipliers of later rows."""

    pattern: Pattern
    values: Floats
    logdet: Floats

    def solve(self, right: Floats) -> Floats:
        """Shape (batch, size, columns), like the answer."""
        x = np.ascontiguousarray(right[:, self.pattern.order])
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
        return x[:, self.pattern.rank]

    def inverse(self) -> Floats:
        """Its stored entries."""
        inverse = np.empty_like(self.values)
        for block in reversed(self.pattern.blocks):
            panel, found = block.panels(self.values), block.panels(inverse)
            root, onward = np.split(panel, [block.width], axis=-2)
            own = _product(root.mT, root)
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
    if width == 1 and (pivots > 0).all():
        return 1 / np.sqrt(pivots)
    if width < WIDE_BLOCK:
        return np.asarray(np.linalg.inv(np.linalg.cholesky(pivots)), dtype=float)
    roots = pivots.reshape(-1, width, width).copy()
    for root in roots:
        # The transpose is in LAPACK's order, so both steps work in place.
        if dpotrf(root.T, overwrite_a=True)[1]:
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        dtrtri(root.T, overwrite_c=True)
    return roots.reshape(pivots.shape)


def _ordering(graph: Matrix) -> Ints:
    """Minimum degree. Hubs go last unasked, as they would make its time quadratic."""
    degree = np.diff(graph.indptr)
    hub = degree > 10 * np.sqrt(len(degree))
    if len(rest := np.flatnonzero(~hub)):
        links = graph[rest][:, rest]
        links.data[:] = 1
        dominant = sparse.csc_array(links + sparse.diags_array(2.0 * degree[rest] + 1))
        # Only the order is wanted, so the factor is left as incomplete as can be.
        places = spilu(
            dominant,
            drop_tol=1,
            fill_factor=1,
            permc_spec="MMD_AT_PLUS_A",
            diag_pivot_thresh=0,
            options={"SymmetricMode": True},
        ).perm_c
        rest = rest[np.argsort(places)]
    return np.append(rest, np.flatnonzero(hub))


def _supernodes(graph: Matrix) -> list[_Supernode]:
    """The elimination tree, with a child in its parent where that saves work."""
    upper = sparse.triu(graph, 1, format="csr")
    later, starts = upper.indices.tolist(), upper.indptr.tolist()
    # In a small matrix most blocks hold one supernode, and NumPy's overhead counts.
    overhead = 2_000 / graph.shape[0]
    waiting: dict[int, list[_Supernode]] = defaultdict(list)
    done: list[_Supernode] = []
    for j in range(graph.shape[0]):
        columns, rows, height = [j], set(later[starts[j] : starts[j + 1]]), 0
        if children := waiting.pop(j, None):
            rows.update(*(child.rows for child in children))
            rows.remove(j)
            for child in sorted(children, key=lambda child: -len(child.rows)):
                width, depth = len(child.columns), len(child.rows)
                zeros = width * (len(columns) + len(rows) - depth)
                each = (
                    1 + (width + len(columns) + len(rows) + depth) / PRODUCTS_PER_MOVE
                )
                if zeros * each < depth * depth + overhead:
                    columns += child.columns
                    height = max(height, child.height)
                else:
                    done.append(child)
                    height = max(height, child.height + 1)
        if len(rows) > WIDEST_BLOCK:
            raise TooDenseError
        (waiting[min(rows)] if rows else done).append(_Supernode(columns, rows, height))
    return done
