"""Redraw the two figures of Shams' paper, with the default interval added.

python examples/paper_figures.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np

import shrinkset as ss

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
B = np.linspace(0.025, 0.975, 39)
for name, rivals, ancillary in [
    ("coverage", ["naive", "morris", "corrected"], None),
    ("conditional_coverage", ["naive", "morris", "conditional"], 1),
]:
    curves = ss.coverage(["calibrated", *rivals], m=30, B=B, ancillary=ancillary)
    curves.plot().savefig(folder / f"{name}.png", dpi=90)
    print(folder / f"{name}.png")
