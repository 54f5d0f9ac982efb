"""A table read from a file: its cells as typed, and its columns on request."""

from __future__ import annotations

import copy
import re
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkset.arrays import Bools, Floats, Ints
from shrinkset.errors import InputError
from shrinkset.tables.columns import Column, Labels, Rows, quote
from shrinkset.tables.convert import to_labels
from shrinkset.tables.database import Connection
from shrinkset.tables.names import find_name, list_names
from shrinkset.tables.reading.categories import read_categories
from shrinkset.tables.reading.grid import UNIT
from shrinkset.tables.reading.layout import TEXT, Layout, sample_size
from shrinkset.tables.reading.numbers import NOT_A_NUMBER, Readings, read_column, settle
from shrinkset.tables.reading.numerals import decimal_shown, mostly_numbers
from shrinkset.tables.reading.settings import ReadSettings
from shrinkset.tables.reading.unpack import explained

TITLE_ROWS = 5
_WHOLE_TYPE = re.compile(r"U?(TINY|SMALL|BIG)INT|U?INTEGER")
_NUMBER_TYPE = re.compile(
    rf"{_WHOLE_TYPE.pattern}|U?HUGEINT|DOUBLE|FLOAT|BOOLEAN|DECIMAL\(\d+, ?\d+\)"
)


