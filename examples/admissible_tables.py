"""The three tables of Barmalzan and Sayyareh, from samples of 50 N(0, 1) values.

    python examples/admissible_tables.py [--replications 2000]

The paper averages 50 replications, so its figures have a standard error of 0.015
or more. More replications give the values that those figures estimate.
"""

import argparse

import numpy as np
from scipy import stats

import shrinkset as ss

N = 50

# Each density, and the mean log-density that the paper prints for it.
TABLES = {
    "Normal": {
        "N(0, 1)": (stats.norm(0, 1), -1.4202),
        "N(0.5, 1)": (stats.norm(0.5, 1), -1.5428),
        "N(1, 1)": (stats.norm(1, 1), -1.9153),
        "N(-1, 1)": (stats.norm(-1, 1), -1.9250),
        "N(0.5, variance 0.5)": (stats.norm(0.5, np.sqrt(0.5)), -1.8200),
        "N(-0.5, sd 0.5)": (stats.norm(-0.5, 0.5), -2.7406),
        "fitted normal": ("normal", -1.4113),
    },
    "Cauchy": {
        "C(0, 1)": (stats.cauchy(0, 1), -1.6850),
        "C(0, 0.5)": (stats.cauchy(0, 0.5), -1.6301),
        "C(-0.5, 1)": (stats.cauchy(-0.5, 1), -1.7665),
        "C(0.5, 1)": (stats.cauchy(0.5, 1), -1.7674),
        "C(1, 1)": (stats.cauchy(1, 1), -1.9934),
        "C(0.02, 1)": (stats.cauchy(0.02, 1), -1.6852),
        "fitted Cauchy": ("cauchy", -1.5897),
    },
    "Laplace": {
        "L(0, 1)": (stats.laplace(0, 1), -1.4989),
        "L(-1, 1)": (stats.laplace(-1, 1), -1.8607),
        "L(1, 2)": (stats.laplace(1, 2), -1.9686),
        "L(0.5, 0.5)": (stats.laplace(0.5, 0.5), -1.8030),
        "L(1, 0.1)": (stats.laplace(1, 0.1), -10.38),
        "L(1, 0.01)": (stats.laplace(1, 0.01), -112.56),
        "fitted Laplace": ("laplace", -1.4456),
    },
}
FAMILIES = {name: row[0] for table in TABLES.values() for name, row in table.items()}
FITTED = [name for name, family in FAMILIES.items() if isinstance(family, str)]
PENALTIES = {
    "none": {"penalty": "none"},
    "aic": {"penalty": "aic"},
    "cv, train 10": {"penalty": "cv", "train": 10, "draws": 20},
    "cv, train 45": {"penalty": "cv", "train": 45, "draws": 20},
}


def replicate(replications, names, **options):
    """For each name: its mean log-density, score and admission in each replication."""
    x = np.random.default_rng(1).normal(size=replications * N)
    families = {name: FAMILIES[name] for name in names}
    by = np.arange(len(x)) // N
    found = {name: [] for name in names}
    for result in ss.fit(x, families=families, by=by, n_jobs=1, **options).values():
        for name in result:
            fit = result[name]
            found[name].append((fit.loglik / N, fit.score, fit.admissible))
    return {name: np.array(rows).T for name, rows in found.items()}


def show(*cells):
    print("| " + " | ".join(cells) + " |")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--replications", type=int, default=2000)
    replications = parser.parse_args().replications
    found = replicate(replications, FAMILIES, penalty="aic")
    for title, table in TABLES.items():
        print(f"\n{title} densities\n")
        show("Density", "Printed", "Mean log-density", "s.e.", "Admissible (aic)")
        show(*["---"] * 5)
        for name, (_, printed) in table.items():
            mean, _, admitted = found[name]
            figures = (f"{v:.4f}" for v in (printed, mean.mean(), stats.sem(mean)))
            show(name, *figures, f"{admitted.mean():.1%}")

    print("\nMean scores, and the set from the means as in the paper\n")
    show("Penalty", *FITTED, "Admissible set")
    show(*["---"] * 5)
    for title, options in PENALTIES.items():
        scored = replicate(replications, FITTED, **options)
        scores = [scored[name][1].mean() for name in FITTED]
        kept = [k for k in FAMILIES if found[k][0].mean() >= max(scores) - 1e-12]
        show(title, *(f"{score:.4f}" for score in scores), "; ".join(kept))


if __name__ == "__main__":
    main()
