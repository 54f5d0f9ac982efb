"""Any layer may announce long work here, without knowing who shows it or how."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

Advance = Callable[[int], None]
Watcher = Callable[[str, int | None], AbstractContextManager[Advance]]

watchers: list[Watcher] = []


@contextmanager
def progress(task: str, total: int | None = None) -> Iterator[Advance]:
    """Yield a function that takes the amount of work just finished."""
    with ExitStack() as stack:
        steps = [stack.enter_context(watch(task, total)) for watch in watchers]

        def advance(amount: int) -> None:
            for step in steps:
                step(amount)

        yield advance
