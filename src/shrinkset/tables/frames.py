"""The caller's data frames and series, of whichever library, in and out.

Narwhals is imported only once a frame is met.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkset.errors import InputError
from shrinkset.tables.aligned import table_text

BACKENDS = {
    "pandas": "pandas",
    "geopandas": "pandas",
    "polars": "polars",
    "pyarrow": "pyarrow",
}


class Indexed(str):
    """The backend 'pandas', with the caller's row index to put back on results."""

    row_index: Any = None


class PlainTable(dict[str, NDArray[Any]]):
    """Columns as NumPy arrays. `pandas.DataFrame` and `polars.DataFrame` take it."""

    def __repr__(self) -> str:
        return table_text(self)


def backend_of(value: object) -> str | None:
    """The frame library that `value` comes from, if any."""
    return _backend_in(type(value).__module__)


@lru_cache
def _backend_in(module: str) -> str | None:
    return BACKENDS.get(module.partition(".")[0])


def is_frame(value: object) -> bool:
    return hasattr(type(value), "columns")


def common_backend(given: Iterable[tuple[str, Any]]) -> str | None:
    """The library of the first frame or series among the named values.

    Rows are matched by position. pandas would match them by label, so indexes
    with the same labels in another order are refused.
    """
    backend: str | None = None
    first = ""
    for name, value in given:
        library = backend_of(value)
        index = getattr(value, "index", None) if library == "pandas" else None
        if backend is None and index is not None:
            backend, first = Indexed("pandas"), name
            backend.row_index = index
        elif isinstance(backend, Indexed) and index is not None:
            known = backend.row_index
            if not index.equals(known) and _same_labels(index, known):
                raise InputError(
                    f"{first} and {name} have the same index in a different order, "
                    "so their rows do not line up. Align them with reindex()."
                )
        backend = backend or library
    return backend


def _same_labels(index: Any, other: Any) -> bool:
    return len(index) == len(other) and set(index) == set(other)


def frame_columns(data: Any) -> dict[str, Any]:
    """A frame's series, by name."""
    if backend_of(data) == "pandas" and data.ndim == 2 and data.columns.is_unique:
        return {str(name): series for name, series in data.items()}
    import narwhals as nw

    try:
        frame = nw.from_native(data)
    except TypeError:
        raise InputError(
            f"data is a {type(data).__name__}. Give a pandas, Polars or Arrow table, "
            "a dict of columns or the path of a file."
        ) from None
    except nw.exceptions.DuplicateError:
        raise InputError(
            "Two columns of the table have the same name. Rename one of them."
        ) from None
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    return {str(series.name): series.to_native() for series in frame.iter_columns()}


def _series(values: Any) -> Any:
    import narwhals as nw

    if backend_of(values) == "pyarrow" and hasattr(values, "buffers"):
        values = nw.dependencies.get_pyarrow().chunked_array([values])
    series = nw.from_native(values, series_only=True, pass_through=True)
    return series if isinstance(series, nw.Series) else None


def to_array(values: Any) -> NDArray[Any]:
    if isinstance(getattr(values, "dtype", None), np.dtype):
        # Asked directly, pandas is spared NumPy's slow search for array protocols.
        return np.asarray(getattr(values, "to_numpy", lambda: values)())
    series = _series(values)
    if series is None:
        return np.asarray(values)
    zoned = getattr(series.dtype, "time_zone", None)
    if series.dtype.is_float() or not (zoned or series.null_count()):
        return np.asarray(series.to_numpy())
    # As floats, long whole-number codes would lose their last digits; and
    # NumPy's times have no zone.
    return np.fromiter(series.to_list(), dtype=object, count=len(series))


def categories(values: Any) -> list[Any] | None:
    """A categorical series' declared order (empty if it has none), or else None."""
    if not backend_of(values) or isinstance(getattr(values, "dtype", None), np.dtype):
        return None
    declared = getattr(getattr(values, "dtype", None), "categories", None)
    if isinstance(declared, Iterable) and hasattr(declared, "to_list"):
        return list(declared.to_list())
    import narwhals as nw

    series = _series(values)
    return [] if series is not None and series.dtype == nw.Categorical else None


def to_frame(
    columns: Mapping[str, NDArray[Any]], backend: str | None, *, per_row: bool = False
) -> Any:
    """A table of the caller's kind, which shares no memory with the result.

    With `per_row`, its rows are the caller's rows and get their pandas index.
    """
    if backend is None:
        return PlainTable({name: np.array(c) for name, c in columns.items()})
    import narwhals as nw

    library: Any = str(backend)
    frame: Any = nw.from_dict(
        {name: _for_frame(np.asarray(c), library) for name, c in columns.items()},
        backend=library,
    ).to_native()
    if per_row and isinstance(backend, Indexed):
        frame.index = backend.row_index
    return frame


def _for_frame(column: NDArray[Any], library: str) -> Any:
    if column.dtype.kind not in "OUT":
        return column.copy()
    values = column.tolist()
    kinds = set(map(type, values)) - {type(None)}
    if str in kinds and len(kinds) > 1:  # Polars and Arrow need one type.
        return [None if value is None else str(value) for value in values]
    if kinds == {int} and library != "polars":  # Beside None, they would become floats.
        kind = "UInt64" if max(filter(None, values), default=0) >= 2**63 else "Int64"
        module = sys.modules[library]
        return module.array(values, kind if library == "pandas" else kind.lower())
    return values
