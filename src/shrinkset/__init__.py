"""Empirical Bayes estimates that cover, and admissible sets of distributions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from shrinkset.errors import InputError, ShrinksetWarning
from shrinkset.progress import watchers
from shrinkset.report.progress_bar import progress_bar

if TYPE_CHECKING:
    from shrinkset.api.compare.function import compare
    from shrinkset.api.fit.function import fit
    from shrinkset.shrinkage.conjugate.api import (
        shrink_means,
        shrink_proportions,
        shrink_rates,
    )
    from shrinkset.shrinkage.coverage import coverage
    from shrinkset.shrinkage.normal.api import shrink
    from shrinkset.shrinkage.risk import risk
    from shrinkset.tables.read import read_table

watchers.append(progress_bar)

# Each job loads on first use, so that the command line starts quickly.
_HOMES = {
    "compare": "api.compare.function",
    "coverage": "shrinkage.coverage",
    "fit": "api.fit.function",
    "read_table": "tables.read",
    "risk": "shrinkage.risk",
    "shrink": "shrinkage.normal.api",
    "shrink_means": "shrinkage.conjugate.api",
    "shrink_proportions": "shrinkage.conjugate.api",
    "shrink_rates": "shrinkage.conjugate.api",
}

__all__ = [
    "InputError",
    "ShrinksetWarning",
    "compare",
    "coverage",
    "fit",
    "read_table",
    "risk",
    "shrink",
    "shrink_means",
    "shrink_proportions",
    "shrink_rates",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'shrinkset' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"shrinkset.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
