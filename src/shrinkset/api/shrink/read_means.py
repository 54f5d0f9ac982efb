"""Means with their SDs and sizes, or the raw rows that they are pooled from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from shrinkset.api.shrink.observed import Observed
from shrinkset.api.shrink.read_estimates import with_estimated_errors
from shrinkset.api.shrink.read_totals import LARGEST, Fault, TotalsReader
from shrinkset.arrays import Floats, Ints
from shrinkset.laws.conjugate.base import QuadraticFamily
from shrinkset.shrinkage.likelihoods.noise import Noise
from shrinkset.tables.columns import Inputs


@dataclass(frozen=True)
class MeansReader(TotalsReader):
    value: str = "mean"
    size: str = "n"
    averaged: bool = True
    family: QuadraticFamily | None = None
    noise: Noise | None = None
    """That of a saved prior."""

    def observe(self, inputs: Inputs) -> Observed:
        self.check(inputs)
        (mean, n), sd = self.columns(inputs), inputs.numbers["sd"]
        present = ~np.isnan(mean) & (n > 0)
        mean, n = (np.where(present, values, np.nan) for values in (mean, n))
        se = sd.values / np.sqrt(n)
        notes = {
            "no observation": ~present,
            "no SD: the other units' was used": np.isnan(se) & (n > 1),
        }
        errors = with_estimated_errors(mean, se, n, self.noise, of_rows=True)
        return Observed(errors, notes)

    def faults(self, inputs: Inputs) -> Iterator[Fault]:
        yield from super().faults(inputs)
        n = self.columns(inputs)[1]
        yield Fault(self.size, (n > 0) & (n < 1), "n is {value}, which is less than 1")
        if (sd := inputs.numbers.get("sd")) is not None:
            cause = f"the SD is {{value}}, but must lie between 0 and {LARGEST:g}"
            yield Fault("sd", (sd.values < 0) | (sd.values > LARGEST), cause)

    @np.errstate(all="ignore")
    def pool_further(
        self, inputs: Inputs, member: Ints, value: Floats
    ) -> dict[str, Floats]:
        mean, n = self.columns(inputs)[0], self.totals(inputs)[1]
        squares, df = n * (mean - value[member]) ** 2, (n > 0) * 1.0
        if (sd := inputs.numbers.get("sd")) is not None:
            within = np.where((n > 1) & ~np.isnan(sd.values), n - 1, 0)
            squares, df = squares + within * np.nan_to_num(sd.values) ** 2, df + within
        total = np.bincount(member, np.where(n > 0, squares, 0))
        free = np.bincount(member, df) - 1
        return {"sd": np.sqrt(total / np.where(free > 0, free, np.nan))}