class Table:
    """What `read_table` returns. Pass it to any job as `data`.

    Arrays have one value for each unit. The view `source` of `connection` has the
    columns c0, c1, ... as typed, and also the rows in `aside`, such as totals.
    """

    def __init__(
        self,
        name: str,
        connection: Connection,
        layout: Layout,
        settings: ReadSettings,
        scratch: object,
    ) -> None:
        self.name, self.connection, self.names = name, connection, layout.names
        self.encoding = layout.encoding
        self._layout, self._settings = layout, settings
        self._scratch = scratch  # Its files last as long as the table.
        self._column = {name: j for j, name in enumerate(self.names)}
        self._readings: dict[str, Readings] = {}
        self._units: dict[str, str] = {}
        self._remarks: dict[str, None] = {}
        self.aside: dict[int, str] = {}
        self.notes, self.rows = layout.notes, layout.rows
        self._keep: Bools | slice = slice(None)
        self.set_aside(layout.aside)

    def __repr__(self) -> str:
        return f"<{self.name}: {self.count:,} rows of {list_names(self.names)}>"

    @property
    def count(self) -> int:
        return self.rows.count

    @property
    def separator(self) -> str | None:
        """That of a text file, or one that suits a text file of a single column."""
        if self._layout.separator == UNIT:
            return ";" if self.decimal == "," else ","
        return self._layout.separator

    @property
    def decimal(self) -> str:
        return self._settings.decimal or self._decimal_shown or "."

    @property
    def reads_fractions(self) -> bool:
        """Whether 12% is read as 0.12."""
        return self._settings.percent != "number"

    def find(self, name: str) -> str:
        """The column that `name` stands for; the error offers the nearest."""
        return find_name(name, self.names)

    def with_notes(self, *notes: str) -> Table:
        table = copy.copy(self)
        table.notes = self.notes + notes
        return table

    def remarks(self) -> tuple[str, ...]:
        """What was chosen in reading the table and the columns asked for so far."""
        return (*self.notes, *self._remarks)

    def set_aside(self, reasons: Mapping[int, str]) -> None:
        """Take the units at these positions out of the table, and note it."""
        if not reasons:
            return
        everything = self._layout.rows
        positions = np.arange(everything.count)[self._keep]
        for reason in dict.fromkeys(reasons.values()):
            which = np.zeros(self.count, dtype=bool)
            which[[i for i, own in reasons.items() if own == reason]] = True
            self.notes += (f"Set aside {self.rows.describe(which)} ({reason}).",)
        self.aside |= {int(positions[i]): reason for i, reason in reasons.items()}
        self.aside = dict(sorted(self.aside.items()))
        self._keep = np.ones(everything.count, dtype=bool)
        self._keep[list(self.aside)] = False
        self.rows = everything.take(np.flatnonzero(self._keep))
        self.__dict__.pop("_sample", None)
        if not self.count:
            raise InputError(f"{self.name} has no rows of data.")

    def spread(self, values: NDArray[Any], fill: object) -> NDArray[Any]:
        """From one value for each unit to one for each row of `source`."""
        if not self.aside:
            return values
        full = np.full(self._layout.rows.count, fill, dtype=values.dtype)
        full[self._keep] = values
        return full

    def _select(self, expression: str, condition: str = "true") -> Any:
        query = f"SELECT {expression} AS value FROM source WHERE {condition}"
        with explained(self.name):
            return self.connection.execute(query).fetchnumpy()["value"]

    def _fetch(self, name: str, expression: str) -> Any:
        """An expression of the column, which `{}` stands for, at each unit."""
        return self._select(expression.format(f"c{self._column[name]}"))[self._keep]

    def _type(self, name: str) -> str:
        return self._layout.types[self._column[name]]

    def _stores_numbers(self, name: str) -> bool:
        return bool(_NUMBER_TYPE.fullmatch(self._type(name)))

    def is_text(self, name: str) -> bool:
        return self._type(name) == TEXT

    def _slice(self, start: int, size: int) -> list[tuple[str | None, ...]]:
        part = f"FROM source LIMIT {size} OFFSET {start}"
        with explained(self.name):
            query = f"SELECT COLUMNS(*)::VARCHAR FROM ({part})"
            return self.connection.execute(query).fetchall()

    @cached_property
    def _head(self) -> list[tuple[str | None, ...]]:
        return self._slice(0, sample_size(len(self.names)))

    @cached_property
    def _sample(self) -> list[list[str | None]]:
        units = [row for i, row in enumerate(self._head) if i not in self.aside]
        return [[row[j] for row in units] for j in range(len(self.names))]

    def sample(self, name: str) -> list[str | None]:
        """The column's first cells, as text."""
        return self._sample[self._column[name]]

    def row(self, position: int) -> dict[str, str | None]:
        """One unit's cells, as text."""
        for other in self.aside:
            position += other <= position
        (cells,) = self._head[position : position + 1] or self._slice(position, 1)
        return dict(zip(self.names, cells, strict=True))

    def matching(self, name: str, pattern: str) -> tuple[Ints, list[str]]:
        """Positions and text of the cells that match a pattern, given as SQL."""
        test = f"regexp_matches(c{self._column[name]}, {pattern})"
        hits = np.asarray(self._select(f"coalesce({test}, false)"))
        at = np.flatnonzero(hits[self._keep])
        if not len(at):
            return at, []
        cells = self._select(f"c{self._column[name]}", test)
        kept = self._keep if isinstance(self._keep, slice) else self._keep[hits]
        return at, cells[kept].tolist()

    @cached_property
    def _decimal_shown(self) -> str | None:
        """The decimal mark, if the first rows show just one."""
        names = [n for n in self.names if self.is_text(n) and self.looks_numeric(n)]
        typed = [n for n in names if self._column[n] not in self._layout.exact]
        marks = decimal_shown([cell for name in typed for cell in self.sample(name)])
        return marks.pop() if len(marks) == 1 else None

    def _read(self, name: str) -> Readings:
        if name not in self._readings:
            with explained(self.name):
                self._readings[name] = read_column(
                    self.connection,
                    self._column[name],
                    exact=self._column[name] in self._layout.exact,
                    scale=self._settings.percent != "number",
                )
        return self._readings[name].take(self._keep)

    def looks_numeric(self, name: str) -> bool:
        """Judged by its type, or by its first rows."""
        if self.is_text(name):
            return mostly_numbers(self.sample(name))
        return self._stores_numbers(name)

    def is_numeric(self, name: str) -> bool:
        """Does it hold numbers, though perhaps with some cells that are none?"""
        name = self.find(name)
        if not self.is_text(name) or any(self.sample(name)):
            return self.looks_numeric(name)
        return self._read(name).mostly_numbers()

    def rough_numbers(self, name: str) -> Floats:
        """Finite numbers without any check, and 0 for the rest."""
        if self._stores_numbers(name):
            values = self.numbers(name)
        else:
            readings = self._read(name)
            values = readings.under(readings.likelier_mark() or self.decimal)
        return np.where(np.abs(values) < 1e290, values, 0.0)

    def numbers(self, name: str, rows: Rows | None = None, hint: str = "") -> Floats:
        """The column as a new array, with NaN where a value is missing."""
        name, rows = self.find(name), rows or self.rows
        if self._stores_numbers(name):
            return np.asarray(self._fetch(name, "coalesce({}::DOUBLE, 'nan')"))

        def fail(bad: Bools, cause: str, remedy: str) -> InputError:
            first = int(bad.argmax())
            cell = self.row(first)[name] or ""
            if cause == NOT_A_NUMBER and hint:
                remedy += f" {hint}"
            # Words in the first rows only: perhaps a title was taken for the header.
            last = int(np.flatnonzero(bad)[-1])
            on_top = last < min(TITLE_ROWS, len(bad) - 1) and bad[: last + 1].all()
            wordy = cause == NOT_A_NUMBER and not re.search(r"\d", cell)
            if on_top and wordy and rows.numbers is not None:
                remedy += f" If row {rows.numbers[last]} is the header, give "
                remedy += f"--header {rows.numbers[last]}."
            return rows.error(name, bad, f"{quote(cell)} {cause}", remedy)

        settled = settle(
            self._read(name),
            self._settings,
            lambda: self._decimal_shown,
            self._layout.separator,
            fail,
        )
        self._units[name] = settled.unit
        for note in settled.notes:
            self._remarks[f"Column {name!r}: {note}"] = None
        return settled.values

    def check_same_unit(self, names: Collection[str]) -> None:
        """Refuse columns that must share a scale, but do not show the same unit."""
        for name in names:
            if self.is_text(name) and name not in self._units:
                self.numbers(name)
        units = {self._units.get(name, ""): name for name in names}
        if "%" in units and "" in units and self._settings.percent is None:
            raise InputError(
                f"Column {units['%']!r} has percent signs and column {units['']!r} has "
                "none. Give --percent number if 12% is to be read as 12, or "
                "--percent fraction if as 0.12."
            )
        if len(shown := [unit for unit in units if unit]) > 1:
            raise InputError(
                f"Column {units[shown[0]]!r} is in {shown[0]} and column "
                f"{units[shown[1]]!r} in {shown[1]}. Convert them to one unit."
            )

    def labels(self, name: str, rows: Rows | None = None) -> Labels:
        """The column as categories."""
        name, rows = self.find(name), rows or self.rows
        if self._stores_numbers(name) and not self._type(name).startswith("DECIMAL"):
            return to_labels(self._fetch(name, "{}"), name, rows)
        column, spellings = self._column[name], self._settings.spellings
        with explained(self.name):
            return read_categories(
                self.connection, column, self._keep, name, rows, spellings
            )

    def covariate(self, name: str, rows: Rows) -> Column | Labels:
        """Numbers or categories, whichever the column holds."""
        numeric = self._stores_numbers(name)
        if self.is_text(name) and self._column[name] not in self._layout.coded:
            plausible = self.looks_numeric(name) or not any(self.sample(name))
            numeric = plausible and self._read(name).mostly_numbers()
        if not numeric:
            return self.labels(name, rows)
        hint = "If the values are categories, list the column in --categorical."
        return Column(name, self.numbers(name, rows, hint), rows)

    def texts(self, name: str) -> NDArray[Any]:
        """The cells as typed, without spaces around them, to identify the rows."""
        name = self.find(name)
        if _WHOLE_TYPE.fullmatch(self._type(name)):
            whole = self._fetch(name, "{}")
            if not np.ma.is_masked(whole):
                return np.asarray(whole)
        return np.asarray(self._fetch(name, "coalesce(trim({}::VARCHAR), '')"))
