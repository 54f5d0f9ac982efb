"""A whole column of text as numbers: which decimal mark, and which unit."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkset.arrays import Bools, Floats, Ints
from shrinkset.errors import InputError
from shrinkset.tables.convert import factorize
from shrinkset.tables.database import Connection
from shrinkset.tables.reading.numerals import (
    CURRENCIES,
    TRUTH_VALUES,
    Numeral,
    is_missing,
    read_numeral,
)
from shrinkset.tables.reading.settings import ReadSettings

# Plain numbers are converted by DuckDB, in bulk; only the rest reach Python.
_QUERY = r"""
SELECT value, CASE
    WHEN cell IS NULL THEN 0
    WHEN value IS NULL OR contains(cell, '_') THEN 1
    WHEN NOT contains(pointed, '.') THEN 0
    ELSE 2 + contains(cell, ',')::INT + 2 * CASE
        WHEN length(pointed) > 12 THEN 0
        ELSE regexp_full_match(pointed, '\s*[+-]?[1-9]\d{{0,2}}\.\d{{3}}\s*')::INT END
    END::TINYINT AS form, CASE WHEN form = 1 THEN cell END AS other
FROM (SELECT {cell} AS cell, replace(cell, ',', '.') AS pointed,
    try_cast(pointed AS DOUBLE) AS value FROM source)
"""
OTHER, POINT, COMMA, POINT_OR_THOUSANDS, COMMA_OR_THOUSANDS = 1, 2, 3, 4, 5
_NONZERO_TO_ONE = bytes.maketrans(b"23456789", b"11111111")
_NOT_DIGITS = bytes(set(range(256)) - set(b"0123456789"))
# An exponent, digits of another script, or more digits than a float holds.
_IRREGULAR = re.compile(r"[\d.][eEｅＥ]|(?![ -~])[^\W]|(?:\d\D*){16}")
NOT_A_NUMBER = "is not a number"
_NO_NUMBER = Numeral(np.nan, np.nan)


@dataclass(frozen=True)
class Readings:
    """Each cell's value under either decimal mark, NaN where it has none."""

    point: Floats
    comma: Floats
    words: Bools
    """Cells that are neither a number nor a mark for a missing one."""
    unit_codes: Ints
    units: tuple[str, ...]
    """What the codes stand for; the first is '', for no unit."""

    def take(self, keep: Bools | slice) -> "Readings":
        point, comma, words = self.point[keep], self.comma[keep], self.words[keep]
        return Readings(point, comma, words, self.unit_codes[keep], self.units)

    def present(self) -> Bools:
        return ~(np.isnan(self.point) & np.isnan(self.comma))

    def under(self, mark: str) -> Floats:
        return self.point if mark == "." else self.comma

    def only_under(self, mark: str) -> Bools:
        return self.present() & np.isnan(self.under("," if mark == "." else "."))

    def mostly_numbers(self) -> bool:
        """'1 North' and '2 South' are no numbers in two units, but words."""
        present = self.present()
        usual = np.bincount(self.unit_codes[present], minlength=1).max()
        return bool(2 * usual > present.sum() + self.words.sum())

    def likelier_mark(self) -> str | None:
        """The mark that more cells can only be read with."""
        point, comma = self.only_under(".").sum(), self.only_under(",").sum()
        return None if not point + comma else "." if point >= comma else ","

    def twofold(self) -> Bools:
        """Cells such as 1,234, whose value depends on the mark."""
        return (self.point < self.comma) | (self.point > self.comma)


def read_column(
    connection: Connection, column: int, *, exact: bool, scale: bool
) -> Readings:
    """With `exact`, 1.234 was stored as a number. With `scale`, 12% is 0.12."""
    query = _QUERY.format(cell=f"c{column}::VARCHAR")
    fetched = connection.execute(f"SELECT value, form FROM ({query})").fetchnumpy()
    value, form = np.ma.filled(fetched["value"], np.nan), np.asarray(fetched["form"])
    point, comma = np.array(value), np.array(value)
    point[form == COMMA] = np.nan
    _to_thousands(point, form == COMMA_OR_THOUSANDS)
    if not exact:
        comma[form == POINT] = np.nan
        _to_thousands(comma, form == POINT_OR_THOUSANDS)
    words, unit_codes = np.zeros(len(form), bool), np.zeros(len(form), np.intp)
    units: tuple[str, ...] = ("",)
    if (rest := form == OTHER).any():
        others = connection.execute(f"SELECT other FROM ({query}) WHERE form = {OTHER}")
        other = _read_by_shape(others.fetchnumpy()["other"].tolist(), scale)
        point[rest], comma[rest], words[rest] = other.point, other.comma, other.words
        unit_codes[rest], units = other.unit_codes, other.units
    return Readings(point, comma, words, unit_codes, units)


