"""Tests of one model against another."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtr, chdtrc, chndtrinc, ndtr, ndtri, stdtrit

from shrinkset.arrays import Floats
from shrinkset.errors import InputError
from shrinkset.numerics.chisquare import weighted_chi2_sf
from shrinkset.numerics.spread import covariance_of_sums
from shrinkset.numerics.ties import significance
from shrinkset.selection.sets.confidence import TIE, student_tail
from shrinkset.selection.sets.rivals import Nesting, Rivals, RowEvidence

METHODS = ("vuong", "linhart", "tracking", "lr", "cox")


@dataclass(frozen=True)
class PairOutcome:
    statistic: float
    p_value: float
    preferred: str | None
    details: dict[str, float]


@dataclass(frozen=True)
class Pair:
    """Two rivals, and the variance of the difference of their log-likelihoods."""

    rivals: Rivals
    i: int
    j: int
    variance: float
    level: float
    independent: float
    """How many independent rows the variance is worth."""

    @property
    def names(self) -> tuple[str, str]:
        return self.rivals.names[self.i], self.rivals.names[self.j]

    def gap(self, values: Any) -> float:
        return float(values[self.i] - values[self.j])

    def z(self, penalty_gap: float) -> float:
        """The penalised difference in standard errors; 0 if the fits coincide."""
        if self.variance <= TIE**2:
            return 0.0
        return float((self.gap(self.rivals.loglik) - penalty_gap) / self.variance**0.5)

    @property
    def _by_student(self) -> bool:
        """The tests of likelihoods are published as normal; clusters can be few."""
        return self.rivals.losses or self.rivals.clusters is not None

    def p_value(self, z: float) -> float:
        if self._by_student:
            return float(2 * student_tail(abs(z), self.independent))
        return float(2 * ndtr(-abs(z)))

    @property
    def margin(self) -> float:
        """Half the width of the interval for the mean difference."""
        n, chance = self.independent, (1 + self.level) / 2
        reach = stdtrit(n - 1, chance) * np.sqrt(n / (n - 1))
        reach = reach if self._by_student else ndtri(chance)
        return float(reach * np.sqrt(self.variance) / self.rivals.n)

    def rejects(self, p_value: float) -> bool:
        return p_value < significance(self.level)

    def preferred(self, z: float, p_value: float) -> str | None:
        """The model that a two-sided test chooses, if it chooses one."""
        return self.names[0 if z > 0 else 1] if self.rejects(p_value) else None


def _outcome(
    statistic: float, p_value: float, preferred: str | None, **details: float
) -> PairOutcome:
    figures = {key: float(value) for key, value in details.items()}
    return PairOutcome(float(statistic), float(p_value), preferred, figures)


def pair_of(evidence: RowEvidence, i: int, j: int, level: float) -> Pair:
    rivals, gaps = evidence.rivals, np.diff(evidence.row_logliks((i, j)), axis=0)
    variance = float(rivals.covariance(gaps, evidence.row_weights)[0, 0])
    return Pair(rivals, i, j, variance, level, rivals.independent(evidence.row_weights))


def vuong_eigenvalues(evidence: RowEvidence, pair: Pair) -> Floats:
    """Those of Vuong's matrix W.

    Without derivatives each is taken as 1 in size, which is the most it can be when
    the models hold the truth, times what clusters do to a variance.
    """
    rivals, weights, both = pair.rivals, evidence.row_weights, (pair.i, pair.j)
    first, second = map(evidence.influence, both)
    if first is None or second is None:
        effect = 1.0
        if rivals.clusters is not None:
            gaps = np.diff(evidence.row_logliks(both), axis=0)
            effect = pair.variance / max(covariance_of_sums(gaps, weights).item(), TIE)
        return np.full(rivals.parameters[list(both)].sum(), max(effect, 1.0))
    signs = np.repeat([1.0, -1.0], [len(first), len(second)])
    covariance = rivals.covariance(np.vstack([first, second]), weights)
    return np.asarray(np.linalg.eigvals(signs[:, None] * covariance).real)


def vuong(pair: Pair, eigenvalues: Floats) -> PairOutcome:
    """Vuong (1989, Econometrica 57, 307-333): the variance test, then the z-test."""
    rivals = pair.rivals
    variance = pair.variance if pair.variance > TIE**2 else 0.0
    variance_p = weighted_chi2_sf(variance, eigenvalues**2)
    z = pair.z(pair.gap(rivals.penalty))
    p_value = pair.p_value(z)
    preferred = pair.preferred(z, p_value) if pair.rejects(variance_p) else None
    extra = pair.gap(rivals.parameters)
    return _outcome(
        z,
        p_value,
        preferred,
        variance_statistic=variance,
        variance_p_value=variance_p,
        sd=np.sqrt(pair.variance / rivals.n),
        z_raw=pair.z(0.0),
        z_aic=pair.z(extra),
        z_bic=pair.z(extra * np.log(rivals.n) / 2),
    )


def linhart(pair: Pair) -> PairOutcome:
    """Linhart (1988, South African Statistical Journal 22): do two AICs differ?"""
    extra = pair.gap(pair.rivals.parameters)
    z = pair.z(extra)
    p_value = pair.p_value(z)
    difference = -2 * (pair.gap(pair.rivals.loglik) - extra)
    return _outcome(z, p_value, pair.preferred(z, p_value), aic_difference=difference)


def diebold_mariano(pair: Pair, unit: float) -> PairOutcome:
    """Do two mean losses differ? The interval is for the first less the second."""
    gap = pair.gap(pair.rivals.loglik)
    z = gap / max(pair.variance**0.5, TIE) if abs(gap) > TIE else 0.0
    estimate, margin = -gap / pair.rivals.n * unit, pair.margin * unit
    limits = {"lower": estimate - margin, "upper": estimate + margin}
    p_value = pair.p_value(z)
    return _outcome(z, p_value, pair.preferred(z, p_value), estimate=estimate, **limits)


def tracking(pair: Pair, nesting: Nesting | None) -> PairOutcome:
    """Commenges et al. (2008, Annals of Applied Statistics 2, 1123-1142).

    The interval is for the Kullback-Leibler risk of the first model less that of
    the second, for each observation. A negative value favours the first.
    """
    rivals, tail = pair.rivals, (1 - pair.level) / 2
    extra = pair.gap(rivals.parameters)
    estimate = (extra - pair.gap(rivals.loglik)) / rivals.n
    z = pair.z(extra)
    if nesting is None:
        lower, upper = estimate - pair.margin, estimate + pair.margin
        p_value = pair.p_value(z)
    else:
        lower, upper, p_value = _nested_tracking(pair, nesting, tail)
    preferred = pair.preferred(-(lower + upper), p_value)
    limits = {"estimate": estimate, "lower": lower, "upper": upper}
    return _outcome(z, p_value, preferred, **limits)


def _nested_tracking(
    pair: Pair, nesting: Nesting, tail: float
) -> tuple[float, float, float]:
    """The likelihood ratio is noncentral chi-square; the risks tie at `df`."""
    from scipy.stats import ncx2

    ratio, df = _likelihood_ratio(pair.rivals, nesting), nesting.df
    if ratio > 1e4:
        centralities = (np.sqrt(ratio - df) + np.array([1, -1]) * ndtri(tail)) ** 2
    else:
        centralities = np.array(
            [
                chndtrinc(ratio, df, p) if chdtr(df, ratio) > p else 0.0
                for p in (1 - tail, tail)
            ]
        )
    sign = 1 if nesting.smaller == pair.i else -1
    lower, upper = np.sort(sign * (centralities - df) / (2 * pair.rivals.n))
    below, above = float(ncx2.cdf(ratio, df, df)), float(ncx2.sf(ratio, df, df))
    if nesting.boundary:
        # At the edge the ratio is often exactly 0, which is no evidence either way.
        below = max(below, 0.5)
        upper, lower = (max(upper, 0), lower) if sign > 0 else (upper, min(lower, 0))
    return float(lower), float(upper), 2 * min(below, above)


def likelihood_ratio(pair: Pair, nesting: Nesting) -> PairOutcome:
    """Wilks's test; at a boundary, the mixture of Self and Liang (1987, JASA 82)."""
    ratio, df = _likelihood_ratio(pair.rivals, nesting), nesting.df
    p_value = float(chdtrc(df, ratio))
    if nesting.boundary and ratio > 0:
        p_value = (p_value + (float(chdtrc(df - 1, ratio)) if df > 1 else 0.0)) / 2
    preferred = pair.rivals.names[nesting.larger] if pair.rejects(p_value) else None
    return _outcome(ratio, p_value, preferred, df=df)


