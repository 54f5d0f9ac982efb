"""What can be asked of fitted families: regions, quantiles and goodness of fit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkset.api.listing import Listing
from shrinkset.api.result import Summary
from shrinkset.api.sets import SetResult, listed
from shrinkset.arrays import Bools, Columns, Floats
from shrinkset.errors import InputError
from shrinkset.options import check_level
from shrinkset.selection.fitting.fits import Fits, Status
from shrinkset.selection.fitting.maxima import fit_family
from shrinkset.selection.fitting.sample import Sample
from shrinkset.selection.ranges.contour import Contour
from shrinkset.selection.ranges.quantiles import (
    NO_LIMIT,
    Quantiles,
    check_probabilities,
    quantile_between,
    quantile_span,
    shared_limits,
)
from shrinkset.selection.ranges.regions import Region, calibrated_drop, holds
from shrinkset.selection.sets.admissible import akaike_weights, reaches
from shrinkset.selection.sets.confidence import step_down
from shrinkset.selection.sets.spread import covariance_of_sums, independent_rows, whiten
from shrinkset.selection.tests.cox import cox_side
from shrinkset.selection.tests.goodness import Goodness, goodness_of_fit
from shrinkset.selection.tests.pairwise import CoxSide, Nesting

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class FamilyInference(SetResult):
    """Families fitted to one sample."""

    fits: Mapping[str, Fits]
    """Each rival's fit, in the order of `rivals.names`."""
    sample: Sample
    observed: Sample | None
    """The sample in the order of its rows, where they depend on each other."""
    column: str

    nouns = ("family", "families")

    def _fixed(self, distribution: Any) -> Fits:
        from shrinkset.laws.families.outside import Fixed

        fixed = Fixed(distribution)
        if fixed.discrete != self._fits(0).family.discrete:
            raise InputError(
                "Probabilities of counts cannot be ranked against a density. Give a "
                f"{'continuous' if fixed.discrete else 'discrete'} distribution, like "
                "the families that were fitted."
            )
        return fit_family(fixed, self.sample)

    def loglik_of(self, distribution: Any) -> float:
        """The mean log-likelihood of the sample under a frozen SciPy distribution."""
        return float(np.fmax(self._fixed(distribution).loglik[0], -np.inf) / self.n)

    @property
    def _rows(self) -> Sample:
        ordered = self.rivals.block_length and self.observed
        return ordered or self.sample

    def _fits(self, i: int) -> Fits:
        return self.fits[self.rivals.names[i]]

    def _pointwise(self, fits: Fits) -> Floats:
        own = self._rows is self.sample
        return np.asarray(fits.pointwise(None if own else self._rows)[0])

    def _row_weights(self) -> Floats | None:
        return None if self._rows.weights is None else self._rows.weights[0]

    def _row_logliks(self, chosen: Any) -> Floats:
        rows = np.empty((len(chosen), self._rows.x.shape[1]))
        for row, i in zip(rows, chosen, strict=True):
            row[:] = self._pointwise(self._fits(i))
        return rows

    def _influence(self, i: int) -> Floats | None:
        fits = self._fits(i)
        if not fits.family.size:
            return np.empty((0, self._rows.x.shape[1]))
        if (free := _free_coordinates(fits)) is None:
            return None
        scores = fits.scores(None if self._rows is self.sample else self._rows)
        return whiten(scores[free, 0], self.rivals.n * fits.J[0, free, free])

    def _nesting(self, i: int, j: int) -> Nesting | None:
        i, j = sorted((i, j), key=lambda index: self._fits(index).family.size)
        smaller, larger = self._fits(i), self._fits(j)
        df = larger.family.size - smaller.family.size
        if smaller.family.name in larger.family.nests:
            return Nesting(i, j, df, larger.family.nests[smaller.family.name])
        if df and not smaller.family.size:
            theta = larger.locate(smaller.distribution())
            if theta is not None:
                return Nesting(i, j, df, bool((theta <= larger.family.lower).any()))
        return None

    def _stated_nesting(self, i: int, j: int, boundary: bool | None) -> Nesting:
        if boundary is None:
            raise InputError(
                f"Neither of {self.rivals.names[i]!r} and {self.rivals.names[j]!r} is "
                "known to contain the other, which the likelihood-ratio test needs. "
                "Use method 'vuong', or state the nesting with boundary=False or True."
            )
        return super()._stated_nesting(i, j, boundary)

    def _cox_side(self, null: int, other: int, draws: int | None) -> CoxSide:
        return cox_side(self._fits(null), self._fits(other), draws, self.rivals.seed)

    def _members(self, level: float | None) -> Bools:
        if level is None:
            return self._admission.admissible
        return self._p_values >= 1 - level

    def _contour(self, i: int, level: float | None) -> Contour:
        return Contour(self._fits(i), np.array([self._drop(i, level)]))

    def _drop(self, i: int, level: float | None) -> float:
        """How far below a fit's mean log-likelihood its region reaches."""
        fits, rivals = self._fits(i), self.rivals
        if level is None:
            return float(max(rivals.loglik[i] / rivals.n - self.threshold, 0.0))
        eigenvalues: Any = np.empty(0)
        if fits.family.size and (free := _free_coordinates(fits)) is not None:
            hessian, outer = fits.J[0, free, free], fits.I[0, free, free]
            if blocks := rivals.block_length:
                scores = fits.scores(self._rows)[free, 0]
                outer = covariance_of_sums(scores, None, blocks) / rivals.n
            if len(half := whiten(outer, hessian)):
                eigenvalues = np.linalg.eigvalsh(whiten(half.T, hessian))
        n = independent_rows(rivals.n, rivals.block_length)
        return calibrated_drop(fits, eigenvalues, n, level)

    def region(self, family: str, *, level: float | None = None) -> Region:
        """The members of a family that are in the set.

        Without a level these are the admissible ones, whose mean log-likelihood
        reaches the threshold. With one, it is the likelihood-ratio region of a family
        in the confidence set, widened where the family is not quite right.
        """
        i, level = self._index(family), None if level is None else check_level(level)
        empty = not self._members(level)[i]
        name = self.rivals.names[i]
        return Region(name, level, empty, self._contour(i, level), self._backend)

    def contains(self, distribution: Any, *, level: float | None = None) -> bool:
        """Whether a frozen SciPy distribution is in the set.

        Without a level: whether its mean log-likelihood reaches the threshold. With
        one: whether it lies in the `region` of a family in the confidence set. A
        distribution outside all the families is tested as one more rival.
        """
        level = None if level is None else check_level(level)
        mean = self.loglik_of(distribution)
        if level is None or not np.isfinite(mean):
            return bool(reaches(mean, self.threshold))
        rivals = self.rivals
        everyone = range(len(rivals.names))
        places = {i: self._fits(i).locate(distribution) for i in everyone}
        if homes := [i for i, theta in places.items() if theta is not None]:
            kept = (i for i in homes if self._members(level)[i])
            return any(holds(self._contour(i, level), places[i]) for i in kept)
        guest = self._fixed(distribution)
        rows = np.vstack([self._row_logliks(everyone), self._pointwise(guest)])
        loglik, penalty = np.r_[rivals.loglik, guest.loglik], np.r_[rivals.penalty, 0]
        joined = replace(rivals, loglik=loglik, penalty=penalty)
        return bool(step_down(joined, rows, self._row_weights())[-1] >= 1 - level)

    @property
    def limits(self) -> tuple[float, float] | None:
        """The truncation limits, if all rows share them."""
        return shared_limits(self.sample)

    def quantile(
        self, q: Any, *, level: float | None = None, truncated: bool = True
    ) -> Quantiles:
        """Quantiles, with a range that allows for the choice of family.

        Parameters
        ----------
        q : float or array_like
            Probabilities. For annual maxima, 0.99 gives the 100-year level.
        level : float, optional
            The level of the range; by default the result's.
        truncated : bool, default True
            Where all rows share their truncation limits, give quantiles of the values
            within them. False extrapolates to the values that were never recorded.

        Returns
        -------
        Quantiles
            `best`, the value of the best fit; `average`, over the confidence set with
            Akaike weights; `lower` and `upper`, the extremes over the regions of all
            families in that set; `lower_family` and `upper_family`, which give them.
            An end is infinite where the data set no limit.

        Notes
        -----
        If one of the families is true, the range covers with probability close to
        `level` or more, for all q at once. Beyond the range of the data it rests on
        the families alone: no test can check a tail that was not observed.
        """
        levels, level = check_probabilities(q), self._level(level)
        limits = self.limits if truncated else None
        table = self._quantile_table(levels, level, truncated=truncated)
        kept = self._ranged(level)
        choice = f" and for the choice among {listed(self._names(kept))}"
        if np.count_nonzero(kept) == 1:
            choice = f" in {self.best}, the only family in the set"
        paragraphs = [
            f"'best' is from the best fit, {self.best}, and 'average' weights each "
            f"family by its score. The {100 * level:g}% range, 'lower' to 'upper', "
            f"allows for sampling error{choice}."
        ]
        if np.isinf([table["lower"], table["upper"]]).any():
            paragraphs.append(NO_LIMIT)
        if limits:
            paragraphs.append(
                "These are quantiles of the values between the truncation limits, "
                f"{limits[0]:g} and {limits[1]:g}."
            )
        elif self.sample.low is not None:
            paragraphs.append("These are quantiles of all values, before truncation.")
        paragraphs.extend(self._fit_warning)
        title = f"Quantiles of {self.column}"
        single = np.ndim(q) == 0
        return Quantiles(title, tuple(paragraphs), table, self._backend, single=single)

    def _ranged(self, level: float) -> Bools:
        """The families that a quantile's range is taken over."""
        kept = self._members(level).copy()
        kept[self._admission.best] = True
        return kept

    def _span(self, i: int, levels: Floats, level: float, *, truncated: bool) -> Floats:
        contour = self._contour(i, level)
        return np.asarray(quantile_span(contour, levels, truncated=truncated)[0])

    def _quantile_table(
        self, levels: Floats, level: float, *, truncated: bool
    ) -> Columns:
        limits = self.limits if truncated else None
        members = np.flatnonzero(self._ranged(level)).tolist()
        fitted = np.vstack(
            [quantile_between(self._fits(i), levels[None], limits) for i in members]
        )
        spans = np.array(
            [self._span(i, levels, level, truncated=truncated) for i in members]
        )
        lower, upper = np.fmin(spans[:, 0], fitted), np.fmax(spans[:, 1], fitted)
        names = np.array(self.rivals.names, dtype=object)[members]
        weights = akaike_weights(self._admission.score[members], self.rivals.n)
        return {
            "q": levels,
            "best": fitted[members.index(int(self._admission.best))],
            "average": weights[weights > 0] @ fitted[weights > 0],
            "lower": lower.min(axis=0),
            "upper": upper.max(axis=0),
            "lower_family": names[lower.argmin(axis=0)],
            "upper_family": names[upper.argmax(axis=0)],
        }

    @cached_property
    def _tested(self) -> dict[int, Goodness]:
        return {}

    def _test_of(self, i: int, enough: float = 1.0) -> Goodness:
        """A family's test; with `enough`, a p-value above it may be a lower bound."""
        if i in self._tested:
            return self._tested[i]
        options = self.rivals.block_length, self.rivals.seed, enough
        found = goodness_of_fit(self._fits(i), self._rows, *options)
        if enough == 1 or found.p_value < enough:
            self._tested[i] = found
        return found

    def goodness(self) -> Listing:
        """Each family's Anderson-Darling test, allowing for its fitted parameters.

        A small `p_value` says that the data do not look like a sample from the family.
        With very many rows, even a departure too small to matter will show.
        """
        found = np.array([self._test_of(int(i)) for i in self._ranking])
        table = {
            "family": np.array(self.rivals.names, dtype=object)[self._ranking],
            "statistic": found[:, 0],
            "p_value": found[:, 1],
            "rejected": found[:, 1] < 1 - self.level,
        }
        text = (
            "The Anderson-Darling test, allowing for the fitted parameters. A small "
            "p-value says that the data do not look like a sample from that family."
        )
        title = f"Goodness of fit to {self.column}"
        return Listing(title, (text, *self._fit_warning), table, self._backend)

    @cached_property
    def _first_to_fit(self) -> int | None:
        """The best family of the confidence set that passes its test, if any does."""
        for i in self._ranking[self._members(self.level)[self._ranking]].tolist():
            if not self._test_of(i, 1 - self.level).p_value < 1 - self.level:
                return int(i)
        return None

    @property
    def any_fits(self) -> bool:
        """Whether some family of the confidence set passes the goodness-of-fit test."""
        return self._first_to_fit is not None

    @property
    def _fit_warning(self) -> tuple[str, ...]:
        if self.any_fits:
            return ()
        top = self.rivals.names.index(self.confidence_set[0])
        return (
            "Warning: no family fits. Every family in the confidence set fails the "
            f"goodness-of-fit test ({self.rivals.names[top]}: "
            f"{_p(self._test_of(top).p_value)}), so the best is only the least bad, "
            "and its quantiles may be wrong. Look at the Q-Q plot for rounding, "
            "a pile of zeros, outliers, truncation or a mix of groups.",
        )

    def summary(self) -> Summary:
        summary, first = super().summary(), self._first_to_fit
        if first is None:
            # Beside a CSV table, the notes are all that is shown.
            notes = ("No family fits: the best is only the least bad.", *summary.notes)
            paragraphs = self._fit_warning + summary.paragraphs
            return replace(summary, paragraphs=paragraphs, notes=notes)
        name, best = self.rivals.names[first], int(self._admission.best)
        text = f"finds nothing against {name} ({_p(self._test_of(first).p_value)})"
        if self._test_of(best).p_value < 1 - self.level:
            text = (
                f"rejects {self.best} ({_p(self._test_of(best).p_value)}), but {text}"
            )
        paragraphs = (*summary.paragraphs, f"A goodness-of-fit test {text}.")
        return replace(summary, paragraphs=paragraphs)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"any_fits": self.any_fits}

    def method(self) -> str:
        return (
            f"{super().method()} Goodness of fit was tested with the Legendre "
            "components of the Anderson-Darling statistic, against a null law that "
            "allows for the fitted parameters."
        )

    @property
    def plot_kinds(self) -> tuple[str, ...]:
        regions = (
            ("region",) if self._fits(int(self._admission.best)).family.size else ()
        )
        return ("density", "qq", "tails", "scores", *regions)

    def plot(self, kind: str | None = None, *, families: Any = None) -> Figure:
        """Draw one of `plot_kinds`, for the best few families or for those named."""
        from shrinkset.report.fit_plots import draw_fits

        kind = self._plot_kind(kind)
        if kind == "scores":
            return super().plot(kind)
        if isinstance(families, str):
            families = [families]
        named = [self.rivals.names[self._index(name)] for name in families or ()]
        return draw_fits(self, kind, named)


def _free_coordinates(fits: Fits) -> slice | None:
    """Those in which the likelihood peaks; None if it has no regular peak."""
    if fits.status[0] == Status.LIMIT:
        # At its limit a family is the simpler one, which lacks the last coordinate.
        return slice(-1)
    return slice(None) if fits.regular[0] else None


def _p(p_value: float) -> str:
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.2g}"
