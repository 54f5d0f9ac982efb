"""How the default answer moves when the data move a little.

    python benchmarks/priors_smoothness.py [useless | wild | path]

Moves are in posterior SDs, for the estimate or limit that moves most. The command
exits with status 1 if a figure passes its limit. It takes about two CPU minutes.
"""

import sys

import numpy as np
from priors_coverage import shrink_all, simulate

import shrinkset as ss

KINDS = ("normal", "t3", "sparse", "mean follows se", "spread follows se")


def answers(result):
    return np.array([result.estimate, result.lower, result.upper])


def useless_unit():
    """The most that a further unit moves others, if its error is 100 times theirs."""
    worst, rng = 0.0, np.random.default_rng(0)
    for m in range(10, 201):
        _, (y,), (se,), (x,) = simulate(KINDS[m % 5], m, m % 3 // 2, 1)
        huge = np.median(se) * (100, 1e3, 1e6, 1e12)[m % 4]
        before = ss.shrink(y, se, covariates=x if x.size else None)
        after = ss.shrink(
            np.append(y, rng.normal(0, huge)),
            np.append(se, huge),
            covariates=np.vstack([x, rng.normal(size=1)]) if x.size else None,
        )
        moves = np.abs(answers(after)[:, :m] - answers(before)) / before.sd
        worst = max(worst, moves.max())
    return worst


def wild_value():
    """The highest share, at any size, of tables that are wrongly told of a trend."""
    worst = 0.0
    for m in (10, 15, 20, 30, 45, 70):
        _, y, se, x = simulate("normal", m, 0, 120)
        y[:, 0] = np.resize([12, -30, 100, 999_999], len(y))
        results = shrink_all(y, se, x).values()
        told = [any("standard errors" in note for note in r.notes) for r in results]
        worst = max(worst, np.mean(told))
    return worst


def jump(effects, m):
    """As one value runs from 0 to 6, the step that is left after zooming in on it."""
    _, y, se, x = simulate(effects, m, 0, 1)
    unit, ends = se.argmin(), (0, 6)
    for count in (25, 7, 7, 7):
        tables = np.repeat(y, count, axis=0)
        tables[:, unit] = path = np.linspace(*ends, count)
        found = shrink_all(tables, se.repeat(count, 0), x.repeat(count, 0))
        steps = np.diff(answers(found).reshape(3, count, m), axis=1)
        steps = np.delete(np.abs(steps) / found.sd.reshape(count, m)[1:], unit, axis=2)
        steepest = steps.max(axis=(0, 2)).argmax()
        ends = path[steepest : steepest + 2]
    return steps.max()


def path_of_one_value():
    sizes = 20, 50, 110, 200
    return max(jump(effects, m) for effects in (*KINDS, "two-humped") for m in sizes)


FIGURES = {
    "useless": (useless_unit, 0.05),
    "wild": (wild_value, 0.15),
    "path": (path_of_one_value, 0.1),
}

if __name__ == "__main__":
    missed = False
    for name in sys.argv[1:] or FIGURES:
        measure, limit = FIGURES[name]
        print(f"{name}: {(value := measure()):.3f} (limit {limit})", flush=True)
        missed |= value > limit
    raise SystemExit(int(missed))
