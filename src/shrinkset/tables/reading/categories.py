"""A column of text as categories, minding the ways that one label gets retyped."""

from collections import defaultdict

import numpy as np

from shrinkset.arrays import Bools
from shrinkset.tables.columns import Labels, Rows, quote
from shrinkset.tables.convert import recode
from shrinkset.tables.database import Connection
from shrinkset.tables.reading.numerals import (
    MISSING_MARKS,
    SHEET_ERRORS,
    plain,
    read_numeral,
)


def read_categories(
    connection: Connection,
    column: int,
    keep: Bools | slice,
    name: str,
    rows: Rows,
    spellings: str | None,
) -> Labels:
    cell = f"coalesce(c{column}::VARCHAR, '')"
    connection.execute(
        "DROP TYPE IF EXISTS level;"
        f"CREATE TYPE level AS ENUM (SELECT DISTINCT {cell} FROM source)"
    )
    ((typed,),) = connection.execute("SELECT enum_range(NULL::level)").fetchall()
    query = f"SELECT enum_code({cell}::level)::BIGINT AS code FROM source"
    codes = np.asarray(connection.execute(query).fetchnumpy()["code"])[keep]
    counts = np.bincount(codes, minlength=len(typed))
    texts = [plain(t) if n else "" for t, n in zip(typed, counts.tolist(), strict=True)]
    # Among names, NA may be Namibia and None a treatment; among numbers they cannot.
    marks = {text for text in texts if text.lower() in MISSING_MARKS}
    if marks and not all(read_numeral(t) for t in texts if t and t not in marks):
        marks = {text for text in marks if text.lower() in SHEET_ERRORS}
    # Spacing and the forms of accents, dashes and letters do not part categories.
    # Each is shown as it was most often typed.
    shown = {texts[j]: typed[j].strip() for j in np.argsort(counts).tolist()}
    values = [None if not text or text in marks else shown[text] for text in texts]
    labels = Labels(name, *recode(codes, values), rows)
    return labels if spellings == "keep" else _respell(labels, spellings == "merge")


def _respell(labels: Labels, merge: bool) -> Labels:
    """Labels that differ only in case or a last full stop may or may not be one."""
    levels = labels.levels.tolist()
    keys = [plain(level).casefold().rstrip(".") for level in levels]
    if len(set(keys)) == len(keys):
        return labels
    counts = np.bincount(labels.codes + 1, minlength=len(levels) + 1)[1:]
    alike = defaultdict(list)
    for j in np.argsort(-counts, kind="stable").tolist():
        alike[keys[j]].append(j)
    if not merge:
        usual, rare, *_ = next(group for group in alike.values() if len(group) > 1)
        raise labels.rows.error(
            labels.name,
            labels.codes == rare,
            f"{quote(levels[rare])} differs from {quote(levels[usual])} only in letter "
            "case or a full stop",
            "Give --spellings merge if they are the same, or --spellings keep if not.",
        )
    merged = [levels[alike[key][0]] for key in keys]
    return Labels(labels.name, *recode(labels.codes, [*merged, None]), labels.rows)
