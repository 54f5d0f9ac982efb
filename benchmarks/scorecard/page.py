"""The accuracy page's tables. Each stands between comments that name its section."""

import re

from .figures import row_figures, show
from .report import failures


def table(runs):
    """From each row of a section, with its cells' outcomes and its number of draws."""
    figures = [row_figures(*run) for run in runs]
    titles = [title for row, _, _ in runs for title in row.columns]
    titles = [t for t in dict.fromkeys(titles) if any(t in own for own in figures)]
    lines = [["", "Draws", *titles], ["---"] * (len(titles) + 2)]
    for (row, outcomes, draws), own in zip(runs, figures, strict=True):
        failed = failures(outcomes, draws).total()
        count = f"{len(outcomes)} × {draws}" + (f", {failed} failed" if failed else "")
        lines.append(
            [row.name, count, *(show(own[t]) if t in own else "" for t in titles)]
        )
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def write_section(page, section, runs):
    """Replace the section's table, and return whether the page has a place for it."""
    place = rf"(?s)(?<=<!-- score: {section} -->\n).*?(?=<!-- end -->)"
    text, found = re.subn(
        place, lambda _: f"\n{table(runs)}\n", page.read_text("utf-8"), count=1
    )
    page.write_text(text, "utf-8")
    return bool(found)
