"""Ten million rows of Parquet through the command line, in under 6 GB.

Usage: python benchmarks/output_scale.py [--rows N] [PART OF A CASE]
Memory is the peak sum over the command and its worker processes.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import psutil

LIMIT_GB = 6
ROWS_PER_GROUP = 100
CASES = [
    "shrink --estimate estimate --se se -o out.parquet",
    "shrink --estimate estimate --se se --covariates x -o out.csv -o out.html",
    "shrink --estimate estimate --se se --by group -o out.parquet",
    "shrink --estimate estimate --se se --prior normal --by group -o out.parquet",
    "shrink --successes successes --trials trials -o out.parquet",
    "shrink --successes successes --trials trials --by group -o out.parquet",
    "fit --column estimate -o out.parquet",
    "fit --column estimate --by group -o out.parquet",
]


def write_input(path, rows):
    rng = np.random.default_rng(7)
    se, x = rng.uniform(0.5, 2, rows), rng.normal(size=rows)
    trials = rng.integers(5, 200, rows)
    columns = {
        "i": np.arange(rows),
        "g": rng.integers(rows // ROWS_PER_GROUP, size=rows),
        "estimate": rng.normal(0.3 * x, np.hypot(1, se)),
        "se": se,
        "x": x,
        "successes": rng.binomial(trials, rng.beta(4, 20, rows)),
        "trials": trials,
    }
    with duckdb.connect() as connection:
        connection.register("columns", columns)
        connection.sql(
            "SELECT 'unit ' || i AS id, 'group ' || g AS \"group\", * EXCLUDE (i, g) "
            "FROM columns"
        ).write_parquet(str(path))


def watch(case, folder):
    """The exit status, peak gigabytes, CPU seconds and standard error."""
    command, *flags = case.split()
    line = [sys.executable, "-m", "shrinkset", command, "in.parquet", *flags]
    peak, seconds, log = 0, {}, folder / "messages.txt"
    with log.open("w") as errors:
        run = psutil.Popen(line, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        while run.poll() is None:
            with contextlib.suppress(psutil.Error):
                family = [run, *run.children(recursive=True)]
                peak = max(peak, sum(p.memory_info().rss for p in family))
                seconds |= {p.pid: sum(p.cpu_times()[:2]) for p in family}
            time.sleep(0.1)
    return run.returncode, peak / 1e9, sum(seconds.values()), log.read_text()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("match", nargs="?", default="")
    parser.add_argument("--rows", type=int, default=10_000_000)
    options = parser.parse_args()
    print("| Command | Peak GB | CPU seconds | Met |\n|---|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory() as name:
        write_input(Path(name, "in.parquet"), options.rows)
        for case in (case for case in CASES if options.match in case):
            status, peak, seconds, messages = watch(case, Path(name))
            met = status == 0 and peak < LIMIT_GB and "failed" not in messages
            missed |= not met
            verdict = "yes" if met else f"NO {' '.join(messages.split())[-300:]}"
            print(f"| `{case}` | {peak:.1f} | {seconds:.0f} | {verdict} |", flush=True)
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
