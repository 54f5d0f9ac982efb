"""Coverage, error and score of the defaults on samples from real populations.

    python benchmarks/real_coverage.py [part of a row's name] [--further] [--cells]

`populations.py` has the protocol. A row misses if a figure is on the wrong side of its
limit by more than two simulation errors, and the command then exits with status 1.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import populations as real

import shrinkset as ss


def limits(result):
    return result.estimate, result.lower, result.upper


def from_rows(table):
    return limits(ss.shrink_means(table.values, unit=table.unit))


def from_summaries(table):
    return limits(ss.shrink_means(table.mean, table.n, sd=table.sd))


def from_errors_and_n(table):
    return limits(ss.shrink(table.mean, table.se, n=table.n))


def shares(table, **keywords):
    return limits(ss.shrink_proportions(table.total, table.n, **keywords))


def rates(table, **keywords):
    return limits(ss.shrink_rates(table.values, unit=table.unit, **keywords))


def from_errors_alone(table):
    """Several errors of zero are refused without n, so they get the least other one."""
    se, zero = table.se, table.se <= 1e-9 * np.abs(table.mean).max()
    return limits(ss.shrink(table.mean, np.where(zero, se[~zero].min(), se)))


class Row(NamedTuple):
    method: Callable
    ranges: dict
    """The least and the most that each of `real.overall`'s figures should be."""
    names: dict = real.MEANS
    further: dict = real.FURTHER_MEANS
    yardstick: Callable = real.mixed_model
    units: int = 200
    tables: int = 20


WITH_N = {
    "lowest coverage": (0.93, 1),
    "mean coverage": (0.945, 0.965),
    "lowest tenth": (0.85, 1),
    "mean tenth": (0.93, 1),
    "worst error": (0, 1.02),
    "score": (0, 0.85),
}
COUNTS = {"lowest coverage": (0.93, 1), "lowest tenth": (0.85, 1)}
ROWS = {
    "mixed model": Row(real.mixed_model, {}),
    "raw rows": Row(from_rows, WITH_N),
    "mean, SD and n": Row(from_summaries, WITH_N),
    "estimate, error and n": Row(from_errors_and_n, WITH_N),
    "estimate and error alone": Row(
        from_errors_alone,
        {
            "lowest coverage": (0.92, 1),
            "mean coverage": (0.945, 1),
            "worst error": (0, 1.05),
            "score": (0, 0.97),
        },
    ),
    "20 units": Row(from_rows, {"lowest coverage": (0.9, 1)}, units=20, tables=50),
    "shares": Row(
        shares,
        COUNTS | {"score": (0, 0.74)},
        real.SHARES,
        real.FURTHER_SHARES,
        partial(shares, interval="direct"),
    ),
    "rates": Row(
        rates, COUNTS, real.RATES, real.FURTHER_RATES, partial(rates, interval="direct")
    ),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("match", nargs="?", default="")
    parser.add_argument("--further", action="store_true", help="other populations")
    parser.add_argument("--cells", action="store_true", help="print every cell")
    parser.add_argument("--tables", type=int, help="for each cell")
    parser.add_argument("--seed", type=int, default=0)
    asked, missed = parser.parse_args(), []
    for name, row in ROWS.items():
        if asked.match not in name:
            continue
        print(name, flush=True)
        figures = real.run(
            row.method,
            row.further if asked.further else row.names,
            row.yardstick,
            asked.cells,
            count=asked.tables or row.tables,
            units=row.units,
            seed=asked.seed,
        )
        for figure, (least, most) in row.ranges.items():
            value, se = figures[figure]
            if not least - 2 * se <= value <= most + 2 * se:
                missed.append(f"{name}: {figure}")
    if missed:
        sys.exit(f"Missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
