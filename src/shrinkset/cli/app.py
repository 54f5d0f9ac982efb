"""The commands, and the way from a list of arguments to one of them."""

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

import shrinkset
from shrinkset.cli.flags import (
    USUAL_OUTPUT,
    Level,
    Names,
    Output,
    Rng,
    flag,
    given,
    numbers,
    section,
    split,
)
from shrinkset.cli.select import compare, fit
from shrinkset.cli.session import Session, Speaker
from shrinkset.cli.shrink import shrink
from shrinkset.cli.terminal import Messages, write_out
from shrinkset.errors import InputError
from shrinkset.progress import progress
from shrinkset.report.document import Document


@section("Design", 1)
@dataclass(frozen=True, kw_only=True)
class DesignFlags:
    m: Annotated[int | None, flag("N", "The number of units.")] = None
    interval: Annotated[Names, flag("A,B", "Default: calibrated,naive,direct.")] = None
    B: Annotated[
        Names,
        flag("P,Q", "True shrinkages. Default: a grid.", name="--B", alias="--b"),
    ] = None
    p: Annotated[int | None, flag("N", "Coefficients. Default: 1.")] = None
    d: Annotated[
        float | None, flag("NUMBER", "The constant of the truncated estimator.")
    ] = None
    ancillary: Annotated[
        float | None, flag("NUMBER", "Condition on this standardised residual.")
    ] = None
    se: Annotated[Names, flag("X,Y", "Unequal standard errors, in place of --m.")] = (
        None
    )
    level: Level = None
    tables: Annotated[
        int | None, flag("N", "Simulate this many tables, in place of quadrature.")
    ] = None
    draws: Annotated[int | None, flag("N", "Refits for a bootstrap interval.")] = None
    rng: Rng = None


def coverage(
    *,
    design: DesignFlags = DesignFlags(),
    output: Output = USUAL_OUTPUT,
    messages: Speaker,
) -> None:
    """Show how often intervals cover, and how long they are."""
    session = Session(messages, output, whole_table=True)
    keywords = given(design)
    keywords["interval"] = split(design.interval or ["calibrated,naive,direct"])
    for name in keywords.keys() & {"B", "se"}:
        keywords[name] = numbers(name, keywords[name])
    with progress("Computing coverage"):
        result = shrinkset.coverage(**keywords)
    session.deliver(Document(result))


def demo(*, messages: Speaker) -> None:
    """Run both jobs on bundled data."""
    from shrinkset import datasets

    examples = [
        (
            "Coaching effects in eight schools (Rubin 1981).",
            ["shrink", "eight_schools"],
        ),
        (
            "Yearly highest sea levels at Port Pirie (Tawn 1993).",
            ["fit", "port_pirie", "--column", "sea_level", "--quantiles", "0.99"],
        ),
    ]
    for about, (command, name, *flags) in examples:
        typed = " ".join(["shrinkset", command, f"{name}.csv", *flags])
        write_out([f"# {about}\n$ {typed}\n\n"], for_people=True)
        run([command, str(datasets.path(name)), *flags], messages)
        write_out(["\n"], for_people=True)
    folder = datasets.path("milk").parent
    messages.say(f"These files are in {folder}.")
    messages.say("For a report on your own data: shrinkset shrink FILE -o report.html")


def _version() -> str:
    from importlib.metadata import version

    return version("shrinkset")


def build_app() -> App:
    app = App(
        name="shrinkset",
        help="Empirical Bayes estimates with intervals that cover, and the set of "
        "distributions that data cannot tell apart.",
        version=_version,
        help_format="plaintext",
        default_parameter=Parameter(negative=(), show_default=False, json_list=False),
    )
    commands: list[Callable[..., None]] = [demo, shrink, fit, compare, coverage]
    for position, command in enumerate(commands):
        app.command(command, sort_key=position)
    return app


def run(arguments: list[str], messages: Messages) -> None:
    try:
        command, bound, unparsed = build_app().parse_args(
            arguments, print_error=False, exit_on_error=False
        )
    except CycloptsError as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{cause} For the flags, give --help.") from None
    if unparsed:
        command(*bound.args, **bound.kwargs, messages=messages)
        return
    # Help and the version go out like any result, so that a closed pipe is quiet.
    with redirect_stdout(io.StringIO()) as text:
        command(*bound.args, **bound.kwargs)
    write_out([text.getvalue()], for_people=True)
