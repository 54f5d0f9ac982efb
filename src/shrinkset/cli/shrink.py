"""`shrinkset shrink`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import shrinkset
from shrinkset.cli.flags import (
    AS_FOUND,
    NO_GROUPS,
    USUAL_OUTPUT,
    File,
    Grouping,
    Output,
    ReadingFlags,
    both_ends,
    call,
    check_needs,
    given,
    number_or_name,
)
from shrinkset.cli.session import Session, Speaker, column_names
from shrinkset.cli.shrink_flags import (
    Measures,
    ModelFlags,
    QuestionFlags,
    StructureFlags,
)
from shrinkset.cli.shrink_questions import answer, by_unit
from shrinkset.errors import InputError
from shrinkset.progress import progress
from shrinkset.report.document import Document
from shrinkset.tables.columns import Column
from shrinkset.tables.staging import check_targets

if TYPE_CHECKING:
    from shrinkset.tables.table import Table


NO_COLUMNS, NO_STRUCTURE = Measures(), StructureFlags()
USUAL_MODEL, NO_QUESTIONS = ModelFlags(), QuestionFlags()
NEEDS = {
    "lowest": ("ranks", "top"),
    "total": ("benchmark",),
    "fdr": ("discoveries",),
    "side": ("discoveries",),
    "intervals": ("check",),
    "tables": ("check",),
    "family": ("mean",),
    "changes": ("time",),
    "forecast": ("time",),
}
THRESHOLDS = ("probability_above", "probability_below", "discoveries")
JOBS = {
    "mean": ("shrink_means", "means"),
    "successes": ("shrink_proportions", "proportions"),
    "events": ("shrink_rates", "rates"),
    "estimate": ("shrink", "estimates"),
}


def shrink(
    file: File,
    /,
    *,
    measures: Measures = NO_COLUMNS,
    structure: StructureFlags = NO_STRUCTURE,
    model: ModelFlags = USUAL_MODEL,
    questions: QuestionFlags = NO_QUESTIONS,
    output: Output = USUAL_OUTPUT,
    grouping: Grouping = NO_GROUPS,
    reading: ReadingFlags = AS_FOUND,
    messages: Speaker,
) -> None:
    """Shrink noisy estimates, proportions, rates or means, with intervals."""
    from shrinkset.api.shrink.rows import UNIT_FIELDS
    from shrinkset.api.shrink.saved import check_prior_path

    check_needs(given(measures, structure, model, questions), NEEDS)
    saved = (model.prior or "").lower().endswith(".json")
    kept = [check_prior_path(model.save_prior)] if model.save_prior else []
    session = Session(messages, output, file, further=kept)
    if saved:
        check_targets(session.targets + kept, model.prior)
    if structure.neighbours:
        check_targets(session.targets + kept, str(structure.neighbours))
    table, keywords = session.read(reading, grouping)
    keywords |= given(structure, model)
    keywords.pop("save_prior", None)
    for name in ("covariates", "categorical", "effects"):
        if name in keywords:
            keywords[name] = column_names(table, keywords[name])
    labels = [*keywords.get("by", ()), *keywords.get("categorical", ())]
    labels += keywords.get("effects", ())
    taken = [*labels, *keywords.get("covariates", ())]
    taken += [table.find(name) for name in (structure.time, structure.weights) if name]
    if saved:
        keywords["prior"] = prior = shrinkset.load_prior(str(model.prior))
        taken += [name for name in prior._record.covariates if name in table.names]
    asked = given(questions).items()
    taken += [
        v for k, v in asked if k in THRESHOLDS and isinstance(number_or_name(v), str)
    ]
    if model.prior_mean is not None:
        keywords["prior_mean"] = mean = number_or_name(model.prior_mean)
        taken += [mean] if isinstance(mean, str) else []
    if saved:
        find_size = prior._record.noise is not None
    else:
        exact = model.estimator, model.prior_variance, model.zero_se
        usual = (model.interval or "calibrated").lower() == "calibrated"
        find_size = usual and exact == (None,) * 3 and model.prior != "normal"
    table, columns = _choose_columns(table, measures, model, taken, find_size)
    check_needs([*keywords, *columns], {"input_level": ("lower", "margin")})
    if model.bounds is not None:
        keywords["bounds"] = both_ends(model.bounds)
    elif "estimate" in columns and not (model.log or saved):
        table = _bound_shares(table, columns["estimate"], keywords)
    pooled = measures.unit is not None
    if not pooled:
        session.check_room(table.count)
    function, job = next(JOBS[role] for role in JOBS if role in columns)
    with progress("Shrinking"):
        keywords |= columns | {"data": table}
        result = call(getattr(shrinkset, function), keywords, job)
        if questions.benchmark is not None:
            weights = by_unit(result, table, questions.benchmark)
            result = result.benchmark(weights, questions.total)
        added, extras = answer(result, table, questions)
        in_table = set(extras) - {"check", "overall"}
        fitted_effects = structure.effects and not saved and _has_effects(result)
        wanted = {"effects": fitted_effects, **given(questions)}
        for name in ("effects", "changes", "forecast"):
            if wanted.get(name):
                extras[name] = getattr(result, name)()
    document = Document(
        result,
        added,
        extras,
        in_table=in_table,
        source=table,
        appended=() if pooled else UNIT_FIELDS,
        labels=labels + ([table.find(columns["id"])] if "id" in columns else []),
    )
    session.deliver(document, [result.export_prior()._text() for _ in kept])


def _has_effects(result: Any) -> bool:
    fits = result.values() if hasattr(result, "values") else [result]
    return any(fit.variances for fit in fits)


def _bound_shares(table: Table, name: str, keywords: dict[str, Any]) -> Table:
    from shrinkset.tables.shares import share_bounds

    if (bounds := share_bounds(table, table.find(name))) is None:
        return table
    keywords["bounds"] = bounds
    return table.with_notes(
        f"Column {name!r} seems to hold shares, so results are kept between 0 and "
        f"{bounds[1]:g}. For no bounds, give --bounds=-inf,inf."
    )


def _choose_columns(
    table: Table,
    measures: Measures,
    model: ModelFlags,
    taken: list[str],
    find_size: bool,
) -> tuple[Table, dict[str, Any]]:
    from shrinkset.cli import doubts
    from shrinkset.tables.choose import choose_shrink

    named = given(measures)
    if measures.se and doubts.is_margin(table, table.find(measures.se)):
        named.setdefault("margin", named.pop("se"))
        if model.input_level is None:
            raise InputError(
                f"Column {measures.se!r} holds margins of error, not standard errors. "
                "Give it as --margin, and its level as --input-level, such as 0.9."
            )
    sizes = {r: _size(table, named.pop(r)) for r in ("n", "df") if r in named}
    taken = [*taken, *(size for size in sizes.values() if isinstance(size, str))]
    if measures.mean is not None and (
        model.family not in (None, "auto") or measures.unit or measures.variance
    ):
        if isinstance(variance := _size(table, named.pop("variance", "0")), str):
            name = table.find(variance)
            own = Column(name, table.numbers(name), table.rows)
            own.reject(own.values < 0, "the variance is {value}", "Correct it.")
            named["sd"] = Column(name, own.values**0.5, table.rows)
        elif measures.variance is not None:
            named["variance"] = variance
        return table, named | sizes
    if measures.unit is not None and (measures.successes or measures.events):
        # Each row may be one observation, so a second column is not looked for.
        return table, named | sizes
    if unit := named.pop("unit", None):
        taken = [*taken, unit]
    columns, notes = choose_shrink(
        table, named, taken, find_size=find_size and not sizes, sized=bool(sizes)
    )
    if "variance" in columns and measures.variance is None:
        doubts.ask_about_variance(table, columns["estimate"], columns["variance"])
    if unit:
        columns = {r: c for r, c in columns.items() if r != "id" or r in named}
        columns["unit"] = unit
    return table.with_notes(*notes), columns | sizes


def _size(table: Table, text: str) -> float | str:
    return text if text in table.names else number_or_name(text)
