"""How much sums over the rows would vary from sample to sample."""

from collections.abc import Iterable

import numpy as np

from shrinkset.arrays import Floats, Ints
from shrinkset.numerics.batches import blocks


def covariance_of_sums(
    terms: Floats,
    weights: Floats | None = None,
    block_length: int | None = None,
    *,
    baseline: int | None = None,
    clusters: Ints | None = None,
) -> Floats:
    """The (k, k) covariance of the sums of `terms`, which is (k, rows).

    With `baseline`, that row of `terms` is first taken from all the others, so that
    what they share costs no digits. With `block_length` it is the covariance under
    the circular block bootstrap, which needs no draws. With `clusters`, codes from 0,
    it is the jackknife's over them, scaled to divide by their number as rows do.
    """
    k, rows = terms.shape
    mean = terms.mean(axis=1) if weights is None else terms @ weights / weights.sum()
    if clusters is not None:
        sizes = np.bincount(clusters, weights)
        centred = (row - middle for row, middle in zip(terms, mean, strict=True))
        weighted = (row if weights is None else row * weights for row in centred)
        sums = np.array([np.bincount(clusters, row) for row in weighted], dtype=float)
        sums *= (1 - 1 / len(sizes)) / (1 - sizes / sizes.sum())
        sums -= 0.0 if baseline is None else sums[baseline].copy()
        return np.asarray(sums @ sums.T)
    total = np.zeros((k, k))
    reach = block_length or 0
    for some in blocks(rows, min(k, 8), least=4 * reach):
        # Blocks of rows that begin in this part run on past its end, and round.
        part = terms[:, some.start : some.stop + reach]
        if (beyond := some.stop + reach - rows) > 0:
            part = np.hstack([part, terms[:, :beyond]])
        part = part - mean[:, None]
        if baseline is not None:
            part -= part[baseline].copy()
        if weights is not None:
            part *= np.sqrt(weights[some])
        if reach:
            running = part.cumsum(axis=1)
            part = running[:, reach:] - running[:, :-reach]
        total += part @ part.T
    return total / (reach or 1)


def row_blocks(rows: int, depth: int, block_length: int | None) -> Iterable[slice]:
    """Rows to work on at a time: all of them, if they depend on their neighbours."""
    # A product of matrices needs a long inner axis, however many rows it has.
    return [slice(None)] if block_length else blocks(rows, min(depth, 8))


def independent_rows(n: float, block_length: int | None) -> float:
    """How many independent rows would give as steady an estimate of a variance."""
    # Overlapping blocks have two thirds of the variance of disjoint ones.
    return n if block_length is None else 1.5 * n / block_length


def independent_clusters(clusters: Ints, weights: Floats | None) -> float:
    """The same for clusters, of which a few large ones can set the variance."""
    sizes = np.bincount(clusters, weights)
    return max(float(sizes.sum() ** 2 / (sizes @ sizes)), 2.0)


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
