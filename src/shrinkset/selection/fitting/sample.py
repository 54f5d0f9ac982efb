"""A batch of checked samples, sorted so that the order of rows cannot matter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from shrinkset.arrays import Bools, Floats, Index, Ints
from shrinkset.laws.families.axes import Axis
from shrinkset.laws.families.base import Support
from shrinkset.laws.families.points import LEVELS, AxisSample, StartData
from shrinkset.numerics.batches import pad

ON_GRID = 1e-3
"""How far from a multiple of the step a value may lie, in steps."""


class View(NamedTuple):
    """A sample on one kind of axis."""

    axis: Axis
    points: AxisSample
    start_data: StartData
    offset: Floats
    """What turns a mean log-likelihood on the axis into one in the data's units."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Arrays are (batch, n). A truncation limit that all rows share is (batch, 1)."""

    x: Floats
    upper: Floats | None = None
    """Equal to `x` for an exact value; otherwise the value lies between the two."""
    weights: Floats | None = None
    """How often each row occurred. Padding has none, and repeats the last row."""
    low: Floats | None = None
    high: Floats | None = None
    """Truncation: values outside these limits would have gone unrecorded."""
    step: Floats | None = None
    """Rounding, (batch, 1): each exact value stands for the cell of this width."""
    place: Ints | None = None
    """In a regression, where each row stands among the predictors."""

    @classmethod
    def of(
        cls,
        x: Floats,
        upper: Floats | None = None,
        weights: Floats | None = None,
        low: Floats | None = None,
        high: Floats | None = None,
        step: Floats | None = None,
        place: Ints | None = None,
    ) -> Sample:
        """Sort each sample, and move rows without weight to its end."""
        if low is not None or high is not None:
            low, high = np.broadcast_arrays(
                _narrowed(low, -np.inf, len(x)), _narrowed(high, np.inf, len(x))
            )
        keys: list[Any] = [
            a for a in (place, weights, high, low, upper) if a is not None
        ]
        keys = [np.broadcast_to(a, x.shape) for a in keys if a.shape[1] > 1]
        if not keys:
            return cls(np.sort(x), upper, weights, low, high, step)
        if weights is None:
            unsorted = cls(x, upper, None, low, high, step, place)
            return unsorted._reordered(np.lexsort([*keys, x]))
        weights = np.broadcast_to(weights, x.shape)
        if len(keys) == 1 and weights.max() == 1:
            order = np.where(weights > 0, x, np.inf).argsort()
        else:
            order = np.lexsort([*keys, x, weights == 0])
        return cls(x, upper, weights, low, high, step, place)._reordered(order)

    @classmethod
    def stack(cls, samples: Sequence[Sample]) -> Sample:
        """Pad single samples to one length, and sort them."""
        if len(samples) == 1:
            return samples[0].sorted()

        def padded(parts: list[Any]) -> Floats:
            rows = [
                a[0] + np.zeros(s.x.shape[1])
                for a, s in zip(parts, samples, strict=True)
            ]
            return pad(rows, np.array([a[0, :1] for a in parts]))

        # Samples share a batch only if all or none are censored, truncated, rounded.
        x, upper, _, low, high, step, _ = (
            None if any(a is None for a in parts) else padded(list(parts))
            for parts in zip(*(s._arrays() for s in samples), strict=True)
        )
        assert x is not None
        weights = pad([s.counts[0] for s in samples], 0.0)
        counts = None if (weights == 1).all() else weights
        return cls.of(
            x, upper, counts, low, high, step if step is None else step[:, :1]
        )

    def _arrays(self) -> list[Any]:
        limits = self.low, self.high
        return [self.x, self.upper, self.weights, *limits, self.step, self.place]

    def sorted(self) -> Sample:
        return Sample.of(*self._arrays())

    def _map(self, change: Callable[[Floats], Floats]) -> Sample:
        changed: Any = (a if a is None else change(a) for a in self._arrays())
        return Sample(*changed)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _reordered(self, order: Any) -> Sample:
        """Put rows in this order, in which those without weight come last."""
        weights = self.weights
        if weights is not None:
            weights = np.take_along_axis(weights, order, 1)
            last = np.count_nonzero(weights, axis=1)[:, None] - 1
            kept = np.minimum(np.arange(last.max() + 1), last)
            order, weights = (
                np.take_along_axis(order, kept, 1),
                weights[:, : kept.shape[1]],
            )
        x, upper, _, *rest = (
            a if a is None or a.shape[1] == 1 else np.take_along_axis(a, order, 1)
            for a in self._arrays()
        )
        return Sample(x, upper, weights, *rest)

    def take(self, rows: Index) -> Sample:
        return self._map(lambda a: a[rows])

    def part(self, columns: Index) -> Sample:
        return self._map(lambda a: a[:, columns] if a.shape[1] > 1 else a)

    def one(self, row: int) -> Sample:
        """One sample of the batch, without its padding."""
        single = self.take(slice(row, row + 1))
        if single.weights is None:
            return single
        x, upper, weights, *rest = single.part(
            slice(np.count_nonzero(single.weights))
        )._arrays()
        return Sample(x, upper, None if weights.max() == 1 else weights, *rest)

    def merged(self) -> Sample:
        """A single sample, sorted, with equal rows as one weighted row."""
        whole = self.sorted()
        new = np.zeros(whole.x.shape[1], dtype=bool)
        for values in (whole.x, whole.upper, whole.low, whole.high):
            if values is not None and values.shape[1] > 1:
                new[1:] |= values[0, 1:] != values[0, :-1]
        new[0] = True
        if new.all():
            return whole
        firsts = np.flatnonzero(new)
        weights = np.add.reduceat(whole.counts, firsts, axis=1)
        return replace(whole.part(firsts), weights=weights)

    def reweighted(self, weights: Floats) -> Sample:
        """Resamples with these weights; a single sample gives one for each row."""
        x, upper, _, *rest = self._map(
            lambda a: np.broadcast_to(a, (len(weights), a.shape[1]))
        )._arrays()
        order = np.argsort(weights == 0, axis=1, kind="stable")
        return Sample(x, upper, weights.astype(float), *rest)._reordered(order)

    @property
    def complete(self) -> bool:
        """Whether there is no censoring, truncation or rounding."""
        return self.upper is None and self.low is None and self.step is None

    @cached_property
    def cells(self) -> Sample:
        """The same rows, with each rounded value as the interval that it stands for."""
        x, upper, weights, low, high, step, place = self._arrays()
        if step is None:
            return self
        half = step / 2 if upper is None else np.where(upper == x, step / 2, 0.0)
        bottom, top = x - half, (x if upper is None else upper) + half
        if low is not None:
            # A limit that can be recorded lets in all that is rounded to it.
            with np.errstate(invalid="ignore"):
                off = (np.abs((x - end) / step % 1 - 0.5) for end in (low, high))
                wider = [(gap > 0.5 - ON_GRID) * step / 2 for gap in off]
            if low.shape[1] == 1:
                wider = [a.max(axis=1, keepdims=True) for a in wider]
            low, high = low - wider[0], high + wider[1]
            bottom, top = np.maximum(bottom, low), np.minimum(top, high)
        return Sample(bottom, top, weights, low, high, None, place)

    def shared_limits(self) -> tuple[float, float] | None:
        """The truncation limits of a single sample, if all its rows have the same."""
        low, high = self.low, self.high
        if low is None or high is None:
            return None
        if (low != low[0, 0]).any() or (high != high[0, 0]).any():
            return None
        return float(low[0, 0]), float(high[0, 0])

    @cached_property
    def total(self) -> Floats:
        """The number of observations in each sample."""
        if self.weights is None:
            return np.full(len(self.x), float(self.x.shape[1]))
        total: Floats = self.weights.sum(axis=1)
        return total

    @property
    def counts(self) -> Floats:
        """The weights, which are all 1 if none were given."""
        return np.ones(self.x.shape) if self.weights is None else self.weights

    @cached_property
    def share(self) -> Floats:
        return self.counts / self.total[:, None]

    def ranked(self, ranks: Floats) -> Floats:
        """The values at whole-number `ranks` (batch, k), counted from 0."""
        if self.weights is None:
            return self.x[np.arange(len(ranks))[:, None], ranks.astype(np.intp)]
        before = self.total.cumsum() - self.total
        at = self.weights.cumsum().searchsorted(ranks + before[:, None], "right")
        return np.asarray(self.x.ravel()[at])

    @cached_property
    def _typical(self) -> Sample:
        """Exact values in place of censored ones, good enough to start from."""
        if self.upper is None:
            return self
        x, upper = self.x, self.upper
        x = np.where(np.isinf(x), upper, x)
        return Sample.of(
            np.where(np.isinf(upper), x, (x + upper) / 2), None, self.weights
        )

    @cached_property
    def _quantiles(self) -> Floats:
        ranks = (self.total[:, None] - 1) * LEVELS
        below, above = (self._typical.ranked(f(ranks)) for f in (np.floor, np.ceil))
        middle: Floats = below + (above - below) / 2
        return middle

    def fingerprints(self) -> Ints:
        """Whole numbers that tell samples apart, whatever their units and order."""
        rise = self._quantiles - self._quantiles[:, :1]
        # An irrational factor keeps values on a grid away from the rounding points.
        marks = 100 * np.pi * rise / np.where(rise[:, -1:] > 0, rise[:, -1:], 1.0)
        return np.asarray(marks, dtype=np.intp)

    @cached_property
    def _views(self) -> dict[type[Axis], View]:
        return {}

    def view(self, kind: type[Axis]) -> View:
        """The sample on its own axis of this kind."""
        if kind not in self._views:
            self._views[kind] = self._make_view(kind)
        return self._views[kind]

    def _make_view(self, kind: type[Axis]) -> View:
        quantiles, typical = self._quantiles, self._typical
        least = -np.inf if self.low is None else self.low.min(axis=1, keepdims=True)
        axis = kind.of(quantiles, least)
        points, total = self.points(axis), self.total[:, None]
        if points.upper is None:
            start_data = StartData(points.y, self.share, total, axis.forward(quantiles))
        else:
            start_data = StartData(typical.x, typical.share, total, quantiles).on(axis)
        offset = np.vecdot(self.log_slopes(axis, points), self.share)
        return View(axis, points, start_data, offset)

    def points(self, axis: Axis) -> AxisSample:
        """The sample on any axis, such as that of a fit to other data."""
        y, upper, low, high = (
            a if a is None else axis.forward(a)
            for a in (self.cells.x, self.cells.upper, self.cells.low, self.cells.high)
        )
        assert y is not None
        return AxisSample(y, self.share, upper, low, high, self.place)

    def log_slopes(self, axis: Axis, points: AxisSample) -> Floats:
        """Each row's change of variable. A probability needs none.

        That of a rounded value is divided by the step, so that as the step shrinks
        the likelihood becomes that of exact values.
        """
        if self.step is not None:
            exact = self.x == (self.x if self.upper is None else self.upper)
            return np.where(exact, -np.log(self.step), 0.0)
        slopes = axis.log_slope(points.y)
        if points.upper is not None:
            return np.where(points.upper > points.y, 0.0, slopes)
        return slopes + np.zeros(points.y.shape)

    def outside(self, support: Support) -> Bools:
        """Which rows a continuous support cannot hold."""
        if self.step is not None:
            return self.cells.outside(support)
        top = self.x if self.upper is None else self.upper
        if support is Support.POSITIVE:
            return top <= 0
        if support is Support.NON_NEGATIVE:
            return (top <= 0) & (self.x < 0)
        return top < (-np.inf if support is Support.REAL else 0)


def _narrowed(limit: Floats | None, default: float, batch: int) -> Floats:
    if limit is None:
        return np.full((batch, 1), default)
    limit = np.broadcast_to(limit, (batch, limit.shape[1]))
    return limit[:, :1] if (limit == limit[:, :1]).all() else limit
