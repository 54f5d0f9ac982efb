"""The steps around every job: check the outputs, read the file, deliver."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from shrinkset.cli.flags import (
    Grouping,
    Output,
    ReadingFlags,
    check_needs,
    given,
    split,
)
from shrinkset.cli.terminal import Messages, describe, write_out
from shrinkset.errors import InputError
from shrinkset.progress import progress
from shrinkset.report import save
from shrinkset.report.document import Document
from shrinkset.report.text import summary_text
from shrinkset.tables.aligned import first_rows
from shrinkset.tables.staging import check_targets, staged, writing

if TYPE_CHECKING:
    from shrinkset.tables.table import Table

PIECE_CHARACTERS = 1 << 20
Speaker = Annotated[Messages, Parameter(parse=False)]


@dataclass(frozen=True)
class Session:
    """Made before any work, so that a bad output path is refused at once."""

    messages: Messages
    output: Output
    file: str | None = None
    whole_table: bool = False
    further: Sequence[Path] = ()
    """Text files that the command writes beside the results."""

    def __post_init__(self) -> None:
        output = self.output
        check_needs(given(output), {"plot_kind": ("plot",)})
        if (output.rows or 0) < 0:
            raise InputError(f"--rows is {output.rows}. Give a number from 0 up.")
        for path in output.output or ():
            save.check_suffix(path, save.FORMATS)
        if output.plot:
            save.check_suffix(output.plot, save.PICTURES)
        check_targets([*self.targets, *self.further], self.file)

    @property
    def targets(self) -> list[Path]:
        return [*(self.output.output or ()), *filter(None, [self.output.plot])]

    def read(
        self, reading: ReadingFlags, grouping: Grouping
    ) -> tuple[Table, dict[str, Any]]:
        """The table, and the keywords for its groups."""
        from shrinkset.tables.read import read_table

        settings = given(reading)
        if reading.missing is not None:  # The comma of 250,000+ parts nothing.
            settings["missing"] = re.split(",(?!000)", ",".join(reading.missing))
        with progress("Reading"):
            table = read_table(str(self.file), **settings)
        keywords = given(grouping)
        if grouping.by is not None:
            by = column_names(table, grouping.by)
            if not by:
                raise InputError("--by is empty. Name a column, or leave it out.")
            keywords["by"] = by
        return table, keywords

    def check_room(self, rows: int) -> None:
        if any(path.suffix.lower() == ".xlsx" for path in self.targets):
            from shrinkset.tables.write_excel import check_size

            check_size(rows)

    def deliver(self, document: Document, texts: Sequence[str] = ()) -> None:
        """Files first: a reader that leaves early must not stop them."""
        from shrinkset.api.groups import Groups

        output, messages = self.output, self.messages
        document = replace(
            document, reword=describe, title=output.title, label=output.label
        )
        with progress("Computing"):
            summary, sections = document.summary, document.sections
        with staged(self.further) as drafts:
            for target, draft, text in zip(self.further, drafts, texts, strict=True):
                with writing(target):
                    draft.write_text(text, "utf-8")
            save.save(
                document,
                self.targets,
                plot_kind=output.plot_kind,
                verbatim=output.verbatim,
                tell=messages.note,
            )
        if output.format == "table":
            rows = output.rows
            if rows is None and self.whole_table and not self.targets:
                rows = sys.maxsize
            write_out([document.text(rows), "\n"], for_people=True)
            if not self.targets and isinstance(document.result, Groups):
                messages.say("For the results within each group, give --output PATH.")
            elif not self.targets and rows is None and first_rows(summary.table)[1]:
                messages.say("For every row, give --output PATH, or --rows N.")
        else:
            for note in summary.notes:
                messages.note(note)
            write_out(
                document.json() if output.format == "json" else self._csv(document)
            )
        if output.format == "csv":
            for key, section in sections.items():
                if key not in document.in_table:
                    for line in summary_text(section, rows=output.rows).splitlines():
                        messages.say(line)
        for target in [*self.targets, *self.further]:
            messages.say(f"Wrote {target}.")

    def _csv(self, document: Document) -> Iterator[str]:
        with writing("a temporary file"), TemporaryDirectory() as folder:
            path = Path(folder, "table.csv")
            for change in save.write_text(
                document, path, verbatim=self.output.verbatim, like_input=False
            ):
                self.messages.note(change)
            with path.open(encoding="utf-8", newline="") as file:
                while piece := file.read(PIECE_CHARACTERS):
                    yield piece


def column_names(table: Table, values: list[str]) -> list[str]:
    return [table.find(name) for name in split(values, whole=table.names)]
