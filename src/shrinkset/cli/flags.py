"""Flags that several commands share, and their way into a library call."""

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from shrinkset.errors import InputError


def flag(metavar: str | None, help: str, **settings: Any) -> Parameter:
    return Parameter(metavar=metavar, help=help, **settings)


def section(title: str, position: int) -> Parameter:
    """Makes each field of a dataclass a flag, under one heading of the help."""
    return Parameter(name="*", group=Group(title, sort_key=position))


File = Annotated[
    str,
    Parameter(
        help="A CSV, TSV, Excel, ODS, Parquet, JSON, Stata, SPSS or SAS file, "
        "or - for standard input."
    ),
]
Bounds = Annotated[
    str | None,
    flag(
        "LOW,HIGH",
        "The possible values, such as 0,100. An empty end is open.",
        allow_leading_hyphen=True,
    ),
]
Level = Annotated[float | None, flag("P", "The confidence level. Default: 0.95.")]
Rng = Annotated[
    int | None, flag("SEED", "For random methods. By default every run is the same.")
]
Names = list[str] | None


@section("Groups", 6)
@dataclass(frozen=True, kw_only=True)
class Grouping:
    by: Annotated[Names, flag("A,B", "Repeat the job for each group of rows.")] = None
    n_jobs: Annotated[
        int | None, flag("N", "Processes. Default: all cores, if the work is long.")
    ] = None
    scheduler: Annotated[
        str | None, flag("ADDRESS", "Run the groups on a Dask cluster.")
    ] = None


@section("Reading the file", 7)
@dataclass(frozen=True, kw_only=True)
class ReadingFlags:
    sheet: Annotated[
        str | None, flag("NAME", "A sheet's name or number, or a key in JSON.")
    ] = None
    separator: Annotated[
        str | None, flag("CHARACTER", "Between cells, such as ; or tab.")
    ] = None
    decimal: Annotated[str | None, flag("MARK", "The decimal mark: . or ,")] = None
    encoding: Annotated[str | None, flag("NAME", "Such as utf-8 or cp1252.")] = None
    header: Annotated[
        int | None, flag("ROW", "The row that names the columns; 0 if none does.")
    ] = None
    totals: Annotated[
        str | None, flag("drop|keep", "What to do with rows that may be totals.")
    ] = None
    percent: Annotated[
        str | None, flag("fraction|number", "Whether 12% is 0.12 (default) or 12.")
    ] = None
    spellings: Annotated[
        str | None, flag("merge|keep", "Categories that differ only in letter case.")
    ] = None
    units: Annotated[
        str | None, flag("convert|keep", "If headings state different scales.")
    ] = None
    missing: Annotated[
        Names,
        flag(
            "A,B", "More words or codes for a missing value.", allow_leading_hyphen=True
        ),
    ] = None


@section("Output", 5)
@dataclass(frozen=True, kw_only=True)
class Output:
    output: Annotated[
        list[Path] | None,
        flag(
            "PATH",
            "Write a .csv, .tsv, .json, .parquet, .xlsx or .html file. "
            "May be repeated.",
            alias="-o",
        ),
    ] = None
    format: Annotated[
        Literal["table", "csv", "json"],
        flag(
            "table|csv|json", "For standard output. Default: table.", show_choices=False
        ),
    ] = "table"
    rows: Annotated[int | None, flag("N", "How many rows a table shows.")] = None
    plot: Annotated[Path | None, flag("PATH", "Draw a .png, .svg or .pdf file.")] = None
    plot_kind: Annotated[
        str | None, flag("KIND", "Which plot to draw, if not the first.")
    ] = None
    title: Annotated[str | None, flag("TEXT", "Heads the report.")] = None
    label: Annotated[str | None, flag("TEXT", "What the report calls the values.")] = (
        None
    )
    verbatim: Annotated[
        bool, flag(None, "In CSV, leave cells that look like formulas as typed.")
    ] = False


USUAL_OUTPUT, NO_GROUPS, AS_FOUND = Output(), Grouping(), ReadingFlags()


def given(*sections: Any) -> dict[str, Any]:
    """The flags that were set. The rest keep the library's defaults."""
    values = {f.name: getattr(s, f.name) for s in sections for f in fields(s)}
    return {k: v for k, v in values.items() if v is not None and v is not False}


def spelled(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


def call(function: Callable[..., Any], keywords: Mapping[str, Any], job: str) -> Any:
    """Refuse a flag that the function has no use for, rather than ignore it."""
    known = inspect.signature(function).parameters
    for keyword in keywords:
        if keyword not in known:
            raise InputError(
                f"{spelled(keyword)} does not go with {job}. Leave it out."
            )
    return function(**keywords)


def check_needs(flags: Collection[str], needs: Mapping[str, tuple[str, ...]]) -> None:
    """Refuse a flag that only qualifies another, if that one is missing."""
    for keyword, others in needs.items():
        if keyword in flags and not any(other in flags for other in others):
            wanted = " or ".join(map(spelled, others))
            raise InputError(f"{spelled(keyword)} does nothing without {wanted}.")


def split(values: list[str], whole: Collection[str] = ()) -> list[str]:
    """The items of 'A,B' and of a repeated flag. Names in `whole` keep their commas."""
    items = (item for v in values for item in ([v] if v in whole else v.split(",")))
    return [item.strip() for item in items if item.strip()]


def numbers(keyword: str, values: list[str]) -> list[float]:
    try:
        return [float(item) for item in split(values) or [""]]
    except ValueError:
        raise InputError(
            f"{spelled(keyword)} is {','.join(values)!r}. Give numbers with a decimal "
            "point and commas between them, such as 0.5,0.99."
        ) from None


def both_ends(text: str) -> tuple[float | None, float | None]:
    """The value of --bounds."""
    try:
        low, high = (float(end) if end.strip() else None for end in text.split(","))
    except ValueError:
        raise InputError(
            f"--bounds is {text!r}. Give the least and the greatest possible value, "
            "such as 0,100. Leave an open end empty, as in 0,"
        ) from None
    return low, high


def number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
