"""Labels of time, as places on a line."""

from __future__ import annotations

import re
from datetime import date

import numpy as np

from shrinkset.arrays import Floats
from shrinkset.errors import InputError
from shrinkset.tables.columns import Labels, quote

DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ][\d:.]+)?)?")
QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])", re.IGNORECASE)
SPAN = re.compile(r"(\d{4})[-–/](\d\d|\d{4})")


def place_periods(time: Labels) -> Floats:
    """For each level, in any unit."""
    if (missing := time.codes < 0).any():
        remedy = "Give the row's period, or remove the row."
        raise time.rows.error(time.name, missing, "the time is missing", remedy)
    places = _places(time)
    if not np.isfinite(places).all() or len(np.unique(places)) < len(places):
        raise InputError(
            f"Column {time.name!r} has a time that is infinite, or is written in two "
            "ways. Give each period one finite value."
        )
    return places


def _places(time: Labels) -> Floats:
    levels = time.levels
    if levels.dtype.kind in "mM":
        return np.asarray((levels - levels[0]).astype(float))
    texts = [v.isoformat() if isinstance(v, date) else str(v).strip() for v in levels]
    try:
        return np.array(texts, dtype=float)
    except ValueError:
        pass
    # A school year such as 2011-12 looks like a month, but runs on to the next year.
    spans = [SPAN.fullmatch(text) for text in texts]
    if all(s and (len(s[2]) == 4 or (int(s[1]) + 1) % 100 == int(s[2])) for s in spans):
        return np.array([text[:4] for text in texts], dtype=float)
    if all(quarters := [QUARTER.fullmatch(text) for text in texts]):
        return np.array([4 * int(q[1]) + int(q[2]) for q in quarters if q], float)
    try:
        # A time zone is left off.
        moments = [found[0] if (found := DATE.match(text)) else "?" for text in texts]
        return np.array(moments, dtype="datetime64").astype(float)
    except ValueError:
        odd = next((text for text in texts if not DATE.match(text)), texts[0])
        raise InputError(
            f"Column {time.name!r} holds {quote(odd)}, which has no clear place in "
            "time. Give numbers, dates, or labels such as 2024-03, 2024-Q1 or 2023/24."
        ) from None
