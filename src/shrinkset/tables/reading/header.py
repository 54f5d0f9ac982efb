"""Which of a grid's first rows names the columns, and where the data begin."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from shrinkset.tables.names import fold
from shrinkset.tables.reading.grid import Row
from shrinkset.tables.reading.numerals import kind_of, mostly_numbers, plain

SEARCHED_ROWS = 60
_RULE = re.compile(r":?-+:?|=+")
_UNIT = re.compile(
    r"[(\[].*[)\]]|[%‰$€£]|°[CF]?|[kcmμ]?[gmlLs](/\w+)?|min|h|hours?|days?|years?|yrs?"
    r"|USD|EUR|GBP|percent|units?|number|thousands?|millions?|per .*"
)
_UNITS_LABEL = re.compile(r"[(\[].*[)\]]|(?i:units?|einheit|unité)")
_YEAR = re.compile(r"(19|20)\d\d")


class FileLine(NamedTuple):
    place: int
    cells: Row

    def text(self, column: int) -> str:
        return plain(self.cells[column] or "")

    def filled(self) -> list[int]:
        return [j for j, cell in enumerate(self.cells) if kind_of(cell) != "empty"]


class Header(NamedTuple):
    line: FileLine | None
    """None if the data have no header."""
    above: FileLine | None = None
    """A row that may name groups of columns."""
    units: FileLine | None = None


def find_header(lines: Sequence[FileLine], given: int | None) -> Header:
    """`lines` are the first rows that are not blank; `given` is the user's choice."""
    if given == 0:
        return Header(None)
    top = _Top(lines)
    index = top.locate() if given is None else 0
    if index is None:
        return Header(None)
    line, below = lines[index], lines[index + 1 : index + 2]
    units = below[0] if below and top.is_units(below[0], line) else None
    adjacent = index > 0 and lines[index - 1].place == line.place - 1
    return Header(line, lines[index - 1] if adjacent else None, units)


def first_data_place(lines: Sequence[FileLine]) -> int:
    """Where a table without a header begins, below any title."""
    top = _Top(lines)
    data = (x for x in lines if top.is_wide(x) or "number" in top.kinds(x))
    return next(data, lines[0]).place


