"""Who borders whom, from pairs, a matrix or libpysal's weights."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from shrinkset.arrays import Ints
from shrinkset.errors import InputError
from shrinkset.numerics.sparse import Matrix
from shrinkset.options import suggest
from shrinkset.tables import convert, frames
from shrinkset.tables.columns import Labels, Rows, quote

WEIGHT_COLUMNS = ("weight", "weights")


def read_neighbours(given: Any, areas: Labels, named: bool) -> Matrix:
    """A symmetric matrix of ones, with a row for each of the areas' levels."""
    count = len(areas.levels)
    if hasattr(given, "sparse") and not frames.is_frame(given):
        ids = list(getattr(given, "id_order", None) or given.unique_ids)
        if (named and ids != list(range(count))) or _are_names(ids, areas):
            place = _find(ids, areas)
            first, second = (place[own] for own in given.sparse.nonzero())
        else:
            first, second = _from_matrix(given.sparse, areas)
    elif sparse.issparse(given) or _is_square(given):
        first, second = _from_matrix(given, areas)
    elif named:
        first, second = (_find(names, areas) for names in _pairs(given, areas))
    else:
        raise InputError(
            "neighbours holds names, but the units have none. Give id or unit, or give "
            "a matrix with one row and one column for each unit."
        )
    linked = (first != second) & (first >= 0) & (second >= 0)
    places = (
        np.append(first[linked], second[linked]),
        np.append(second[linked], first[linked]),
    )
    graph = sparse.csr_array((np.ones(len(places[0])), places), shape=(count, count))
    graph.data[:] = 1
    return graph


def _are_names(ids: Sequence[Any], areas: Labels) -> bool:
    return set(map(_spelling, ids)) == set(map(_spelling, areas.levels))


def _is_square(given: Any) -> bool:
    """Two rows of two are taken for pairs, since two areas are too few to fit."""
    if not isinstance(given, np.ndarray | list) or len(given) <= 2:
        return False
    return all(np.shape(row) == (len(given),) for row in given)


def _from_matrix(matrix: Any, areas: Labels) -> tuple[Ints, Ints]:
    count = len(areas.levels)
    if np.shape(matrix) != (count, count):
        raise InputError(
            f"neighbours has shape {np.shape(matrix)}, but there are {count:,} areas. "
            "Give one row and one column for each, in order of first appearance."
        )
    try:
        entries = sparse.coo_array(matrix, dtype=float)
        valid = bool((entries.data >= 0).all())
    except (TypeError, ValueError):
        valid = False
    if not valid:
        raise InputError(
            "neighbours has a negative or missing entry, or text. Give a positive "
            "number for areas that border each other, and otherwise 0."
        )
    appearing = np.argsort(np.unique(areas.codes, return_index=True)[1])
    first, second = entries.nonzero()
    return appearing[first], appearing[second]


def _pairs(given: Any, areas: Labels) -> list[Any]:
    if isinstance(given, str | os.PathLike):
        from shrinkset.tables.read import read_table

        given = read_table(given)
    if hasattr(type(given), "with_notes"):
        given = {name: given.texts(name) for name in given.names}
    elif frames.is_frame(given):
        given = frames.frame_columns(given)
    elif isinstance(given, Mapping):
        known = set(map(_spelling, areas.levels))
        if len(given) > 3 or all(_spelling(key) in known for key in given):
            given = [(area, other) for area in given for other in (area, *given[area])]
    if isinstance(given, Mapping):
        names = [name for name in given if str(name).lower() not in WEIGHT_COLUMNS]
        if len(names) == 2 and len(given[names[0]]) == len(given[names[1]]):
            return [given[name] for name in names]
    elif np.iterable(given):
        cells = np.array(list(given), dtype=object)
        if cells.shape[1:] == (2,):
            return list(cells.T)
    raise InputError(
        "neighbours must be a table of two columns, with a pair of areas in each row; "
        "a dict from each area to its neighbours; a square matrix; or libpysal weights."
    )


def _find(names: Any, areas: Labels) -> Ints:
    """The level of each name, or -1 for an empty cell."""
    labels = convert.to_labels(names, "neighbours", Rows(len(names)))
    level = {_spelling(name): j for j, name in enumerate(areas.levels)}
    level = {_unpadded(name): j for name, j in level.items()} | level
    spelt = [_spelling(name) for name in labels.levels]
    found = [level.get(name, level.get(_unpadded(name), -1)) for name in spelt]
    if strays := [name for name, j in zip(spelt, found, strict=True) if j < 0 and name]:
        more = f" (and {len(strays) - 1:,} more)" * (len(strays) > 1)
        raise InputError(
            f"neighbours names {quote(strays[0])}{more}, which matches no unit in "
            f"column {areas.name!r}.{suggest(strays[0], list(level))} Correct it, or "
            "add a row with empty values for an area that has no data."
        )
    return np.append(found, -1).astype(np.intp)[labels.codes]


def _unpadded(name: str) -> str:
    """A code such as 01001 loses its zero when only one table holds it as a number."""
    return name.lstrip("0") or "0" if name.isdigit() else name


def _spelling(name: object) -> str:
    if isinstance(name, float | np.floating) and float(name).is_integer():
        return str(int(name))
    return str(name).strip()
