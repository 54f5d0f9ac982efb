"""Values as short, harmless text, for any medium."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkset.arrays import Floats

SIGNIFICANT = 4
MOST_DIGITS = 15
MOST_DECIMALS = 7
LARGEST_PLAIN = 1e15
SAME_SCALE = re.compile("((raw|shrunk)_)?(lower|upper)|raw|prior_mean|average")

# Control codes, marks that reorder or break a line, and lone surrogates.
_ACTIVE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


class Precision(NamedTuple):
    decimals: int
    digits: int
    """Significant ones, for numbers that are shown with an exponent."""


def harmless(text: str) -> str:
    """Spell out each character that a terminal would obey instead of showing."""
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def is_numeric(values: NDArray[Any]) -> bool:
    return values.dtype.kind in "fiu"


def format_table(table: Mapping[str, NDArray[Any]], rows: int) -> dict[str, list[str]]:
    """The first rows of the columns that have something to show there, as text."""
    precisions = choose_precisions(table, rows)
    cells = {k: format_column(v[:rows], precisions.get(k)) for k, v in table.items()}
    return {name: column for name, column in cells.items() if any(column)}


def choose_precisions(
    table: Mapping[str, NDArray[Any]], rows: int | None = None
) -> dict[str, Precision]:
    """For each column of fractions. An estimate and its limits are shown alike."""
    floats = {k: values for k, values in table.items() if values.dtype.kind == "f"}
    leader = next((name for name in ("shrunk", "best") if name in floats), None)
    precisions = {
        name: _choose_precision(values, rows) for name, values in floats.items()
    }
    if leader is not None and precisions[leader].decimals:
        precisions |= {k: precisions[leader] for k in floats if SAME_SCALE.fullmatch(k)}
    return precisions


def format_column(
    values: NDArray[Any], precision: Precision | None = None
) -> list[str]:
    """Text for each value, empty where it is missing. Numbers share their decimals."""
    if values.dtype.kind == "f":
        return _format_floats(values, precision or _choose_precision(values))
    if values.dtype.kind in "mM":
        return ["" if text == "NaT" else text for text in values.astype(str).tolist()]
    return [format_value(value) for value in values.tolist()]


def format_value(value: object) -> str:
    if isinstance(value, str):
        return harmless(value)
    if value is None or value != value:
        return ""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.10g}"
    if isinstance(value, list | tuple):
        return ", ".join(map(format_value, value))
    return harmless(str(value))


def _choose_precision(values: Floats, rows: int | None = None) -> Precision:
    """Enough digits to show the size of the first rows, and the spread of all."""
    finite = values[:rows][np.isfinite(values[:rows])]
    sizes = np.abs(finite[finite != 0])
    if not sizes.size or (finite == np.round(finite)).all():
        return Precision(0, SIGNIFICANT)
    # An upper quantile, so that neither tiny p-values nor one outlier decide.
    typical = np.quantile(sizes, 0.75, method="higher")
    magnitude = int(np.floor(np.log10(typical)))
    digits = SIGNIFICANT
    known = np.isfinite(values)
    spread = np.max(values, where=known, initial=finite[0]) / 2
    spread -= np.min(values, where=known, initial=finite[0]) / 2
    if spread > 1e-13 * typical:
        needed = magnitude - int(np.floor(np.log10(spread))) + SIGNIFICANT - 1
        digits = min(max(digits, needed), MOST_DIGITS)
    return Precision(max(digits - 1 - magnitude, 1), digits)


def _format_floats(values: Floats, precision: Precision) -> list[str]:
    decimals, digits = precision
    smallest = 10.0**-decimals if decimals <= max(MOST_DECIMALS, digits) else np.inf

    def show(value: float) -> str:
        if smallest <= abs(value) < LARGEST_PLAIN:
            return f"{value:.{decimals}f}"
        if value != value:
            return ""
        if value == 0:
            return f"{0:.{decimals}f}" if smallest < np.inf else "0"
        return f"{value:.{2 if abs(value) < smallest < np.inf else digits}g}"

    return [show(value) for value in values.tolist()]
