"""Reading each format, from the path to checked columns."""

import gzip
import importlib
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import Feature, main

from shrinkset.tables.gather import gather

SCRATCH = tempfile.TemporaryDirectory()
LARGE, MEDIUM = (50, 100_000, 1_000_000), (50, 10_000, 100_000)


def make_frame(rows):
    import polars as pl

    rng = np.random.default_rng(rows)
    return pl.DataFrame(
        {
            "unit": [f"unit {i}" for i in range(rows)],
            "estimate": rng.normal(5000, 2000, rows).round(3),
            "se": rng.uniform(0.5, 2, rows).round(4),
            "region": rng.choice(["north", "south", "east", "west"], rows),
        }
    )


def collect(data):
    numbers = {"estimate": "estimate", "se": "se"}
    return gather(data, numbers, covariates="region", id="unit")


def write_european(frame, path):
    text = frame.write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
    path.write_bytes(f"Übersicht für März\r\n\r\n{text}".encode("windows-1252"))


def write_formatted(frame, path):
    import polars as pl

    amounts = pl.Series([f"${value:,.2f}" for value in frame["estimate"]])
    frame.with_columns(estimate=amounts).write_csv(path)


def write_gzip(frame, path):
    path.write_bytes(gzip.compress(frame.write_csv().encode(), 1))


def write_stata(frame, path):
    importlib.import_module("pyreadstat").write_dta(frame.to_pandas(), path)


FORMATS = [
    ("CSV", ".csv", LARGE, lambda frame, path: frame.write_csv(path)),
    ("CSV, decimal commas, Windows-1252", ".csv", LARGE, write_european),
    ("CSV, $1,234.50", ".csv", LARGE, write_formatted),
    ("CSV, gzip", ".csv.gz", LARGE, write_gzip),
    ("Parquet", ".parquet", LARGE, lambda frame, path: frame.write_parquet(path)),
    ("JSON", ".json", MEDIUM, lambda frame, path: frame.write_json(path)),
    ("JSON Lines", ".jsonl", MEDIUM, lambda frame, path: frame.write_ndjson(path)),
    ("Excel", ".xlsx", MEDIUM, lambda frame, path: frame.write_excel(path)),
    ("Stata", ".dta", MEDIUM, write_stata),
]
FRAMES = {
    "pandas": lambda frame: frame.to_pandas(),
    "Polars": lambda frame: frame,
    "lists": lambda frame: frame.to_dict(as_series=False),
}


def prepare_file(suffix, write, rows):
    path = Path(SCRATCH.name) / f"{rows}{suffix}"
    write(make_frame(rows), path)
    return partial(collect, path)


def prepare_frame(convert, rows):
    return partial(collect, convert(make_frame(rows)))


RACES = []
FEATURES = [
    *(
        Feature(f"read {name}", sizes, partial(prepare_file, suffix, write))
        for name, suffix, sizes, write in FORMATS
    ),
    *(
        Feature(f"take columns from {name}", LARGE, partial(prepare_frame, convert))
        for name, convert in FRAMES.items()
    ),
]

if __name__ == "__main__":
    main(RACES, FEATURES)
