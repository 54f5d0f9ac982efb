"""Every speed benchmark, each in a process of its own so that memory is its own.

python benchmarks/run.py [races|features] [part of a name]
python benchmarks/run.py times [part of a name] [--save FILE] [--against FILE]

`times` runs only our side of each race, to compare one version with another.
"""

import argparse
import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

from harness import FEATURE_HEADER, RACE_HEADER, show_time

SLOWEST_RATIO = 1.2


def processes(kind, match, **options):
    """Run each entry whose name holds `match`, and yield its finished process."""
    # Without cached bytecode, start-up would time Python's compiler.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    if kind == "features":
        # Idle BLAS threads spin only past some size, which would pass for growth.
        env["OPENBLAS_NUM_THREADS"] = "1"
    for script in sorted(Path(__file__).parent.glob("*_speed.py")):
        module = import_module(script.stem)
        if kind == "features":
            names = [feature.name for feature in module.FEATURES]
        else:
            names = [race.job for race in module.RACES]
        for index, name in enumerate(names):
            if match in name:
                command = [sys.executable, script, kind, "--index", str(index)]
                yield subprocess.run(command, env=env, **options)


def run(kind, match):
    """Print one table, and return how many rows missed their target."""
    print(RACE_HEADER if kind == "races" else FEATURE_HEADER, flush=True)
    missed = sum(process.returncode != 0 for process in processes(kind, match))
    print()
    return missed


def time_ours(match, save, against):
    """Print our times, and return how many races crashed or have become slower."""
    earlier = json.loads(against.read_text()) if against else {}
    print("| Job | Ours | Earlier | Ratio | Met |\n|---|---|---|---|---|", flush=True)
    times, missed = {}, 0
    for process in processes("times", match, stdout=subprocess.PIPE):
        if process.returncode:
            missed += 1
            continue
        ((job, seconds),) = json.loads(process.stdout).items()
        times[job], cells = seconds, "| |"
        if job in earlier:
            ratio = seconds / earlier[job]
            missed += ratio > SLOWEST_RATIO
            met = "NO" if ratio > SLOWEST_RATIO else "yes"
            cells = f"{show_time(earlier[job])} | {ratio:.2f} | {met}"
        print(f"| {job} | {show_time(seconds)} | {cells} |", flush=True)
    if save:
        others = json.loads(save.read_text()) if save.exists() else {}
        save.write_text(json.dumps(others | times, indent=1))
    if against and not times.keys() & earlier.keys():
        sys.exit(f"No race that ran is in {against}.")
    return missed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("kind", nargs="?", choices=["races", "features", "times"])
    parser.add_argument("match", nargs="?", default="", help="part of a name")
    parser.add_argument("--save", type=Path, help="add the times to this JSON file")
    parser.add_argument("--against", type=Path, help="fail if a fifth slower than this")
    options = parser.parse_args()
    if options.kind == "times":
        missed = time_ours(options.match, options.save, options.against)
    elif options.save or options.against:
        parser.error("--save and --against go with times")
    else:
        kinds = [options.kind] if options.kind else ["races", "features"]
        missed = sum(run(kind, options.match) for kind in kinds)
    if missed:
        sys.exit(f"{missed} missed")
