"""`shrinkset shrink`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import shrinkset
from shrinkset.cli.flags import (
    AS_FOUND,
    NO_GROUPS,
    USUAL_OUTPUT,
    Bounds,
    File,
    Grouping,
    Level,
    Names,
    Output,
    ReadingFlags,
    Rng,
    both_ends,
    call,
    check_needs,
    flag,
    given,
    number_or_name,
    section,
    split,
)
from shrinkset.cli.session import Session, Speaker, column_names
from shrinkset.errors import InputError
from shrinkset.progress import progress
from shrinkset.report.document import Document
from shrinkset.tables.columns import Column
from shrinkset.tables.staging import check_targets

if TYPE_CHECKING:
    from shrinkset.api.result import Result
    from shrinkset.arrays import Columns
    from shrinkset.tables.table import Table


def _column(help: str) -> Any:
    return flag("COLUMN", help)


@section("Columns (found from their names where that is obvious)", 1)
@dataclass(frozen=True, kw_only=True)
class Measures:
    estimate: Annotated[str | None, _column("One estimate for each unit.")] = None
    se: Annotated[str | None, _column("Its standard error.")] = None
    variance: Annotated[
        str | None,
        _column("Or its variance. With --mean, that of one observation."),
    ] = None
    lower: Annotated[str | None, _column("Or its lower confidence limit.")] = None
    upper: Annotated[str | None, _column("Its upper confidence limit.")] = None
    margin: Annotated[str | None, _column("Or its margin of error.")] = None
    successes: Annotated[str | None, _column("For proportions: successes.")] = None
    trials: Annotated[str | None, _column("For proportions: trials.")] = None
    events: Annotated[str | None, _column("For rates: events.")] = None
    exposure: Annotated[str | None, _column("For rates: the exposure.")] = None
    mean: Annotated[
        str | None, _column("For means: the mean or, with --unit, the values.")
    ] = None
    sd: Annotated[str | None, _column("For means: the observations' SD.")] = None
    n: Annotated[
        str | None,
        flag("NUMBER|COLUMN", "The observations behind each mean or standard error."),
    ] = None
    df: Annotated[
        str | None,
        flag("NUMBER|COLUMN", "Or the error's degrees of freedom; inf if it is exact."),
    ] = None
    unit: Annotated[
        str | None, _column("Pool the rows that have the same value here.")
    ] = None
    id: Annotated[str | None, _column("Names the units.")] = None


@section("Structure", 2)
@dataclass(frozen=True, kw_only=True)
class StructureFlags:
    effects: Annotated[
        Names, flag("A,B", "Further groupings, such as districts or raters.")
    ] = None
    time: Annotated[str | None, _column("Each row's period.")] = None
    neighbours: Annotated[
        Path | None, flag("FILE", "A table of pairs of units that border each other.")
    ] = None
    weights: Annotated[str | None, _column("Each row's weight.")] = None


@section("Model", 2)
@dataclass(frozen=True, kw_only=True)
class ModelFlags:
    covariates: Annotated[Names, flag("A,B", "What the prior mean depends on.")] = None
    categorical: Annotated[Names, flag("A,B", "Covariates that are categories.")] = None
    level: Level = None
    prior: Annotated[
        str | None,
        flag(
            "NAME|FILE",
            "The shape of the true values, such as normal, or a .json file from "
            "--save-prior. Default: auto.",
        ),
    ] = None
    save_prior: Annotated[
        Path | None, flag("PATH", "Write the fitted prior to a .json file.")
    ] = None
    estimator: Annotated[
        str | None, flag("NAME", "Of the prior, such as reml. Default: adjusted.")
    ] = None
    interval: Annotated[
        str | None, flag("NAME", "Such as robust or mse. Default: calibrated.")
    ] = None
    input_level: Annotated[
        float | None,
        flag("P", "The level of --margin, or of --lower and --upper (0.95)."),
    ] = None
    bounds: Bounds = None
    log: Annotated[
        bool, flag(None, "Shrink ratios on the log scale, and report them back.")
    ] = False
    per: Annotated[
        float | None, flag("NUMBER", "Report rates or proportions per this many.")
    ] = None
    family: Annotated[
        str | None,
        flag(
            "NAME",
            "For --mean: normal, poisson, binomial, gamma, negative_binomial or "
            "hyperbolic_secant. Default: auto.",
        ),
    ] = None
    shape: Annotated[float | None, flag("NUMBER", "The family's known shape.")] = None
    prior_mean: Annotated[
        str | None, flag("NUMBER|COLUMN", "The prior's mean, if it is known.")
    ] = None
    prior_variance: Annotated[
        float | None, flag("NUMBER", "The variance between units, if it is known.")
    ] = None
    prior_strength: Annotated[
        float | None, flag("NUMBER", "The same for counts, in observations.")
    ] = None
    d: Annotated[
        float | None, flag("NUMBER", "The constant of the truncated estimator.")
    ] = None
    zero_se: Annotated[
        str | None, flag("missing|known", "What standard errors of zero mean.")
    ] = None
    draws: Annotated[int | None, flag("N", "Refits for a bootstrap interval.")] = None
    rng: Rng = None


@section("Questions", 3)
@dataclass(frozen=True, kw_only=True)
class Questions:
    probability_above: Annotated[
        str | None,
        flag("NUMBER|COLUMN", "The chance that each true value exceeds this."),
    ] = None
    probability_below: Annotated[
        str | None, flag("NUMBER|COLUMN", "The chance that it is under this.")
    ] = None
    ranks: Annotated[bool, flag(None, "Expected ranks, with intervals.")] = False
    top: Annotated[
        int | None, flag("K", "Ranks, and the chance of being among the first K.")
    ] = None
    lowest: Annotated[bool, flag(None, "Rank the lowest value first.")] = False
    discoveries: Annotated[
        str | None, flag("NUMBER|COLUMN", "List the units that are beyond this value.")
    ] = None
    fdr: Annotated[
        float | None, flag("P", "The list's false discovery rate. Default: 0.05.")
    ] = None
    side: Annotated[
        str | None, flag("above|below", "The side to list. Default: above.")
    ] = None
    overall: Annotated[bool, flag(None, "The pooled value, with I² and Q.")] = False
    benchmark: Annotated[
        str | None, _column("Weights; times the estimates, they add up to --total.")
    ] = None
    total: Annotated[
        float | None,
        flag("NUMBER", "For --benchmark. Default: that of the raw values."),
    ] = None
    changes: Annotated[
        bool, flag(None, "Each unit's change since its previous period.")
    ] = False
    forecast: Annotated[bool, flag(None, "Each unit's value in the next period.")] = (
        False
    )
    check: Annotated[
        bool, flag(None, "Simulate how well intervals cover for data like these.")
    ] = False
    intervals: Annotated[Names, flag("A,B", "The intervals to check.")] = None
    tables: Annotated[int | None, flag("N", "How many tables to simulate.")] = None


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
    measures: Measures = Measures(),
    structure: StructureFlags = StructureFlags(),
    model: ModelFlags = ModelFlags(),
    questions: Questions = Questions(),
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
            weights = _by_unit(result, table, questions.benchmark)
            result = result.benchmark(weights, questions.total)
        added, extras = _answer(result, table, questions)
        in_table = set(extras) - {"check", "overall"}
        wanted = {"effects": structure.effects, **given(questions)}
        for name in ("effects", "changes", "forecast"):
            if wanted.get(name) and (name != "effects" or _has_effects(result)):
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


def _by_unit(result: Any, table: Table, text: str) -> Any:
    """A number, or a column with a value for each unit."""
    if not isinstance(value := number_or_name(text), str):
        return value
    name = table.find(value)
    # Where rows were pooled, only a fitted column has a value for each unit.
    return table.numbers(name) if result._rows.count == table.count else name


def _answer(
    result: Any, table: Table, questions: Questions
) -> tuple[Columns, dict[str, Result]]:
    """More columns for the units, and an account of each question."""
    asked, extras = given(questions), {}

    def among(*names: str) -> dict[str, Any]:
        return {name: asked[name] for name in names if name in asked}

    for side in ("above", "below"):
        if (key := f"probability_{side}") in asked:
            extras[key] = _chances(result, side, _by_unit(result, table, asked[key]))
    if among("ranks", "top"):
        extras["ranks"] = result.ranks(**among("top", "lowest"))
    if "discoveries" in asked:
        threshold = _by_unit(result, table, asked["discoveries"])
        extras["discoveries"] = result.discoveries(threshold, **among("fdr", "side"))
    added: Columns = {}
    for extra in extras.values():
        columns = extra.columns()
        added |= {name: columns[name] for name in list(columns)[_leading(result) :]}
    if questions.overall:
        extras["overall"] = _pooled(result.overall)
    if questions.check:
        intervals = questions.intervals and split(questions.intervals)
        extras["check"] = result.check(intervals, **among("tables"))
    return added, extras


def _pooled(overall: Any) -> Result:
    import numpy as np

    from shrinkset.api.listing import Listing

    if isinstance(overall, Listing):
        return overall
    known = {k: np.array([v]) for k, v in overall._asdict().items() if v is not None}
    return Listing("The pooled value", (), known)


def _leading(result: Any) -> int:
    """How many columns of labels and identifiers come before the values."""
    by = result._inputs.labels["by"].parts if hasattr(result, "by") else ()
    return len(by) + (result._rows.ids is not None)


def _chances(result: Any, side: str, threshold: Any) -> Result:
    from shrinkset.api.listing import Listing
    from shrinkset.api.shrink.questions import threshold_words
    from shrinkset.api.shrink.rows import named, numbered

    name = f"probability_{side}"
    chances = {name: getattr(result, name)(threshold)}
    contents = named(result._rows, chances)
    shown = numbered(result._rows, {"shrunk": result.estimate, **chances})
    if hasattr(result, "by"):
        codes = result._inputs.labels["by"].codes
        contents, shown = (result._with_labels(t, codes) for t in (contents, shown))
    order = (-chances[name]).argsort(kind="stable")
    return Listing(
        f"The chance of being {side} {threshold_words(threshold)}",
        (f"{name} is the probability that a unit's true value is {side} it.",),
        contents,
        _shown={column: values[order] for column, values in shown.items()},
    )
