"""The questions that a fit answers."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral
from typing import Any, TypedDict, Unpack

import numpy as np

from shrinkset.api.fit.asked import Asked, Estimates, check_points
from shrinkset.api.fit.observations import Observations
from shrinkset.api.sets import SetResult
from shrinkset.arrays import Columns, Floats, Seed
from shrinkset.errors import InputError
from shrinkset.numerics.threads import threads_for
from shrinkset.options import check_choice, fix_seed
from shrinkset.selection.ranges.answers import SIDES, answer_tables
from shrinkset.selection.sets.contest import Contest
from shrinkset.selection.sets.families import FittedFamilies

MOST_SIMULATED = 10_000_000


class Options(TypedDict, total=False):
    at: Mapping[str, Any] | None
    level: float | None
    side: str | None
    truncated: bool


class Questions(SetResult):
    _contest: Contest[FittedFamilies]
    _data: Observations
    _answered: tuple[tuple[Asked, Columns], ...]
    """What `fit` itself was asked, with the answers."""

    def quantile(self, q: Any, **options: Unpack[Options]) -> Estimates:
        """Quantiles, each with a range.

        Parameters
        ----------
        q : float or array_like
            Probabilities. For annual maxima, 0.99 gives the 100-year level.
        at : dict, optional
            For a regression: each covariate's value, and the exposure if it is not 1.
        level : float, optional
            The level of the range; by default the result's.
        side : {'both', 'lower', 'upper'}, optional
            'lower' and 'upper' give a one-sided limit, and leave the other end open.
            By default the result's.
        truncated : bool, default True
            Where all rows share their truncation limits, give quantiles of the values
            within them. False extrapolates to the values that were never recorded.

        Returns
        -------
        Estimates
            `best`, the value of the best fit; `average`, over the confidence set with
            Akaike weights; `lower` and `upper`; `lower_family` and `upper_family`,
            which say what sets them. An end is infinite where the data set no limit.

        Notes
        -----
        A range is for one quantile, not for all at once. Within the data it holds
        whatever the law. Beyond them it takes the tail to go on smoothly, which no
        test can check. If `families` were named, it is their profile-likelihood
        interval, and holds if one of them is true.
        """
        return self._ask("quantile", q, **options)

    def return_level(
        self, years: Any, per_year: float = 1, **options: Unpack[Options]
    ) -> Estimates:
        """The level passed once in so many years on average, as for `quantile`.

        `per_year` is the mean number of values in a year: 1 for annual maxima.
        """
        return self._ask("return_level", years, per_year, **options)

    def probability_below(self, value: Any, **options: Unpack[Options]) -> Estimates:
        """The chance of a value at or below each given one, as for `quantile`."""
        return self._ask("probability_below", value, **options)

    def probability_above(self, value: Any, **options: Unpack[Options]) -> Estimates:
        """The chance of a value above each given one, as for `quantile`."""
        return self._ask("probability_above", value, **options)

    def mean(self, limit: Any = None, **options: Unpack[Options]) -> Estimates:
        """The mean, as for `quantile`. A tail that is too heavy makes it infinite.

        If both are, as in Cauchy's law, it is NaN and its range has no ends.

        With a `limit`, larger values count as the limit. That is the restricted mean
        of survival times, and the limited expected value of claims.
        """
        return self._ask("mean", np.inf if limit is None else limit, **options)

    def tail_mean(self, q: Any, **options: Unpack[Options]) -> Estimates:
        """The mean of the largest 1 - q of the values, as for `quantile`.

        It is also called the expected shortfall, or the tail value at risk.
        """
        return self._ask("tail_mean", q, **options)

    def simulate(
        self,
        n: int,
        *,
        at: Mapping[str, Any] | None = None,
        truncated: bool = True,
        rng: Seed = None,
    ) -> Floats:
        """New values from the best fit: those that `quantile` describes.

        They keep to the truncation limits that all rows share, and to the bounds. None
        is censored or rounded, and the doubt about the fit is not in them.
        """
        if isinstance(n, bool) or not (
            isinstance(n, Integral) and 0 < n <= MOST_SIMULATED
        ):
            raise InputError(
                f"n is {n!r}, but must be a whole number from 1 to {MOST_SIMULATED:,}."
            )
        asked = Asked("quantile", (), self.level, "both", truncated, self._at(at))
        own = asked.query(self._data.regressors).put_to(self._contest)
        drawn = own.law(self._contest.best).draw(
            np.random.default_rng(fix_seed(rng)), int(n)
        )
        return np.clip(drawn[:, 0], *own.possible)

    def _at(self, at: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
        return self._contest.evidence.board.settings.at if at is None else at

    def _ask(
        self,
        kind: str,
        given: Any,
        per_year: float = 1,
        *,
        at: Mapping[str, Any] | None = None,
        level: float | None = None,
        side: str | None = None,
        truncated: bool = True,
    ) -> Estimates:
        usual = self._contest.evidence.board.settings.side
        asked = Asked(
            kind,
            check_points(kind, given, per_year),
            self._level(level),
            usual if side is None else check_choice("side", side, SIDES),
            truncated,
            self._at(at),
            per_year,
        )
        query = asked.query(self._data.regressors)
        table = next((found for own, found in self._answered if own == asked), None)
        with threads_for(1):
            table = table or asked.labelled(*answer_tables([self._contest], query))
        return self._estimates(asked, table, single=np.ndim(given) == 0)

    def _estimates(self, asked: Asked, table: Columns, *, single: bool) -> Estimates:
        title, paragraphs, notes = self._told("answer_parts", asked, table)
        return Estimates(
            title, paragraphs, table, self._backend, _single=single, _notes=notes
        )
