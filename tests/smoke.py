"""Both jobs and every dependency once, with no test library: `run.py oldest`."""

import json
import os
import re
from importlib.metadata import requires, version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyreadstat
from distributed import Client
from numpy.testing import assert_allclose

import shrinkset as ss
from shrinkset import datasets
from shrinkset.cli import main


def check_versions():
    for requirement in requires("shrinkset"):
        name, least = re.match(r"([\w-]+)[^>;]*>=([\d.]+)", requirement).groups()
        assert f"{version(name)}.".startswith(f"{least}."), (requirement, version(name))


def run(line):
    assert main(line.split()) == 0, line


def check_jobs():
    milk = pd.DataFrame(datasets.load("milk"))[["estimate", "se", "major_area"]]
    milk["town"] = [f"Genève {i}" for i in range(len(milk))]
    expected = ss.shrink("estimate", "se", data=milk).table()["shrunk"]
    milk.to_csv("a.csv", sep=";", decimal=",", encoding="cp1252", index=False)
    pyreadstat.write_sav(milk, "a.sav")
    run("shrink a.csv -o b.xlsx -o b.parquet -o b.html")
    for name in ("b.xlsx", "b.parquet"):
        table = ss.read_table(name)
        assert_allclose(table.numbers("shrunk"), expected)
        assert list(table.texts("town")) == list(milk["town"])

    run("fit a.sav --column estimate --quantiles 0.9 -o c.json -o c.html --plot c.pdf")
    fits = {f["family"]: f for f in json.loads(Path("c.json").read_text())["families"]}
    moments = milk["estimate"].mean(), milk["estimate"].std(ddof=0)
    assert_allclose(list(fits["normal"]["params"].values()), moments, rtol=1e-3)
    for name in ("b.html", "c.html"):
        assert "data:image/" in Path(name).read_text("utf-8")

    rng = np.random.default_rng(0)
    grouped = {"se": 1, "by": np.repeat([0, 1], [20, 200]), "prior": "normal"}
    values = rng.normal(0, 2, 220)
    alone = ss.shrink(values, **grouped).estimate
    assert_allclose(ss.shrink(values, **grouped, n_jobs=2).estimate, alone)
    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        assert_allclose(ss.shrink(values, **grouped, scheduler=client).estimate, alone)
    run("shrink --help")


if __name__ == "__main__":
    check_versions()
    home = Path.cwd()
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            check_jobs()
        finally:
            os.chdir(home)
