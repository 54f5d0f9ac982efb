"""Counts or means with their sizes, checked, however the user gave them."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from shrinkset.arrays import Bools, Floats
from shrinkset.shrinkage.conjugate.families.base import Family
from shrinkset.shrinkage.model import Observed, Posterior, Units
from shrinkset.tables.columns import Inputs

# Doubles hold every whole number up to 9e15.
LARGEST_COUNT = 1e15
LARGEST, SMALLEST = 1e50, 1e-50
ROUNDING_NOISE = 1e-6
MOST_DECIMALS = 6
EMPTY = "Correct it, or leave the cell empty."


class Fault(NamedTuple):
    role: str
    rows: Bools
    cause: str
    remedy: str = EMPTY


@dataclass(frozen=True)
class Reading:
    """Which columns a job takes, and what they may hold."""

    kind: str
    value: str
    size: str
    averaged: bool
    """Whether the value is a mean rather than a total."""
    family: Family | None
    """None for the normal family."""
    per: float = 1.0
    passed: bool = False
    """The whole table has no fault, so that no group of it needs checking."""

    def columns(self, inputs: Inputs) -> tuple[Floats, Floats]:
        value, size = inputs.numbers[self.value].values, inputs.numbers.get(self.size)
        return value, np.broadcast_to(1.0, len(value)) if size is None else size.values

    def faults(self, inputs: Inputs) -> Iterator[Fault]:
        """Each rule in turn; a later one may assume that the earlier ones hold."""
        (value, size), family = self.columns(inputs), self.family
        counted = family is not None and family.discrete
        trials = family is not None and family.high == 1
        for role, values, is_count in (
            (self.value, value, counted and not self.averaged),
            (self.size, size, trials),
        ):
            if role not in inputs.numbers:
                continue
            if role == self.size or counted:
                yield Fault(
                    role, values < 0, "the value is {value}, but cannot be negative"
                )
            most = LARGEST_COUNT if is_count else LARGEST
            cause = f"the value is {{value}}, but must be finite and below {most:g}"
            yield Fault(role, np.abs(values) > most, cause)
            if is_count:
                yield Fault(
                    role,
                    np.abs(values - np.rint(values)) > ROUNDING_NOISE,
                    "the count is {value}, but must be a whole number",
                    "Give the counts themselves, not shares or weighted counts; for an "
                    "estimate with a standard error, use shrink.",
                )
        cause = f"the value is {{value}}, which is below {SMALLEST:g}"
        yield Fault(self.size, (size > 0) & (size < SMALLEST), cause, "Rescale it.")
        if family is not None and not counted and family.low == 0:
            cause = "the value is {value}, but the gamma family needs positive values"
            yield Fault(self.value, (value < SMALLEST) & (size > 0), cause)
        if self.averaged:
            yield from self._mean_faults(value, size, counted, trials)
        elif trials:
            yield _too_many(self, value, size, self.size in inputs.numbers)
        else:
            cause = "the count is {value}, but there is no exposure"
            yield Fault(self.value, (value > 0) & (size == 0), cause)

    def _mean_faults(
        self, mean: Floats, size: Floats, counted: bool, trials: bool
    ) -> Iterator[Fault]:
        if trials:
            cause = "the mean is {value}, but a proportion cannot exceed 1"
            yield Fault(self.value, mean > 1, cause, "For 45%, write 0.45.")
        if counted:
            cause = f"the mean {{value}} stands for a count above {LARGEST_COUNT:g}"
            yield Fault(self.value, mean * size > LARGEST_COUNT, cause)
            yield Fault(
                self.value,
                _fits_no_count(mean, size),
                "the mean is {value}, which is no whole count divided by n",
                "Check n and the family.",
            )

    def faulty_rows(self, inputs: Inputs) -> Bools:
        faulty = np.zeros(inputs.rows.count, dtype=bool)
        with np.errstate(all="ignore"):
            for fault in self.faults(inputs):
                faulty |= fault.rows
        return faulty

    def check(self, inputs: Inputs) -> None:
        if self.passed:
            return
        with np.errstate(all="ignore"):
            for role, rows, cause, remedy in self.faults(inputs):
                if rows.any():
                    inputs.numbers[role].reject(rows, cause, remedy)

    def totals(self, inputs: Inputs) -> tuple[Floats, Floats]:
        """Each row's total and size; both are zero where it has no observation."""
        value, size = self.columns(inputs)
        total = value * size if self.averaged else value
        if self.family is not None and self.family.discrete:
            total = np.rint(total)
            size = np.rint(size) if self.family.high == 1 else size
        if (absent := np.isnan(total) | ~(size > 0)).any():
            return np.where(absent, 0.0, total), np.where(absent, 0.0, size)
        return total, size


def _too_many(
    reading: Reading, successes: Floats, trials: Floats, given: bool
) -> Fault:
    over = successes > trials + ROUNDING_NOISE
    limit = f"{trials[over.argmax()]:.15g}" if len(over) else ""
    return Fault(
        reading.value,
        over,
        f"the successes exceed the trials ({{value}} of {limit})",
        "Check that the two columns are not swapped, and that trials include successes."
        if given
        else "Give trials; without them each row is one trial, 0 or 1.",
    )