def _likelihood_ratio(rivals: Rivals, nesting: Nesting) -> float:
    gain = float(rivals.loglik[nesting.larger] - rivals.loglik[nesting.smaller])
    # Outside optimisers stop short of a limit, and so end a little below it.
    if gain < -0.05:
        raise InputError(
            f"{rivals.names[nesting.larger]!r} has more parameters than "
            f"{rivals.names[nesting.smaller]!r} but a lower likelihood, so it does "
            "not contain it, or its fit did not converge. Use method 'vuong'."
        )
    return 2 * gain if gain > TIE else 0.0


@dataclass(frozen=True)
class CoxSide:
    """Cox's statistic with one of the two models as the null."""

    estimate: float
    """The log-likelihood ratio for the null, less what the null expects of it."""
    std_error: float
    p_value: float

    @property
    def z(self) -> float:
        return self.estimate / self.std_error if self.std_error > TIE else 0.0


def cox_from_draws(observed: float, simulated: Floats, shifts: Floats) -> CoxSide:
    """Set a log-likelihood ratio among those of samples drawn from the null.

    `shifts` (draws, p) say how far each sample's own fit of the null lies from the
    observed one. What they explain is taken out, as in Cox's variance: it is no
    evidence against the null, and would drown what is.
    """
    usable = np.isfinite(simulated) & np.isfinite(shifts).all(axis=1)
    count, size = int(usable.sum()), shifts.shape[1]
    if 2 * count < len(simulated) or count < 2 * (size + 2):
        return CoxSide(np.nan, np.nan, np.nan)
    shifts = shifts[usable] / np.maximum(shifts[usable].std(axis=0), 1e-300)
    design = np.column_stack([np.ones(count), shifts])
    i, j = np.tril_indices(size)
    if count > 15 * (1 + size + len(i)):
        design = np.column_stack([design, shifts[:, i] * shifts[:, j]])
    slopes = np.linalg.lstsq(design, simulated[usable])[0]
    left = simulated[usable] - design @ slopes
    left *= np.sqrt((count + 1) / (count - design.shape[1]))
    estimate = float(observed - slopes[0])
    rarer = min(np.sum(left <= estimate + TIE), np.sum(left >= estimate - TIE))
    p_value = min(2 * (rarer + 1) / (count + 1), 1.0)
    return CoxSide(estimate, float(left.std()), float(p_value))


def cox(pair: Pair, forward: CoxSide, reverse: CoxSide) -> PairOutcome:
    """Cox (1961): can each model explain how well the other one fits?"""
    sides = list(zip(pair.names, (forward, reverse), strict=True))
    kept = [name for name, side in sides if not pair.rejects(side.p_value)]
    return _outcome(
        forward.z,
        forward.p_value,
        kept[0] if len(kept) == 1 else None,
        estimate=forward.estimate,
        std_error=forward.std_error,
        reverse_statistic=reverse.z,
        reverse_p_value=reverse.p_value,
        reverse_estimate=reverse.estimate,
        reverse_std_error=reverse.std_error,
    )
