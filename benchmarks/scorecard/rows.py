"""A row of the scorecard, and how one of its cells is run."""

import time
import warnings
import zlib
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

LEVEL = 0.95
FEWEST_DRAWS = 3


class Column(NamedTuple):
    """One figure of a row, gathered from the measures of all its cells."""

    across: Callable
    """Such as `np.min`."""
    measures: str
    """A regular expression for the starts of the measures' names."""
    higher_is_better: bool = False
    enough: float | None = None
    """Beyond this, a move is neither better nor worse."""


class Row(NamedTuple):
    section: str
    name: str
    cells: dict[str, Callable]
    """Each takes a generator, draws one table, and returns its measures by name.

    A measure is a number, or a pair whose means over the draws are to be divided.
    """
    columns: dict[str, Column]
    draws: int
    long_only: bool = False

    def key(self, cell):
        return f"{self.section}: {self.name}: {cell}"

    def draws_at(self, effort):
        return max(round(self.draws * effort), FEWEST_DRAWS) if self.draws > 1 else 1


def covering(across, measures):
    return Column(across, measures, higher_is_better=True, enough=LEVEL)


def geometric_mean(values, axis):
    return np.exp(np.mean(np.log(values), axis))


def grid(trial, *choices, **keywords):
    """A cell for each combination of the choices, which `trial` takes after `rng`."""
    return {
        ", ".join(map(str, chosen)): partial(_call, trial, chosen, keywords)
        for chosen in product(*choices)
    }


def _call(trial, chosen, keywords, rng):
    return trial(rng, *chosen, **keywords)


def run_cell(cell, trial, draws):
    """Each draw's measures, what was raised, and the CPU seconds of a draw and of all.

    The seed is the cell's name and the draw's number, so every run, and every row
    with such a cell, sees the same tables.
    """
    found, failures, seconds = [], [], []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for draw in range(draws):
            rng = np.random.default_rng([zlib.crc32(cell.encode()), draw])
            start = time.process_time()
            try:
                found.append(trial(rng))
            except Exception as error:
                found.append({})
                failures.append([draw, f"{type(error).__name__}: {error}"[:200]])
            seconds.append(time.process_time() - start)
    examples = {name: value for own in found for name, value in own.items()}
    measures = {
        name: [_rounded(own.get(name, np.multiply(value, np.nan))) for own in found]
        for name, value in examples.items()
    }
    times = {"seconds": _rounded(np.median(seconds)), "total": _rounded(sum(seconds))}
    return {"draws": draws, **times, "failures": failures, "by": measures}


def _rounded(value):
    """To the digits that the record keeps."""
    if np.ndim(value):
        return [_rounded(part) for part in value]
    return int(value) if float(value).is_integer() else float(f"{value:.4g}")
