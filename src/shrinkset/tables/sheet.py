"""A table to be written: result columns, after the input's own if there is one."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import duckdb
import numpy as np
from numpy.typing import NDArray

from shrinkset.arrays import Columns
from shrinkset.tables.database import Connection, connect, literal
from shrinkset.tables.reading.unpack import explained
from shrinkset.tables.stack import free_name, row_count

if TYPE_CHECKING:
    from shrinkset.tables.table import Table

BATCH_ROWS = 8_192
# No leading zero, and no more digits than a double holds: those mark identifiers.
_WHOLE = r"-?(0|[1-9][0-9]{0,14})"
_FRACTION = r"([{mark}][0-9]{{0,20}}[{last}])?([eE][-+]?[0-9]{{1,2}})?"
_MISSING = "('NA', 'NaN', 'nan', '')"


class Field(NamedTuple):
    name: str
    sql: str
    type: str
    """DuckDB's name for the type, in lower case."""

    @property
    def is_fraction(self) -> bool:
        return self.type in ("double", "float", "decimal")

    @property
    def is_number(self) -> bool:
        return self.is_fraction or self.type.endswith(("int", "integer"))


class SheetQuery(NamedTuple):
    """Where a sheet's rows can be selected, in order."""

    connection: Connection
    fields: list[Field]
    tables: str

    def select(self, expressions: list[str]) -> str:
        return f"SELECT {', '.join(expressions)} FROM {self.tables}"

    def batches(self, expressions: list[str]) -> Iterator[list[tuple[Any, ...]]]:
        cursor = self.connection.execute(self.select(expressions))
        while batch := cursor.fetchmany(BATCH_ROWS):
            yield batch


@dataclass(frozen=True)
class Sheet:
    columns: Columns
    source: Table | None = None
    """The input, if `columns` has one row for each of its units."""
    labels: Collection[str] = ()
    """Input columns that name things, and stay text even if they look like numbers."""

    @property
    def count(self) -> int:
        return row_count(self.columns) + len(self.source.aside if self.source else ())

    @property
    def input_names(self) -> dict[str, str]:
        """What each input column is called. It gives way to a result's column."""
        names = self.source.names if self.source else ()
        ours = {name.casefold() for name in self.columns}
        written: dict[str, str] = {}
        for name in names:
            written[name] = name
            if name.casefold() in ours:
                written[name] = free_name(name, [*ours, *names, *written.values()])
        return written

    @contextmanager
    def query(self, *, typed: bool = False) -> Iterator[SheetQuery]:
        """With `typed`, input text that plainly spells numbers becomes numbers."""
        with ExitStack() as stack:
            source = self.source
            connection = source.connection if source else stack.enter_context(connect())
            arrays = {f"r{i}": self._array(name) for i, name in enumerate(self.columns)}
            connection.register("results", arrays)
            stack.callback(connection.unregister, "results")
            # Rows left unread by a failed write block that, until the next query.
            stack.callback(lambda: connection.execute("SELECT 1").fetchall())
            fields = _fields(connection, "results", self.columns)
            if source is None:
                yield SheetQuery(connection, fields, "results")
                return
            given = _fields(connection, "source", self.input_names.values())
            try:
                if typed:
                    given = _as_numbers(source, given, self.labels)
                yield SheetQuery(
                    connection, given + fields, "source POSITIONAL JOIN results"
                )
            except duckdb.Error:
                # Columns of Parquet that the job did not use are first read here.
                with explained(source.name):
                    raise

    def _array(self, name: str) -> NDArray[Any]:
        values = _one_type(self.columns[name])
        if self.source is None or not self.source.aside:
            return values
        spread = self.source.spread
        if values.dtype.kind == "O":
            texts = spread(values, None)
            if name == "note":
                texts[list(self.source.aside)] = list(self.source.aside.values())
            return texts
        missing = spread(np.ma.getmaskarray(values), True)
        return np.ma.masked_array(spread(values, 0), missing)


def _one_type(values: NDArray[Any]) -> NDArray[Any]:
    """An array whose type DuckDB does not have to guess from a sample of its rows."""
    if values.dtype.kind in "biuf":
        return np.ascontiguousarray(values)
    if values.dtype.kind != "O":
        texts = values.astype(str).astype(object)
        if values.dtype.kind in "mM":
            texts[np.isnat(values)] = None
        return texts
    cells = values.tolist()
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return values
    if kinds in ({bool}, {int}, {float}, {int, float}):
        filled = np.array([False if cell is None else cell for cell in cells])
        if filled.dtype.kind != "O" and (float in kinds or filled.dtype.kind != "f"):
            return np.ma.masked_array(filled, [cell is None for cell in cells])
    return np.array([None if c is None else str(c) for c in cells], dtype=object)


def _fields(connection: Connection, view: str, names: Collection[str]) -> list[Field]:
    relation = connection.view(view)
    return [
        Field(name, f"CAST({sql} AS VARCHAR)", "varchar")
        if kind.id in ("enum", "null")
        else Field(name, sql, kind.id)
        for name, sql, kind in zip(names, relation.columns, relation.types, strict=True)
    ]


def text_cells(fields: Mapping[int, Field], tables: str) -> str:
    """A subquery with each cell of text as `cell`, and its column's position as `j`.

    One expression for each column would take DuckDB minutes to plan in a wide table.
    """
    texts = {j: field.sql for j, field in fields.items() if field.type == "varchar"}
    return (
        f"(SELECT unnest({list(texts)}::INTEGER[]) AS j, "
        f"unnest([{', '.join(texts.values())}]::VARCHAR[]) AS cell FROM {tables})"
    )


def _as_numbers(
    source: Table, fields: list[Field], labels: Collection[str]
) -> list[Field]:
    """Where the file has types of its own, as Parquet has, they stand."""
    if not all(map(source.is_text, source.names)):
        return fields
    candidates = {j: fields[j] for j, n in enumerate(source.names) if n not in labels}
    # A workbook's or JSON file's numbers are read with a point and no zero at the end.
    mark, last = (source.decimal, "0-9") if source.separator else (".", "1-9")
    patterns = _WHOLE, _WHOLE + _FRACTION.format(mark=mark, last=last)
    tests = (f"bool_and(regexp_full_match(cell, {literal(p)}))" for p in patterns)
    found = source.connection.execute(
        f"SELECT j, {', '.join(tests)} FROM {text_cells(candidates, 'source')} "
        f"WHERE cell NOT IN {_MISSING} GROUP BY j"
    )
    typed = list(fields)
    for j, whole, number in found.fetchall():
        name, sql, _ = fields[j]
        if number:
            kind = "bigint" if whole else "double"
            sql = sql if mark == "." else f"replace({sql}, {literal(mark)}, '.')"
            typed[j] = Field(name, f"TRY_CAST({sql} AS {kind})", kind)
    return typed
