"""How much sums over the rows would vary from sample to sample."""

from numbers import Integral

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.errors import InputError

CHUNK = 4_096
FEWEST_BLOCKS = 4


def check_block_length(block_length: object, *, weighted: bool = False) -> int | None:
    """A whole number of rows above 1, or None where rows are independent."""
    if block_length is None:
        return None
    if not isinstance(block_length, Integral) or int(block_length) < 1:
        raise InputError(
            f"block_length is {block_length!r}, but must be a whole number from 1 up: "
            "how many neighbouring rows depend on each other."
        )
    if int(block_length) == 1:
        return None
    if weighted:
        raise InputError(
            "block_length needs rows in their order in time, which frequency weights "
            "do not record. Give one row for each observation, or leave one out."
        )
    return int(block_length)


def check_blocks(block_length: int | None, n: float) -> None:
    """Refuse blocks so long that their spread cannot be estimated."""
    if block_length and n < FEWEST_BLOCKS * block_length:
        raise InputError(
            f"block_length is {block_length:,}, but there are only {n:,.0f} rows. "
            f"It can be at most 1/{FEWEST_BLOCKS} of them."
        )


def covariance_of_sums(
    terms: Floats,
    weights: Floats | None = None,
    block_length: int | None = None,
    *,
    baseline: int | None = None,
) -> Floats:
    """The (k, k) covariance of the sums of `terms`, which is (k, rows).

    With `baseline`, that row of `terms` is first taken from all the others, so that
    what they share costs no digits. With `block_length` it is the covariance under
    the circular block bootstrap, which needs no draws.
    """
    k, rows = terms.shape
    mean = terms.mean(axis=1) if weights is None else terms @ weights / weights.sum()
    chunk = rows if block_length else CHUNK
    total = np.zeros((k, k))
    for start in range(0, rows, chunk):
        part = terms[:, start : start + chunk] - mean[:, None]
        if baseline is not None:
            part -= part[baseline].copy()
        if weights is not None:
            part *= np.sqrt(weights[start : start + chunk])
        if block_length:
            running = np.hstack([part, part[:, :block_length]]).cumsum(axis=1)
            part = (running[:, block_length:] - running[:, :rows]) / block_length**0.5
        total += part @ part.T
    return total


def independent_rows(n: float, block_length: int | None) -> float:
    """How many independent rows would give as steady an estimate of a variance."""
    # Overlapping blocks have two thirds of the variance of disjoint ones.
    return n if block_length is None else 1.5 * n / block_length


def whiten(scores: Floats, information: Floats) -> Floats:
    """Row scores (p, rows) in coordinates where `information` is the identity.

    Directions in which it is not positive are left out.
    """
    if not (np.isfinite(information).all() and np.isfinite(scores).all()):
        return scores[:0]
    size = np.sqrt(np.abs(np.diag(information)))
    size = np.where(size > 0, size, 1.0)
    values, vectors = np.linalg.eigh(information / size / size[:, None])
    kept = values > 1e-11
    return np.asarray((vectors[:, kept] / np.sqrt(values[kept])).T / size @ scores)
