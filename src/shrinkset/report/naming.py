"""What a report calls the values: the user's label, while one is set."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LABEL: ContextVar[str | None] = ContextVar("label", default=None)


@contextmanager
def labelled(label: str | None) -> Iterator[None]:
    token = _LABEL.set(label)
    try:
        yield
    finally:
        _LABEL.reset(token)


def values_called(default: str) -> str:
    return _LABEL.get() or default
