"""Other software on the same tables. It needs arch, and `Rscript` with lme4."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd

import shrinkset as ss

from .rows import LEVEL, Column, Row, covering, grid
from .simulated_structure import SPREADS, simulate

FORMULAS = {"Case mix": "x", "Nested": "(1 | group)", "Crossed": "(1 | rater)"}


def by_lme4(rng, structure, spreads):
    tables = []
    for number in range(10):
        rows, _, truth = simulate(rng, structure, "means", spreads)
        tables.append(
            pd.DataFrame(rows).assign(table=number, truth=truth[rows["unit"]])
        )
    formula = f"y ~ {FORMULAS[structure]} + (1 | unit)"
    command = ["Rscript", Path(__file__).with_name("lme4.R"), formula]
    rows = pd.concat(tables).to_csv()
    return {"coverage": float(subprocess.check_output(command, input=rows, text=True))}


def against_arch(rng, n, block, statistic):
    from arch.bootstrap import MCS

    spread = np.sqrt(1 + np.linspace(0, 12, 8) / np.sqrt(n))
    noise = rng.normal(size=(n + 1, 1)) + rng.normal(size=(n + 1, 8)) * spread
    losses = (noise[1:] + (block > 1) * noise[:-1] / 2) ** 2 * 1e-4
    method = {"range": "R", "max": "max"}[statistic]
    peer = MCS(losses, 1 - LEVEL, 5_000, block, method, "circular", seed=rng)
    peer.compute()
    result = ss.compare(losses=losses, block_length=block)
    ours = result.set_p_values(statistic=statistic, draws=50_000)
    out = [ours[str(model)] < 1 - LEVEL for model in range(8)]
    return {"agree": np.mean(out == np.isin(range(8), peer.excluded))}


COVERAGE = {
    "Lowest cell": covering(np.min, "coverage"),
    "Mean": covering(np.mean, "coverage"),
}
AGREEMENT = {"Verdicts that agree": Column(np.mean, "agree", higher_is_better=True)}
FORECASTS = grid(against_arch, [250, 2_000], [1, 8], ["range", "max"])
ROWS = [
    *(
        Row("lme4", name, grid(by_lme4, [name], SPREADS), COVERAGE, 4, True)
        for name in FORMULAS
    ),
    Row("arch", "Losses of 8 forecasts", FORECASTS, AGREEMENT, 2, True),
]
