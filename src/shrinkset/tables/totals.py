"""Rows that sum up other rows, found by their labels and by their arithmetic."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import numpy as np

from shrinkset.arrays import Bools, Floats, Ints
from shrinkset.errors import InputError
from shrinkset.tables.columns import quote
from shrinkset.tables.database import literal
from shrinkset.tables.names import fold
from shrinkset.tables.reading.numerals import plain, read_numeral

if TYPE_CHECKING:
    from shrinkset.tables.table import Table

TOTAL = (
    "total[se]?|totaal|totalt|totaux|sum|summe|summa|suma|gesamt|gesamtergebnis"
    "|insgesamt|zusammen|ensemble|razem|celkem|yhteensä|toplam|i alt|итого|всего"
    "|合计|总计|合計|総計|합계|overall|alle?"
)
AVERAGE = "average|mean|median|pooled|combined|summary|mittelwert|moyenne"
WHOLE = "national|nationwide|statewide|countrywide|(?:whole|full) (?:country|sample)"
_PREFIX = "(?:(?:grand|sub|sous|national|weighted)[ -]?)?"
_SUFFIX = r"(?: ?\(.*\)| general| général)?"
_TOTAL = re.compile(f"{_PREFIX}(?:{TOTAL}){_SUFFIX}")
_AVERAGE = re.compile(f"{_PREFIX}(?:{AVERAGE}){_SUFFIX}")
# Any label that might be one, such as 'North Total' or 'All Saints'.
_CANDIDATE = (
    rf"(?i)^[\s\pZ*]*{_PREFIX}(?:{TOTAL}|{AVERAGE})(?:$|[\s\pZ\pP])"
    r"|\s(?:sub-?)?(?:totals?|ergebnis)[\s:]*$"
    rf"|^\s*(?:{WHOLE})[\s:*]*$"
)
LABEL_COLUMNS = 4
SUMMED_COLUMNS = 20
ROUNDING = 1e-4
MOST_SEARCHED_ROWS = 100_000
"""A longer table is a program's export, in which no total hides among the units."""


def find_totals(table: Table, *, drop_doubtful: bool) -> list[int]:
    """Positions among the table's units. Doubt is an error, unless `drop_doubtful`."""
    if table.count < 3:
        return []
    search = _TotalsSearch(table, drop_doubtful)
    found = np.zeros(table.count, dtype=bool)
    for name in search.label_columns:
        found[search.labelled(name)] = True
    if not found.any():
        return search.unlabelled() or search.among_units()
    return [int(position) for position in np.flatnonzero(found)]