def _fits_no_count(mean: Floats, size: Floats) -> Bools:
    """A mean may have been rounded for print, to however many decimals it shows."""
    with np.errstate(divide="ignore"):
        gap = np.abs(np.rint(mean * size) / size - mean)
    wrong: Bools = gap > ROUNDING_NOISE * mean
    for decimals in range(MOST_DECIMALS + 1):
        if wrong.any():
            shown = np.abs(np.round(mean, decimals) - mean) < 1e-9
            wrong &= ~(shown & (gap <= 0.5001 * 10.0**-decimals) & (mean > 0))
    return wrong


def reported(units: Units, per: float) -> Units:
    if per == 1:
        return units
    return Units(*(values * per for values in units))._replace(
        shrinkage=units.shrinkage
    )


class ConjugatePosterior(Posterior):
    """Units that each have a conjugate law, reported in multiples of `per`."""

    @abstractmethod
    def laws(self) -> tuple[Family, Floats, Floats, float]:
        """The family, each unit's total and strength (NaN for none), and `per`."""

    def tail(self, x: Floats, above: bool) -> Floats:
        """Beyond `x`, which is in the family's range and units."""
        family, total, strength, _ = self.laws()
        return family.tail(total, strength, x, above)

    def probability_above(self, threshold: float | Floats) -> Floats:
        return self._beyond(threshold, above=True)

    def probability_below(self, threshold: float | Floats) -> Floats:
        return self._beyond(threshold, above=False)

    def _beyond(self, threshold: float | Floats, above: bool) -> Floats:
        family, _, _, per = self.laws()
        x = np.clip(
            np.asarray(threshold) / per,
            max(family.low, -1e100),
            min(family.high, 1e100),
        )
        with np.errstate(all="ignore"):
            return np.clip(self.tail(x, above), 0, 1)

    def rough_quantiles(self, probits: Floats) -> Floats | None:
        """With few events they span many orders of magnitude."""
        family, total, strength, per = self.laws()
        shape = strength * family.variance(total / strength)
        if not family.discrete or not (shape < 1).any():
            return None
        values, known = np.zeros((len(probits), len(total))), ~np.isnan(total)
        for row, chance in zip(values, ndtr(probits), strict=True):
            row[known] = per * family.quantile(total[known], strength[known], chance)
        # Proportions that mostly round to 1 would all tie for first place.
        return None if (values[len(values) // 2] == per * family.high).any() else values

    def draw(self, rng: np.random.Generator, draws: int) -> Floats:
        family, total, strength, per = self.laws()
        values, known = np.full((draws, len(total)), np.nan), ~np.isnan(total)
        totals, strengths = (np.tile(v[known], (draws, 1)) for v in (total, strength))
        values[:, known] = per * family.draw_mean(rng, totals, strengths)
        return values


@dataclass(frozen=True, eq=False)
class Direct(ConjugatePosterior):
    """Each unit's own interval, and its probabilities under Jeffreys' prior."""

    family: Family
    total: Floats
    size: Floats
    level: float
    per: float

    def units(self) -> Units:
        values, seen = (
            np.full((len(Units._fields), len(self.size)), np.nan),
            self.size > 0,
        )
        total, size = self.total[seen], self.size[seen]
        values[:5, seen] = (
            total / size,
            *self.family.direct_limits(total, size, self.level),
            self.family.direct_sd(total, size),
            0 * size,
        )
        return reported(Units(*values), self.per)

    def laws(self) -> tuple[Family, Floats, Floats, float]:
        total = np.where(self.size > 0, self.total, np.nan)
        return self.family, *self.family.jeffreys_posterior(total, self.size), self.per


@dataclass(frozen=True, eq=False, kw_only=True)
class Totals(Observed):
    total: Floats
    size: Floats
    """Zero, like `total`, where there is no observation."""


def out_of_range(family: Family, mean: Floats, per: float) -> tuple[Bools, str]:
    """The known prior means that cannot be used, and the rule that they break."""
    low, high = family.low * per, family.high * per
    if not (outside := (mean <= low) | (mean >= high)).any():
        low = per * (-LARGEST if family.low < 0 else SMALLEST)
        high = per * min(family.high, LARGEST)
        outside = (mean < low) | (mean > high)
    return outside, f"must lie between {low:g} and {high:g}"


def observe(reading: Reading, family: Family, inputs: Inputs, level: float) -> Totals:
    reading.check(inputs)
    if (known := inputs.numbers.get("prior_mean")) is not None:
        outside, rule = out_of_range(family, known.values, reading.per)
        remedy = "Give it on the scale that results are reported on."
        known.reject(outside, f"the prior mean is {{value}}, but {rule}", remedy)
    total, size = reading.totals(inputs)
    present = size > 0
    notes = {} if present.all() else {"no observation": ~present}
    direct = Direct(family, total, size, level, reading.per)
    return Totals(reading.kind, present, direct, notes, total=total, size=size)
