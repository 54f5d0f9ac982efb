"""What `fit` returns."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from shrinkset.api.fit.inference import FamilyInference
from shrinkset.api.fit.observations import Observations
from shrinkset.api.result import Summary
from shrinkset.api.sets import listed
from shrinkset.arrays import Columns, Floats, Ints
from shrinkset.options import suggest
from shrinkset.plain import plain, records
from shrinkset.report.accounts import fit as account
from shrinkset.selection.fitting.fits import Fits
from shrinkset.selection.fitting.sample import Sample
from shrinkset.selection.fitting.scoreboard import Scoreboard
from shrinkset.selection.ranges.contour import Contour
from shrinkset.selection.ranges.quantiles import quantile_between, quantile_span
from shrinkset.selection.sets.rivals import Rivals


@dataclass(frozen=True, eq=False)
class FamilyFit:
    """One family's fit, as `result[name]`."""

    name: str
    params: dict[str, float]
    """At a limit, `df`, `size`, or Lomax's `shape` and `scale` are infinite."""
    loglik: float
    """Summed over the observations."""
    penalty: float
    score: float
    """(loglik - penalty) / n: the estimated mean log-density of new data."""
    admissible: bool
    misspecification: float
    """Kullback-Leibler risk from the family's form, above that of the closest rival."""
    estimation: float
    """Kullback-Leibler risk from estimating the parameters: tr(J⁻¹I) / 2n."""
    limit: str | None
    """The simpler family that this one turned into, if it did."""
    note: str
    _fits: Fits = field(repr=False)

    @property
    def distribution(self) -> Any:
        """A frozen SciPy distribution, as it would be without truncation."""
        return self._fits.distribution()


