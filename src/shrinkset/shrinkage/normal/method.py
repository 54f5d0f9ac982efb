"""Which estimator goes with which interval, and what each is called in print."""

from dataclasses import dataclass

import numpy as np

from shrinkset.errors import InputError
from shrinkset.options import check_choice
from shrinkset.shrinkage.normal import equal
from shrinkset.shrinkage.normal.estimators import ALIASES, ANY_VARIANCES, ESTIMATORS

KNOWN = "known"
DRAWS = 1_000
MOST_DRAWS = 100_000

_ALL = (*ANY_VARIANCES, *equal.RULES)
_PROPER = (*ANY_VARIANCES, "positive-part", "truncated")
_NEVER_ZERO = ("adjusted", "truncated")

# The estimators that each interval is defined with, its own first.
PAIRINGS: dict[str, tuple[str, ...]] = {
    "calibrated": _ALL,
    "hierarchical": _ALL,
    "direct": _ALL,
    "naive": ("truncated", *ANY_VARIANCES, "positive-part"),
    "corrected": ("truncated",),
    "conditional": ("truncated",),
    "morris": ("reml",),
    "mse": ("reml", "ml", "fay-herriot", "prasad-rao"),
    "bootstrap": _PROPER,
    "carlin-gelfand": _NEVER_ZERO,
    "carlin-gelfand-conditional": _NEVER_ZERO,
    "robust": ("robust",),
}

ESTIMATOR_WORDS = {
    "adjusted": "the mode of the restricted likelihood times the prior "
    "mean(τ²/(τ² + se²)), which is never zero",
    "reml": "restricted maximum likelihood",
    "ml": "maximum likelihood",
    "fay-herriot": "the moment equation of Fay and Herriot (1979) and of Paule and "
    "Mandel (1982)",
    "prasad-rao": "unweighted moments (Prasad and Rao 1990)",
    "dersimonian-laird": "weighted moments (DerSimonian and Laird 1986)",
    "james-stein": "the unbiased rule of James and Stein (1961)",
    "positive-part": "the positive-part rule of James and Stein (1961)",
    "truncated": "the truncated James–Stein rule",
    "robust": "truncated, weighted moments",
}
_POSTERIOR = "equal-tailed posterior intervals under a flat prior on the coefficients"
INTERVAL_WORDS = {
    "calibrated": f"{_POSTERIOR} and the prior mean(τ²/(τ² + se²)) on τ², so they "
    "allow for the estimation of both",
    "hierarchical": f"{_POSTERIOR} and on τ²",
    "direct": "each unit's own estimate plus or minus a multiple of its standard error",
    "naive": "posterior intervals that treat the fitted prior as known",
    "corrected": "plug-in intervals, widened by the second-order term of their "
    "coverage",
    "conditional": "plug-in intervals, widened by the second-order term of their "
    "coverage given the unit's standardised residual",
    "morris": "those of Morris (1983)",
    "mse": "normal intervals with the second-order estimate of mean squared error",
    "bootstrap": "posterior quantiles mixed over parametric bootstrap refits (Laird "
    "and Louis 1987)",
    "carlin-gelfand": "plug-in intervals calibrated by parametric bootstrap (Carlin "
    "and Gelfand 1990)",
    "carlin-gelfand-conditional": "plug-in intervals calibrated by parametric "
    "bootstrap given the unit's own estimate (Carlin and Gelfand 1990)",
    "robust": "the robust intervals of Armstrong, Kolesár and Plagborg-Møller (2022)",
}


@dataclass(frozen=True)
class Method:
    estimator: str
    interval: str
    level: float
    seed: int
    d: float | None = None
    draws: int = DRAWS
    prior_variance: float | None = None
    """In the units of the data, where the estimator is `KNOWN`."""

    @property
    def tails(self) -> tuple[float, float]:
        return (1 - self.level) / 2, (1 + self.level) / 2


def choose_method(
    estimator: str | None,
    interval: str,
    level: float,
    seed: int,
    *,
    d: float | None = None,
    draws: int = DRAWS,
    prior_variance: float | None = None,
) -> Method:
    """Check the keywords against each other, and fill in the estimator."""
    interval = check_choice("interval", interval, PAIRINGS)
    if not isinstance(draws, int | np.integer) or not 20 <= draws <= MOST_DRAWS:
        raise InputError(
            f"draws is {draws!r}. Give a whole number from 20 to {MOST_DRAWS:,}."
        )
    if prior_variance is not None:
        _check_known(prior_variance, estimator, interval)
        estimator = KNOWN
    elif estimator is None:
        estimator = PAIRINGS[interval][0]
    else:
        estimator = check_choice("estimator", estimator, ESTIMATORS)
        estimator = ALIASES.get(estimator, estimator)
        if estimator not in PAIRINGS[interval]:
            usable = [name for name in PAIRINGS[interval] if name in ESTIMATORS]
            raise InputError(
                f"The {interval} interval is not defined with the {estimator} "
                "estimator. Leave estimator out"
                + (f", or choose from: {', '.join(usable)}." if usable else ".")
            )
    if d is not None and estimator != "truncated":
        raise InputError(
            f"d is {d!r}, but it is a number for the truncated estimator and its "
            "intervals (naive, corrected, conditional). Name one, or leave d out."
        )
    return Method(estimator, interval, level, seed, d, int(draws), prior_variance)


def _check_known(prior_variance: float, estimator: str | None, interval: str) -> None:
    if not equal.is_number(prior_variance) or prior_variance < 0:
        raise InputError(
            f"prior_variance is {prior_variance!r}, but must be one finite number, "
            "0 or more: the square of the true values' standard deviation."
        )
    if estimator is not None or interval not in ("calibrated", "direct"):
        raise InputError(
            "With prior_variance known there is nothing to estimate, and the default "
            "interval is exact. Leave out estimator and interval."
        )
