import csv
import os
from pathlib import Path

import numpy as np
import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and reference values."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("../shared is missing")
    return SHARED


@pytest.fixture(scope="session")
def read_shared(shared):
    """Read a CSV file into a dict of arrays without using the package's reader."""

    def read(name):
        with open(shared / name, encoding="utf-8", newline="") as file:
            header, *rows = csv.reader(file)
        return dict(zip(header, map(_typed, zip(*rows, strict=True)), strict=True))

    return read


@pytest.fixture
def plain_profile(monkeypatch):
    """Ranges without the widening for small samples, as grids and evd give them."""
    monkeypatch.setattr("shrinkset.selection.ranges.extremes.CORRECTIONS", 0)


def _typed(cells):
    try:
        return np.array([np.nan if c in ("", "NA") else float(c) for c in cells])
    except ValueError:
        return np.array(cells)
