"""The likelihood of τ² with many categories, whose coefficients are solved away.

Their block of X'WX is diagonal, so its Schur complement is the Gram matrix of the other
columns about each category's weighted mean. Only the few values of τ² that the
posterior rests on then need all the coefficients.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from shrinkset.arrays import Floats, Ints
from shrinkset.numerics.coded import Coded, gram
from shrinkset.shrinkage.classical.normal.data import Data
from shrinkset.shrinkage.classical.normal.marginal import Series, Sums, plain_sums

if TYPE_CHECKING:
    from scipy import sparse


@dataclass(frozen=True, eq=False)
class AbsorbedSums(Sums):
    """Of one table. `z` holds only what the categories leave of the other columns."""

    by_category: sparse.csr_array
    """Takes a weight for each row of the sums to each category's Σ w (1, z)."""
    columns: Coded
    """All of x, and then y."""
    row: Ints
    """Of each unit; −1 if it has no data."""

    @property
    def p(self) -> int:
        return self.columns.shape[0] - 1

    def gram(self, weight: Floats) -> Floats:
        each = weight.reshape(-1, weight.shape[-1])
        grams = [gram(self.columns, np.append(w, 0)[self.row]) for w in each]
        return np.reshape(grams, (*weight.shape[:-1], self.p + 1, self.p + 1))

    def series(self, tau2: Floats, terms: int) -> Series:
        weights = self.powers(tau2, terms)
        sums = self.by_category @ weights.reshape(-1, weights.shape[-1]).T
        sums = sums.T.reshape(*weights.shape[:-1], -1, self.columns.levels)
        a, b = sums[..., 0, :], sums[..., 1:, :]
        within = super().gram(weights)
        means: list[Floats] = []
        for k in range(terms):
            # The series of b / a, and then that of b b' / a.
            known = sum(a[k - j][..., None, :] * means[j] for j in range(k))
            means.append((b[k] - known) / a[0][..., None, :])
            within[k] -= sum(means[j] @ b[k - j].mT for j in range(k + 1))
        logs = [np.log(a[0]), *(a[1:] / a[0])]
        if terms > 2:
            logs[2] -= logs[1] ** 2 / 2
        return Series(within, self.total(weights), np.sum(logs, axis=-1))


def summarise(data: Data) -> Sums:
    if not isinstance(x := data.x, Coded) or len(data.y) > 1:
        return plain_sums(data)[0]
    from scipy import sparse

    seen = np.isfinite(data.variance[0])
    rest = np.where(seen, x.rest, 0)
    rest -= seen * (x.totals(rest) / x.totals(1.0 * seen))[:, x.code]
    # Those that the categories already hold are left out, as they are from x.
    spanning = np.linalg.eigh(rest @ rest.T)[1][:, len(rest) + x.levels - data.p :]
    rest = spanning.T @ rest
    sums, row = plain_sums(replace(data, x=rest[None]))
    if row is None:
        row = np.where(seen, np.arange(len(seen)), -1)
    values = np.vstack([seen, rest, data.y])[:, seen]
    place = x.levels * np.arange(len(values))[:, None] + x.code[seen]
    by_category = sparse.csr_array(
        (values.ravel(), (place.ravel(), np.tile(row[seen], len(values)))),
        shape=(len(values) * x.levels, sums.count.shape[1]),
    )
    columns = x.above(data.y)
    return AbsorbedSums(sums.variance, sums.count, sums.z, by_category, columns, row)
