"""Coverage, error and false discoveries of the default prior, by simulation.

    python benchmarks/priors_coverage.py [--effects A,B] [--units 200,2000] [--effort 1]

Prints a Markdown table, and exits with status 1 if a figure misses its target by
more than 2.5 simulation standard errors (about 400 figures are checked).
A full run takes about ten CPU minutes. Effects that depend on precision are
shrunk both by default and with `df=inf`.
"""

import argparse
import time
import zlib

import numpy as np

import shrinkset as ss

TABLES = {20: 1000, 50: 300, 200: 100, 2000: 20, 20000: 4}
ALLOWANCE = 2.5
FDR = 0.05


def sparse(width):
    def draw(rng, se):
        return rng.normal(size=se.shape) * np.where(
            rng.random(se.shape) < 0.1, 3, width
        )

    return draw


# Standard errors are log-uniform from 0.5 to 2 (if wide, from 0.2 to 5).
SHAPES = {
    "normal": lambda rng, se: rng.normal(size=se.shape),
    "normal, sd 0.4": lambda rng, se: 0.4 * rng.normal(size=se.shape),
    "t3": lambda rng, se: rng.standard_t(3, se.shape) / np.sqrt(3),
    "sparse": sparse(0),
    "nearly sparse 0.1": sparse(0.1),
    "nearly sparse 0.3": sparse(0.3),
    "skewed": lambda rng, se: rng.exponential(size=se.shape) - 1,
    "two-humped": lambda rng, se: rng.normal(rng.choice([-1.5, 1.5], se.shape), 0.5),
}
DEPENDENT = {
    "mean follows se": lambda rng, se: rng.normal(1.5 * (se - 1), 0.7),
    "spread follows se": lambda rng, se: rng.normal(0, se),
    "spread follows se / 2": lambda rng, se: rng.normal(0, se / 2),
}
WIDE = "wide errors, spread se / 2"
DEPENDENT[WIDE] = DEPENDENT["spread follows se / 2"]
EFFECTS = SHAPES | DEPENDENT
# The most squared error, over the normal prior's, from 200 units: 5% above release 0.1.
MOST_ERROR = {
    "t3": 0.96,
    "sparse": 0.60,
    "nearly sparse 0.1": 0.62,
    "nearly sparse 0.3": 0.70,
    "skewed": 0.96,
    "two-humped": 0.95,
    "mean follows se": 0.63,
    "spread follows se": 0.93,
    "spread follows se / 2": 1.04,
}


def simulate(effects, m, covariates, tables, draw=None):
    """True values, and the columns of `tables` tables of m units."""
    rng = np.random.default_rng([zlib.crc32(effects.encode()), m, covariates])
    most = np.log(5 if effects == WIDE else 2)
    se = np.exp(rng.uniform(-most, most, (tables, m)))
    truth = (draw or EFFECTS[effects])(rng, se)
    x = rng.normal(size=(tables, m, covariates))
    truth += x @ np.array([1.0, -0.5, 0.0])[:covariates]
    return truth, truth + se * rng.normal(size=se.shape), se, x


def shrink_all(y, se, x, **options):
    """One result for each table, fitted in batches."""
    tables, m, p = x.shape
    groups = ss.shrink(
        y.ravel(),
        se.ravel(),
        covariates=x.reshape(-1, p) if p else None,
        by=np.repeat(np.arange(tables), m),
        n_jobs=1,
        **options,
    )
    assert not groups.failed, groups.failed
    return groups


def mean_and_error(values):
    """Of one value for each table."""
    return values.mean(), values.std(ddof=1) / np.sqrt(len(values))


def ratio_and_error(ours, theirs):
    ratio = ours.mean() / theirs.mean()
    return ratio, mean_and_error(ours - ratio * theirs)[1] / theirs.mean()


def false_share(groups, truth, tables):
    """The share of false discoveries above zero in each table, and their number."""
    results = list(groups.values())[:tables]
    chosen = np.array([r.discoveries(0, fdr=FDR).selected for r in results])
    found = chosen.sum(axis=1)
    return (chosen & (truth[:tables] <= 0)).sum(axis=1) / np.maximum(found, 1), found


