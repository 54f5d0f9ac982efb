"""One table, checked and ready for a likelihood to fit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from shrinkset.arrays import Ints
from shrinkset.errors import InputError
from shrinkset.shrinkage.design import Design, build_design, complete_rows, take_rows
from shrinkset.shrinkage.model import Observed
from shrinkset.tables.columns import Inputs

Seen = TypeVar("Seen", bound=Observed, covariant=True)
Given = TypeVar("Given", bound=Observed)
Array = TypeVar("Array", bound=NDArray[Any])


@dataclass(frozen=True, eq=False)
class Task(Generic[Seen]):
    inputs: Inputs
    observed: Seen
    design: Design
    """For the modelled rows only."""
    modelled: Ints | None
    """The rows that the model speaks for; None if that is all of them."""
    usable: int
    """How many modelled rows have an observation."""

    @property
    def p(self) -> int:
        return int(self.design.matrix.shape[1])

    def select(self, values: Array) -> Array:
        """From one value for each input row to one for each modelled row."""
        return values if self.modelled is None else values[self.modelled]  # type: ignore[return-value]


def prepare(inputs: Inputs, observed: Given) -> Task[Given]:
    """Build the design, and set aside the rows that it cannot speak for."""
    known_mean = inputs.numbers.get("prior_mean")
    if known_mean is not None and inputs.covariates:
        raise InputError(
            "prior_mean and covariates both say where units are pulled to. "
            "Give one of them."
        )
    needed = inputs.covariates if known_mean is None else (known_mean,)
    eligible = complete_rows(needed, inputs.rows.count)
    if observed.apart is not None:
        eligible &= ~observed.apart
    fitted = eligible & observed.present
    design, determined = build_design(inputs.covariates, known_mean, fitted)
    modelled = None
    if not (eligible := eligible & determined).all():
        modelled = np.flatnonzero(eligible)
        design = take_rows(design, modelled)
    return Task(inputs, observed, design, modelled, int(np.count_nonzero(fitted)))
