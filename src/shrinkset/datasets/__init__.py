"""Four small published tables, for the demo and for trying things out.

baseball
    Hits in the first 45 at-bats of 1970, and the rest of the season. Efron and
    Morris (1975), JASA 70, 311-319, as in the R package pscl.
eight_schools
    Effects of coaching on test scores. Rubin (1981), Journal of Educational
    Statistics 6, 377-401, as in the R package Rgbp.
milk
    Spending on fresh milk in 43 areas in 1989. Arora and Lahiri (1997), Statistica
    Sinica 7, 1053-1063, with the major areas of You and Chapman (2006), Survey
    Methodology 32, 97-103, as in the R package sae.
port_pirie
    Annual maximum sea levels in metres. Tawn (1993), in Statistics for the
    Environment, Wiley, 243-263, as in the R package evd.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkset.options import check_choice

NAMES = ("baseball", "eight_schools", "milk", "port_pirie")


def path(name: str) -> Path:
    """The table's CSV file."""
    return Path(__file__).with_name(f"{check_choice('data set', name, NAMES)}.csv")


def load(name: str) -> dict[str, NDArray[Any]]:
    """The table's columns, ready for `data=`."""
    table = np.genfromtxt(path(name), None, delimiter=",", names=True, encoding="utf-8")
    return {column: table[column].copy() for column in table.dtype.names or ()}
