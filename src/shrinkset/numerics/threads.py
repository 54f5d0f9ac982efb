"""BLAS threads, which spin long after the small products that woke them."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

WIDE = 32
"""With fewer columns, a product is bound by memory and threads gain nothing."""


def threads_for(columns: int) -> AbstractContextManager[Any]:
    return nullcontext() if columns >= WIDE else _controller().limit(limits=1)


@cache
def _controller() -> Any:
    return ThreadpoolController().select(user_api="blas")
