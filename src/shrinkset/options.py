"""Checks on the keywords that several jobs share."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches
from numbers import Real
from typing import Any

import numpy as np

from shrinkset.arrays import Seed
from shrinkset.errors import InputError

DEFAULT_SEED = 1977
NAMED = 20


def suggest(name: str, known: Collection[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    spellings = {other.lower(): other for other in known}
    nearest = get_close_matches(name.lower(), spellings, n=1)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def listed(names: Sequence[str]) -> str:
    """'a, b and c', cut short if there are many."""
    if len(names) > NAMED:
        names = [*names[:NAMED], f"{len(names) - NAMED} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def check_choice(keyword: str, value: object, choices: Collection[str]) -> str:
    """The choice that `value` spells, in any letter case, with - or _."""
    if isinstance(value, str) and value in choices:
        return value
    spelled = str(value).strip().lower().replace("_", "-")
    for choice in choices:
        if choice.replace("_", "-") == spelled:
            return choice
    raise InputError(
        f"There is no {keyword} called {value!r}.{suggest(str(value), choices)} "
        f"Choose from: {', '.join(choices)}."
    )


def check_level(level: object, keyword: str = "level") -> float:
    """A probability strictly between 0 and 1."""
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise InputError(
            f"{keyword} is {level!r}, but must lie between 0 and 1. "
            "For 95%, write 0.95."
        )
    return float(level)


def check_bounds(bounds: Any) -> tuple[float, float] | None:
    """The least and the greatest possible value, where None is an open end."""
    if bounds is None:
        return None
    ends = list(bounds) if isinstance(bounds, tuple | list | np.ndarray) else []
    if len(ends) == 2 and all(end is None or isinstance(end, Real) for end in ends):
        low = -np.inf if ends[0] is None else float(ends[0])
        high = np.inf if ends[1] is None else float(ends[1])
        if low < high:
            return low, high
    raise InputError(
        f"bounds is {bounds!r}, but must be the least and then the greatest possible "
        "value, such as (0, 100). Write None for an end that is open."
    )


def fix_seed(rng: Seed) -> int:
    """One integer, so that parts computed later do not depend on their order."""
    if rng is None:
        return DEFAULT_SEED
    if isinstance(rng, np.random.Generator):
        return int(rng.integers(2**63))
    if isinstance(rng, int | np.integer) and rng >= 0:
        return int(rng)
    raise InputError(
        f"rng is {rng!r}. Give a whole number from 0 up, or a NumPy Generator."
    )