def measure(effects, m, covariates, tables, draw=None, fdr=True, **options):
    """Each figure of one cell, with its simulation standard error."""
    truth, y, se, x = simulate(effects, m, covariates, tables, draw)

    def losses(groups):
        estimate, lower, upper = (
            getattr(groups, name).reshape(y.shape)
            for name in ("estimate", "lower", "upper")
        )
        assert (lower < upper).all(), "an interval has no width"
        covered = (lower <= truth) & (truth <= upper)
        return covered, ((estimate - truth) ** 2).mean(1), (upper - lower).mean(1)

    def among(covered, key, part):
        ordered = np.take_along_axis(covered, key.argsort(axis=1), axis=1)[:, part]
        mean, error = mean_and_error(ordered.mean(axis=1))
        # A few tables can agree by chance, so never claim less than binomial error.
        return mean, max(error, np.sqrt(mean * (1 - mean) / ordered.size))

    groups = shrink_all(y, se, x, **options)
    covered, error, length = losses(groups)
    normal = losses(shrink_all(y, se, x, prior="normal"))
    tail, third = m // 20, m // 3
    low, high = slice(tail), slice(-tail, None)
    thirds = slice(third), slice(third, -third), slice(-third, None)
    figures = {
        "all": among(covered, y, slice(None)),
        "lowest": among(covered, y, low),
        "highest": among(covered, y, high),
        "worst third": min(among(covered, se, part) for part in thirds),
        "normal: worse tail": min(among(normal[0], y, part) for part in (low, high)),
        "normal: worst third": min(among(normal[0], se, part) for part in thirds),
        "error / normal": ratio_and_error(error, normal[1]),
        "length / normal": ratio_and_error(length, normal[2]),
    }
    if effects == "sparse" and m == 2000:
        robust = losses(shrink_all(y, se, x, interval="robust"))
        figures["length / robust"] = ratio_and_error(length, robust[2])
    if fdr:
        figures["FDR"] = mean_and_error(false_share(groups, truth, 200)[0])
    return figures


def targets(effects, m, exact):
    """For each figure that has a target in this cell: its lowest and highest value."""
    limits = {"all": (0.94, 1), "FDR": (0, FDR)}
    if effects == WIDE:
        del limits["all"]
    if effects in DEPENDENT:
        if m >= 100:
            limits["worst third"] = (0.93 if exact and effects != WIDE else 0.9, 1)
    elif m >= 200:
        limits |= {"lowest": (0.92, 1), "highest": (0.92, 1)}
    if m >= 200 and effects in MOST_ERROR and (exact or effects in SHAPES):
        limits["error / normal"] = (0, MOST_ERROR[effects])
    if effects.startswith("normal"):
        longest = 1.15 if m < 2000 else 1.03
        limits |= {"error / normal": (0, 1.05), "length / normal": (0, longest)}
    if effects == "sparse" and m == 2000:
        limits["length / robust"] = (0, 0.75)
    return limits


def misses(effects, m, exact, figures):
    return [
        name
        for name, (least, most) in targets(effects, m, exact).items()
        if name in figures
        for value, error in [figures[name]]
        if not least - ALLOWANCE * error <= value <= most + ALLOWANCE * error
    ]


COLUMNS = (
    "all",
    "lowest",
    "highest",
    "worst third",
    "normal: worse tail",
    "normal: worst third",
    "error / normal",
    "length / normal",
    "length / robust",
    "FDR",
)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--effects", help="the starts of names, separated by commas")
    parser.add_argument("--units", default=",".join(map(str, TABLES)))
    parser.add_argument("--covariates", default="0,3")
    parser.add_argument("--effort", type=float, default=1, help="scales the tables")
    parser.add_argument("--no-fdr", action="store_true")
    options = parser.parse_args()
    wanted = tuple((options.effects or "").split(","))
    print("Each figure is followed by its standard error, in its last digit.\n")
    print("| Effects | m | Covariates | " + " | ".join(COLUMNS) + " | Missed |")
    print("|---" * (len(COLUMNS) + 4) + "|")
    missed = 0
    cases = [(name, False) for name in EFFECTS] + [(name, True) for name in DEPENDENT]
    for effects, exact in (case for case in cases if case[0].startswith(wanted)):
        given = {"fdr": not options.no_fdr} | ({"df": np.inf} if exact else {})
        for m in map(int, options.units.split(",")):
            tables = max(round(options.effort * TABLES.get(m, 30000 / m)), 3)
            for covariates in map(int, options.covariates.split(",")):
                figures = measure(effects, m, covariates, tables, **given)
                cells = [
                    f"{figures[name][0]:.3f} ({figures[name][1] * 1e3:.0f})"
                    if name in figures
                    else ""
                    for name in COLUMNS
                ]
                failed = misses(effects, m, exact, figures)
                missed += len(failed)
                name = effects + ", df=inf" * exact
                row = [name, f"{m:,}", str(covariates), *cells, ", ".join(failed)]
                print("| " + " | ".join(row) + " |", flush=True)
    print(f"\n{missed} missed; {time.process_time():.0f} CPU seconds.")
    raise SystemExit(1 if missed else 0)


if __name__ == "__main__":
    main()
