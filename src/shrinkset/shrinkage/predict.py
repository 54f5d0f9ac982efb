"""Predictions for new units, from their covariates alone."""

from __future__ import annotations

from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkset.api.listing import Listing
from shrinkset.errors import InputError
from shrinkset.shrinkage.design import complete_rows
from shrinkset.shrinkage.model import Units
from shrinkset.shrinkage.normal.observe import log_prior_mean
from shrinkset.tables import frames
from shrinkset.tables.columns import Column, Inputs, Labels, Rows
from shrinkset.tables.gather import gather

if TYPE_CHECKING:
    from shrinkset.shrinkage.result import ShrinkResult


def predict(result: ShrinkResult, table: Any, prior_mean: Any) -> Listing:
    model, design = result.require_model("to predict from"), result.task.design
    new = _new_units(result, table, prior_mean)
    count = new.rows.count
    complete = complete_rows(new.covariates, count)
    matrix, known = design.basis.encode(new.covariates, count)
    mean = None
    if design.known_mean is not None:
        mean = new.numbers["prior_mean"].values
        complete = known = complete_rows([new.numbers["prior_mean"]], count)
        mean = mean[known]
    if count and known.all():
        units = model.predict(matrix, mean)
    else:
        values = np.full((len(Units._fields), count), np.nan)
        if known.any():
            values[:, known] = model.predict(matrix[known], mean)
        units = Units(*values)
    columns = result.reported(units)._asdict()
    del columns["shrinkage"]
    columns["note"] = notes = np.full(count, "", dtype=object)
    notes[~known] = "no prediction: no observed unit has such covariates"
    notes[~known & ~complete] = "no prediction: a value is missing"
    words = (
        f"The {result.level * 100:g}% intervals are for each new unit's true value. "
        "They allow for the spread between units, and include no sampling noise."
    )
    title = f"Predictions for {count:,} new unit{'s' * (count != 1)}"
    backend = new.backend or result._backend
    return Listing(title, (words,), columns, backend, new.backend is not None)


def _new_units(result: ShrinkResult, table: Any, prior_mean: Any) -> Inputs:
    if result.task.design.known_mean is not None:
        return _with_prior_means(result, table, prior_mean)
    if prior_mean is not None:
        raise InputError("This model estimates the prior mean. Leave prior_mean out.")
    fitted = result.task.inputs.covariates
    names = [column.name for column in fitted]
    if table is None and fitted:
        raise InputError(f"Give the new units' covariates: {', '.join(names)}.")
    bare = isinstance(table, np.ndarray | list | tuple) or _is_series(table)
    if not fitted:
        return Inputs(Rows(len(table)), {}) if bare else gather(table, {})
    if bare or isinstance(table, Real):
        cells = table if isinstance(table, np.ndarray) else np.array(table, object)
        if cells.ndim < 2:
            cells = cells.reshape((-1, 1) if len(names) == 1 else (1, -1))
        if cells.shape[1:] != (len(names),):
            raise InputError(
                f"The new covariates have shape {cells.shape}, but need one column "
                f"for each of: {', '.join(names)}."
            )
        table = dict(zip(names, cells.T, strict=True))
    categorical = [column.name for column in fitted if isinstance(column, Labels)]
    numeric = {name: name for name in names if name not in categorical}
    new = gather(table, numeric, labels={name: name for name in categorical})
    columns: dict[str, Column | Labels] = {**new.numbers, **new.labels}
    return replace(new, covariates=tuple(columns[name] for name in names))


def _is_series(values: Any) -> bool:
    return bool(frames.backend_of(values)) and not frames.is_frame(values)


def _with_prior_means(result: ShrinkResult, table: Any, prior_mean: Any) -> Inputs:
    """New prior means: those given, else the fit's one value, else its column."""
    log, fitted = result.task.observed.log, result.task.inputs.numbers["prior_mean"]
    # A number given in place of a column goes by the keyword's name.
    unnamed = table is None or fitted.name == "prior_mean"
    if prior_mean is None and unnamed and np.ptp(fitted.values) == 0:
        prior_mean = np.exp(fitted.values[0]) if log else fitted.values[0]
    elif prior_mean is None and table is None:
        raise InputError("The prior means were known, so give prior_mean too.")
    elif prior_mean is None:
        prior_mean = fitted.name
    if table is not None and isinstance(prior_mean, Real):
        prior_mean = np.full(gather(table, {}).rows.count, prior_mean)
    new = gather(table, {"prior_mean": prior_mean})
    return log_prior_mean(new) if log else new
