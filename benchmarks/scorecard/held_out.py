"""Half of a real table predicts the other half, with its structure and without."""

from pathlib import Path

import numpy as np
import pandas as pd

import shrinkset as ss

from .populations import read
from .real_shrinking import squared_error
from .rows import Column, Row

DATA = Path(__file__).resolve().parents[3] / "shared" / "data"


def infant_deaths(rng):
    table = pd.read_csv(DATA / "sids.csv")
    half = table.assign(deaths=rng.binomial(table.deaths, 0.5), births=table.births / 2)
    errors = []
    linked = {"time": "period", "neighbours": DATA / "sids_neighbours.csv"}
    for model in linked, {"by": "period", "n_jobs": 1}:
        rate = ss.shrink_rates("deaths", "births", id="county", data=half, **model)
        missed = table.deaths - half.deaths - rate.estimate * half.births
        errors.append(np.mean(missed**2 / half.births))
    return {"error": errors}


def batting(rng):
    seasons = read("plyr/baseball").query("year >= 1990 and ab >= 100")
    table = seasons.drop_duplicates(["id", "year"])
    hits = rng.hypergeometric(table.h, table.ab - table.h, table.ab // 2)
    half = table.assign(h=hits, ab=table.ab // 2)
    results = (
        ss.shrink_proportions("h", "ab", id="id", data=half, **model)
        for model in ({"time": "year"}, {"by": "year", "n_jobs": 1})
    )
    rest = (table.h - half.h) / (table.ab - half.ab)
    return {"error": [squared_error(r.estimate, rest) for r in results]}


def ratings(rng):
    table = read("lme4/InstEval")
    seen = rng.random(len(table)) < 0.5
    half, rest = table[seen], table[~seen]
    rest = rest[rest.d.isin(half.d) & rest.s.isin(half.s)]
    results = [
        ss.shrink_means("y", unit="d", effects=e, data=half) for e in (["s"], None)
    ]
    students = results[0].effects().table().set_index("level").effect[rest.s].to_numpy()
    crossed, plain = (
        r.table().set_index("d").shrunk[rest.d].to_numpy() for r in results
    )
    both, alone, without = (
        squared_error(x, rest.y) for x in (crossed + students, crossed, plain)
    )
    return {"error": [both, without], "alone": [alone, without]}


COLUMNS = {
    "Squared error": Column(np.mean, "error"),
    "Units alone": Column(np.mean, "alone"),
}
TABLES = {
    "Infant deaths, by time and neighbours": infant_deaths,
    "Batting averages, by time": batting,
    "Lecturers, crossed with students": ratings,
}
ROWS = [
    Row("held out", name, {name: trial}, COLUMNS, 3, True)
    for name, trial in TABLES.items()
]
