"""The largest input that is accepted. Anything past these is refused at once."""

from shrinkset.errors import InputError

ROWS = 50_000_000
COLUMNS = 20_000
TEXT_COLUMNS = 16_000
"""Of any format but Parquet: DuckDB cannot hold a much wider row of text."""
GROUPS = 1_000_000
COEFFICIENTS = 1_000
"""Numeric covariates plus the categories of the others, in one fit."""
DESIGN_CELLS = 200_000_000
"""Rows times coefficients in one fit: 1.6 GB of numbers."""
UNPACKED_BYTES = 2_000_000_000
"""Text after decompression, and whatever comes through a pipe."""
DOCUMENT_BYTES = 1_000_000_000
"""Workbooks (unpacked), JSON, Stata, SPSS and SAS, which are read whole."""
CELLS = 250_000_000
"""Rows times columns of a text file."""
DOCUMENT_CELLS = 50_000_000
LINE_BYTES = 2_000_000

USE_PARQUET = "Keep only the rows and columns that you need, or save it as Parquet."


def enforce(size: int, limit: int, subject: str, what: str, remedy: str) -> None:
    """Refuse, as in '<subject> has more than 1,000 <what> ...'."""
    if size > limit:
        raise InputError(
            f"{subject} has more than {limit:,} {what}, which is the limit. {remedy}"
        )


def enforce_shape(subject: str, rows: int, columns: int = 0) -> None:
    enforce(rows, ROWS, subject, "rows", "Split it, and run each part by itself.")
    enforce(columns, COLUMNS, subject, "columns", "Keep only those that you need.")