class _TotalsSearch:
    def __init__(self, table: Table, drop_doubtful: bool) -> None:
        self.table, self.drop_doubtful = table, drop_doubtful
        numeric = [name for name in table.names if table.looks_numeric(name)]
        self.numeric = numeric[:SUMMED_COLUMNS]
        texts = [n for n in table.names if table.is_text(n)]
        words = set(texts).difference(numeric)
        # 'Total' also stands below numbered units.
        self.label_columns = [n for n in texts if n in words or n == table.names[0]][
            :LABEL_COLUMNS
        ]
        self.has_labels = bool(words)

    def labelled(self, name: str) -> Ints:
        count = self.table.count
        at, typed = self.table.matching(name, literal(_CANDIDATE))
        if len(at) in (0, count):
            return at[:0]
        labels = np.array([plain(t).casefold().strip("*:. ") for t in typed], object)
        distinct, codes = np.unique(labels, return_inverse=True)
        total = np.array([self._says_total(label, name) for label in distinct])[codes]
        average = np.array([bool(_AVERAGE.fullmatch(x)) for x in distinct])[codes]
        columns = self._adds_up(at, at)
        columns[total] = np.maximum(columns[total], self._adds_up(at[total], at[total]))
        adds_up = columns > 0
        # In a run of such rows at the top or the bottom, and with a label of its own.
        order = np.arange(len(at))
        sole = np.bincount(codes)[codes] == 1
        top, bottom = (at == order) & sole, (count - at == len(at) - order) & sole
        leading = name == self.label_columns[0]
        sure = (total | (average & leading)) & (top | bottom)
        mostly = self._mostly(adds_up, codes)
        # One column may add up by chance, which is too little for 'All Saints'.
        sure |= mostly & (total | (columns > 1))
        # Once some subtotals add up, those of groups with one row are known too.
        phrase = np.array([x.endswith((" total", "subtotal")) for x in distinct])[codes]
        sure |= phrase & bool((phrase & adds_up).any())
        whole = np.array([bool(re.fullmatch(WHOLE, x)) for x in distinct])[codes]
        suspect = phrase | bottom | mostly | (top & whole)
        doubtful = ~sure & (total | (leading & suspect))
        if doubtful.any():
            self._doubt(at[doubtful], f"is labelled {quote(typed[doubtful.argmax()])}")
        return np.compress(sure | doubtful, at)

    @staticmethod
    def _mostly(adds_up: Bools, codes: Ints) -> Bools:
        """Do most rows with each row's label add up?"""
        share = np.bincount(codes, adds_up) / np.bincount(codes)
        return (share >= 0.5)[codes]

    @staticmethod
    def _says_total(label: str, column: str) -> bool:
        """'Total', or 'All schools' in the column 'school'."""
        word, _, rest = label.partition(" ")
        stem = fold(column)[:4]
        named = word in ("all", "total") and len(stem) > 3 and rest.startswith(stem)
        return named or bool(_TOTAL.fullmatch(label))

    def _adds_up(self, at: Ints, others: Ints) -> Ints:
        """In how many columns each row is the sum of its block, or of all the rows."""
        matches = np.zeros(len(at), dtype=np.intp)
        if not len(at):
            return matches
        edges = np.concatenate([[0], others, [self.table.count]])
        for name in self.numeric:
            values = self.table.rough_numbers(name)
            own, values[others] = values[at], 0
            sums = np.diff(np.concatenate([[0], np.cumsum(values)])[edges])
            terms = np.diff(np.concatenate([[0], np.cumsum(values != 0)])[edges])
            sums[terms < 2] = np.nan
            whole = values.sum() if terms.sum() > 1 else np.nan
            matches += (
                _equal(own, sums[:-1]) | _equal(own, sums[1:]) | _equal(own, whole)
            )
        return matches

    def unlabelled(self) -> list[int]:
        """A first or last row such as 'England', or one left blank, that is the sum."""
        for position in (self.table.count - 1, 0):
            row = self.table.row(position)
            terms = [self._terms(name, position, row[name]) for name in self.numeric]
            blank = self.has_labels and not any(row[n] for n in self.label_columns)
            # Small counts add up by chance; several columns or many rows do not.
            if sum(n >= 4 for n in terms) > 1 or (blank and max(terms, default=0) > 1):
                return [position]
            if max(terms, default=0) >= 6:
                name = self.numeric[int(np.argmax(terms))]
                at = np.array([position])
                self._doubt(at, f"holds the sum of the other rows in {quote(name)}")
                return [position]
        return []

    def among_units(self) -> list[int]:
        """A sum such as 'United States', which sorting has put after 'Texas'."""
        if self.table.count > MOST_SEARCHED_ROWS or len(self.numeric) < 2:
            return []
        summed: dict[int, str] = {}
        for name in self.numeric:
            values = self.table.rough_numbers(name)
            position = int(values.argmax())
            if _count_terms(values, position) >= 4:
                if position in summed:
                    both = f"{quote(summed[position])} and {quote(name)}"
                    reason = f"holds the sum of the other rows in {both}"
                    self._doubt(np.array([position]), reason)
                    return [position]
                summed[position] = name
        return []

    def _terms(self, name: str, position: int, cell: str | None) -> int:
        """How many positive values add up to this cell: 0 if they do not."""
        own = read_numeral(cell or "")
        others = [c for i, c in enumerate(self.table.sample(name)) if i != position]
        start = [n for c in others[:20] if c and (n := read_numeral(c))]
        # Most columns are ruled out by their first rows, without reading the rest.
        least = [float(np.fmin(n.point, n.comma)) for n in start]
        most = float(np.fmax(own.point, own.comma)) if own else np.nan
        if min(least, default=0) < 0 or not most * (1 + ROUNDING) >= sum(least):
            return 0
        return _count_terms(self.table.rough_numbers(name), position)

    def _doubt(self, at: Ints, reason: str) -> None:
        if not self.drop_doubtful:
            which = np.zeros(self.table.count, dtype=bool)
            which[at] = True
            raise InputError(
                f"{self.table.name}, {self.table.rows.describe(which)}: the row "
                f"{reason}, and may be a total of other rows. Give --totals drop to "
                "set it aside, or --totals keep if it is a unit like the others."
            )


def _count_terms(values: Floats, position: int) -> int:
    others = np.delete(values, position)
    adds_up = others.min() >= 0 and _equal(values[position], others.sum())
    return int(np.count_nonzero(others)) if adds_up else 0


def _equal(value: Floats, total: Floats | float) -> Bools:
    """Exactly for counts, and up to rounding for the rest."""
    whole = (value == np.rint(value)) & (total == np.rint(total))
    room = np.where(whole, 0, ROUNDING * np.abs(value))
    return np.asarray((np.abs(value - total) <= room) & (value != 0))
