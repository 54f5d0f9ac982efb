"""Coverage under the normal model: of every unit, and of every interval.

python benchmarks/normal_coverage.py units|intervals
"""

import sys
from itertools import product

import numpy as np
from scipy.special import ndtr, ndtri

import shrinkset as ss
from shrinkset.api.shrink.methods import choose_method
from shrinkset.shrinkage.engines.normal.data import Data
from shrinkset.shrinkage.engines.normal.fit import NormalFit
from shrinkset.shrinkage.engines.normal.simulate import simulate
from shrinkset.shrinkage.intervals.table import OF_ESTIMATES, normal_units

TAU2 = (1e-4, 0.03, 0.3, 3, 100)
TABLES = {6: 10_000, 10: 10_000, 30: 4_000, 100: 2_000, 1_000: 1_000}


def unit_coverage(se, p, tau2, tables, rng):
    """Each unit's coverage and its standard error.

    Given the data, the true value is normal, so its chance of lying inside the
    interval is known and need not be drawn.
    """
    x = np.vstack([np.ones(len(se)), rng.normal(size=(p - 1, len(se)))])
    design = Data(0 * se[None], se[None] ** 2, x[None], np.ones(1), np.zeros((1, p)))
    method, kept = choose_method(None, "calibrated", 0.95, 0), tau2 / (tau2 + se**2)
    chances = []
    for _, data in simulate(design, design.y, tau2, tables, rng):
        units = normal_units(NormalFit(data, method), data)
        below = ndtr(([units.lower, units.upper] - kept * data.y) / (se * kept**0.5))
        chances.append(below[1] - below[0])
    chances = np.concatenate(chances)
    return chances.mean(axis=0), chances.std(axis=0) / np.sqrt(tables)


def units():
    print("| m | Standard errors | Lowest unit | Its standard error | Met |")
    print("|---|---|---|---|---|")
    rng, met = np.random.default_rng(2), []
    # A 1% chance of a false alarm, over all units of all cells.
    allowed = -ndtri(0.01 / (4 * len(TAU2) * sum(TABLES)))
    for m, ratio in product(TABLES, (1, 100)):
        se = np.geomspace(ratio**-0.5, ratio**0.5, m)
        cells = [unit_coverage(se, p, t, TABLES[m], rng) for p in (1, 3) for t in TAU2]
        covered, error = np.hstack(cells)
        met.append((covered + allowed * error >= 0.95).all())
        print(
            f"| {m:,} | {'equal' if ratio == 1 else f'1 to {ratio}'} "
            f"| {covered.min():.4f} | {error[covered.argmin()]:.4f} "
            f"| {'yes' if met[-1] else 'NO'} |",
            flush=True,
        )
    return all(met)


def intervals():
    sizes = (10, 30, 1_000)
    heads = [f"Lowest coverage, m = {m:,}" for m in sizes]
    heads += [f"Length at B = {B}" for B in (0.5, 0.975)]
    print(f"| Interval | {' | '.join(heads)} |\n|---|{'---|' * len(heads)}")
    B, lowest, error = [0.025, 0.2, 0.5, 0.65, 0.8, 0.9, 0.975], {}, 0
    for name in OF_ESTIMATES:
        refits = name.startswith(("bootstrap", "carlin"))
        curves = {
            m: ss.coverage(name, m=m, B=B, draws=200, tables=200 if refits else None)
            for m in sizes[: 2 if refits else 3]
        }
        lowest[name] = min(curve.coverage.min() for curve in curves.values())
        error = max(error, *(curve.coverage_se.max() for curve in curves.values()))
        cells = [
            f"{curves[m].coverage.min():.3f}" if m in curves else "" for m in sizes
        ]
        cells += [f"{length:.2f}" for length in curves[30].relative_length[[2, -1]]]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    print(f"\nLargest standard error of a simulated coverage: {error:.3f}")
    return lowest["calibrated"] >= 0.95 - 2e-4


if __name__ == "__main__":
    sys.exit(not {"units": units, "intervals": intervals}[sys.argv[1]]())
