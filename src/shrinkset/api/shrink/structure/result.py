"""The result for units with structure, alone or by groups."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from shrinkset.api.listing import Listing
from shrinkset.api.result import reports
from shrinkset.api.shrink import check
from shrinkset.api.shrink.groups import ShrinkGroups
from shrinkset.api.shrink.overall import Overall
from shrinkset.api.shrink.result import ShrinkResult
from shrinkset.api.shrink.rows import RowResult, named
from shrinkset.api.shrink.structure.terms import Terms
from shrinkset.api.shrink.task import Task
from shrinkset.arrays import Columns, Ints, Seed
from shrinkset.errors import InputError
from shrinkset.options import check_choice, fix_seed
from shrinkset.shrinkage.engines.linked.expected import Expected, heterogeneity
from shrinkset.shrinkage.engines.linked.rows import NormalRows
from shrinkset.shrinkage.linking import replicate_linked
from shrinkset.shrinkage.posterior import Units
from shrinkset.shrinkage.posteriors.linked import LinkedSolution
from shrinkset.tables.columns import Inputs
from shrinkset.tables.stack import free_name, stack

MIX_FIELDS = ("observed", "expected", "ratio", "ratio_lower", "ratio_upper")
CHECKED = ("calibrated", "naive", "direct")


@dataclass(frozen=True, eq=False)
class LinkedTask(Task):
    terms: Terms
    case_mix: tuple[bool, ...]
    weighted: bool


def _keys(
    units: Inputs, index: Ints | slice, roles: Sequence[str], table: Columns
) -> Columns:
    """The table behind the labels of its rows."""
    keys: Columns = {}
    for labels in (units.labels[role] for role in roles):
        for name, levels in labels.parts:
            keys[free_name(name, [*keys, *table])] = levels[labels.codes[index]]
    return keys | table


def _with_structure(units: Inputs, plain: Columns, mix: Columns) -> Columns:
    """With unit and time in columns of their own, and case mix before the note."""
    table = plain | mix
    table["note"] = table.pop("note")
    if "time" not in units.labels:
        return table
    del table[next(iter(table))]
    return _keys(units, slice(None), ("unit", "time"), table)


@dataclass(frozen=True, eq=False, repr=False)
class LinkedResult(ShrinkResult):
    """A `ShrinkResult` for units with case mix, effects, time or neighbours."""

    _structured = True

    @property
    def _task(self) -> LinkedTask:
        assert isinstance(self._analysis.task, LinkedTask)
        return self._analysis.task

    def _linked(self, purpose: str) -> LinkedSolution:
        solution = self._solution(purpose)
        assert isinstance(solution, LinkedSolution)
        return solution

    @property
    def variances(self) -> dict[str, float]:
        if self._analysis.solution is None:
            return {}
        solution, names = self._linked(""), (t.name for t in self._task.terms.terms)
        found = dict(zip(names, solution.variances.tolist(), strict=True))
        if solution.point.mode.working.sums.count:
            found["residual"] = solution.noise()
        return found

    @property
    def overall(self) -> Overall:
        solution = self._linked("to pool by")
        pooled = self._analysis.reported(solution.overall())
        found = Overall(*(float(values[0]) for values in pooled[:4]))
        layout, rows = solution.table[:2]
        if not isinstance(rows, NormalRows) or rows.df is not None:
            return found
        q, usual = heterogeneity(layout.x, rows)
        total = float(solution.variances.sum())
        return found._replace(i_squared=total / (total + usual), q=q)

    def _mix_columns(self) -> Columns:
        task = self._task
        mixed = any(task.case_mix) or "crossed" in task.terms.kinds
        if not mixed or self._analysis.solution is None:
            return {}
        solution, units = self._linked(""), self._analysis.model_units()
        layout, rows, shown, _ = solution.table
        expected = Expected(rows, layout.unit, layout.count, solution.offset)
        values = np.full((len(MIX_FIELDS), self._rows.count), np.nan)
        values[:2, shown] = expected.observed[shown], expected.expected[shown]
        for ratio, own in zip(values[2:], units, strict=False):
            predictor = np.zeros(layout.count)
            predictor[shown] = solution.link.working(own[shown])
            ratio[shown] = expected.at(predictor)[shown]
        if self._analysis.reader.kind.log:
            values = np.exp(values)
        values[2:] /= values[1] if np.nanmin(values[1]) > 0 else np.nan
        return dict(zip(MIX_FIELDS, values, strict=True))

    def columns(self) -> Columns:
        return _with_structure(
            self._task.inputs, super().columns(), self._mix_columns()
        )

    def _scaled(self, name: str, units: Units) -> Columns:
        """Contrasts, which on a log or logit scale are reported as ratios."""
        reader, link = self._analysis.reader, self._linked("").table.rows.link.name
        values = np.array(units[:3])
        if reader.kind.log or link != "identity":
            values, name = np.exp(values), "odds_ratio" if link == "logit" else "ratio"
        return dict(zip((name, "lower", "upper"), values, strict=True))

    def effects(self, name: str | None = None) -> Listing:
        """The shrunk effects of one grouping, or of all those in `effects=`.

        They are on the scale of the coefficients. `name` may be the unit's column.
        """
        solution, terms = self._linked("to give effects"), self._task.terms
        names = list(terms.levels)[1:] or list(terms.levels)
        if name is not None:
            if name not in terms.levels:
                raise InputError(
                    f"There is no grouping {name!r}. Name one of: "
                    f"{', '.join(terms.levels)}."
                )
            names = [name]
        place, tables = [term.name for term in terms.terms], []
        for own in names:
            level, units = terms.levels[own], solution.effects(place.index(own))
            table = dict(zip(("effect", "lower", "upper", "sd"), units, strict=False))
            level = level if len(names) == 1 else level.astype(object)
            tables.append(
                {"grouping": np.full(len(level), own, object), "level": level} | table
            )
        return self._listed("effects", stack(tables), names)

    def _in_time(self, purpose: str) -> tuple[LinkedSolution, Ints]:
        solution, earlier = self._linked(purpose), self._task.terms.earlier
        if earlier is None:
            raise InputError(
                f"There are no periods {purpose}. Give time, with at least two."
            )
        return solution, earlier

    def changes(self) -> Listing:
        """Each unit's change since its previous period, and the chance that it rose."""
        solution, earlier = self._in_time("to compare")
        shown, units = solution.table.shown, self._task.inputs
        later = shown[np.isin(earlier[shown], shown)]
        found, rose = solution.changes(later)
        time = units.labels["time"]
        table = {"since": time.levels[time.codes[earlier[later]]]}
        table |= self._scaled("change", found) | {"probability_rose": rose}
        return self._listed("changes", _keys(units, later, ("unit", "time"), table))

    def forecast(self) -> Listing:
        """Each unit's true value in the period after the table's last."""
        solution, earlier = self._in_time("to forecast from")
        ahead = np.arange(self._rows.count, len(earlier))
        ahead = ahead[np.isin(earlier[ahead], solution.table.shown)]
        found = self._analysis.reported(solution.units_at(ahead))
        table = dict(zip(("estimate", "lower", "upper", "sd"), found, strict=False))
        return self._listed(
            "forecast", _keys(self._task.inputs, earlier[ahead], ["unit"], table)
        )

    def _listed(self, topic: str, table: Columns, *details: object) -> Listing:
        title, words = reports().account("structure").listing(self, topic, *details)
        return Listing(title, (words,), table, self._backend and str(self._backend))

    def predict(self, *covariates: Any, **others: Any) -> NoReturn:
        """Refused: units with no data are predicted when they are rows of the table."""
        self._linked("to predict from").prior()

    def check(
        self,
        intervals: str | Sequence[str] | None = None,
        *,
        tables: int | None = None,
        rng: Seed = None,
    ) -> Listing:
        solution, own = self._linked("to simulate from"), self._analysis.method
        names = check.interval_names(CHECKED if intervals is None else intervals)
        textbook = "reml" if isinstance(solution.table.rows, NormalRows) else "ml"
        estimator = textbook if own.estimator == "adjusted" else own.estimator
        methods = {
            name: replace(own, interval=check_choice("interval", name, CHECKED))
            for name in names
        }
        if "naive" in names and own.interval != "naive":
            methods["naive"] = replace(methods["naive"], estimator=estimator)
        count = len(solution.table.shown)
        tables = check.count_tables(tables, 10 * count, slow=True)
        random = np.random.default_rng(own.seed if rng is None else fix_seed(rng))
        batches = replicate_linked(solution, methods, tables, random)
        return check.verdicts(self._analysis, batches, names, tables)


def _mix_columns(result: Any) -> Columns:
    return named(result._rows, result._mix_columns())


@dataclass(frozen=True, eq=False, repr=False)
class LinkedGroups(ShrinkGroups):
    """A `LinkedResult` for each label."""

    @classmethod
    def _essentials(cls) -> tuple[Callable[[Any], Any], ...]:
        return *super()._essentials(), _mix_columns

    def columns(self) -> Columns:
        found = [
            (label, own) for label, own in self._each(_mix_columns) if "ratio" in own
        ]
        mix = self._by_row(found) if found else {}
        return self._behind_labels(
            _with_structure(self._inputs, RowResult.columns(self), mix)
        )

    def _collected(self, title: str, of: Callable[[Any], Listing]) -> Listing:
        table = self.collect(lambda result: of(result).columns())
        return self._listing(title, table, per_row=False)

    def effects(self, name: str | None = None) -> Listing:
        return self._collected("Effects", lambda result: result.effects(name))

    def changes(self) -> Listing:
        return self._collected("Changes", lambda result: result.changes())

    def forecast(self) -> Listing:
        return self._collected("Forecasts", lambda result: result.forecast())
