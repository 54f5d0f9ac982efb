"""Input past each limit is refused within seconds, under a cap on memory.

Each case runs the command line in a process whose data may not exceed the cap.
"""

import gzip
import os
import resource
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import xlsxwriter

from shrinkset import limits
from shrinkset.tables.database import connect, literal

CAP = 1_000_000_000
SECONDS = 10
MEGABYTE = 1_000_000
COMMAND = "from shrinkset.cli import main; raise SystemExit(main())"
FIT = ["fit", "--column", "x"]


def many_rows(path):
    with path.open("wb") as file:
        file.write(b"x\n")
        for _ in range(limits.ROWS // MEGABYTE + 1):
            file.write(b"1\n" * MEGABYTE)


def many_cells(path):
    row = b"x" + b"," * 999 + b"\n"
    path.write_bytes(row + (b"1" + row[1:]) * (limits.CELLS // 1000 + 1))


def many_columns(path):
    path.write_text(("x," * limits.COLUMNS + "x\n") * 100)


def long_row(path):
    path.write_bytes(b"x\n" + b"1" * 100 * MEGABYTE)


def huge(start):
    def write(path):
        path.write_bytes(start)
        os.truncate(path, limits.UNPACKED_BYTES + 1)

    return write


def gzip_bomb(path):
    row = b"1" * 999 + b"\n"
    path.write_bytes(gzip.compress(row * 10_000) * 1000)


def zip_bomb(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/worksheets/sheet1.xml", "w") as sheet,
    ):
        for _ in range(limits.DOCUMENT_BYTES // MEGABYTE + 1):
            sheet.write(b" " * MEGABYTE)


def stray_cell(where):
    def write(path):
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            sheet.write("A1", "x")
            sheet.write(where, 1)

    return write


def sparse_json(path):
    path.write_text("".join(f'{{"x{i}": 1}}\n' for i in range(15_000)))


def parquet(select, rows):
    query = f"SELECT {select} FROM range({rows}) AS numbers(i)"
    return lambda path: connect().execute(f"COPY ({query}) TO {literal(str(path))}")


CASES = [
    ("rows", "a.csv", many_rows, FIT),
    ("rows", "a.parquet", parquet("1 AS x", limits.ROWS + 1), FIT),
    ("cells", "a.csv", many_cells, FIT),
    ("columns", "a.csv", many_columns, FIT),
    ("bytes in a row", "a.csv", long_row, FIT),
    ("bytes", "a.csv", huge(b"x\n"), FIT),
    ("bytes", "a.json", huge(b"[1"), FIT),
    ("bytes", "a.csv.gz", gzip_bomb, FIT),
    ("bytes", "a.xlsx", zip_bomb, FIT),
    ("cells", "a.xlsx", stray_cell("XFD1048576"), FIT),
    ("cells", "a.xlsx", stray_cell("CA1048576"), FIT),
    ("cells", "a.jsonl", sparse_json, FIT),
    (
        "groups",
        "a.parquet",
        parquet("1 AS x, 'g' || i AS g", limits.GROUPS + 1),
        [*FIT, "--by", "g"],
    ),
    (
        "categories",
        "a.parquet",
        parquet("i AS estimate, 1 AS se, 'g' || i AS g", 1_000_000),
        ["shrink", "--covariates", "g"],
    ),
]


def run(arguments):
    """Exit status, message, CPU seconds and peak megabytes."""
    process = subprocess.Popen(
        [sys.executable, "-c", COMMAND, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
    )
    message = " ".join(process.stderr.read().split())
    _, status, usage = os.wait4(process.pid, 0)
    seconds = usage.ru_utime + usage.ru_stime
    return os.waitstatus_to_exitcode(status), message, seconds, usage.ru_maxrss / 1024


def main():
    print(
        "| Too many | File | CPU seconds | Peak MB | Refused |\n|---|---|---|---|---|"
    )
    results = []
    for what, name, write, (job, *flags) in CASES:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / name
            write(path)
            status, message, seconds, peak = run([job, path, *flags])
        refused = status == 2 and what in message and "the limit" in message
        results.append(refused and seconds < SECONDS)
        verdict = "yes" if results[-1] else f"NO: {message[-200:]}"
        print(
            f"| {what} | {name} | {seconds:.1f} | {peak:.0f} | {verdict} |", flush=True
        )
    raise SystemExit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
