"""From a grid or a Parquet file to the view `source`: the table and nothing else."""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import duckdb
import numpy as np

from shrinkset import limits
from shrinkset.arrays import Ints
from shrinkset.errors import InputError
from shrinkset.tables.columns import Rows
from shrinkset.tables.database import Connection, literal
from shrinkset.tables.reading.grid import TOO_MANY_CELLS, Grid
from shrinkset.tables.reading.header import (
    FileLine,
    Header,
    find_header,
    first_data_place,
    make_unique,
    name_columns,
)
from shrinkset.tables.reading.numerals import kind_of
from shrinkset.tables.reading.unpack import LocalFile, damaged

SAMPLE_ROWS = 200
SAMPLE_CELLS = 10_000
FOOTER_ROWS = 50
WIDE_COLUMNS = 100
TEXT = "VARCHAR"
NOT_DATA = "a remark: not a unit"
_REMARK = re.compile(
    r"(sources?|notes?|quelle|fuente|fonte|exported|generated)\b[^:]{0,12}:"
    r"|sources?$|notes?$|[*†©`]|#\s*[^\W\d]|//|\(\d+ rows?( affected)?\)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Layout:
    """Describes `source`, whose columns are c0, c1, ..."""

    names: tuple[str, ...]
    types: tuple[str, ...]
    rows: Rows
    aside: dict[int, str] = field(default_factory=dict)
    """Positions of rows that are not units, with the reason."""
    separator: str | None = None
    encoding: str | None = None
    exact: frozenset[int] = frozenset()
    coded: frozenset[int] = frozenset()
    notes: tuple[str, ...] = ()


def sample_size(width: int) -> int:
    return min(SAMPLE_ROWS, max(20, SAMPLE_CELLS // width))


def lay_out_parquet(connection: Connection, file: LocalFile) -> Layout:
    # DuckDB would take the name for a pattern, and its folders for columns.
    path = literal(glob.escape(str(file.path)))
    scan = f"read_parquet({path}, hive_partitioning = false)"
    try:
        ((count,),) = connection.execute(
            f"SELECT num_rows FROM parquet_file_metadata({path})"
        ).fetchall()
        relation = connection.sql(f"FROM {scan}")
    except duckdb.Error:
        raise damaged(file.name, "Parquet file") from None
    names, types = relation.columns, tuple(map(str, relation.types))
    limits.enforce_shape(file.name, count, len(names))
    _require_rows(count, file.name)
    columns = ", ".join(f"c{j}" for j in range(len(names)))
    _define_source(connection, f"FROM {scan} AS file({columns})", count, len(names))
    return Layout(make_unique(names), types, Rows(count))


def lay_out(
    connection: Connection, grid: Grid, name: str, header_row: int | None
) -> Layout:
    notes = list(grid.notes)
    if grid.names is not None:
        header, columns, names = Header(None), list(range(grid.width)), [*grid.names]
    else:
        header = _cut_top(connection, grid, name, header_row, notes)
        columns = _columns_in_use(connection, header, grid.width)
        names = name_columns(header, columns)
    fetched = connection.execute("SELECT place FROM cells").fetchnumpy()
    places: Ints = np.asarray(fetched["place"], dtype=np.intp)
    _require_rows(len(places), name)
    limits.enforce_shape(name, len(places))
    remarks = [] if grid.names else _find_remarks(connection, grid, columns, places[-1])
    aside = dict.fromkeys(np.searchsorted(places, remarks).tolist(), NOT_DATA)
    if header.line is not None:
        repeats = _find_repeats(connection, header.line, places, name)
        aside |= dict.fromkeys(repeats, "the header again: not a unit")
    if header.units is not None:
        aside[0] = "units of measure: not a unit"
    if grid.separator is not None and header.line is not None:
        length = sum(cell is not None for cell in header.line.cells)
        uneven = _Uneven(connection, [*remarks, *places[:1][: bool(header.units)]])
        uneven.refuse_longer(length, grid.width, name)
        columns = [j for j in columns if j < length]
        notes += uneven.note_shorter(max(header.line.filled()))
    selection = ", ".join(f"nullif(g{j}, '') AS c{k}" for k, j in enumerate(columns))
    query = f"SELECT {selection} FROM cells"
    _define_source(connection, query, len(places), len(columns))
    return Layout(
        make_unique(names[: len(columns)]),
        (TEXT,) * len(columns),
        Rows(len(places), places),
        aside,
        grid.separator,
        grid.encoding,
        frozenset(k for k, j in enumerate(columns) if j in grid.exact),
        frozenset(k for k, j in enumerate(columns) if j in grid.coded),
        tuple(notes),
    )


def _define_source(connection: Connection, query: str, rows: int, width: int) -> None:
    kind = "VIEW"
    if width > WIDE_COLUMNS:
        # The cost of these grows with the square of the number of columns.
        slow = "common_subexpressions,statistics_propagation"
        connection.execute(f"SET disabled_optimizers = '{slow}'")
        # A view copies nothing, but each query on it pays for all of its columns.
        kind = "TABLE" if rows * width <= limits.DOCUMENT_CELLS else kind
    connection.execute(f"CREATE {kind} source AS {query}")


def _require_rows(count: int, name: str) -> None:
    if count == 0:
        raise InputError(f"{name} has no rows of data. Export the table again.")


def _lines(connection: Connection, clause: str) -> list[FileLine]:
    rows = connection.execute(f"FROM cells {clause}").fetchall()
    return [FileLine(row[0], row[1:]) for row in rows]


def _cut_top(
    connection: Connection, grid: Grid, name: str, given: int | None, notes: list[str]
) -> Header:
    """Delete the header and whatever stands above it."""
    sample = f"WHERE place >= {given or 0} LIMIT {sample_size(grid.width)}"
    lines = _lines(connection, sample)
    if given and (not lines or lines[0].place != given):
        raise InputError(f"Row {given} of {name} is empty. Give another --header.")
    lines = [line for line in lines if line.filled()]
    _require_rows(len(lines), name)
    header = find_header(lines, given)
    if header.line is not None:
        start = header.line.place + 1
        if header.line is not lines[0]:
            notes.append(
                f"Row {header.line.place} was read as the header, and the rows above "
                "it as a title (--header sets the row)."
            )
    elif given is None:
        start = first_data_place(lines)
        notes.append(
            f"No header was found: the data begin in row {start}, and the columns are "
            "called column1, column2, ... (--header sets the row)."
        )
    else:
        start = 0
    connection.execute(f"DELETE FROM cells WHERE place < {start}")
    return header


def _columns_in_use(connection: Connection, header: Header, width: int) -> list[int]:
    named = set() if header.line is None else set(header.line.filled())
    others = [j for j in range(width) if j not in named]
    if others:
        tests = ", ".join(f"bool_or(trim(g{j}) <> '')" for j in others)
        (filled,) = connection.execute(f"SELECT {tests} FROM cells").fetchall()
        named.update(j for j, used in zip(others, filled, strict=True) if used)
    return sorted(named)


def _find_remarks(
    connection: Connection, grid: Grid, columns: list[int], last: int
) -> list[int]:
    """Row numbers of the footnotes below the table, and of comment lines in it."""
    footer = _lines(connection, f"WHERE place > {last - FOOTER_ROWS}")
    # The footer is the run of last rows that could be remarks, from its first sure one.
    start = len(footer)
    for i in reversed(range(1, len(footer))):
        line = footer[i]
        if not (filled := line.filled()):
            continue
        text = line.text(filled[0])
        numbers = sum(kind_of(cell) == "number" for cell in line.cells)
        alone = filled == columns[:1] and not numbers
        marked = _REMARK.match(text) and kind_of(text) == "word"
        if not (alone or (marked and (":" in text or not numbers))):
            break
        words = len(text.split())
        apart = line.place > footer[i - 1].place + 1
        if marked or (apart and words > 2) or (words > 4 and text.endswith(".")):
            start = i
    comments = connection.execute(
        "SELECT place FROM cells WHERE prefix(g0, '# ') "
        + ("AND g1 IS NULL" if grid.separator else "AND false")
    ).fetchall()
    return sorted({line.place for line in footer[start:]} | {p for (p,) in comments})


def _find_repeats(
    connection: Connection, header: FileLine, places: Ints, name: str
) -> list[int]:
    """Positions of the header's copies, in files that were joined end to end."""
    # The first name may follow a byte order mark, and then keeps its quotes.
    same = [
        f"trim(g{j}, chr(65279) || '\"') = {literal(header.cells[j] or '')}"
        if j == 0
        else f"g{j} = {literal(header.cells[j] or '')}"
        for j in header.filled()[:4][::-1]
    ]
    found = connection.execute(f"SELECT place FROM cells WHERE {' AND '.join(same)}")
    at = np.searchsorted(places, found.fetchnumpy()["place"])
    above = np.maximum(at - 2, 0)
    if (apart := places[at] - places[above] > at - above).any():
        raise InputError(
            f"{name}, row {places[at[apart][0]]}: a second table begins here. Save "
            "each by itself, or put them under one header, with a column that names "
            "them for --by."
        )
    return list(at.tolist())


class _Uneven:
    """Rows of a text file that have more or fewer cells than the header."""

    def __init__(self, connection: Connection, excused: Sequence[int]) -> None:
        self.connection, self.excused = connection, excused

    def _rows(self, condition: str) -> str:
        query = f"SELECT place FROM cells WHERE {condition}"
        places = np.asarray(self.connection.execute(query).fetchnumpy()["place"])
        bad = ~np.isin(places, self.excused)
        return Rows(len(places), places).describe(bad) if bad.any() else ""

    def refuse_longer(self, length: int, width: int, name: str) -> None:
        extra = "".join(f", g{j}" for j in range(length, width))
        if rows := self._rows(f"trim(concat(''{extra})) <> ''"):
            raise InputError(f"{name}, {rows}: {TOO_MANY_CELLS}")

    def note_shorter(self, last: int) -> list[str]:
        rows = self._rows(f"g{last} IS NULL")
        note = f"Fewer cells than column names in {rows}: the last were read as empty."
        return [note] if rows else []
