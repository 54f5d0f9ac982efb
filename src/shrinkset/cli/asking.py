"""The questions that `shrinkset fit` can be asked."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from shrinkset.cli.flags import Names, check_needs, flag, given, numbers, section, split
from shrinkset.errors import InputError

if TYPE_CHECKING:
    from shrinkset.api.result import Result

Questions = dict[str, tuple[str, Callable[[Any], "Result"]]]
"""A title, and what to ask of one result, by the key of the answer in JSON."""
TITLES = {
    "quantiles": "Quantiles",
    "return_level": "Return levels",
    "probability_below": "Probabilities at or below",
    "probability_above": "Probabilities above",
    "mean": "The mean",
    "tail_mean": "Tail means",
}
SIGNED = {"allow_leading_hyphen": True}


@section("Questions", 3)
@dataclass(frozen=True, kw_only=True)
class Asking:
    quantiles: Annotated[Names, flag("P,Q", "Quantiles, each with its range.")] = None
    return_level: Annotated[
        Names, flag("YEARS", "The level passed once in so many years, such as 10,100.")
    ] = None
    per_year: Annotated[
        float | None, flag("N", "For --return-level: values in a year. Default: 1.")
    ] = None
    probability_below: Annotated[
        Names, flag("X,Y", "The chance of a value at or below each.", **SIGNED)
    ] = None
    probability_above: Annotated[
        Names, flag("X,Y", "The chance of a value above each.", **SIGNED)
    ] = None
    mean: Annotated[bool, flag(None, "The mean.")] = False
    limit: Annotated[
        Names, flag("X,Y", "For --mean: larger values count as this.", **SIGNED)
    ] = None
    tail_mean: Annotated[Names, flag("P,Q", "The mean beyond each quantile.")] = None
    at: Annotated[
        Names,
        flag(
            "A=1,B=x",
            "The covariates and exposure that questions are put at. For several rows, "
            "list values: A=1,2,3.",
        ),
    ] = None
    against: Annotated[
        Names, flag("B=y", "Give each answer less that for these covariates.")
    ] = None
    ratio: Annotated[bool, flag(None, "For --against: the ratio of the two.")] = False
    given: Annotated[
        float | None, flag("X", "Ask about the values above this.", **SIGNED)
    ] = None
    side: Annotated[
        str | None, flag("NAME", "both (default), or a lower or upper limit alone.")
    ] = None
    simulate: Annotated[int | None, flag("N", "New values from the best fit.")] = None

    def keywords(self, *, plotted: bool) -> dict[str, Any]:
        found = given(self)
        needs = dict.fromkeys(("side", "against"), tuple(TITLES))
        needs |= {"ratio": ("against",), "given": (*TITLES, "simulate")}
        needs |= {} if plotted else {"at": (*TITLES, "simulate", "plot")}
        check_needs(found, needs | {"limit": ("mean",), "per_year": ("return_level",)})
        found.pop("simulate", None)
        for name in found.keys() & {*TITLES, "limit"} - {"mean"}:
            found[name] = numbers(name, found[name])
        for name in found.keys() & {"at", "against"}:
            found[name] = _values_by_name(name, found[name])
        return found

    def tables(self) -> Questions:
        """The answers again, each as a table of its own."""
        asked = [name for name in TITLES if name in given(self)]
        return {k: (TITLES[k], partial(_answer_table, i)) for i, k in enumerate(asked)}

    def simulation(self, rng: int | None) -> Questions:
        if self.simulate is None:
            return {}
        from shrinkset.options import fix_seed

        # Each group takes the next seed, so that their values are independent.
        ask = partial(_simulated, self.simulate, itertools.count(fix_seed(rng)))
        return {"simulated": ("New values", ask)}


NOTHING_ASKED = Asking()


def _values_by_name(keyword: str, items: list[str]) -> dict[str, list[str]]:
    """A value with no name is one more for the name before it."""
    found: dict[str, list[str]] = {}
    name = ""
    for item in split(items):
        before, equals, value = item.partition("=")
        name, value = (before.strip(), value.strip()) if equals else (name, before)
        if not (name and value):
            raise InputError(
                f"--{keyword} is {','.join(items)!r}. Give each covariate with its "
                "value, as in temperature=130,batch=B."
            )
        found.setdefault(name, []).append(value)
    return found


def _answer_table(i: int, result: Any) -> Result:
    table: Result = result._estimates(result._answered[i][0])
    return table


def _simulated(count: int, seeds: Iterator[int], result: Any) -> Result:
    from shrinkset.api.listing import Listing

    drawn, name = result.simulate(count, rng=next(seeds)), result._data.name
    columns = (
        {f"{name}_{i}": own for i, own in enumerate(drawn.T, 1)}
        if drawn.ndim > 1
        else {}
    )
    values = columns or {name: drawn}
    return Listing(f"New values from {result.best}", (), values)
