"""A user's function of one law, put to a batch of them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.errors import InputError
from shrinkset.selection.ranges.questions import Laws


@dataclass
class OwnFunction:
    function: Callable[[Any], Any]
    broadcasts: bool = False
    """Whether it has been seen to answer a whole batch at once."""

    def __call__(self, laws: Laws, points: Floats) -> Floats:
        if not self.broadcasts and len(laws) > 1:
            first = self._of_one(laws, 0)
            with suppress(TypeError, ValueError):
                found = np.asarray(self.function(laws), dtype=float)
                same = np.isclose(found.flat[0], first, atol=0, equal_nan=True)
                self.broadcasts = found.shape == (len(laws),) and bool(same)
        if self.broadcasts:
            return np.asarray(self.function(laws) + 0 * points)
        return np.asarray(
            [self._of_one(laws, i) for i in range(len(laws))] + 0 * points
        )

    def _of_one(self, laws: Laws, i: int) -> float:
        found = np.asarray(self.function(_OneLaw(laws.take(i))))
        if found.size != 1 or found.dtype.kind not in "biuf":
            raise InputError("The function given to answer must return one number.")
        return float(found.item())


@dataclass(frozen=True)
class _OneLaw:
    """A batch of one law, whose answers have the shape of their arguments."""

    laws: Laws

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self.laws, name)

        def ask(*given: Any, **named: Any) -> Any:
            arrays = [np.asarray(a, float) for a in (*given, *named.values())]
            return method(*arrays).reshape(arrays[0].shape if arrays else ())[()]

        return ask
