"""The result of shrinking one table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkset.api.result import Summary
from shrinkset.arrays import Bools, Columns, Floats, Seed, Texts
from shrinkset.errors import InputError
from shrinkset.options import check_choice, fix_seed
from shrinkset.plain import plain, records
from shrinkset.shrinkage.design import complete_rows
from shrinkset.shrinkage.model import Model, Observed, Posterior, Prior, Units
from shrinkset.shrinkage.patched import Patched
from shrinkset.shrinkage.rows import UNIT_FIELDS, RowResult, frozen
from shrinkset.shrinkage.task import Task
from shrinkset.tables.columns import Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from shrinkset.api.listing import Listing

__all__ = ["UNIT_FIELDS", "Settings", "ShrinkResult"]


@dataclass(frozen=True)
class Settings:
    level: float
    seed: int
    estimator: str
    interval: str


@dataclass(frozen=True, eq=False, repr=False)
class ShrinkResult(RowResult):
    """Shrunk estimates with their intervals, and the prior behind them."""

    task: Task[Observed]
    settings: Settings
    model: Model | None
    unidentified: str = ""
    """Why there is no model, if there is none."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "units" in state:
            vars(self)["units"] = frozen(state["units"])

    @property
    def _backend(self) -> str | None:  # type: ignore[override]
        return self.task.inputs.backend

    @property
    def rows(self) -> Rows:
        return self.task.inputs.rows

    @property
    def level(self) -> float:
        return self.settings.level

    @property
    def posterior(self) -> Posterior:
        """Of all rows, on the scale of the model."""
        direct, modelled = self.task.observed.direct, self.task.modelled
        if self.model is None:
            return direct
        return self.model if modelled is None else Patched(direct, self.model, modelled)

    def reported(self, units: Units) -> Units:
        """From the scale of the model to that of the data."""
        if self.task.observed.log:
            with np.errstate(over="ignore"):
                ratios = np.exp([*units[:3], units.prior_mean])
            units = Units(*ratios[:3], units.sd, units.shrinkage, ratios[3])  # type: ignore[call-arg]
        return frozen(units)

    @cached_property
    def units(self) -> Units:
        return self.reported(self.posterior.units())

    @property
    def raw(self) -> Units:
        return self.reported(self.task.observed.direct.units())

    @cached_property
    def fitted_prior(self) -> Prior | None:
        return None if self.model is None else self.model.prior()

    @property
    def prior(self) -> str | None:
        """The name of the prior that was used."""
        return self.fitted_prior.name if self.fitted_prior else None

    @property
    def prior_variance(self) -> float | None:
        """τ², the variance of the true values around their prior means."""
        return self.fitted_prior.variance if self.fitted_prior else None

    @property
    def prior_variance_interval(self) -> tuple[float, float] | None:
        return self.fitted_prior.variance_interval if self.fitted_prior else None

    @property
    def prior_strength(self) -> float | None:
        """How many observations a conjugate prior is worth."""
        return self.fitted_prior.strength if self.fitted_prior else None

    @property
    def loglik(self) -> float | None:
        """The full marginal log-likelihood at the reported prior.

        NaN if a value is known exactly and τ² is 0, as there is then no density.
        """
        return self.fitted_prior.loglik if self.fitted_prior else None

    @property
    def coefficient_names(self) -> list[str]:
        return self.task.design.basis.names if self.model else []

    @property
    def coefficients(self) -> Floats:
        """Of the prior mean, on the scale of its link; the intercept is first."""
        if self.fitted_prior is None:
            return np.empty(0)
        return self.task.design.basis.to_original() @ self.fitted_prior.coefficients

    @property
    def coefficient_se(self) -> Floats:
        if self.fitted_prior is None:
            return np.empty(0)
        matrix = self.task.design.basis.to_original()
        se: Floats = np.sqrt(np.vecdot(matrix @ self.fitted_prior.covariance, matrix))
        return se

    def coefficient_columns(self) -> Columns:
        return {
            "term": np.array(self.coefficient_names, dtype=object),
            "coefficient": self.coefficients,
            "se": self.coefficient_se,
        }

    def coefficient_table(self) -> Any:
        """Terms, coefficients and standard errors, in the caller's frame type."""
        from shrinkset.tables.frames import to_frame

        return to_frame(self.coefficient_columns(), self._backend)

    @property
    def warning(self) -> str:
        if self.model is not None:
            return ""
        return (
            "Nothing was shrunk, and units keep their own estimates and intervals: "
            f"{self.unidentified}."
        )

    def _special_rows(self) -> dict[str, Bools]:
        """Each note that applies to some rows, and those rows."""
        task, observed = self.task, self.task.observed
        special = dict(observed.row_notes)
        if self.model is None:
            special["not shrunk"] = observed.present
        elif task.modelled is not None or task.usable < self.rows.count:
            modelled = np.zeros(self.rows.count, dtype=bool)
            modelled[slice(None) if task.modelled is None else task.modelled] = True
            special["predicted from the prior"] = modelled & ~observed.present
            given = task.inputs.numbers.get("prior_mean")
            needed = task.inputs.covariates if given is None else (given,)
            complete = complete_rows(needed, self.rows.count)
            missing = "missing covariate" if given is None else "missing prior mean"
            special[f"{missing}: not shrunk"] = ~complete
            unseen = complete & ~modelled & ~observed.present
            special["no prediction: no observed unit has such covariates"] = unseen
            special["left out of the fit"] = complete & ~modelled & observed.present
        return {note: rows for note, rows in special.items() if rows.any()}

    @property
    def row_notes(self) -> Texts:
        notes = np.full(self.rows.count, "", dtype=object)
        for note, rows in self._special_rows().items():
            # Rows share a few strings, which matters for ten million of them.
            joined = {
                old: f"{old}; {note}" if old else note for old in set(notes[rows])
            }
            notes[rows] = [joined[old] for old in notes[rows]]
        return notes

    @property
    def notes(self) -> list[str]:
        """Everything that was chosen, set aside or found odd along the way."""
        notes = list(self.task.inputs.notes)
        notes += self._describe_row_notes(self._special_rows().items())
        if self.fitted_prior is None:
            return [self.warning, *notes]
        basis = self.task.design.basis
        for term, sources in basis.dropped.items():
            why = f"follows from {', '.join(sources)}" if sources else "is constant"
            notes.append(f"The covariate {term} {why}, and was dropped.")
        return [*notes, *self.fitted_prior.notes]

    def require_model(self, purpose: str) -> Model:
        if self.model is None:
            raise InputError(f"There is no prior {purpose}: {self.unidentified}.")
        return self.model

    def predict(
        self, covariates: Any = None, *, data: Any = None, prior_mean: Any = None
    ) -> Listing:
        """Estimates and intervals for new units that have no observation.

        Give their covariates as a table with the fitted columns' names, or as an
        array with the columns in the fitted order; or give their `prior_mean` if
        that was known. A model without either needs no argument.
        """
        from shrinkset.shrinkage.predict import predict

        return predict(self, covariates if data is None else data, prior_mean)

    def check(
        self,
        intervals: str | Sequence[str] | None = None,
        *,
        tables: int | None = None,
        rng: Seed = None,
    ) -> Listing:
        """How well intervals cover in tables simulated from this design and prior."""
        from shrinkset.shrinkage.check import check

        seed = self.settings.seed if rng is None else fix_seed(rng)
        return check(self, intervals, tables, seed)

    def on_model_scale(self, threshold: float) -> float:
        if not isinstance(threshold, int | float | np.number) or np.isnan(threshold):
            raise InputError(f"The threshold is {threshold!r}. Give one number.")
        if not self.task.observed.log:
            return float(threshold)
        return float(np.log(threshold)) if threshold > 0 else -np.inf

    def probability_above(self, threshold: float) -> Floats:
        """The probability that each unit's true value exceeds the threshold."""
        return self.posterior.probability_above(self.on_model_scale(threshold))

    def probability_below(self, threshold: float) -> Floats:
        return self.posterior.probability_below(self.on_model_scale(threshold))

    def ranks(self, top: int | None = None, *, lowest: bool = False) -> Listing:
        """Expected ranks with intervals, and the chance of being in the `top` few.

        Rank 1 is the highest true value or, with `lowest`, the lowest.
        """
        from shrinkset.shrinkage.questions import rank_units

        return rank_units(self, top, lowest)

    def discoveries(
        self, threshold: float, *, fdr: float = 0.05, side: str = "above"
    ) -> Listing:
        """The units above (or below) a threshold, at a stated false discovery rate."""
        from shrinkset.shrinkage.questions import find_discoveries

        return find_discoveries(self, threshold, fdr, side)

    def summary(self) -> Summary:
        from shrinkset.report.shrink_summary import summarise

        return summarise(self)

    def method(self) -> str:
        from shrinkset.report.shrink_summary import describe_method

        return describe_method(self)

    def model_dict(self) -> dict[str, Any]:
        rivals = self.fitted_prior.rivals if self.fitted_prior else {}
        model: dict[str, Any] = plain(
            {
                "kind": self.task.observed.kind,
                "units": self.rows.count,
                "fitted_units": self.task.usable if self.model else 0,
                "prior": self.prior,
                "estimator": self.settings.estimator,
                "interval": self.settings.interval,
                "level": self.level,
                "log": self.task.observed.log,
                "prior_variance": self.prior_variance,
                "prior_variance_interval": self.prior_variance_interval,
                "prior_strength": self.prior_strength,
                "coefficients": records(self.coefficient_columns()),
                "loglik": self.loglik,
                "priors": records({k: np.asarray(v) for k, v in rivals.items()}),
                "notes": self.notes,
            }
        )
        return model

    @property
    def plot_kinds(self) -> tuple[str, ...]:
        if self.fitted_prior is None:
            return ("caterpillar",)
        kinds = ("caterpillar", "shrinkage", "funnel", "residuals")
        return (*kinds, "priors") if self.fitted_prior.rivals else kinds

    def plot(self, kind: str | None = None) -> Figure:
        """Draw one of `plot_kinds`."""
        from shrinkset.report.shrink_plots import PLOTS

        kinds = self.plot_kinds
        return PLOTS[check_choice("plot", kind or kinds[0], kinds)](self)
