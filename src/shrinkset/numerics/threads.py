"""BLAS threads, which spin long after the small products that woke them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from math import inf
from typing import Any

from threadpoolctl import ThreadpoolController

WIDE = 32
"""With fewer columns, a product is bound by memory and threads gain nothing."""
SHORT = 64
"""The products of a table this short are too small to wake any thread."""


def threads_for(columns: int, rows: float = inf) -> AbstractContextManager[None]:
    return nullcontext() if columns >= WIDE or rows <= SHORT else _one_thread()


@contextmanager
def _one_thread() -> Iterator[None]:
    # The controller's own `limit` takes a twentieth of a small fit's time.
    before = [(pool, pool.num_threads) for pool in _pools()]
    limited = [(pool, threads) for pool, threads in before if threads != 1]
    try:
        for pool, _ in limited:
            pool.set_num_threads(1)
        yield
    finally:
        for pool, threads in limited:
            pool.set_num_threads(threads)


@cache
def _pools() -> Any:
    return ThreadpoolController().select(user_api="blas").lib_controllers
