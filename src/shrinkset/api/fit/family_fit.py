"""What `result[name]` gives."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from shrinkset.selection.fitting.fits import Fits


@dataclass(frozen=True, eq=False)
class FamilyFit:
    """One family's fit, as `result[name]`."""

    name: str
    params: dict[str, float]
    """At a limit, `df`, `size`, or Lomax's `shape` and `scale` are infinite."""
    loglik: float
    """Summed over the observations."""
    penalty: float
    score: float
    """(loglik - penalty) / n: the estimated mean log-density of new data."""
    admissible: bool
    misspecification: float
    """Kullback-Leibler risk from the family's form, above that of the closest rival."""
    estimation: float
    """Kullback-Leibler risk from estimating the parameters: tr(J⁻¹I) / 2n."""
    limit: str | None
    """The simpler family that this one turned into, if it did."""
    note: str
    _fits: Fits = field(repr=False)

    @property
    def distribution(self) -> Any:
        """A frozen SciPy distribution, as it would be without truncation."""
        return self._fits.distribution()
