"""The covariates and exposure of a fit, and the values that a question is put `at`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from shrinkset.api.covariates import Basis, build_design, complete_rows
from shrinkset.arrays import Bools, Floats
from shrinkset.errors import InputError
from shrinkset.laws.families.regressed import Predictors
from shrinkset.options import listed, suggest
from shrinkset.tables.columns import Column, Inputs, Labels, Rows, quote

MOST_TERMS = 40
"""The search for a range takes differences in every pair of parameters."""


@dataclass(frozen=True, eq=False)
class Regressors:
    predictors: Predictors
    names: tuple[str, ...]
    exposure: str | None
    basis: Basis
    means: Floats
    """Of the basis's columns, counting frequency weights."""

    @classmethod
    def of(cls, inputs: Inputs, weights: Floats | None) -> Regressors:
        """For rows that have every value."""
        count, exposure = inputs.rows.count, inputs.numbers.get("exposure")
        design, basis, _ = build_design(inputs.covariates, None, np.ones(count, bool))
        terms = tuple(basis.names[1:])
        if len(terms) > MOST_TERMS:
            raise InputError(
                f"The covariates need {len(terms):,} coefficients, but fit takes at "
                f"most {MOST_TERMS}. Merge categories, or fit each one with by."
            )
        columns = design.matrix
        means = np.average(columns, axis=0, weights=weights)[1:]
        offset = np.zeros(count) if exposure is None else np.log(exposure.values)
        matrix = np.ascontiguousarray(np.c_[columns[:, 1:] - means, offset])
        to_terms = basis.to_original()[1:, 1:]
        return cls(
            Predictors(matrix, terms, to_terms, exposure is not None),
            tuple(column.name for column in inputs.covariates),
            None if exposure is None else exposure.name,
            basis,
            means,
        )

    def point(self, at: Mapping[str, Any]) -> Floats:
        """One row of predictors. The exposure is 1 unless it is given."""
        known = [*self.names, *filter(None, [self.exposure])]
        if unknown := [name for name in at if name not in known]:
            raise InputError(
                f"at names {quote(unknown[0])}, but the fit has only "
                f"{listed(known)}.{suggest(str(unknown[0]), known)}"
            )
        if absent := [name for name in self.names if name not in at]:
            raise InputError(
                f"The answer depends on {listed(absent)}. Give a value for each, as "
                f"in at={{{absent[0]!r}: ...}} or --at {absent[0]}=VALUE."
            )
        row, columns = Rows(1), list[Column | Labels]()
        for name, levels in zip(self.names, self.basis.levels, strict=True):
            if levels is None:
                columns.append(Column(name, np.array([_number(name, at[name])]), row))
            else:
                level = np.array([_category(name, at[name], levels)], dtype=object)
                columns.append(Labels(name, np.zeros(1, dtype=np.intp), level, row))
        matrix, determined = self.basis.encode(columns, 1)
        if not determined[0]:
            raise InputError(
                "The data say nothing of the values in at: a covariate was constant, "
                "or followed from the others. Give values like those of the rows."
            )
        name = self.exposure or ""
        if (exposure := _number(name, at.get(name, 1))) <= 0:
            raise InputError(f"at gives {name!r} as {exposure:g}. It must be above 0.")
        return np.append(matrix[0, 1:] - self.means, np.log(exposure))


def point_at(regressors: Regressors | None, at: Any) -> Floats | None:
    """None for a fit without covariates."""
    if at is not None and not isinstance(at, Mapping):
        raise InputError("at must be a dict of each covariate's name and its value.")
    if regressors is None and at:
        raise InputError("at does nothing without covariates or exposure. Give those.")
    return None if regressors is None else regressors.point(at or {})


def lack_regressors(inputs: Inputs) -> Bools:
    """The rows with a missing covariate or exposure."""
    missing = ~complete_rows(inputs.covariates, inputs.rows.count)
    if (exposure := inputs.numbers.get("exposure")) is not None:
        exposure.reject(
            (exposure.values <= 0) | np.isinf(exposure.values),
            "the exposure is {value}, but must be finite and above zero",
            "Correct it, or leave the cell empty to leave the row out.",
        )
        missing |= np.isnan(exposure.values)
    return missing


def _number(name: str, value: Any) -> float:
    try:
        number = float(value) if isinstance(value, Real | str | np.bool_) else np.nan
    except ValueError:
        number = np.nan
    if not np.isfinite(number):
        raise InputError(f"at gives {name!r} as {quote(value)}. Give one number.")
    return number


def _category(name: str, value: Any, levels: tuple[str, ...]) -> str:
    whole = isinstance(value, float) and value.is_integer()
    if (text := str(int(value) if whole else value)) not in levels:
        raise InputError(
            f"at gives {name!r} as {quote(value)}, which no fitted row has. Give one "
            f"of {listed(list(levels))}."
        )
    return text
