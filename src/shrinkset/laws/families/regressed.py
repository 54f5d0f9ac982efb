"""Any family, with a location or a log scale that is linear in covariates."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkset.arrays import Floats, Ints
from shrinkset.laws.families.anchored import Anchored
from shrinkset.laws.families.axes import Axis, Raw
from shrinkset.laws.families.base import Family, Values, join, split
from shrinkset.laws.families.expansion import Expansion, gram, triangle
from shrinkset.laws.families.moved import ShiftRule
from shrinkset.laws.families.points import AxisSample, StartData


@dataclass(frozen=True, eq=False)
class Predictors:
    matrix: Floats
    """(rows, k + 1): centred, orthonormal covariates, and the log of the exposure."""
    terms: tuple[str, ...]
    to_terms: Floats
    """(k, k): from coefficients of the matrix to those of the user's `terms`."""
    exposed: bool


class Regressed(Family):
    """theta = (k coefficients, the family's own at the covariates' means).

    As a distribution it is that of one row of predictors, `point`.
    """

    axis = Raw

    def __init__(
        self,
        family: Family,
        of_row: Family,
        own_axis: Axis,
        link: ShiftRule,
        predictors: Predictors,
        starts: Floats,
        nested: Mapping[str, Regressed],
    ) -> None:
        """`of_row` is `family` in the data's units, with the shift in its first
        coordinate: one of the family's own, or one more."""
        self.family, self.of_row, self.own_axis = family, of_row, own_axis
        self.link, self.predictors, self.starts = link, predictors, starts
        self.nested, self.count = nested, (count := len(predictors.terms))
        self.point = np.zeros(count + 1)
        self.added = of_row.size - family.size
        # The coordinate of a row's law that each of these moves.
        self.moves = np.array([0] * count + list(range(self.added, of_row.size)))
        for trait in ("name", "support", "discrete", "rich", "supple", "smooth"):
            setattr(self, trait, getattr(family, trait))
        self.limit = family.limit if family.limit in nested else None
        self.parameters = family.parameters + tuple(
            term + " (covariate)" * (term in family.parameters)
            for term in predictors.terms
        )
        free, never = np.full(count, np.inf), np.zeros((2, count), dtype=bool)
        self.lower, self.upper = join(-free, family.lower), join(free, family.upper)
        self.max_step = of_row.max_step[self.moves]
        self.resting = np.append(never[0], family.resting)
        self.far = None if family.far is None else np.hstack([never, family.far])
        super().__init__(count + family.size)
        self.bounded = family.bounded

    def at(self, point: Floats) -> Regressed:
        other = copy(self)
        other.point = point
        return other

    def each_row(self, theta: Floats, rows: Floats) -> Floats:
        """Coordinates (batch, n, p) of `of_row`, for predictors (batch, n, k + 1)."""
        slopes = join(theta[:, : self.count], np.ones((len(theta), 1)))
        shift = (rows @ slopes[:, :, None])[..., 0]
        # Each coordinate is contiguous, since families work on one at a time.
        own = np.zeros((self.of_row.size, *shift.shape))
        own[self.added :] = split(theta[:, self.count :])
        own[0] += shift
        return own.transpose(1, 2, 0)

    def chain(self, terms: Floats, rows: Floats) -> Expansion:
        """From the `Terms` of each row's own law to those in theta."""
        k, own = self.count, Expansion.of(terms)
        columns = np.ascontiguousarray(rows[..., :-1].transpose(2, 0, 1))
        with_shift = 1 + self.of_row.size + triangle(self.of_row.size)[0, self.added :]

        def bend(weights: Floats) -> Floats:
            total = own.bend(weights)[:, self.moves[:, None], self.moves]
            total[:, :k, :k] = gram(columns, weights * terms[1 + self.of_row.size])
            cross = (terms[with_shift] * weights).swapaxes(0, 1) @ rows[..., :-1]
            total[:, k:, :k], total[:, :k, k:] = cross, cross.mT
            return total

        scores = np.concatenate([columns * own.scores[0], own.scores[self.added :]])
        return Expansion(own.value, scores, bend)

    def levers(self) -> tuple[Ints, Floats]:
        """The few coordinates that can make any change to the law at `point`, and the
        matrix from derivatives in them to those in all."""
        k, moved = self.count, np.arange(self.count, self.size)
        slopes = self.point[:k]
        if self.added and slopes.any():
            moved = np.r_[lead := np.abs(slopes).argmax(), moved]
            slopes = slopes / slopes[lead]
        chain = np.eye(self.size)[moved]
        chain[0, :k] = slopes
        return moved, chain

    def _at_point(self, theta: Floats) -> Floats:
        return self.each_row(theta, self.point[None, None])[:, 0]

    def logpdf(self, y: Floats, theta: Floats) -> Floats:
        return self.of_row.log_density(y, self._at_point(theta))

    def atom(self, y: Floats, theta: Floats) -> Floats:
        return self.of_row.atom(y, self._at_point(theta))

    def logcdf(self, y: Floats, theta: Floats) -> Floats:
        return self.of_row.logcdf(y, self._at_point(theta))

    def logsf(self, y: Floats, theta: Floats) -> Floats:
        return self.of_row.logsf(y, self._at_point(theta))

    def log_mass(self, a: Floats, b: Floats, theta: Floats) -> Floats:
        return self.of_row.log_mass(a, b, self._at_point(theta))

    def ppf(self, q: Floats, theta: Floats) -> Floats:
        return self.of_row.ppf(q, self._at_point(theta))

    def start(self, data: StartData) -> Floats:
        return np.tile(self.starts[:1], (len(data.total), 1))

    def spare_starts(self, data: StartData) -> Floats:
        return self.starts[1:, None] + 0 * data.total

    def unit(self, theta: Floats) -> Floats:
        own = join(np.zeros((len(theta), self.added)), theta[:, self.count :])
        return self.of_row.unit(own)[:, self.moves]

    def tidy(self, theta: Floats) -> Floats:
        return join(theta[:, : self.count], self.family.tidy(theta[:, self.count :]))

    def values(self, theta: Floats, axis: Axis) -> Values:
        slopes = self.link.unit * theta[:, : self.count] @ self.predictors.to_terms.T
        own = self.family.values(theta[:, self.count :], self.own_axis)
        return *own, *split(slopes)

    def theta(self, values: Values, axis: Axis) -> Floats:
        named = len(self.family.parameters)
        own = self.family.theta(values[:named], self.own_axis)
        slopes = join(own[:, :0], *values[named:]) / self.link.unit
        return join(np.linalg.solve(self.predictors.to_terms, slopes.T).T, own)

    def distribution(self, theta: Floats, axis: Axis) -> Any:
        return self.family.distribution(theta[:, self.count :], self.own_axis)

    @property
    def identity(self) -> tuple[object, ...]:
        return "regressed", *self.family.identity

    def simpler(self, name: str) -> Family:
        return self.nested[name]

    def holds(self, smaller: Family) -> bool | None:
        alike = isinstance(smaller, Regressed) and smaller.link == self.link
        return self.family.holds(smaller.family) if alike else None  # type: ignore[attr-defined]

    def stages(self) -> tuple[Family, ...]:
        if self.smooth or self.added:
            return (self,)
        forms = [copy(self) for _ in self.family.stages()]
        for form, stage in zip(forms, self.family.stages(), strict=True):
            form.of_row = Anchored(stage, self.own_axis)
            form.max_step = stage.max_step[self.moves]
        return tuple(forms)

    def mend_information(
        self,
        points: AxisSample,
        data: StartData,
        theta: Floats,
        hessian: Floats,
        outer: Floats,
    ) -> tuple[Floats, Floats]:
        """A corner has no curvature to measure, so its family is taken to be right."""
        return (hessian if self.smooth else outer.copy()), outer
