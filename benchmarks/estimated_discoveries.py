"""False discovery rates when standard errors have few degrees of freedom.

    python benchmarks/estimated_discoveries.py [--tables 20] [--genes FILE]

A tenth of 1,000 units have an effect. A case misses if its rate exceeds the stated one
by more than two simulation errors. FILE has columns split, chr, estimate and se, on 4
degrees of freedom; its discoveries on both sides are listed by chromosome.
"""

import argparse
import itertools
import sys
from collections import Counter

import numpy as np
from populations import ratio

import shrinkset as ss

UNITS, RATE = 1_000, 0.05
EFFECTS = {
    "none": lambda rng: np.zeros(UNITS),
    "both ways": lambda rng: rng.normal(0, 6, UNITS),
    "one way": lambda rng: rng.normal(4, 1.5, UNITS),
}
VARIANCES = {
    "inverse chi-square": lambda rng: 4 / rng.chisquare(4, UNITS),
    "lognormal": lambda rng: rng.lognormal(0, 1, UNITS),
}


def listed(result, **question):
    return result.discoveries(0, **question).columns()["selected"]


def simulate(rng, df, effects, variances):
    """The share of false discoveries, their number, and the intervals' coverage."""
    truth = EFFECTS[effects](rng) * (rng.random(UNITS) < 0.1)
    sd = np.sqrt(VARIANCES[variances](rng))
    se = sd * np.sqrt(rng.chisquare(df, UNITS) / df)
    result = ss.shrink(rng.normal(truth, sd), se, df=df)
    found = truth[listed(result, fdr=RATE)]
    held = (result.lower <= truth) & (truth <= result.upper)
    return np.sum(found <= 0) / max(len(found), 1), len(found), held.mean()


def real_genes(path):
    table = np.genfromtxt(path, None, delimiter=",", names=True, encoding="utf-8")
    for split in np.unique(table["split"]):
        own = table[table["split"] == split]
        result = ss.shrink(own["estimate"], own["se"], df=4)
        found = listed(result, fdr=0.025) | listed(result, fdr=0.025, side="below")
        print(split, found.sum(), dict(Counter(own["chr"][found].tolist())))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=20)
    parser.add_argument("--df", type=int, nargs="*", default=[2, 4, 10])
    parser.add_argument("--genes")
    asked, rng, missed = parser.parse_args(), np.random.default_rng(0), 0
    if asked.genes:
        real_genes(asked.genes)
    for case in itertools.product(asked.df, EFFECTS, VARIANCES):
        runs = np.array([simulate(rng, *case) for _ in range(asked.tables)])
        rate, found, coverage = map(ratio, runs.T)
        missed += rate.value - 2 * rate.se > RATE
        print(
            "df {:<3}{:10}{:19}".format(*case),
            f"FDR {rate:.3f}  found {found:.0f}  coverage {coverage:.3f}",
            flush=True,
        )
    if missed:
        sys.exit(f"{missed} missed")


if __name__ == "__main__":
    main()