@dataclass(frozen=True, eq=False, repr=False)
class FitResult(FamilyInference):
    """Families fitted to one sample, and which of them the data cannot rule out."""

    _board: Scoreboard
    _row: int
    _data: Observations
    _kind_notes: tuple[str, ...]
    _backend: str | None

    @cached_property
    def _kept(self) -> Ints:
        return np.flatnonzero(self._board.kept[self._row])

    def _of_kept(self, values: Any) -> Any:
        chosen = values[self._row, self._kept]
        chosen.flags.writeable = False
        return chosen

    @cached_property
    def rivals(self) -> Rivals:  # type: ignore[override]
        board, settings = self._board, self._board.settings
        sizes = board.sizes[self._kept]
        return Rivals(
            tuple(board.names[j] for j in self._kept.tolist()),
            self._of_kept(board.loglik),
            self._of_kept(board.penalty),
            sizes,
            sizes > 0,
            float(board.sample.total[self._row]),
            settings.penalty,
            settings.level,
            settings.seed,
            settings.block_length,
        )

    @cached_property
    def sample(self) -> Sample:  # type: ignore[override]
        whole = self._board.sample
        return whole if len(whole.x) == 1 else whole.one(self._row)

    @cached_property
    def fits(self) -> Mapping[str, Fits]:  # type: ignore[override]
        board, rows = self._board, slice(self._row, self._row + 1)
        return {
            board.names[j]: board.fits[j].take(rows, self.sample) for j in self._kept
        }

    @property
    def observed(self) -> Sample:  # type: ignore[override]
        return self._data.sample

    @property
    def column(self) -> str:  # type: ignore[override]
        return self._data.name

    @cached_property
    def skipped(self) -> dict[str, str]:  # type: ignore[override]
        """Why each family that was left out could not be compared."""
        return self._board.reasons(self._row, self._data)

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        alike: dict[str, list[str]] = {}
        for name, remark in zip(self.rivals.names, self._remarks, strict=True):
            if remark:
                alike.setdefault(remark, []).append(name)
        own = (f"For {listed(names)}: {remark}" for remark, names in alike.items())
        return (*self._data.notes, *self._kind_notes, *own)

    @cached_property
    def _remarks(self) -> list[str]:
        return [self._board.remark(self._row, j) for j in self._kept.tolist()]

    @cached_property
    def _risks(self) -> tuple[Floats, Floats]:
        """Misspecification and estimation. A fit flatters itself by the latter."""
        n = self.rivals.n
        estimation = self._of_kept(self._board.trace) / (2 * n)
        closeness = self.rivals.loglik / n - estimation
        return closeness.max() - closeness, estimation

    def _params(self, i: int) -> dict[str, float]:
        values = self._board.params[self._kept[i]]
        return {name: float(value[self._row]) for name, value in values.items()}

    def __getitem__(self, name: str) -> FamilyFit:
        if name in self.skipped:
            raise KeyError(f"{name!r} was left out. {self.skipped[name]}")
        rivals = self.rivals
        if name not in rivals.names:
            hint = suggest(str(name), rivals.names)
            raise KeyError(f"{name!r} was not among the families.{hint}")
        i, fits = rivals.names.index(name), self.fits[name]
        return FamilyFit(
            name,
            self._params(i),
            float(rivals.loglik[i]),
            float(rivals.penalty[i]),
            float(self._admission.score[i]),
            bool(self._admission.admissible[i]),
            float(self._risks[0][i]),
            float(self._risks[1][i]),
            fits.family.limit if fits.at_limit[0] else None,
            self._remarks[i],
            fits,
        )

    def __iter__(self) -> Iterator[str]:
        """The names of the families that were compared, best first."""
        return (self.rivals.names[i] for i in self._ranking)

    def __len__(self) -> int:
        return len(self._kept)

    def __contains__(self, name: object) -> bool:
        return name in self.rivals.names

    def _row_logliks(self, chosen: Any) -> Floats:
        board = self._board
        if len(board.loglik) == 1 or board.settings.block_length:
            return super()._row_logliks(chosen)
        width = self.sample.x.shape[1]
        return np.asarray(board.pointwise[self._kept[list(chosen)], self._row, :width])

    @cached_property
    def _quantiles(self) -> Columns:
        """The table of the quantiles that `fit` was asked for, if any."""
        if not (levels := self._board.settings.quantiles):
            return {}
        return self._quantile_table(np.array(levels), self.level, truncated=True)

    def _span(self, i: int, levels: Floats, level: float, *, truncated: bool) -> Floats:
        board, key = self._board, (self._row, int(self._kept[i]))
        asked = (board.settings.quantiles, self.level, True)
        if key in board.spans and (tuple(levels), level, truncated) == asked:
            return board.spans[key]
        return super()._span(i, levels, level, truncated=truncated)

    def _quantile_columns(self) -> Columns:
        """Each family's own quantiles, beside the range over the confidence set."""
        table: Columns = {}
        if asked := self._quantiles:
            levels = asked["q"][None]
            own = [quantile_between(self.fits[k], levels, self.limits) for k in self]
            for j, values in enumerate(np.vstack(own).T):
                name = f"q{asked['q'][j]:.15g}"
                table[name] = values
                for side in ("lower", "upper"):
                    table[f"{name}_{side}"] = np.full(len(self), asked[side][j])
        return table

    def columns(self) -> Columns:
        order = self._ranking
        texts = [account.describe_params(self._params(i)) for i in order]
        return super().columns() | {
            "misspecification": self._risks[0][order],
            "estimation": self._risks[1][order],
            "params": np.array(texts, dtype=object),
            **self._quantile_columns(),
            "note": np.array(self._remarks, dtype=object)[order],
        }

    def to_dict(self) -> dict[str, Any]:
        found = super().to_dict()
        for record, i in zip(found["families"], self._ranking, strict=True):
            record["params"] = plain(self._params(i))
        if self._quantiles:
            found["quantiles"] = records(self._quantiles)
        return found

    def _score_paragraphs(self) -> tuple[str, ...]:
        return account.describe_scores(self)

    def summary(self) -> Summary:
        summary = super().summary()
        title = f"Distributions for {self.column}: {summary.title}"
        paragraphs = summary.paragraphs
        if self._quantiles:
            paragraphs += (account.describe_quantiles(self._quantiles, self),)
        return replace(summary, title=title, paragraphs=paragraphs)

    def method(self) -> str:
        fitting = account.describe_fitting(self, self._board.settings)
        return f"{fitting} {super().method()}".strip()


def find_quantile_ranges(board: Scoreboard, results: Sequence[FitResult]) -> None:
    """Search the regions of a batch at once, which is far quicker than in turn."""
    levels, level = np.array(board.settings.quantiles), board.settings.level
    drops = np.full(board.loglik.shape, np.nan)
    for result in results:
        for i in np.flatnonzero(result._ranged(level)).tolist():
            drops[result._row, result._kept[i]] = result._drop(i, level)
    for j, fits in enumerate(board.fits):
        if len(rows := np.flatnonzero(~np.isnan(drops[:, j]))):
            contour = Contour(fits.take(rows), drops[rows, j])
            spans = quantile_span(contour, levels, truncated=True)
            board.spans.update(zip(((r, j) for r in rows.tolist()), spans, strict=True))
