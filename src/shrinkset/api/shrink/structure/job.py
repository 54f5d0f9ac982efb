"""From checked columns to a result, for units with structure."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from shrinkset.api.covariates import Basis, build_design, complete_rows
from shrinkset.api.shrink.analysis import Analysis
from shrinkset.api.shrink.job import ShrinkJob
from shrinkset.api.shrink.observed import Observed, Reader
from shrinkset.api.shrink.result import ShrinkResult
from shrinkset.api.shrink.structure.cells import Cells
from shrinkset.api.shrink.structure.read_rows import read_rows
from shrinkset.api.shrink.structure.result import LinkedGroups, LinkedResult, LinkedTask
from shrinkset.api.shrink.structure.terms import Terms
from shrinkset.arrays import Bools, Floats, Ints
from shrinkset.errors import InputError
from shrinkset.numerics.elimination import WIDEST_BLOCK, TooDenseError
from shrinkset.shrinkage.design import Design
from shrinkset.shrinkage.engines.linked.layout import BundleLayout
from shrinkset.shrinkage.engines.linked.mix import Pooled, scatter
from shrinkset.shrinkage.engines.linked.rows import NormalRows, RowData
from shrinkset.shrinkage.likelihoods.base import Evidence, Likelihood
from shrinkset.shrinkage.linking import solve_linked
from shrinkset.shrinkage.method import ADAPTIVE, KNOWN, Method
from shrinkset.shrinkage.posteriors.linked import LinkedSolution, LinkedTable
from shrinkset.shrinkage.priors.base import Remark
from shrinkset.shrinkage.solve import SPARE_UNITS
from shrinkset.tables.columns import Column, Inputs, Labels

STRUCTURE = "row covariates, weights, effects, time or neighbours"
ESTIMATORS, INTERVALS = ("adjusted", "reml", "ml"), ("calibrated", "naive")


def linked_job(
    reader: Reader, method: Method, inputs: Inputs, neighbours: object
) -> tuple[ShrinkJob, Inputs]:
    """The job, and the units that it is to run on."""
    known = method.estimator == KNOWN or method.concentration is not None
    if method.learnt or known or "prior_mean" in inputs.numbers:
        raise InputError(
            f"With {STRUCTURE}, the whole prior is learnt from this table. Leave out a "
            "saved prior, prior_mean, prior_variance and prior_strength."
        )
    if method.interval == "naive" and method.estimator not in ESTIMATORS:
        method = replace(method, estimator="reml")
    if method.interval not in INTERVALS or method.estimator not in ESTIMATORS:
        raise InputError(
            f"With {STRUCTURE}, the interval is calibrated or naive, and the estimator "
            "is adjusted, ml or (for estimates and means) reml. Name one of these, or "
            "leave both out."
        )
    if reader.kind.family not in (None, "auto", "normal", "poisson", "binomial"):
        raise InputError(
            f"The {reader.kind.family} family does not go with {STRUCTURE}. Leave "
            "family out, and how the rows vary is learnt from them."
        )
    beyond = neighbours is not None or set(inputs.labels) - {"by", "unit"}
    if beyond and method.prior not in ("auto", "normal", "conjugate", ADAPTIVE):
        raise InputError(
            f"With effects, time or neighbours, all effects are normal, so the "
            f"{method.prior} prior cannot be used. Leave prior out."
        )
    cells = Cells.of(inputs, neighbours, reader)
    return LinkedJob(reader, method, cells=cells), cells.units


@dataclass(frozen=True)
class LinkedJob(ShrinkJob):
    cells: Cells = field(kw_only=True)
    groups = LinkedGroups

    def __call__(self, tables: Sequence[Inputs]) -> list[ShrinkResult | InputError]:
        results: list[ShrinkResult | InputError] = []
        for units in tables:
            try:
                results.append(self._fit(units))
            except InputError as error:
                results.append(error)
            except (TooDenseError, np.linalg.LinAlgError) as error:
                results.append(_unsolved(error))
        return results

    def _fit(self, units: Inputs) -> LinkedResult:
        rows, member = self.cells.rows_of(units)
        data, count = read_rows(rows, self.reader), units.rows.count
        rows = replace(rows, covariates=self._filled_in(rows, units, member))
        usable = (data.size > 0) & complete_rows(rows.covariates, len(member))
        used, seen = np.flatnonzero(usable), np.zeros(count, dtype=bool)
        every = slice(None) if len(used) == len(usable) else used
        seen[member[every]] = True
        design, basis, _ = build_design(rows.covariates, None, usable)
        reference, own, modelled = self._references(rows, units, basis, used, seen)
        shown, notes = np.flatnonzero(modelled), list(units.notes)
        if "unit" in rows.labels and (left := ~usable & modelled[member]).any():
            cause = "a missing value" + " or no weight" * ("weights" in rows.numbers)
            notes.append(f"Left out for {cause}: {rows.rows.describe(left)}.")

        terms, outcome = Terms(np.arange(count)), None
        if (found := int(seen.sum())) < (needed := own.p + SPARE_UNITS):
            outcome = Remark("too_few", {"needed": needed, "usable": found})
        else:
            terms = Terms.of(self.cells, units, rows, member, used)
            x, future = design.take(every).matrix, reference[terms.source]
            layout = BundleLayout(terms.terms, member[every], x, future, terms.earlier)
            table = LinkedTable(layout, data.take(every), shown, own.take(shown))
            _check_noise(table, terms)
        solved = outcome or solve_linked(table, self.method)

        likelihood = _own_estimates(solved, data, member, modelled)
        task = LinkedTask(
            replace(units, notes=(*notes, *terms.notes)),
            Observed(likelihood, {"no observation": ~likelihood.present}),
            basis,
            Evidence(likelihood, Design(reference)).take(shown),
            None if modelled.all() else shown,
            found,
            terms,
            self.cells.case_mix,
            "weights" in rows.numbers,
        )
        return LinkedResult(Analysis(task, self.reader, self.method, solved))

    def _filled_in(
        self, rows: Inputs, units: Inputs, member: Ints
    ) -> tuple[Column | Labels, ...]:
        """A unit's own covariate may have been given in only some of its rows."""
        return tuple(
            of_rows if mixed else of_units.take(member, rows.rows)
            for of_rows, of_units, mixed in zip(
                rows.covariates, units.covariates, self.cells.case_mix, strict=True
            )
        )

    def _references(
        self, rows: Inputs, units: Inputs, basis: Basis, used: Ints, seen: Bools
    ) -> tuple[Floats, Design, Bools]:
        """The units with the first row's case mix, without any, and those to model."""
        count, mixed = units.rows.count, self.cells.case_mix
        own = [c for c, mix in zip(units.covariates, mixed, strict=True) if not mix]
        design, _, known = build_design(own, None, seen)
        modelled = known & complete_rows(own, count)
        if not (rows.covariates and len(used)):
            return design.matrix, design, modelled
        alike = np.full(count, used[0])
        columns = [
            of_rows.take(alike, units.rows) if mix else of_units
            for of_rows, of_units, mix in zip(
                rows.covariates, units.covariates, mixed, strict=True
            )
        ]
        reference = basis.encode(columns, count)[0].copy()
        reference[~modelled] = reference[modelled].mean(axis=0)
        return reference, design, modelled


