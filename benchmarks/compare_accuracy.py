"""How `compare` does on losses beside arch, and on rows in clusters.

python benchmarks/compare_accuracy.py
"""

from itertools import product

import numpy as np

import shrinkset as ss

RESAMPLES, RUNS = 5_000, 1_000


def against_arch():
    from arch.bootstrap import MCS

    print("rows block statistic: largest and mean gap in p-value; verdicts that differ")
    for n, block, method in product((250, 2000), (1, 8), ("R", "max")):
        gaps, differ = [], 0
        for seed in range(3):
            rng = np.random.default_rng(seed)
            spread = np.sqrt(1 + np.linspace(0, 12, 8) / np.sqrt(n))
            noise = rng.normal(size=(n + 1, 1)) + rng.normal(size=(n + 1, 8)) * spread
            losses = (noise[1:] + (block > 1) * noise[:-1] / 2) ** 2 * 1e-4
            peer = MCS(losses, 0.05, RESAMPLES, block, method, "circular", seed=seed)
            peer.compute()
            theirs = peer.pvalues.sort_index().to_numpy()[:, 0]
            found = ss.compare(losses=losses, block_length=block).set_p_values(
                statistic="range" if method == "R" else "max", draws=50_000
            )
            ours = np.array([found[str(i)] for i in range(8)])
            gaps.append(abs(ours - theirs))
            differ += np.sum((ours < 0.05) != (theirs < 0.05))
        print(
            f"{n} {block} {method}: {np.max(gaps):.3f} {np.mean(gaps):.3f}; {differ}/24"
        )


def tied_losses(rng, label):
    """Five forecasts that are equally good."""
    shared = rng.normal(size=(label.max() + 1, 6))[label]
    errors = shared + rng.normal(size=shared.shape)
    losses = (errors[:, :1] + errors[:, 1:]) ** 2
    return ss.compare(losses=losses, cluster=label), "0"


def _regressions(y, designs, label):
    rows = {}
    for name, columns in designs.items():
        x = np.column_stack([np.ones(len(y)), columns])
        left = y - x @ np.linalg.lstsq(x, y)[0]
        rows[name] = -np.log(left.std()) - (left / left.std()) ** 2 / 2
    counts = {name: columns.shape[1] + 2 for name, columns in designs.items()}
    return ss.compare(rows, parameters=counts, cluster=label), "best"


def tied_regressions(rng, label):
    """Each leaves out one of two covariates that matter equally."""
    x = rng.normal(size=(label.max() + 1, 3))[label] + rng.normal(size=(len(label), 3))
    return _regressions(x.sum(axis=1), {"best": x[:, :1], "other": x[:, 1:2]}, label)


def nested_regressions(rng, label):
    """The rival adds four covariates of the clusters, which do not matter."""
    x = rng.normal(size=(label.max() + 1, 5))[label]
    y = x[:, 0] + rng.normal(size=len(label))
    return _regressions(y, {"best": x[:, :0], "wide": x[:, 1:]}, label)


def in_clusters():
    print(f"clusters sizes: how often the 95% set keeps the best model, in {RUNS} runs")
    designs = tied_losses, tied_regressions, nested_regressions
    for count, uneven in product((10, 30, 200), (False, True)):
        rng, kept = np.random.default_rng(count), np.zeros(len(designs))
        for _ in range(RUNS):
            sizes = np.ceil(10 * rng.lognormal(0, uneven, count)).astype(int)
            for j, design in enumerate(designs):
                result, best = design(rng, np.arange(count).repeat(sizes))
                kept[j] += best in result.confidence_set
        shares = (
            f"{d.__name__} {k / RUNS:.3f}" for d, k in zip(designs, kept, strict=True)
        )
        print(count, "lognormal:" if uneven else "equal:", *shares)


if __name__ == "__main__":
    against_arch()
    in_clusters()
