"""A shrinkage result in plain words."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from shrinkset.api.result import Summary
from shrinkset.shrinkage.rows import numbered
from shrinkset.tables.cells import format_column

if TYPE_CHECKING:
    from shrinkset.shrinkage.model import Prior
    from shrinkset.shrinkage.result import ShrinkResult

LISTED_TERMS = 8


def summarise(result: ShrinkResult) -> Summary:
    count, kind = result.rows.count, result.task.observed.kind
    table = {
        "raw": result.raw.estimate,
        "shrunk": result.estimate,
        "lower": result.lower,
        "upper": result.upper,
        "shrinkage": result.shrinkage,
    }
    table, notes = numbered(result.rows, table), tuple(result.notes)
    if (prior := result.fitted_prior) is None:
        return Summary(f"Direct {kind} for {count:,} units", (), table, notes)
    paragraphs = (
        f"Assumed: {prior.assumption} {_spread(result, prior)}".strip(),
        f"{_pull(result)} {_intervals(result)}".strip(),
        _coefficients(result),
    )
    title = f"Shrunk {kind} for {count:,} units"
    return Summary(title, tuple(filter(None, paragraphs)), table, notes)


def describe_method(result: ShrinkResult) -> str:
    if (prior := result.fitted_prior) is None:
        return result.warning
    scale = ", on the log scale" * result.task.observed.log
    return (
        f"The {result.task.observed.kind} of {result.task.usable:,} units were shrunk "
        f"by empirical Bayes toward {_target(result)}{scale}, using shrinkset. "
        f"{prior.method}"
    )


def _target(result: ShrinkResult) -> str:
    if result.task.design.known_mean is not None:
        return "the prior mean given"
    if names := result.task.design.basis.used(result.task.inputs.covariates):
        return f"a regression on {', '.join(names)}"
    return "their common mean"


def _spread(result: ShrinkResult, prior: Prior) -> str:
    if prior.variance is None:
        return ""
    sd = f"{np.sqrt(prior.variance):.3g}"
    if prior.variance_interval is not None:
        low, high = np.sqrt(prior.variance_interval)
        sd += f" ({result.level * 100:g}% interval {low:.3g} to {high:.3g})"
    scale = " on the log scale" * result.task.observed.log
    return f"Noise aside, units differ by a standard deviation of {sd}{scale}."


def _pull(result: ShrinkResult) -> str:
    fitted = result.task.select(result.task.observed.present)
    shrinkage = result.task.select(result.shrinkage)[fitted]
    shrinkage = shrinkage[np.isfinite(shrinkage)]
    if not len(shrinkage):
        return ""
    target = _target(result)
    means = result.task.select(result.prior_mean)
    if np.ptp(means) == 0:
        beside = np.array([means[0], *result.estimate[:100]])
        target += f" ({format_column(beside)[0]})"
    least, usual, most = (f"{B:.0%}" for B in np.quantile(shrinkage, [0, 0.5, 1]))
    if least == most:
        return f"Every unit was pulled {usual} of the way toward {target}."
    return (
        f"The typical unit was pulled {usual} of the way toward {target}; the range "
        f"is {least} to {most}, as noisier units are pulled further."
    )


def _intervals(result: ShrinkResult) -> str:
    with np.errstate(divide="ignore", invalid="ignore"):
        shrunk, raw = (
            np.log(units.upper / units.lower)
            if result.task.observed.log
            else units.upper - units.lower
            for units in (result.units, result.raw)
        )
        ratio = shrunk / raw
    if not len(ratio := ratio[np.isfinite(ratio)]):
        return ""
    return (
        f"The {result.level * 100:g}% intervals ({result.settings.interval}) are "
        f"typically {np.median(ratio):.0%} as long as those from each unit's own data"
        f"{', on the log scale' * result.task.observed.log}. "
        "Their level is an average over units, not a promise for any one of them."
    )


def _coefficients(result: ShrinkResult) -> str:
    names = result.coefficient_names
    if len(names) < 2:
        return ""
    terms = [
        f"{name} {value:.4g} ({se:.2g})"
        for name, value, se in zip(
            names[:LISTED_TERMS],
            result.coefficients,
            result.coefficient_se,
            strict=False,
        )
    ]
    if len(names) > LISTED_TERMS:
        terms.append(f"and {len(names) - LISTED_TERMS} more")
    return f"Coefficients (standard errors): {'; '.join(terms)}."
