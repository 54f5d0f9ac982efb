"""Finding a column, a covariate or a sheet by the name that the user gave."""

import re
import unicodedata
from collections.abc import Sequence
from difflib import get_close_matches

from shrinkset.errors import InputError
from shrinkset.tables.columns import quote

LISTED_NAMES = 12


def fold(name: object) -> str:
    """A name without the letter case and spacing that people vary."""
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def list_names(names: Sequence[object]) -> str:
    listed = ", ".join(map(quote, names[:LISTED_NAMES]))
    rest = len(names) - LISTED_NAMES
    return f"{listed} and {rest:,} more" if rest > 0 else listed


def match_name(name: str, names: Sequence[str]) -> str | None:
    """The name itself, or the only one that differs from it in case or spacing."""
    if name in names:
        return name
    folded = fold(name)
    alike = [other for other in names if fold(other) == folded]
    return alike[0] if len(alike) == 1 else None


def find_name(name: str, names: Sequence[str], kind: str = "column") -> str:
    found = match_name(name, names)
    if found is None:
        by_fold = {fold(other): other for other in names}
        nearest = get_close_matches(fold(name), by_fold, n=1)
        hint = f" Did you mean {quote(by_fold[nearest[0]])}?" if nearest else ""
        raise InputError(
            f"There is no {kind} {quote(name)}.{hint} "
            + (f"The {kind}s are {list_names(names)}." if names else "There are none.")
        )
    return found