class _Top:
    """The first rows, judged against the columns that the data further down fill."""

    def __init__(self, lines: Sequence[FileLine]) -> None:
        self.lines = lines[:SEARCHED_ROWS]
        data = [x for x in lines if "number" in map(kind_of, x.cells)] or list(lines)
        body = data[len(data) // 3 :]
        counts = Counter(j for line in body for j in line.filled())
        self.used = sorted(j for j, n in counts.items() if 2 * n >= len(body))
        self.numeric = [
            j for j in self.used if mostly_numbers([line.cells[j] for line in body])
        ]
        self.double_spaced = all(b.place > a.place + 1 for a, b in pairwise(lines))
        self.years = {
            j for j in self.numeric if _YEAR.fullmatch(body[-1].text(j)) is not None
        }

    def is_wide(self, line: FileLine) -> bool:
        filled = set(line.filled())
        first = line.text(min(filled, default=0))
        if len(filled) == 2 and first.endswith(":"):
            return False
        shared = len(filled.intersection(self.used))
        if 2 * shared > len(self.used) or len(filled) > max(len(self.used), 2):
            return True
        # Half of a two-column table: a header over row names, or a missing value.
        return len(self.used) == 2 and self.used[1] in filled

    def kinds(self, line: FileLine) -> list[str]:
        return [kind_of(line.cells[j]) for j in self.numeric]

    def locate(self) -> int | None:
        wide = [i for i, line in enumerate(self.lines) if self.is_wide(line)]
        if not wide:
            return 0
        best = wide[0]
        for i in wide[1:]:
            if self.replaces(i, best):
                best = i
            elif set(self.kinds(self.lines[i])) <= {"number", "missing"}:
                break
        if self.is_header(self.lines[best]):
            return best
        # A header may lack so many names that it looks like a title.
        above = self.lines[best - 1]
        named = best > 0 and "word" in self.kinds(above) and len(above.filled()) > 1
        return best - 1 if named else None

    def is_header(self, line: FileLine) -> bool:
        if not self.numeric or "word" in self.kinds(line):
            return True
        texts = [line.text(j) for j in self.numeric if line.text(j)]
        years = all(map(_YEAR.fullmatch, texts)) and not self.years
        counted = not line.text(0) and texts == list(map(str, range(len(texts))))
        return bool(texts) and len(self.used) > 1 and (years or counted)

    def replaces(self, later: int, earlier: int) -> bool:
        """Is the later row the header, and the earlier one part of a title?

        In doubt the earlier stays. The later is then refused as a row of data,
        whereas a row of data that was taken for the header would be lost.
        """
        line, rival = self.lines[later], self.lines[earlier]
        kinds = self.kinds(line)
        if "word" not in kinds or "number" in kinds or self.is_units(line, rival):
            return False
        words = [line.text(j) for j in self.numeric if line.text(j)]
        if rival.text(rival.filled()[0]).startswith(("# ", "`")):
            return True
        apart = line.place > self.lines[later - 1].place + 1 and not self.double_spaced
        if not apart and all(re.search(r"(?<![^\s<>~=])\d", word) for word in words):
            return False  # Values such as '<5' or 'about 28'.
        if len(line.filled()) > len(rival.filled()):
            return True
        if len(self.used) == 1:
            # A title is a phrase; 'loss' above 'unknown' is a header above a value.
            return apart or len(rival.text(rival.filled()[0]).split()) > 1
        full = set(line.filled()) >= set(self.used)
        if "number" in self.kinds(rival):
            return full and apart
        return full and (apart or (len(set(words)) > 1 and later == earlier + 1))

    def is_units(self, line: FileLine, header: FileLine) -> bool:
        def fits(j: int) -> bool:
            pattern = _UNIT if j in self.numeric else _UNITS_LABEL
            return bool(
                _RULE.fullmatch(line.text(j)) or pattern.fullmatch(line.text(j))
            )

        if all(map(fits, line.filled())):
            return "number" not in self.kinds(line)
        # Words under the names of the numbers, and no label of its own.
        labels = [j for j in self.used if j not in self.numeric]
        return (
            bool(labels)
            and all(header.text(j) and not line.text(j) for j in labels)
            and all(header.text(j) for j in self.numeric)
            and "word" in self.kinds(line)
            and "number" not in self.kinds(line)
        )


def name_columns(header: Header, columns: Sequence[int]) -> list[str]:
    """Names as typed. Repeated ones take that of their group, as in 'Men se'."""
    if header.line is None:
        return [""] * len(columns)
    names = [(header.line.cells[j] or "").strip() for j in columns]
    if names and len(names[0]) > 2:
        names[0] = names[0].removeprefix("# ")
    if header.above is None or len(header.above.filled()) < 2:
        return names
    above = [header.above.text(j) for j in columns]
    groups: Iterable[str] = accumulate(above, lambda left, own: own or left)
    counts = Counter(map(fold, names))
    return [
        f"{group} {name}".strip() if counts[fold(name)] > 1 and name else name or own
        for name, group, own in zip(names, groups, above, strict=True)
    ]


def make_unique(names: Sequence[str]) -> tuple[str, ...]:
    """An unnamed column is 'column3'; repeats become 'se (1)' and 'se (2)'."""
    names = [name or f"column{j}" for j, name in enumerate(names, 1)]
    counts, taken = Counter(names), set(names)
    last: Counter[str] = Counter()
    unique = []
    for name in names:
        new = name
        while counts[name] > 1 and new in taken:
            last[name] += 1
            new = f"{name} ({last[name]})"
        taken.add(new)
        unique.append(new)
    return tuple(unique)
