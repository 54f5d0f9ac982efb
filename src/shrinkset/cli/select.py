"""`shrinkset fit` and `shrinkset compare`."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

import shrinkset
from shrinkset.cli.asking import NOTHING_ASKED, Asking, Questions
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
    check_needs,
    flag,
    given,
    number_or_name,
    numbers,
    section,
    split,
)
from shrinkset.cli.session import Session, Speaker, column_names
from shrinkset.errors import InputError
from shrinkset.progress import progress
from shrinkset.report.document import Document

if TYPE_CHECKING:
    from shrinkset.api.result import Result
    from shrinkset.tables.choose import Choice
    from shrinkset.tables.table import Table

Weights = Annotated[
    str | None, flag("COLUMN", "How many observations each row stands for.")
]
BlockLength = Annotated[
    int | None, flag("N", "For rows in time order: how many depend on each other.")
]
LEADING_COLUMNS = ("family", "loglik", "penalty", "score", "admissible")


@section("Data", 1)
@dataclass(frozen=True, kw_only=True)
class SampleFlags:
    column: Annotated[
        str | None, flag("COLUMN", "The values. Default: the one column of numbers.")
    ] = None
    event: Annotated[
        str | None,
        flag("COLUMN|none", "1 if observed, 0 if only known to be larger."),
    ] = None
    event_value: Annotated[
        Names, flag("A,B", "What --event holds if observed, such as F or 2.")
    ] = None
    upper: Annotated[
        str | None, flag("COLUMN", "The value lies between --column and this.")
    ] = None
    truncation: Annotated[
        str | None,
        flag(
            "LOW[,HIGH]",
            "Values outside were not recorded. Each is a number, a column or empty.",
            allow_leading_hyphen=True,
        ),
    ] = None
    bounds: Bounds = None
    weights: Weights = None
    rounding: Annotated[
        float | None,
        flag("STEP", "The values' rounding, or 0 for none. Default: found from them."),
    ] = None
    block_length: BlockLength = None


@section("Model", 2)
@dataclass(frozen=True, kw_only=True)
class Fitting:
    families: Annotated[
        Names,
        flag(
            "A,B",
            "Such as gamma,normal_mixture; flood, survival, reliability, losses or "
            "toxicity; counts or continuous; a SciPy name; or a "
            "fixed distribution, such as 'norm(0, 1)'. Default: all that suit.",
        ),
    ] = None
    fixed: Annotated[
        Names, flag("A.P=1", "Parameters to hold, such as weibull.shape=2.")
    ] = None
    covariates: Annotated[
        Names, flag("A,B", "What the location, or the log of the scale, depends on.")
    ] = None
    categorical: Annotated[Names, flag("A,B", "Covariates that are categories.")] = None
    exposure: Annotated[
        str | None, flag("COLUMN", "Multiplies each row's mean count or scale.")
    ] = None
    penalty: Annotated[
        str | None, flag("NAME", "tic (default), aic, aicc, bic, cv, eic or none.")
    ] = None
    level: Level = None
    folds: Annotated[int | None, flag("N", "For cv: the folds. Default: 10.")] = None
    train: Annotated[
        int | None, flag("N", "For cv, in place of folds: the values to fit on.")
    ] = None
    draws: Annotated[
        int | None, flag("N", "Random splits for --train, or resamples for eic.")
    ] = None
    rng: Rng = None


@section("Models", 1)
@dataclass(frozen=True, kw_only=True)
class Comparing:
    losses: Annotated[
        bool | None,
        flag(
            None,
            "The columns are losses, where lower is better; or are not.",
            negative="--no-losses",
        ),
    ] = None
    higher_is_better: Annotated[
        bool | None,
        flag(
            None,
            "For --losses: they are scores, such as scikit-learn's; or are not.",
            negative="--lower-is-better",
        ),
    ] = None
    parameters: Annotated[
        Names,
        flag(
            "A=2,B=3",
            "How many parameters each model has; or one number for all, which is 0 "
            "for log-likelihoods of held-out rows.",
        ),
    ] = None
    models: Annotated[
        Names, flag("A,B", "The columns to compare, if --parameters does not say.")
    ] = None
    penalty: Annotated[
        str | None, flag("NAME", "aic (default), aicc, bic or none.")
    ] = None
    level: Level = None
    weights: Weights = None
    cluster: Annotated[
        str | None, flag("COLUMN", "Rows with the same label depend on each other.")
    ] = None
    block_length: BlockLength = None
    rng: Rng = None


TESTS = Group("Tests", sort_key=4)


@Parameter(name="*", group=TESTS)
@dataclass(frozen=True, kw_only=True)
class Testing:
    test: Annotated[Names, flag("A,B", "Test one rival against another.")] = None
    method: Annotated[
        str | None,
        flag("NAME", "The test: auto (default), vuong, linhart, tracking, lr or cox."),
    ] = None
    boundary: Annotated[
        bool | None,
        flag(
            None,
            "The smaller rival is nested in the larger: at the edge of a "
            "parameter's range, or inside it.",
            negative="--no-boundary",
        ),
    ] = None
    test_draws: Annotated[
        int | None, flag("N", "Simulated samples for Cox's test.")
    ] = None


def fit(
    file: File,
    /,
    *,
    sample: SampleFlags = SampleFlags(),
    fitting: Fitting = Fitting(),
    asking: Asking = NOTHING_ASKED,
    testing: Testing = Testing(),
    goodness: Annotated[
        bool, flag(None, "Test how well each family fits.", group=TESTS)
    ] = False,
    parameter_table: Annotated[
        bool,
        flag(
            None, "The best fit's parameters, with errors and intervals.", group=TESTS
        ),
    ] = False,
    output: Output = USUAL_OUTPUT,
    grouping: Grouping = NO_GROUPS,
    reading: ReadingFlags = AS_FOUND,
    messages: Speaker,
) -> None:
    """Fit distributions, and say which of them the data cannot tell apart."""
    questions = _test(testing)
    session = Session(messages, output, file)
    keywords = given(sample, fitting) | asking.keywords(plotted=bool(session.targets))
    if fitting.families is not None:
        keywords["families"] = _split_calls(fitting.families)
    if fitting.fixed is not None:
        keywords["fixed"] = _fixed(fitting.fixed)
    check_needs(keywords, {"event_value": ("event",)})
    if sample.bounds is not None:
        keywords["bounds"] = both_ends(sample.bounds)
    table, groups = session.read(reading, grouping)
    limits = _limits(table, sample.truncation)
    if limits:
        keywords["truncation"] = limits[0] if len(limits) == 1 else limits
    roles = [sample.upper, sample.weights, fitting.exposure, *limits]
    roles += groups.get("by", ())
    for name in keywords.keys() & {"covariates", "categorical"}:
        keywords[name] = column_names(table, keywords[name])
        roles += keywords[name]
    taken = [table.find(name) for name in roles if isinstance(name, str)]
    columns, notes = _choose_sample(table, keywords, taken)
    if goodness:
        questions["goodness"] = "Goodness of fit", lambda result: result.goodness()
    if parameter_table:
        questions["parameter_table"] = "Parameters of the best fit", _best_parameters
    # The main table holds the ranges too, so they are repeated only for people.
    tabled = output.format != "table" or (output.output and grouping.by)
    if not tabled:
        questions |= asking.tables()
    questions |= asking.simulation(fitting.rng)
    with progress("Fitting"):
        data = table.with_notes(*notes)
        result = shrinkset.fit(columns["column"], data=data, **keywords, **groups)
        extras = _answer(result, questions)
    session.deliver(Document(result, {}, extras, source=table, first=LEADING_COLUMNS))


def compare(
    file: File,
    /,
    *,
    comparing: Comparing = Comparing(),
    testing: Testing = Testing(),
    output: Output = USUAL_OUTPUT,
    grouping: Grouping = NO_GROUPS,
    reading: ReadingFlags = AS_FOUND,
    messages: Speaker,
) -> None:
    """Compare models from a table with a column of log-likelihoods or losses each."""
    session = Session(messages, output, file)
    table, keywords = session.read(reading, grouping)
    questions = _test(testing, table)
    keywords |= given(comparing) | {"losses": comparing.losses}
    keywords["higher_is_better"] = comparing.higher_is_better
    if comparing.parameters or not comparing.losses:
        keywords["parameters"] = _parameters(table, comparing.parameters)
    if comparing.models is not None:
        keywords["models"] = column_names(table, comparing.models)
    with progress("Comparing"):
        result = shrinkset.compare(data=table, **keywords)
        extras = _answer(result, questions)
    first = ("family", "loss") if comparing.losses else LEADING_COLUMNS
    session.deliver(Document(result, {}, extras, source=table, first=first))


def _choose_sample(table: Table, keywords: dict[str, Any], taken: list[str]) -> Choice:
    from shrinkset.cli import doubts
    from shrinkset.tables.choose import choose_fit

    column, event = keywords.pop("column", None), keywords.pop("event", None)
    named = [table.find(column)] if column else []
    marks = []
    if event != "none" or "none" in table.names:
        keywords["event"] = event and table.find(event)
        taken = [*taken, *filter(None, [keywords["event"]])]
    if not keywords.get("event") and len(table.names) > len(taken) + 1:
        marks = doubts.censoring_columns(table, taken + named)
    if "event_value" in keywords:
        keywords["event_value"] = split(keywords["event_value"]) or ""
    elif keywords.get("event"):
        doubts.ask_about_direction(keywords["event"])
    if event is None and "upper" not in keywords:
        doubts.ask_about_censoring(table, marks)
    choice = choose_fit(table, column, taken + marks)
    if column is None and "weights" not in keywords:
        doubts.ask_about_frequencies(table, choice.columns["column"], taken)
    return choice


def _best_parameters(result: Any) -> Result:
    from shrinkset.api.listing import Listing

    table = result[result.best]._parameter_columns()
    family = table["parameter"].copy()
    family[:] = result.best
    return Listing(f"Parameters of {result.best}", (), {"family": family} | table)


def _split_calls(values: list[str]) -> list[str]:
    """Like `split`, but a comma inside parentheses belongs to its item."""
    items = re.findall(r"(?:\([^()]*\)|[^,])+", ",".join(values))
    return [item.strip() for item in items if item.strip()]


def _fixed(values: list[str]) -> dict[str, dict[str, float]]:
    fixed: dict[str, dict[str, float]] = {}
    for item in split(values):
        if not (parts := re.fullmatch(r"(.+?)[.:](\w+) *=(.+)", item)):
            raise InputError(
                f"--fixed holds {item!r}. Give a family, its parameter and the value, "
                "as in weibull.shape=2."
            )
        fixed.setdefault(parts[1], {})[parts[2]] = numbers("fixed", [parts[3]])[0]
    return fixed


def _limits(table: Table, text: str | None) -> tuple[float | str | None, ...]:
    if text is None:
        return ()
    ends = [text] if text in table.names else text.split(",")
    if len(ends) > 2 or not any(map(str.strip, ends)):
        raise InputError(
            f"--truncation is {text!r}. Give a lower limit, or two limits such as "
            "1,100. For an upper limit alone, write ,100."
        )
    return tuple(number_or_name(end) if end.strip() else None for end in ends)


def _parameters(table: Table, values: list[str] | None) -> dict[str, int] | int:
    items = [item.rpartition("=") for item in split(values or [])]
    if items and all(count.strip().isdecimal() for _, _, count in items):
        if all(name for name, _, _ in items):
            return {table.find(name): int(count) for name, _, count in items}
        if len(items) == 1:
            return int(items[0][2])
    raise InputError(
        "Say how many parameters were fitted in each model, as in --parameters "
        "poisson=2,negbin=3. Give one number if all have the same, and 0 if the "
        "log-likelihoods are those of held-out rows. If the columns are losses, give "
        "--losses instead."
    )


def _test(testing: Testing, table: Table | None = None) -> Questions:
    options = {"method": testing.method, "boundary": testing.boundary}
    options = {k: v for k, v in options.items() if v is not None}
    needs = dict.fromkeys(("method", "boundary", "test_draws"), ("test",))
    check_needs(given(testing) | options, needs)
    if testing.test is None:
        return {}
    pair = column_names(table, testing.test) if table else _split_calls(testing.test)
    if len(pair) != 2:
        raise InputError("--test takes two names, such as gamma,weibull.")
    return {
        "test": (
            f"{pair[0]} against {pair[1]}",
            lambda result: result.test(*pair, **options, draws=testing.test_draws),
        )
    }


def _answer(result: Any, questions: Questions) -> dict[str, Result]:
    from shrinkset.api.groups import Groups
    from shrinkset.api.listing import Listing

    if not isinstance(result, Groups):
        return {key: ask(result) for key, (_, ask) in questions.items()}

    def of_each(ask: Callable[[Any], Result]) -> Any:
        return result.collect(lambda own: ask(own).columns())

    return {
        key: Listing(f"{title} within each {result.by}", (), of_each(ask))
        for key, (title, ask) in questions.items()
    }
