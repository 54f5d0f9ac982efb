"""The result of shrinking each group of a table on its own."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkset.api.groups import NAMED_GROUPS, Groups
from shrinkset.arrays import Columns, Floats, Seed, Texts
from shrinkset.errors import InputError
from shrinkset.options import check_choice
from shrinkset.shrinkage.model import Units
from shrinkset.shrinkage.result import ShrinkResult
from shrinkset.shrinkage.rows import RowResult, frozen, named
from shrinkset.tables.columns import Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from shrinkset.api.listing import Listing

FAILED = "group failed"


def _units(result: ShrinkResult) -> Floats:
    return np.array(result.units)


def _raw(result: ShrinkResult) -> Floats:
    return np.array(result.raw)


def _row_notes(result: ShrinkResult) -> Texts | None:
    return notes if (notes := result.row_notes).any() else None


def _prior_notes(result: ShrinkResult) -> Sequence[str]:
    return () if result.fitted_prior is None else result.fitted_prior.notes


def _unidentified(result: ShrinkResult) -> str:
    return result.unidentified


@dataclass(frozen=True, eq=False, repr=False)
class ShrinkGroups(RowResult, Groups[ShrinkResult]):
    """A `ShrinkResult` for each label, and all their units in input order."""

    @staticmethod
    def _prepare(result: ShrinkResult) -> None:
        _ = result.units, result.fitted_prior

    @staticmethod
    def _headline(result: ShrinkResult) -> Mapping[str, object]:
        if result.model is None:
            return {"prior": "none: not shrunk"}
        fitted = result.task.observed.present
        return {
            "prior": result.prior,
            "prior_mean": float(np.nanmean(result.prior_mean)),
            "shrinkage": float(result.shrinkage[fitted].mean()) if fitted.any() else 1,
        }

    @classmethod
    def _essentials(cls) -> tuple[Callable[[Any], Any], ...]:
        return cls._headline, _units, _raw, _row_notes, _prior_notes, _unidentified

    @property
    def rows(self) -> Rows:
        return self._inputs.rows

    def _in_order(self, of: Callable[[ShrinkResult], Floats]) -> Units:
        values = np.full((len(Units._fields), self.rows.count), np.nan)
        for label, own in self._each(of):
            if isinstance(own, InputError):
                raise own
            values[:, self.positions[label]] = own
        return frozen(Units(*values))

    @cached_property
    def units(self) -> Units:
        return self._in_order(_units)

    @property
    def raw(self) -> Units:
        return self._in_order(_raw)

    @property
    def row_notes(self) -> Texts:
        notes = np.full(self.rows.count, "", dtype=object)
        for label, own in self._answers(_row_notes).items():
            if own is not None:
                notes[self.positions[label]] = own
        for label, reason in self.failed.items():
            notes[self.positions[label]] = f"{FAILED}: {reason}"
        return notes

    @property
    def warning(self) -> str:
        reasons = self._answers(_unidentified)
        left = [label for label, reason in reasons.items() if reason]
        if not left:
            return ""
        return (
            f"In {len(left):,} of {len(self.positions):,} groups nothing was shrunk, "
            "and units keep their own estimates and intervals. "
            f"In group {left[0]!r}, {reasons[left[0]]}."
        )

    def _notes_within(self) -> list[str]:
        notes = [*filter(None, [self.warning])]
        of_rows = self.row_notes
        notes += self._describe_row_notes(
            (note, of_rows == note)
            for note, _ in Counter(filter(None, of_rows)).most_common()
            if not note.startswith(FAILED)
        )
        labels = defaultdict(list)
        for label, own in self._answers(_prior_notes).items():
            for note in own:
                labels[note].append(label)
        commonest = sorted(labels.items(), key=lambda item: -len(item[1]))
        for note, (first, *others) in commonest[:NAMED_GROUPS]:
            more = f" and {len(others):,} more" if others else ""
            notes.append(f"Group {first!r}{more}: {note}")
        if commonest[NAMED_GROUPS:]:
            notes.append(
                "Further notes on single groups are in their results, or JSON."
            )
        return notes

    def _behind_labels(self, columns: Columns) -> Columns:
        return self._with_labels(columns, self._inputs.labels["by"].codes)

    def columns(self) -> Columns:
        return self._behind_labels(super().columns())

    def model_dict(self) -> dict[str, Any]:
        return self._gather_dicts(ShrinkResult.model_dict)

    def _by_row(self, answer: Callable[[ShrinkResult], Columns]) -> Columns:
        """Columns that each group gives for its own rows, in input order."""
        table: Columns = {}
        errors = []
        for label, columns in self._each(answer):
            if isinstance(columns, InputError):
                errors.append(columns)
                continue
            # Identifiers, where there are any, come first and are put back whole.
            for name, values in list(columns.items())[self.rows.ids is not None :]:
                if name not in table:
                    empty = False if values.dtype == bool else np.nan
                    table[name] = np.full(self.rows.count, empty)
                table[name][self.positions[label]] = values
        if not table:
            raise errors[0]
        return table

    def probability_above(self, threshold: float) -> Floats:
        """The probability that each unit's true value exceeds the threshold."""
        return self._chance(lambda result: result.probability_above(threshold))

    def probability_below(self, threshold: float) -> Floats:
        return self._chance(lambda result: result.probability_below(threshold))

    def _chance(self, of: Callable[[ShrinkResult], Floats]) -> Floats:
        return self._by_row(lambda r: named(r.rows, {"chance": of(r)}))["chance"]

    def _listing(self, title: str, columns: Columns, *, per_row: bool) -> Listing:
        from shrinkset.api.listing import Listing

        if per_row:
            columns = self._behind_labels(named(self.rows, columns))
        title = f"{title} within each {self.by}"
        return Listing(title, (), columns, self._backend, per_row)

    def ranks(self, top: int | None = None, *, lowest: bool = False) -> Listing:
        """Ranks within each group. All of a group smaller than `top` is in the top."""

        def within(result: ShrinkResult) -> Columns:
            ranked = int(np.isfinite(result.estimate).sum())
            own = min(top, ranked) if isinstance(top, int) else top
            return result.ranks(own, lowest=lowest).columns()

        return self._listing("Ranks", self._by_row(within), per_row=True)

    def discoveries(
        self, threshold: float, *, fdr: float = 0.05, side: str = "above"
    ) -> Listing:
        """The units beyond a threshold, with the rate held within each group."""
        found = self._by_row(
            lambda result: result.discoveries(threshold, fdr=fdr, side=side).columns()
        )
        return self._listing(f"Units {side} {threshold:g}", found, per_row=True)

    def check(
        self,
        intervals: str | Sequence[str] | None = None,
        *,
        tables: int | None = None,
        rng: Seed = None,
    ) -> Listing:
        """`ShrinkResult.check` for each group."""
        found = self.collect(
            lambda result: result.check(intervals, tables=tables, rng=rng).columns()
        )
        return self._listing("Simulated coverage", found, per_row=False)

    @property
    def plot_kinds(self) -> tuple[str, ...]:
        return ("shrinkage", "caterpillar")

    def plot(self, kind: str | None = None) -> Figure:
        """All groups' units together; `result[label].plot()` has more kinds."""
        from shrinkset.report.shrink_plots import PLOTS

        kinds = self.plot_kinds
        return PLOTS[check_choice("plot", kind or kinds[0], kinds)](self)
