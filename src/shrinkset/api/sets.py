"""What the results of `fit` and `compare` share: the two sets, and the tests."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from shrinkset.api.result import Result, Summary
from shrinkset.arrays import Columns, Floats, Ints
from shrinkset.errors import InputError
from shrinkset.options import check_choice, check_level
from shrinkset.plain import plain, records
from shrinkset.selection.sets.admissible import Admission, admit, akaike_weights
from shrinkset.selection.sets.confidence import DRAWS, STATISTICS, step_down
from shrinkset.selection.sets.rivals import Rivals
from shrinkset.selection.sets.spread import covariance_of_sums
from shrinkset.selection.tests import pairwise
from shrinkset.selection.tests.pairwise import CoxSide, Nesting, Pair, PairTest

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_DRAWS = 200_000
NAMED = 20


class SetResult(Result):
    """Rival models of the same rows, and which of them the data cannot rule out."""

    rivals: Rivals
    skipped: Mapping[str, str]
    """Why each model that was left out could not be compared."""
    notes: tuple[str, ...]

    nouns: ClassVar[tuple[str, str]] = ("model", "models")

    @abstractmethod
    def _row_logliks(self, chosen: Sequence[int]) -> Floats:
        """These rivals' log-likelihoods of each row, (rivals, rows)."""

    @abstractmethod
    def _row_weights(self) -> Floats | None:
        """How often each of those rows was observed; None if each once."""

    def _influence(self, i: int) -> Floats | None:
        """A rival's row scores (p, rows), scaled so that its total Hessian is -1."""
        return None

    def _nesting(self, i: int, j: int) -> Nesting | None:
        """How one of two rivals contains the other, if that is known."""
        return None

    def _cox_side(self, null: int, other: int, draws: int | None) -> CoxSide:
        raise InputError(
            "Cox's test refits the models, which log-likelihoods alone do not allow. "
            "Pass the fitted models, or use method 'vuong'."
        )

    @cached_property
    def _admission(self) -> Admission:
        rivals = self.rivals
        return admit(rivals.loglik, rivals.penalty, rivals.n, rivals.fitted)

    @cached_property
    def _ranking(self) -> Ints:
        """Rivals by falling score, with the best ahead of any that tie with it."""
        score = self._admission.score.copy()
        score[self._admission.best] += 1e-9
        return np.argsort(-score, kind="stable")

    def _names(self, chosen: Any) -> list[str]:
        return [self.rivals.names[i] for i in self._ranking if chosen[i]]

    @property
    def n(self) -> float:
        """The number of observations, counting frequency weights."""
        n = float(self.rivals.n)
        return int(n) if n.is_integer() else n

    @property
    def level(self) -> float:
        return self.rivals.level

    def _level(self, level: float | None) -> float:
        return self.level if level is None else check_level(level)

    @property
    def threshold(self) -> float:
        """The highest score: what a mean log-density must reach to be admissible."""
        return float(self._admission.threshold)

    @property
    def best(self) -> str:
        """The name of the fitted model with the highest score."""
        return self.rivals.names[int(self._admission.best)]

    @property
    def admissible(self) -> list[str]:
        """The models whose fit reaches the threshold, best first. It has no level."""
        return self._names(self._admission.admissible)

    @property
    def confidence_set(self) -> list[str]:
        """The models not significantly worse than the best at `level`, best first."""
        return self._names(self._p_values >= 1 - self.level)

    @property
    def p_values(self) -> dict[str, float]:
        """Each model is in the confidence set at every level above 1 - p."""
        return self._by_name(self._p_values)

    def set_p_values(
        self, *, statistic: str = "range", draws: int = DRAWS
    ) -> dict[str, float]:
        """`p_values` with more draws, or with the 'max' statistic.

        'range' sets each model against every other, and 'max' against the mean of
        those not yet ruled out (Hansen, Lunde and Nason 2011).
        """
        statistic = check_choice("statistic", statistic, STATISTICS)
        return self._by_name(self._step_down(statistic, _check_draws(draws)))

    def _by_name(self, values: Floats) -> dict[str, float]:
        return {self.rivals.names[i]: float(values[i]) for i in self._ranking}

    @cached_property
    def _p_values(self) -> Floats:
        return self._step_down("range", DRAWS)

    def _step_down(self, statistic: str, draws: int) -> Floats:
        rows = self._row_logliks(range(len(self.rivals.names)))
        return step_down(self.rivals, rows, self._row_weights(), statistic, draws)

    def test(
        self,
        first: str,
        second: str,
        *,
        method: str = "auto",
        level: float | None = None,
        boundary: bool | None = None,
        draws: int | None = None,
    ) -> PairTest:
        """Test one model against another.

        Parameters
        ----------
        first, second : str
            The names of the two models.
        method : {'auto', 'vuong', 'linhart', 'tracking', 'lr', 'cox'}
            'auto' is the likelihood-ratio test, 'lr', where one model is known to
            contain the other, and otherwise Vuong's test.
        level : float, optional
            The level of the verdict and of an interval; by default the result's.
        boundary : bool, optional
            States that the model with fewer parameters is nested in the other, at
            the edge of a parameter's range (True) or inside it (False). Only needed
            where that cannot be read from the models.
        draws : int, optional
            The number of simulated samples for each direction of Cox's test.

        Returns
        -------
        PairTest
            With `statistic`, `p_value`, `preferred` and a `verdict` in words.

        Notes
        -----
        The p-value holds for a pair chosen before seeing the data. To ask about all
        models at once, use `confidence_set`. 'lr' and 'cox' assume that the model
        under test is true; the other methods do not.
        """
        method = check_choice("method", method, ("auto", *pairwise.TITLES))
        draws = None if draws is None else _check_draws(draws)
        pair = self._pair(first, second, self._level(level))
        i, j, blocks = pair.i, pair.j, self.rivals.block_length
        nesting = self._nesting(i, j)
        if boundary is not None or (method == "lr" and nesting is None):
            nesting = self._stated_nesting(i, j, boundary)
        if method == "auto":
            method = "vuong" if nesting is None or blocks else "lr"
        if blocks and method in ("lr", "cox"):
            raise InputError(
                f"Method {method!r} needs independent rows, but block_length says "
                "that they are not. Use method 'vuong'."
            )
        if method == "lr" and nesting is not None:
            outcome = pairwise.likelihood_ratio(pair, nesting)
        elif method == "tracking":
            outcome = pairwise.tracking(pair, None if blocks else nesting)
        elif method == "vuong":
            outcome = pairwise.vuong(pair, self._vuong_eigenvalues(i, j))
        elif nesting is not None:
            raise InputError(
                f"One of {first!r} and {second!r} contains the other, and "
                f"{pairwise.TITLES[method]} does not hold for such a pair. "
                "Use method 'lr', or 'tracking' for the difference in risk."
            )
        elif method == "linhart":
            outcome = pairwise.linhart(pair)
        else:
            sides = self._cox_side(i, j, draws), self._cox_side(j, i, draws)
            outcome = pairwise.cox(pair, *sides)
        return replace(outcome, _backend=self._backend)

    def _index(self, name: str) -> int:
        if name in self.skipped:
            raise InputError(f"{name!r} was left out. {self.skipped[name]}")
        names = self.rivals.names
        return names.index(check_choice(self.nouns[0], name, names))

    def _pair(self, first: str, second: str, level: float) -> Pair:
        i, j = self._index(first), self._index(second)
        if i == j:
            raise InputError(f"Both names are {first!r}. Give two different ones.")
        for index in (i, j):
            if not np.isfinite(self.rivals.loglik[index]):
                raise InputError(
                    f"{self.rivals.names[index]!r} calls an observed row impossible, "
                    "which rules it out without a test."
                )
        gaps, weights = np.diff(self._row_logliks((i, j)), axis=0), self._row_weights()
        variance = covariance_of_sums(gaps, weights, self.rivals.block_length)
        return Pair(self.rivals, i, j, float(variance[0, 0]), level)

    def _stated_nesting(self, i: int, j: int, boundary: bool | None) -> Nesting:
        """Take the user's word that the smaller model is inside the larger."""
        extra = int(self.rivals.parameters[j] - self.rivals.parameters[i])
        if extra == 0:
            raise InputError(
                "The two models have as many parameters as each other, so neither "
                "contains the other. Use method 'vuong'."
            )
        smaller, larger = (i, j) if extra > 0 else (j, i)
        return Nesting(smaller, larger, abs(extra), bool(boundary))

    def _vuong_eigenvalues(self, i: int, j: int) -> Floats | None:
        first, second = self._influence(i), self._influence(j)
        if first is None or second is None:
            return None
        signs = np.repeat([1.0, -1.0], [len(first), len(second)])
        covariance = covariance_of_sums(
            np.vstack([first, second]), self._row_weights(), self.rivals.block_length
        )
        return np.asarray(np.linalg.eigvals(signs[:, None] * covariance).real)

    def columns(self) -> Columns:
        rivals, verdict = self.rivals, self._admission
        table: Columns = {
            "family": np.array(rivals.names, dtype=object),
            "loglik": rivals.loglik,
            "penalty": rivals.penalty,
            "score": verdict.score,
            "admissible": verdict.admissible,
            "in_confidence_set": self._p_values >= 1 - self.level,
            "p_value": self._p_values,
            "weight": self._weights,
            "parameters": rivals.parameters,
        }
        return {name: values[self._ranking] for name, values in table.items()}

    @property
    def _weights(self) -> Floats:
        return akaike_weights(self._admission.score, self.rivals.n)

    def to_dict(self) -> dict[str, Any]:
        return {
            "n": self.n,
            "threshold": plain(self.threshold),
            "best": self.best,
            "admissible": self.admissible,
            "confidence_set": self.confidence_set,
            "families": records(self.columns()),
            "skipped": dict(self.skipped),
            "penalty": self.rivals.penalty_name,
            "level": self.level,
            "notes": list(self.notes),
        }

    def _score_paragraphs(self) -> tuple[str, ...]:
        return (
            f"The best score is that of {self.best}. A score estimates the mean "
            "log-density of new data, so higher is better "
            f"(penalty: {self.rivals.penalty_name}).",
            f"Admissible, with a mean log-density of at least {self.threshold:.6g}: "
            f"{listed(self.admissible)}.",
        )

    def summary(self) -> Summary:
        one, many = self.nouns
        k, kept = len(self.rivals.names), self.confidence_set
        title = f"{k} {one if k == 1 else many} compared on {self.n:,} observations"
        level = f"At the {100 * self.level:g}% level the data"
        if len(kept) == 1:
            confidence = f"{level} rule out every {one} but {kept[0]}."
        elif len(kept) == k:
            confidence = f"{level} cannot rule out any of the {many}."
        else:
            confidence = (
                f"{level} cannot tell {len(kept)} {many} apart: {listed(kept)}. "
                f"They rule out {k - len(kept)} of the {k}."
            )
        paragraphs = self._score_paragraphs() + (confidence,) * (k > 1)
        table = self.columns()
        shown = {one: table["family"]} | {
            name: table[name] for name in ("loglik", "penalty", "score", "admissible")
        }
        shown |= {"in set": table["in_confidence_set"], "p_value": table["p_value"]}
        return Summary(title, paragraphs, shown, self.notes + self._skipped_notes())

    def _skipped_notes(self) -> tuple[str, ...]:
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.skipped.items():
            by_reason.setdefault(reason, []).append(name)
        return tuple(
            f"Left out: {listed(names)}. {reason}"
            for reason, names in by_reason.items()
        )

    def method(self) -> str:
        rivals, (one, many) = self.rivals, self.nouns
        rows = "independent"
        if rivals.block_length:
            rows = f"dependent within blocks of {rivals.block_length}"
        return (
            f"We compared {len(rivals.names)} {many} on {self.n:,} observations, "
            f"taken as {rows}. Each was scored by its mean log-likelihood less the "
            f"penalty '{rivals.penalty_name}' over the sample size. A {one} is "
            "admissible if its mean log-likelihood reaches the highest score. The "
            f"{100 * self.level:g}% confidence set steps down through the largest "
            "studentised difference between two scores (Hansen, Lunde and Nason "
            "2011), with its null distribution drawn from the normal law with the "
            "estimated covariance, and with a floor under the variance for nested "
            f"{many}."
        )

    @property
    def plot_kinds(self) -> tuple[str, ...]:
        return ("scores",)

    def plot(self, kind: str | None = None) -> Figure:
        """Draw one of `plot_kinds`."""
        from shrinkset.report.fit_plots import draw_scores

        self._plot_kind(kind)
        return draw_scores(self)

    def _plot_kind(self, kind: str | None) -> str:
        return check_choice("plot", kind or self.plot_kinds[0], self.plot_kinds)


def listed(names: Sequence[str]) -> str:
    """'a, b and c', cut short if there are many."""
    if len(names) > NAMED:
        names = [*names[:NAMED], f"{len(names) - NAMED} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _check_draws(draws: object) -> int:
    if not isinstance(draws, Integral) or not 19 <= int(draws) <= MOST_DRAWS:
        raise InputError(
            f"draws is {draws!r}, but must be a whole number from 19 to {MOST_DRAWS:,}."
        )
    return int(draws)
