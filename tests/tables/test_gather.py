import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import shrinkset as ss
from shrinkset import InputError
from shrinkset.tables.columns import Column, Labels
from shrinkset.tables.frames import to_frame
from shrinkset.tables.gather import gather

COLUMNS = {
    "Estimate": [1.5, None, 3.0, 4.0],
    "n": [1, 2, None, 4],
    "region": ["b", "a", None, "b"],
    "code": [10, 2, 2, 10],
}
TABLES = [dict, pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table]
Y = [1.0, 2.0, 3.0]


def spelled(labels):
    return [labels.levels[code] if code >= 0 else None for code in labels.codes]


@pytest.mark.parametrize(
    "values",
    [
        [1, None, 0],
        (1.0, float("nan"), 0.0),
        [True, pd.NA, False],
        [Decimal(1), Decimal("NaN"), Decimal(0)],
        ["1", "", " 0 "],
        np.array([[1], [np.nan], [0]], dtype=np.float32),
        np.ma.array([1, 99, 0], mask=[0, 1, 0]),
        np.ma.array([1.0, 99, 0], mask=[0, 1, 0]),
        {"a": 1, "b": None, "c": 0}.values(),
        pd.Series([1, None, 0], dtype="Int64"),
        pd.Series([1, None, 0], dtype="Float64"),
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series([1, None, 0], dtype="double[pyarrow]"),
        pd.Series([1, None, 0], dtype="category"),
        pd.array([1, None, 0], dtype="Int64"),
        pd.DataFrame({"y": [1, None, 0]}),
        pl.Series([1, None, 0]),
        pl.Series([True, None, False]),
        pl.Series([Decimal(1), None, Decimal(0)]),
        pa.array([1, None, 0]),
        pa.chunked_array([[1.0], [None, 0.0]]),
    ],
    ids=lambda values: type(values).__name__,
)
def test_every_kind_of_column_gives_the_same_numbers(values):
    inputs = gather(None, {"y": values, "se": 2, "unused": None})
    assert_array_equal(inputs.numbers["y"].values, [1, np.nan, 0])
    assert_array_equal(inputs.numbers["se"].values, [2, 2, 2])
    assert list(inputs.numbers) == ["y", "se"]


@pytest.mark.parametrize("table", TABLES)
def test_every_kind_of_table_gives_the_same_inputs(table):
    inputs = gather(
        table(COLUMNS),
        {"y": "estimate"},
        covariates=["n", "region", "code"],
        categorical="code",
        id="region",
    )
    n, region, code = inputs.covariates
    assert_array_equal(inputs.numbers["y"].values, [1.5, np.nan, 3, 4])
    assert_array_equal(n.values, [1, 2, np.nan, 4])
    assert spelled(region) == list(inputs.rows.ids) == COLUMNS["region"]
    assert list(code.levels) == [2, 10]
    assert spelled(code) == COLUMNS["code"]


def test_the_callers_arrays_are_not_shared():
    y = np.ones(3)
    inputs = gather(None, {"y": y}, covariates=y, id=y)
    for array in inputs.numbers["y"].values, inputs.covariates[0].values:
        assert not np.shares_memory(array, y)
    assert not np.shares_memory(inputs.rows.ids, y)


@pytest.mark.parametrize(
    "covariates",
    [
        np.array([[1, 4], [2, 5], [3, 7]]),
        [[1, 4], [2, 5], [3, 7]],
        [np.array([1, 2, 3]), [4, 5, 7]],
        {"a": [1, 2, 3], "b": [4, 5, 7]},
        pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 7]}),
        pl.DataFrame({"a": [1, 2, 3], "b": [4, 5, 7]}),
        ["a", "b"],
        ("a", [4, 5, 7]),
        pd.Index(["a", "b"]),
    ],
)
def test_forms_of_covariates(covariates):
    data = {"a": [1, 2, 3], "b": [4, 5, 7]}
    a, b = gather(data, {"y": Y}, covariates=covariates, categorical=[1]).covariates
    assert_array_equal(a.values, [1, 2, 3])
    assert spelled(b) == [4, 5, 7]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["a", "b", "c"], Labels),
        (["01", "02", "01"], Labels),
        (pd.Series([1, 2, 1], dtype="category"), Labels),
        (pd.Categorical([1, 2, 1]), Labels),
        (pl.Series(["a", "b", "a"], dtype=pl.Categorical), Labels),
        (pa.array([1, 2, 1]).dictionary_encode(), Labels),
        ([1, 2, None], Column),
        (["1.5", "2.5", "1.5"], Column),
        ([True, False, True], Column),
    ],
)
def test_a_covariates_type_decides_its_kind(values, kind):
    (covariate,) = gather(None, {"y": Y}, covariates=values).covariates
    assert isinstance(covariate, kind)


def test_declared_order_of_categories_is_kept():
    order = ["low", "unused", "high"]
    values = ["high", "low", None]
    for series in (
        pd.Series(pd.Categorical(values, order)),
        pl.Series(values, dtype=pl.Enum(order)),
    ):
        (labels,) = gather(None, {"y": Y}, covariates=series).covariates
        assert list(labels.levels) == ["low", "high"]
        assert spelled(labels) == values


def test_a_categorical_name_is_a_covariate():
    (code,) = gather(COLUMNS, {"y": "n"}, categorical=["code"]).covariates
    assert spelled(code) == COLUMNS["code"]


def test_labels_alone_give_the_number_of_rows():
    assert gather(COLUMNS, {}, labels={"g": "region"}).rows.count == 4
    assert gather(None, {}, labels={"g": ["a", "b"]}).rows.count == 2
    assert gather(None, {}, covariates=np.ones((3, 2))).rows.count == 3