def _read_by_shape(cells: list[str], scale: bool) -> Readings:
    """Cells of one shape, such as $1,101.10, are their digits over one power of ten.

    A column has few shapes, so each is parsed once. With at most 15 digits, the
    division gives exactly the number that parsing the cell would.
    """
    raw = list(map(str.encode, cells))
    index, distinct = factorize([cell.translate(_NONZERO_TO_ONE) for cell in raw])
    shapes = [shape.decode() for shape in distinct]
    numerals = [_read_cell(shape, scale) for shape in shapes]
    read = [numeral or _NO_NUMBER for numeral in numerals]
    values = np.array([(numeral.point, numeral.comma) for numeral in read])
    own = _digits(distinct)[:, None]
    with np.errstate(all="ignore"):
        divisors = np.sign(values) * 10 ** np.rint(np.log10(own / np.abs(values)))
        scaled = _digits(raw)[:, None] / divisors[index]
    values = np.where(own[index] > 0, scaled, values[index])
    irregular = [
        bool(numeral and _IRREGULAR.search(shape))
        for shape, numeral in zip(shapes, numerals, strict=True)
    ]
    for i in np.flatnonzero(np.array(irregular)[index]):
        values[i] = (_read_cell(cells[i], scale) or _NO_NUMBER)[:2]
    codes, units = factorize(["", *(numeral.unit for numeral in read)])
    words = np.array([numeral is None for numeral in numerals])
    point, comma = values.T
    return Readings(point, comma, words[index], codes[1:][index], tuple(units))


def _digits(cells: list[bytes]) -> Floats:
    digits = (float(cell.translate(None, _NOT_DIGITS) or 0) for cell in cells)
    return np.fromiter(digits, np.float64, len(cells))


def _to_thousands(values: Floats, which: Bools) -> None:
    values[which] = np.rint(values[which] * 1000)


def _read_cell(cell: str, scale: bool) -> Numeral | None:
    if numeral := read_numeral(cell, scale=scale):
        return numeral
    if (truth := TRUTH_VALUES.get(cell.strip().lower())) is not None:
        return Numeral(truth, truth)
    return _NO_NUMBER if is_missing(cell) else None


class Settled(NamedTuple):
    values: Floats
    unit: str
    notes: list[str]


Fail = Callable[[Bools, str, str], InputError]
"""Makes the error for some cells from what is wrong with them, and the remedy."""


def settle(
    readings: Readings,
    settings: ReadSettings,
    mark_of_file: Callable[[], str | None],
    separator: str | None,
    fail: Fail,
) -> Settled:
    """The one reading of the column that fits all its cells."""
    if readings.words.any():
        remedy = "Correct it, or leave the cell empty if the value is missing."
        raise fail(readings.words, NOT_A_NUMBER, remedy)
    notes: list[str] = []
    mark = settings.decimal or readings.likelier_mark()
    if mark is None and readings.twofold().any():
        mark = mark_of_file() or _mark_by_custom(readings, separator, fail, notes)
    mark = mark or "."
    if (misfits := readings.only_under("," if mark == "." else ".")).any():
        raise fail(
            misfits,
            f"is not a number with {mark!r} as the decimal mark",
            "Use one decimal mark in the whole column, and check --decimal if given.",
        )
    unit = _common_unit(readings, settings, fail)
    if unit == "%" and settings.percent is None:
        notes.append("12% is read as 0.12 (--percent number reads it as 12).")
    return Settled(readings.under(mark).copy(), unit, notes)


def _mark_by_custom(
    readings: Readings, separator: str | None, fail: Fail, notes: list[str]
) -> str:
    """Nothing but numbers such as 1.234 or 1,234 shows the decimal mark."""
    twofold = readings.twofold()
    with_commas = (np.abs(readings.point) > np.abs(readings.comma)).any()
    if separator == ",":
        if with_commas:
            notes.append("1,234 is read as 1234 (--decimal , reads it as 1.234).")
        return "."
    # 1.234 among 987 and 450 may well be a count; among 2.5 it would not be here.
    among_hundreds = (np.abs(readings.point[~twofold]) >= 100).any()
    if with_commas or among_hundreds or separator == ";":
        first = twofold.argmax()
        raise fail(
            twofold,
            "may have a decimal mark or a thousands separator",
            f"Give --decimal . to read it as {readings.point[first]:.10g}, or "
            f"--decimal , to read it as {readings.comma[first]:.10g}.",
        )
    return "."


def _common_unit(readings: Readings, settings: ReadSettings, fail: Fail) -> str:
    if len(readings.units) == 1:
        return ""
    # Zero is zero in any unit.
    counted = readings.present() & (readings.point != 0) & (readings.comma != 0)
    counts = np.bincount(readings.unit_codes[counted], minlength=len(readings.units))
    if not counts[1:].any():
        return ""
    unit = readings.units[int(counts[1:].argmax()) + 1]
    # Accountants put the currency on the first row only.
    if unit[-1] in CURRENCIES or (unit == "%" and settings.percent):
        counts[0] = 0
        counted &= readings.unit_codes > 0
    if (odd := counted & (readings.unit_codes != counts.argmax())).any():
        remedy = "Write the whole column in one unit."
        if unit == "%":
            remedy += " Or say what 12% is: --percent number (12) or fraction (0.12)."
        raise fail(odd, "is not in the unit of the other rows", remedy)
    return unit
