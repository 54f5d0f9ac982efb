"""Figures from draws, with bootstrap errors, and how they compare with a record's.

A figure is an array: its value, and then its values in resamples of the draws. A run
and a record are resampled alike, so the error of their difference is a paired one.
"""

import re
import zlib

import numpy as np

RESAMPLES = 200
# Some 400 figures are compared, so two errors would raise false alarms in every run.
ERRORS = 3
# Pairing can resolve moves too small to matter. Over 1, this is a share of the figure.
LEAST_MOVE = 0.005
# By the first word of a measure's name. Others are averaged.
STATISTICS = {"width": np.nanmedian, "gap": np.nanmedian, "largest": np.nanmax}


def cell_figures(cell, outcome, draws):
    """The figure of each measure, from the first `draws` draws."""
    rng = np.random.default_rng(zlib.crc32(cell.encode()))
    # Resamples of one fewer have the right variance, however few the draws.
    resamples = rng.integers(draws, size=(RESAMPLES, max(draws - 1, 1)))
    figures = {}
    for name, values in outcome["by"].items():
        values = np.array(values[:draws], float)
        statistic = STATISTICS.get(name.split()[0], np.nanmean)
        if not np.isnan(values).all():
            found = np.r_[statistic(values[None], 1), statistic(values[resamples], 1)]
            figures[name] = found if found.ndim == 1 else found[:, 0] / found[:, 1]
    return figures


def row_figures(row, outcomes, draws):
    """The figure of each column that has a measure in these cells."""
    cells = [cell_figures(cell, own, draws) for cell, own in outcomes.items()]
    figures = {}
    for title, column in row.columns.items():
        parts = [
            # A resample may hold no draw in which a measure exists.
            np.where(np.isnan(figure), figure[0], figure)
            for cell in cells
            for name, figure in cell.items()
            if re.match(column.measures, name)
        ]
        if parts:
            figures[title] = column.across(parts, 0)
    return figures


def error(figure):
    return np.nanstd(figure[1:])


def show(figure, sign=""):
    if abs(figure[0]) >= 100:
        return f"{figure[0]:{sign},.0f}"
    return f"{figure[0]:{sign}.3f} ± {error(figure):.3f}"


def verdict(column, now, before):
    """Whether a figure is "better", "worse", just "moved", or within noise: ""."""
    change = now - before
    noise = np.fmax(ERRORS * error(change), LEAST_MOVE * max(1, min(now[0], before[0])))
    if now[0] == before[0] or abs(change[0]) <= noise:
        return ""
    sign = 1 if column.higher_is_better else -1
    least = min(sign * now[0], sign * before[0])
    if column.enough is not None and least >= sign * column.enough:
        return "moved"
    return "better" if sign * change[0] > 0 else "worse"
