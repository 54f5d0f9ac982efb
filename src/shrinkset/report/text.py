"""Summaries as plain text."""

import textwrap

from shrinkset.api.result import Summary
from shrinkset.tables.aligned import table_text
from shrinkset.tables.cells import harmless

WIDTH = 88
MOST_NOTES = 12


def summary_text(summary: Summary, *, rows: int | None = None) -> str:
    """Title, finding, the first rows of the table, paragraphs and notes."""
    words, table = (
        list(map(wrap, summary.paragraphs)),
        table_text(summary.table, rows=rows),
    )
    blocks = [wrap(summary.title), wrap(summary.finding)]
    blocks += [table, *words] if summary.finding else [*words, table]
    notes = first_notes(summary.notes)
    blocks.append("\n".join(wrap(f"Note: {note}", indent="  ") for note in notes))
    return "\n\n".join(block for block in blocks if block)


def wrap(text: str, *, indent: str = "") -> str:
    """One harmless paragraph, in lines that never split a name or a flag."""
    return textwrap.fill(
        harmless(text),
        WIDTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def first_notes(notes: tuple[str, ...]) -> tuple[str, ...]:
    if len(notes) <= MOST_NOTES + 1:
        return notes
    return (*notes[:MOST_NOTES], f"There are {len(notes) - MOST_NOTES:,} more notes.")