def test_long_codes_stay_apart_when_one_is_missing():
    codes = [2**60, None, 2**60 + 1]
    for values in codes, pl.Series(codes), pd.Series(codes, dtype="Int64"):
        by = gather(None, {"y": Y}, labels={"by": values}).labels["by"]
        assert spelled(by) == codes


def test_several_columns_of_groups():
    by = gather(COLUMNS, {"y": "n"}, labels={"by": ["region", "code"]}).labels["by"]
    assert spelled(by) == ["b / 10", "a / 2", "(missing) / 2", "b / 10"]
    assert [(name, list(part)) for name, part in by.parts] == [
        ("region", ["a", "b", None]),
        ("code", [2, 10, 2]),
    ]


@pytest.mark.parametrize(
    ("data", "numbers", "keywords", "message"),
    [
        (None, {"y": "a"}, {}, "data="),
        (None, {"y": Y}, {"covariates": ["a", "b"]}, "data="),
        (COLUMNS, {"y": "estimat"}, {}, "Did you mean 'Estimate'"),
        (COLUMNS, {"y": "n"}, {"covariates": ["regoin"]}, "Did you mean 'region'"),
        (None, {"y": Y, "se": [1, 2]}, {}, "se has 2 values.* 3 rows"),
        (None, {"y": Y, "se": [1]}, {}, "se has 1 value"),
        (None, {"y": Y}, {"covariates": np.ones((2, 3))}, r"shape \(2, 3\)"),
        (None, {"y": Y}, {"covariates": Y, "categorical": 1}, "counted from 0"),
        (None, {"y": Y}, {"covariates": [1, 2, "x"]}, "row 3: 'x' is not a number"),
        (None, {"y": [1, "a", 2]}, {"id": list("pqr")}, r"row 2 \(q\): 'a' is not"),
        (None, {"y": np.ones((3, 2))}, {}, "one column"),
        (None, {"y": [[1], [1, 2]]}, {}, "unequal length"),
        (None, {"y": []}, {}, "empty"),
        (None, {"y": {1, 2}}, {}, "no rows"),
        (None, {"y": np.array([1j])}, {}, "plain numbers"),
        (None, {"y": pd.Series(pd.date_range("2020", periods=2))}, {}, "plain numbers"),
        (3, {"y": "a"}, {}, "Give a pandas"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {"y": "a"}, {}, "same name"),
        (None, {"y": pd.Series(Y), "se": pd.Series(Y)[::-1]}, {}, "different order"),
        (None, {"y": np.broadcast_to(1.0, 10**9)}, {}, "50,000,000 rows"),
        (
            None,
            {"y": np.ones(1_000_001)},
            {"labels": {"by": np.arange(1_000_001)}},
            "1,000,000 groups",
        ),
    ],
)
def test_bad_input_names_its_cause(data, numbers, keywords, message):
    with pytest.raises(InputError, match=message):
        gather(data, numbers, **keywords)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
def test_results_come_back_in_the_callers_kind_of_table(table):
    data = table(COLUMNS)
    columns = {"a": np.arange(2.0), "b": np.array(["x", None], dtype=object)}
    frame = to_frame(columns, gather(data, {"y": "n"}).backend)
    assert type(frame) is type(data)
    assert spelled(gather(frame, {"y": "a"}, labels={"b": "b"}).labels["b"]) == [
        "x",
        None,
    ]


def test_a_pandas_index_is_kept():
    y = pd.Series(Y, index=list("cab"))
    backend = pickle.loads(pickle.dumps(gather(None, {"y": y}).backend))
    frame = to_frame({"y": np.array(Y)}, backend, per_row=True)
    assert list(frame.index) == list("cab")


def test_arrays_need_no_frame_library():
    code = (
        "import sys; from shrinkset.tables.gather import gather;"
        "gather({'a': ['p', 'q']}, {'y': [1, None]}, covariates='a');"
        "sys.exit(bool({'narwhals', 'duckdb', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("categories", [1_001, 1_200])
def test_one_limit_on_coefficients(categories):
    with pytest.raises(InputError, match="limits are 1,000 coefficients"):
        ss.shrink(
            np.ones(3000), 1, covariates=np.arange(3000) % categories, categorical=0
        )


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize(
    "labels",
    [
        pd.array([2**53 + 1, 2**53 + 3, None], dtype="Int64"),
        pd.array([2**63 + 1, 1, None], dtype="UInt64"),
        pd.date_range("2020-01-01", periods=3, freq="MS", tz="Europe/Paris").array,
    ],
)
def test_labels_of_groups_come_back_as_given(convert, labels):
    frame = pd.DataFrame({"y": np.arange(18.0), "g": labels.repeat(6)})
    result = ss.shrink("y", 1, by="g", data=convert(frame), prior="normal")
    assert labels[0] in list(result)
    assert pa.table(result.table())["g"].to_pylist() == pa.array(frame.g).to_pylist()


@pytest.mark.parametrize(
    ("marks", "value"),
    [
        (["F", "c", None, "f"], "F"),
        ([2, 1, np.nan, 2.0], 2),
        ([1, 0, None, 3], [1, 3]),
        (["yes", "No", "NA", "TRUE"], None),
        ([False, True, None, False], 0),
    ],
)
def test_marks_of_events(marks, value):
    inputs = gather(None, {"x": [1, 2, 3, 4], "event": marks}, marks={"event": value})
    assert_array_equal(inputs.numbers["event"].values, [1, 0, np.nan, 1])
    with pytest.raises(InputError, match="event_value"):
        gather(None, {"x": [1, 2, 3, 4], "event": marks}, marks={"event": "dead"})
