"""Format 2: the keys of a saved prior, as docs/saved.md describes them.

Files outlive the code. A field that is renamed must keep its key here, and a new key or
a new meaning needs a new version.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkset.api.covariates import Basis
from shrinkset.api.shrink.observed import Kind
from shrinkset.api.shrink.saved_record import CaseMix, Grouping, PriorRecord
from shrinkset.laws.transformed import LINKS, Bent
from shrinkset.shrinkage.likelihoods.base import RowsVary
from shrinkset.shrinkage.likelihoods.noise import Dispersions, Noise, VarianceCurve
from shrinkset.shrinkage.likelihoods.pooled_errors import PooledErrors
from shrinkset.shrinkage.prior import Axis, Components, FittedPrior
from shrinkset.shrinkage.prior_table import PriorTable


class Entry(NamedTuple):
    """From a value to strict JSON, and back. `read` raises on anything else."""

    write: Callable[[Any], Any]
    read: Callable[[Any], Any]


def _numbers(dimensions: int, kind: type = float) -> Entry:
    """In nested lists. A number that is not finite is written as text."""

    def write(values: Any) -> Any:
        # Adding zero clears the sign of a zero, which other programs may not keep.
        array: NDArray[Any] = np.asarray(np.array(values, kind) + 0)
        cells, odd = array.astype(object), ~np.isfinite(array)
        cells[odd] = array[odd].astype(str)
        return cells.tolist()

    def read(cells: Any) -> Any:
        array: NDArray[Any] = np.array(cells, kind, ndmin=dimensions * (cells == []))
        if array.ndim != dimensions or cells is None:
            raise ValueError
        if not dimensions:
            return array.item()
        return array if cells else array.reshape((0,) * dimensions)

    return Entry(write, read)


def _optional(entry: Entry) -> Entry:
    return Entry(
        lambda value: None if value is None else entry.write(value),
        lambda value: None if value is None else entry.read(value),
    )


def _list(entry: Entry) -> Entry:
    return Entry(
        lambda values: list(map(entry.write, values)),
        lambda values: tuple(map(entry.read, values)),
    )


def _object(build: Callable[..., Any], /, **keys: Entry) -> Entry:
    return Entry(
        lambda value: {
            key: own.write(getattr(value, key)) for key, own in keys.items()
        },
        lambda saved: build(**{key: own.read(saved[key]) for key, own in keys.items()}),
    )


def _basis(**keys: Any) -> Basis:
    """A matrix with no rows does not show its width."""
    basis = Basis(**keys)
    shape = len(basis.null_space), len(basis.terms)
    return replace(basis, null_space=basis.null_space.reshape(shape))


TEXT, FLAG = Entry(str, str), Entry(bool, bool)
NUMBER, VECTOR, MATRIX = map(_numbers, range(3))
INTEGER, INTEGERS = _numbers(0, int), _numbers(1, int)

BENT = _object(Bent, centre=NUMBER, rate=NUMBER, least=NUMBER)
LINK = Entry(
    lambda link: BENT.write(link) if isinstance(link, Bent) else link.name,
    lambda saved: BENT.read(saved) if isinstance(saved, dict) else LINKS[saved],
)
AXIS = _object(
    Axis,
    centre=NUMBER,
    scale=NUMBER,
    low=NUMBER,
    high=NUMBER,
    mean=NUMBER,
    variance=NUMBER,
)
COMPONENTS = _object(
    Components,
    member=INTEGERS,
    chance=VECTOR,
    trust=VECTOR,
    part=INTEGERS,
    kind=INTEGERS,
    weight=VECTOR,
    location=MATRIX,
    location_doubt=MATRIX,
    log_sd=MATRIX,
    offset=VECTOR,
    stretch=VECTOR,
    units=VECTOR,
    least=VECTOR,
)
POOLED = _object(
    PooledErrors, variance=NUMBER, total=NUMBER, widening=NUMBER, wrong_by=NUMBER
)
CURVE = _object(
    VarianceCurve, centre=NUMBER, spread=NUMBER, level=NUMBER, slope=NUMBER, bend=NUMBER
)
DISPERSIONS = _object(
    Dispersions,
    log_scale=NUMBER,
    log_df=NUMBER,
    kurtosis_logit=NUMBER,
    power=NUMBER,
    most_kurtosis=NUMBER,
)
NOISE = _object(
    Noise,
    pooled=NUMBER,
    curve=CURVE,
    lift=NUMBER,
    dispersions=DISPERSIONS,
    log_n=NUMBER,
    df=NUMBER,
    skewness=NUMBER,
    within=NUMBER,
    level=NUMBER,
)
ROWS = _object(
    RowsVary,
    noise=_optional(NOISE),
    dispersion=NUMBER,
    growth=NUMBER,
    usual_rate=NUMBER,
    exact=FLAG,
)
TABLE = _object(
    PriorTable, sizes=VECTOR, levels=VECTOR, doubts=VECTOR, values=_numbers(5)
)
PRIOR = _object(
    FittedPrior,
    link=LINK,
    coefficients=VECTOR,
    covariance=MATRIX,
    components=COMPONENTS,
    variance=NUMBER,
    size=AXIS,
    level=AXIS,
    pooled=_optional(POOLED),
    rows=ROWS,
    table=_optional(TABLE),
    near_end=NUMBER,
)
KIND = _object(
    Kind, name=TEXT, log=FLAG, family=_optional(TEXT), shape=_optional(NUMBER)
)
BASIS = _object(
    _basis,
    terms=_list(TEXT),
    levels=_list(_optional(_list(TEXT))),
    centre=VECTOR,
    spread=VECTOR,
    kept=INTEGERS,
    transform=MATRIX,
    null_space=MATRIX,
)
GROUPING = _object(
    Grouping, role=TEXT, name=TEXT, levels=_list(TEXT), mean=VECTOR, variance=VECTOR
)
CASE_MIX = _object(
    CaseMix,
    mixed=_list(FLAG),
    unit_basis=BASIS,
    slopes=VECTOR,
    shift=VECTOR,
    crossed=_list(GROUPING),
)
RECORD = _object(
    PriorRecord,
    kind=KIND,
    units=INTEGER,
    prior=PRIOR,
    covariates=_list(TEXT),
    basis=BASIS,
    known_mean=_optional(NUMBER),
    bounds=_optional(_list(NUMBER)),
    per=NUMBER,
    name=TEXT,
    coefficients=VECTOR,
    covariance=MATRIX,
    variance=_optional(NUMBER),
    variance_interval=_optional(_list(NUMBER)),
    strength=_optional(NUMBER),
    spiked=NUMBER,
    groupings=_list(GROUPING),
    case_mix=_optional(CASE_MIX),
)
