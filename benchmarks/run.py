"""Every speed benchmark, each in a process of its own so that memory is its own.

python benchmarks/run.py [races|features] [part of a name]
"""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from harness import FEATURE_HEADER, RACE_HEADER


def run(kind, match=""):
    """Print one table, and return how many rows missed their target."""
    print(RACE_HEADER if kind == "races" else FEATURE_HEADER, flush=True)
    # Without cached bytecode, start-up would time Python's compiler.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    if kind == "features":
        # Idle BLAS threads spin only past some size, which would pass for growth.
        env["OPENBLAS_NUM_THREADS"] = "1"
    missed = 0
    for script in sorted(Path(__file__).parent.glob("*_speed.py")):
        for index, entry in enumerate(
            getattr(import_module(script.stem), kind.upper())
        ):
            if match in (entry.job if kind == "races" else entry.name):
                command = [sys.executable, script, kind, "--index", str(index)]
                missed += subprocess.call(command, env=env) != 0
    print()
    return missed


if __name__ == "__main__":
    kinds = sys.argv[1:2] or ["races", "features"]
    if missed := sum(run(kind, *sys.argv[2:3]) for kind in kinds):
        sys.exit(f"{missed} missed")
