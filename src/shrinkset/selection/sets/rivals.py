"""What the set and the tests need to know about the models that were compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from shrinkset.arrays import Bools, Floats, Ints
from shrinkset.numerics.spread import (
    covariance_of_sums,
    independent_clusters,
    independent_rows,
)


@dataclass(frozen=True, eq=False)
class Rivals:
    """k models of the same rows, and the settings under which they are judged."""

    names: tuple[str, ...]
    loglik: Floats
    """Summed over the rows."""
    penalty: Floats
    parameters: Ints
    fitted: Bools
    """False for a fixed distribution."""
    n: float
    """The number of observations: the sum of the frequency weights."""
    penalty_name: str
    level: float
    seed: int
    block_length: int | None = None
    clusters: Ints | None = None
    """Each row's cluster, counted from 0, where rows of one depend on each other."""
    losses: bool = False
    """Whether `loglik` holds losses with their sign turned, in no natural unit."""

    @property
    def dependent(self) -> bool:
        return bool(self.block_length) or self.clusters is not None

    def covariance(
        self, terms: Floats, weights: Floats | None, baseline: int | None = None
    ) -> Floats:
        """Of the sums of `terms` (k, rows), given how the rows depend on each other."""
        return covariance_of_sums(
            terms, weights, self.block_length, baseline=baseline, clusters=self.clusters
        )

    def independent(self, weights: Floats | None) -> float:
        """How many independent rows would give as steady a covariance."""
        if self.clusters is None:
            return independent_rows(self.n, self.block_length)
        return independent_clusters(self.clusters, weights)


@dataclass(frozen=True)
class Nesting:
    """One model is another with `df` parameters held fixed."""

    smaller: int
    larger: int
    df: int
    boundary: bool = False
    """Whether one of them is held at the edge of its range."""


class RowEvidence(Protocol):
    """What each row says of each rival."""

    @property
    def rivals(self) -> Rivals: ...

    @property
    def row_weights(self) -> Floats | None:
        """How often each row was observed; None if each once."""

    def row_logliks(self, chosen: Sequence[int]) -> Floats:
        """These rivals' log-likelihoods of each row, (rivals, rows)."""

    def influence(self, i: int) -> Floats | None:
        """A rival's row scores (p, rows), scaled so that its total Hessian is -1."""

    def nesting(self, i: int, j: int) -> Nesting | None:
        """How one of two rivals contains the other, if that is known."""
