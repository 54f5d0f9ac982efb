"""Progress on standard error, shown only on a terminal and only for long work."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

QUIET_SECONDS = 1.0


@contextmanager
def progress_bar(task: str, total: int | None) -> Iterator[Callable[[int], None]]:
    display = _Display(task, total)
    if sys.stderr is None or not sys.stderr.isatty():
        yield display.advance
        return
    timer = threading.Timer(QUIET_SECONDS, display.show)
    timer.daemon = True
    timer.start()
    try:
        yield display.advance
    finally:
        timer.cancel()
        timer.join()
        if display.bar is not None:
            display.bar.stop()


class _Display:
    def __init__(self, task: str, total: int | None) -> None:
        self.task, self.total, self.done = task, total, 0
        self.bar: Progress | None = None

    def show(self) -> None:
        from rich import progress as parts

        clock = parts.TimeRemainingColumn if self.total else parts.TimeElapsedColumn
        bar = parts.Progress(
            parts.TextColumn("{task.description}", markup=False),
            parts.BarColumn(),
            parts.TaskProgressColumn(),
            clock(),
            console=_console(),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        bar.add_task(self.task, total=self.total, completed=self.done)
        bar.start()
        self.bar = bar

    def advance(self, amount: int) -> None:
        self.done += amount
        if self.bar is not None:
            self.bar.update(self.bar.task_ids[0], completed=self.done)


@cache
def _console() -> Console:
    """One console, so that the bars of nested tasks stack."""
    from rich.console import Console

    return Console(stderr=True)
