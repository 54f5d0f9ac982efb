"""What every result can do: print, tabulate, serialise and plot."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Summary:
    """A short account in plain words, before it is laid out for any medium."""

    title: str
    paragraphs: tuple[str, ...] = ()
    table: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()


class Result(ABC):
    """Base of all results. Subclasses are frozen dataclasses with `repr=False`."""

    backend: str | None
    """The library of the caller's frame, or None if the caller passed none."""
    per_row: bool = False
    """Whether the main table's rows are the caller's own rows."""

    @abstractmethod
    def summary(self) -> Summary:
        """What was assumed and what was found; its table is cut when shown."""

    @abstractmethod
    def columns(self) -> Columns:
        """The main table, as NumPy arrays."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Plain Python values that are strict JSON: None, never NaN."""

    def method(self) -> str:
        """An account of the method that could go into a paper."""
        return ""

    @property
    def plot_kinds(self) -> tuple[str, ...]:
        """The kinds that `plot` takes, the default first."""
        return ()

    def plot(self, kind: str | None = None) -> Figure:
        """Draw one of `plot_kinds`."""
        raise NotImplementedError(f"{type(self).__name__} has no plots.")

    def table(self) -> Any:
        """The main table, in the caller's frame type."""
        from shrinkset.tables.frames import to_frame

        return to_frame(self.columns(), self.backend, per_row=self.per_row)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a .csv, .tsv, .json, .parquet, .xlsx or .html file, whole or not."""
        from shrinkset.report.save import save_result

        save_result(self, path, overwrite)

    def __repr__(self) -> str:
        from shrinkset.report.text import summary_text

        return summary_text(self.summary())

    def _repr_html_(self) -> str:
        from shrinkset.report.html import summary_html

        return summary_html(self.summary())
