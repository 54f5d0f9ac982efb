"""A row's figures beside the record's, and the record itself."""

import json
from collections import Counter

from .figures import cell_figures, row_figures, show, verdict


def read_record(path):
    return json.loads(path.read_text()) if path.exists() else {}


def write_record(path, outcomes):
    """A cell to a line."""
    lines = (
        f"{json.dumps(key)}:{json.dumps(outcome, separators=',:')}"
        for key, outcome in outcomes.items()
    )
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def failures(outcomes, draws):
    """How often each error was raised in the first draws, by cell."""
    return Counter(
        f"{cell}: {message}"
        for cell, own in outcomes.items()
        for draw, message in own["failures"]
        if draw < draws
    )


def print_cell(cell, outcome, recorded, draws):
    """Each measure, with the record's in brackets."""
    before = (
        cell_figures(cell, recorded, min(draws, recorded["draws"])) if recorded else {}
    )
    parts = [
        f"{name} {figure[0]:.3f}"
        + (f" ({before[name][0]:.3f})" if name in before else "")
        for name, figure in cell_figures(cell, outcome, draws).items()
    ]
    times = f"{outcome['seconds'] * 1e3:.0f} ms"
    times += f" ({recorded['seconds'] * 1e3:.0f})" if recorded else ""
    print(f"    {cell:32}", *parts, times, sep="  ")


def print_row(row, outcomes, record, draws, cells=False):
    """Print the figures, and return the verdict on each that moved beyond noise.

    Changes and the record's figures rest on the draws that both runs made.
    """
    recorded = {c: record[row.key(c)] for c in outcomes if row.key(c) in record}
    common = min([draws, *(own["draws"] for own in recorded.values())])
    comparable = recorded if len(recorded) == len(outcomes) else {}
    paired, before = (row_figures(row, own, common) for own in (outcomes, comparable))
    seconds = sum(own["total"] for own in outcomes.values())
    print(f"\n{row.section}: {row.name}", end=" ")
    print(
        f"({len(outcomes)} of {len(row.cells)} cells, {draws} draws, {seconds:.1f} s)"
    )
    verdicts = {}
    for title, figure in row_figures(row, outcomes, draws).items():
        line = f"  {title:26}{show(figure):>16}"
        if title in before and title in paired:
            verdicts[title] = verdict(row.columns[title], paired[title], before[title])
            change = show(paired[title] - before[title], "+")
            line += f"   record {show(before[title]):>15}   change {change:>15}"
        print(line, verdicts.get(title, "").upper())
    for message, count in failures(outcomes, draws).items():
        print(f"  FAILED {count} of {draws} in {message}")
    if failures(outcomes, common).total() > failures(recorded, common).total():
        verdicts["Failures"] = "worse"
    for cell in outcomes if cells else ():
        print_cell(cell, outcomes[cell], recorded.get(cell), draws)
    return {title: word for title, word in verdicts.items() if word}
