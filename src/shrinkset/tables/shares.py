"""The bounds of a column whose name or percent signs show that it holds shares."""

import re

from shrinkset.tables.table import Table

_PERCENT = {"percent", "percentage", "pct", "%"}
_SHARE = {"share", "proportion", "prop", "fraction", "prevalence", *_PERCENT}
# These are often in percent too, but can be negative or pass 100.
_UNBOUNDED = re.compile(
    "change|chg|growth|diff|delta|gap|lift|effect|gain|loss|increase|decrease|return"
    "|margin|error|log|ratio|points?$|^pp$|price|earnings|^per$|value"
)


def share_bounds(table: Table, name: str) -> tuple[float, float] | None:
    """(0, 1) or (0, 100), if the values agree with what the column says of itself."""
    words = re.findall("[a-z]+|%", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
    signed = table.shows_percent(name)
    if not (signed or _SHARE & set(words)) or any(map(_UNBOUNDED.search, words)):
        return None
    values = table.rough_numbers(name)
    if values.min() < 0:
        return None
    percent = not table.reads_fractions if signed else bool(_PERCENT & set(words))
    top = 100.0 if percent or (values.max() > 1 and not signed) else 1.0
    return (0.0, top) if values.max() <= top else None
