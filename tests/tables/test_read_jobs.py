"""Each job gives the same numbers, whatever holds its data."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import shrinkset as ss

RNG = np.random.default_rng(3)
COLUMNS = {
    "y": [None, *RNG.gamma(3, 2, 29).tolist()],
    "se": RNG.uniform(0.5, 2, 30).tolist(),
    "x": RNG.normal(size=30).tolist(),
    "region": list("abc") * 10,
    "k": RNG.integers(0, 20, 30).tolist(),
    "n": RNG.integers(20, 90, 30).tolist(),
}
SERIES = {
    "NumPy": lambda values: np.array([np.nan if v is None else v for v in values]),
    "pandas": pd.Series,
    "pandas, nullable": lambda values: pd.Series(values).convert_dtypes(),
    "Polars": pl.Series,
    "Arrow": pa.array,
}
TABLES = {"pandas": pd.DataFrame, "Polars": pl.DataFrame, "Arrow": pa.table}
FILES = {"a.csv": "write_csv", "a.parquet": "write_parquet", "a.json": "write_json"}


def answers(column, **data):
    covariates = [column("x"), column("region")]
    results = [
        ss.shrink(column("y"), column("se"), covariates=covariates, **data),
        ss.shrink_proportions(column("k"), column("n"), covariates=covariates, **data),
        ss.shrink_rates(column("k"), column("se"), **data),
    ]
    fit = ss.fit(column("y"), families=["normal", "gamma"], **data)
    parts = [part for r in results for part in (r.estimate, r.lower, r.upper)]
    return np.concatenate([*parts, [fit["normal"].score, fit["gamma"].score]])


@pytest.fixture(scope="module")
def from_lists():
    numbers = answers(COLUMNS.get)
    assert np.isfinite(numbers).all()
    return numbers


@pytest.mark.parametrize("name", SERIES)
def test_series(from_lists, name):
    assert_array_equal(answers(lambda c: SERIES[name](COLUMNS[c])), from_lists)


@pytest.mark.parametrize("name", TABLES)
def test_tables(from_lists, name):
    assert_array_equal(answers(str, data=TABLES[name](COLUMNS)), from_lists)


@pytest.mark.parametrize("name", FILES)
def test_files(from_lists, tmp_path, name):
    getattr(pl.DataFrame(COLUMNS), FILES[name])(tmp_path / name)
    assert_array_equal(answers(str, data=tmp_path / name), from_lists)
