"""How rows, units and random effects hang together, whatever the values are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np
from scipy import sparse

from shrinkset.arrays import Floats, Index, Ints
from shrinkset.numerics.sparse import Matrix, Pattern
from shrinkset.shrinkage.linked.terms import COMMON, Role, Term, symmetric


class Targets(NamedTuple):
    """Linear functions of the effects and the coefficients, one in each row."""

    z: Matrix
    x: Floats

    def take(self, index: Index) -> Targets:
        return Targets(self.z[index], self.x[index])


class BundleLayout:
    """Rows with the same effects make one bundle, and only bundles are solved for."""

    def __init__(
        self,
        terms: Sequence[Term],
        unit: Ints,
        x: Floats,
        reference: Floats,
        earlier: Ints | None = None,
    ) -> None:
        self.terms, self.unit, self.x = tuple(terms), unit, x
        self.reference = reference
        """Each unit's row of `x`, at one set of values of the rows' own covariates."""
        self.earlier = earlier
        """For units in time, the same unit at its previous period, or -1."""
        self.starts = np.cumsum([0, *(term.size for term in terms)])
        self.count = len(reference)
        self.ridge = np.zeros(x.shape[1])
        """The prior precision of each coefficient, in rows."""

        key, crossed = unit, [term.role is Role.CROSSED for term in terms]
        for term in terms:
            if term.role is Role.CROSSED:
                key = np.unique(key * term.size + term.level, return_inverse=True)[1]
        example = np.full(key.max() + 1, -1)
        example[key] = np.arange(len(unit))
        occurs = example >= 0
        self.bundle = key if occurs.all() else (occurs.cumsum() - 1)[key]
        self.bundle_unit = unit[example := example[occurs]]
        self.bundle_z = self.loadings(
            {
                j: term.level[example if crossed[j] else self.bundle_unit]
                for j, term in enumerate(terms)
            }
        )
        self.unit_z = self.part(Role.OWN, Role.NESTED, *COMMON)

        self.first, self.second = np.hstack(
            [
                np.array([term.first, term.second]) + start
                for term, start in zip(terms, self.starts, strict=False)
            ]
        )
        """The entries of the effects' prior precision."""
        self.times_met = np.where(self.first == self.second, 1.0, 2.0)
        spans = self.unit_z
        if earlier is not None:
            spans = spans + spans[np.where(earlier < 0, np.arange(self.count), earlier)]
        graph = symmetric(self.first, self.second, self.times_met)
        together = self.bundle_z.T @ self.bundle_z + spans.T @ spans
        largest, _, own = max(self.each(), key=lambda each: each[0].size)
        independent = len(largest.first) == largest.size and earlier is None
        apart = np.arange(own.start, own.stop) if independent else None
        self.pattern = Pattern(sparse.csr_array(graph + together), apart)
        self.places = self.pattern.place(self.first, self.second)
        self.bundle_products = self.pattern.products(self.bundle_z, self.bundle_z)
        self.diagonal = self.places[self.first == self.second]

    def with_unit_means(self, slopes: int) -> BundleLayout:
        """With each unit's average case mix as further covariates (Mundlak 1978).

        The mix's own slopes then come from comparisons within units. Those between
        units are biased if better units have an easier mix.
        """
        rows = np.maximum(np.bincount(self.unit, minlength=self.count), 1)
        mix = self.x.T - self.reference.T.take(self.unit, axis=1)
        mix = np.linalg.eigh(mix @ mix.T)[1][:, -slopes:].T @ mix
        means = np.array(
            [np.bincount(self.unit, own, self.count) / rows for own in mix]
        ).T
        seen = np.unique(self.bundle_unit)
        means[seen] -= (
            self.reference[seen] @ np.linalg.lstsq(self.reference[seen], means[seen])[0]
        )
        wider = copy(self)
        wider.x = np.vstack([self.x.T, means.T.take(self.unit, axis=1)]).T
        wider.reference = np.hstack([self.reference, means])
        wider.ridge = np.append(self.ridge, np.ones(slopes))
        return wider

    @property
    def p(self) -> int:
        return int(self.x.shape[1])

    @property
    def seen(self) -> int:
        """How many units have rows."""
        return int(np.count_nonzero(np.bincount(self.bundle_unit)))

    @property
    def cost(self) -> float:
        """Of solving at one value of the variances, in values moved."""
        passes = len(self.bundle_unit) + len(self.first) + self.count
        return self.pattern.cost + 5 * (self.p + len(self.terms)) * passes

    def loadings(self, levels: dict[int, Ints]) -> Matrix:
        """A row for each position in the levels, which are keyed by their term."""
        columns = np.column_stack([own + self.starts[j] for j, own in levels.items()])
        starts = np.arange(0, columns.size + 1, len(levels))
        entries = np.ones(columns.size), columns.ravel(), starts
        return sparse.csr_array(entries, shape=(len(columns), self.starts[-1]))

    def part(self, *roles: Role) -> Matrix:
        """The units' effects of these kinds."""
        levels = {j: t.level for j, t in enumerate(self.terms) if t.role in roles}
        shape = self.count, self.starts[-1]
        return self.loadings(levels) if levels else sparse.csr_array(shape)

    def each(self) -> Iterator[tuple[Term, slice, slice]]:
        """Each term, with the places of its parameters and of its effects."""
        at = 0
        for term, start in zip(self.terms, self.starts.tolist(), strict=False):
            yield term, slice(at, at + term.parameters), slice(start, start + term.size)
            at += term.parameters

    def precision(self, theta: Floats) -> tuple[Floats, Floats]:
        """`Term.precision`, of all the effects."""
        parts = [term.precision(theta[:, own]) for term, own, _ in self.each()]
        values, logdets = zip(*parts, strict=True)
        return np.hstack(values), np.sum(logdets, axis=0)

    def draw(self, theta: Floats, rng: np.random.Generator) -> Floats:
        """The effects, from their prior."""
        values = np.zeros((1, self.pattern.stored))
        values[:, self.places] = self.precision(theta[None])[0]
        noise = rng.standard_normal((1, self.pattern.size, 1))
        return self.pattern.factor(values).correlate(noise)[0, :, 0]

    def by_unit(self, values: Floats) -> Floats:
        """The sum of the bundles' values in each unit."""
        return np.asarray(np.bincount(self.bundle_unit, values, self.count), float)
