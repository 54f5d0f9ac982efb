import csv
import io
import json
import shlex
import shutil
from dataclasses import dataclass

import numpy as np
import pytest

from shrinkset import datasets
from shrinkset.cli import main


@dataclass
class Run:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out, newline="")))

    def column(self, name):
        return np.array([float(row[name] or "nan") for row in self.rows])

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with the bundled tables in it."""
    for name in datasets.NAMES:
        shutil.copy(datasets.path(name), tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(folder, capsys):
    """Run a command line in this process, and check its exit status."""

    def run(line, status=0):
        found = main(shlex.split(line))
        answer = Run(found, *capsys.readouterr())
        assert found == status, answer.err
        return answer

    return run


@pytest.fixture
def write_table(folder):
    def write(name, **columns):
        with open(folder / name, "w", encoding="utf-8", newline="") as file:
            rows = zip(*(np.asarray(c).tolist() for c in columns.values()), strict=True)
            csv.writer(file).writerows([columns, *rows])
        return columns

    return write


@pytest.fixture
def write_units(write_table):
    """Estimates and standard errors, with the given names."""

    def write(name, ids, **more):
        rng = np.random.default_rng(5)
        se = rng.uniform(0.5, 1.5, len(ids))
        estimate = rng.normal(0, np.hypot(2, se))
        ids = np.array(ids, dtype=object)
        return write_table(name, id=ids, estimate=estimate, se=se, **more)

    return write
