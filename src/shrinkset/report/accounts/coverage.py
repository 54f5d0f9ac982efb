"""The plot of `coverage`."""

from dataclasses import replace

from matplotlib.figure import Figure

from shrinkset.api.theory.coverage import Coverage
from shrinkset.report.shrink_plots import coverage_curves


def plot(result: Coverage, kind: str) -> Figure:
    return coverage_curves(replace(result, _single=False), result._level)
