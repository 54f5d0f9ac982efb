"""A table as aligned plain text."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkset.arrays import Columns
from shrinkset.tables.cells import format_table, harmless, is_numeric
from shrinkset.tables.stack import row_count

WHOLE_ROWS = 20
"""A table up to this long is shown whole."""
FIRST_ROWS = 10
WIDEST_CELL = 60


def first_rows(
    table: Mapping[str, NDArray[Any]], rows: int | None = None
) -> tuple[Columns, str]:
    """The rows to show, and a line that counts the rest if there are any."""
    count = row_count(table)
    if rows is None:
        rows = count if count <= WHOLE_ROWS else FIRST_ROWS
    head = {name: np.asarray(values[:rows]) for name, values in table.items()}
    rest = count - rows
    return head, f"... and {rest:,} more row{'s' * (rest > 1)}" if rest > 0 else ""


def table_text(table: Mapping[str, NDArray[Any]], *, rows: int | None = None) -> str:
    """Aligned columns under their names. Columns with nothing to show are left out."""
    head, rest = first_rows(table, rows)
    columns = [
        _align([harmless(name), *cells], right=is_numeric(head[name]))
        for name, cells in format_table(table, row_count(head)).items()
    ]
    lines = ["  ".join(line).rstrip() for line in zip(*columns, strict=True)]
    return "\n".join([*lines, rest] if rest else lines)


def _align(cells: list[str], *, right: bool) -> list[str]:
    cells = [
        c if len(c) <= WIDEST_CELL else c[: WIDEST_CELL - 3] + "..." for c in cells
    ]
    widths = [_width(cell) for cell in cells]
    widest = max(widths)
    gaps = (" " * (widest - width) for width in widths)
    return [g + c if right else c + g for c, g in zip(cells, gaps, strict=True)]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