def _check_noise(table: LinkedTable, terms: Terms) -> None:
    layout, rows = table[:2]
    if not isinstance(rows, NormalRows) or rows.df is None:
        return
    if terms.earlier is not None and np.ptp(rows.value) > 0:
        return
    assert rows.squares is not None
    df, one = rows.df.sum() + len(rows.value) - layout.seen, np.empty(layout.count)

    def differ(some: slice) -> bool:
        one[layout.unit[some]] = rows.value[some]
        return bool((rows.value[some] != one[layout.unit[some]]).any())

    # The first rows mostly settle it, and spare a pass over them all.
    varied = differ(slice(10_000)) or differ(slice(None)) or rows.squares.any()
    if df - layout.p + table.design.p < 1 or not varied:
        raise InputError(
            "Nothing shows how the observations vary: too few units have rows that "
            "differ. Check unit, or give standard errors to shrink."
        )


def _own_estimates(
    solved: LinkedSolution | Remark, rows: RowData, member: Ints, modelled: Bools
) -> Likelihood:
    """At the table's mix, but for the units that were not fitted."""
    count = len(modelled)
    if isinstance(solved, LinkedSolution):
        own = np.array(solved.own)[:, :count]
        if not modelled.all():
            own = np.where(
                modelled, own, Pooled.of(rows.value, rows.size, member, count)
            )
        return Pooled(*own).likelihood(rows, solved.noise())
    seen, noise = np.flatnonzero(rows.size), 1.0
    if isinstance(rows, NormalRows) and rows.df is not None:
        squares, df = scatter(rows.take(seen), member[seen], count)
        noise = squares.sum() / df.sum() if squares.any() else np.nan
    return Pooled.of(rows.value, rows.size, member, count).likelihood(rows, noise)


def _unsolved(error: Exception) -> InputError:
    if isinstance(error, TooDenseError):
        return InputError(
            f"The groupings tie more than {WIDEST_BLOCK:,} effects all to one another, "
            "which would not fit in memory. Drop a crossed effect, or split with by."
        )
    return InputError(
        "The data are too precise, beside their spread, for the effects to be told "
        "apart in floating point. Look for extreme values, errors or weights."
    )
