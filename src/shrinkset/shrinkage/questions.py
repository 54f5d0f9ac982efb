"""Ranks and discoveries, laid out for the rows of a result."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from shrinkset.api.listing import Listing
from shrinkset.shrinkage import ranking
from shrinkset.shrinkage.rows import named, numbered

if TYPE_CHECKING:
    from shrinkset.shrinkage.result import ShrinkResult


def rank_units(result: ShrinkResult, top: int | None, lowest: bool) -> Listing:
    posterior = result.posterior
    units = posterior.units() if result.task.observed.log else result.units
    if (unbounded := np.isinf(units.sd)).any():
        # Among very few units a prediction has limits, but no finite SD to rank by.
        like_sd = (units.lower - units.upper) / (2 * ndtri((1 - result.level) / 2))
        units = units._replace(sd=np.where(unbounded, like_sd, units.sd))
    ranks = ranking.ranks(
        posterior,
        units,
        top=top,
        level=result.level,
        lowest=lowest,
        seed=result.settings.seed,
    )
    columns = {
        "expected_rank": ranks.expected,
        "rank_lower": ranks.lower,
        "rank_upper": ranks.upper,
    }
    words = (
        f"Rank 1 is the {'lowest' if lowest else 'highest'} true value. Each unit's "
        f"true rank lies between its limits with probability {result.level * 100:g}%."
    )
    if ranks.in_top is not None:
        columns["in_top"] = ranks.in_top
        words += f" in_top is the probability of being among the first {top:,}."
    order = np.argsort(ranks.expected, kind="stable")
    return Listing(
        f"Ranks of {result.rows.count:,} units",
        (words,),
        named(result.rows, columns),
        result._backend,
        _per_row=True,
        _shown={k: v[order] for k, v in numbered(result.rows, columns).items()},
    )


def find_discoveries(
    result: ShrinkResult, threshold: float, fdr: float, side: str
) -> Listing:
    found = ranking.discoveries(
        result.posterior,
        result.task.observed.direct,
        result.on_model_scale(threshold),
        fdr=fdr,
        side=side,
    )
    columns = found._asdict()
    chosen = np.flatnonzero(found.selected)
    order = chosen[np.argsort(found.q_value[chosen], kind="stable")]
    shown = numbered(result.rows, {"shrunk": result.estimate, **columns})
    del shown["selected"]
    words = (
        f"On average at most {fdr * 100:g}% of the units in such a list are not really "
        f"{side} the threshold. A unit's q_value is the lowest such rate that lists it."
    )
    return Listing(
        f"{len(chosen):,} of {result.rows.count:,} units are {side} {threshold:g}",
        (words,),
        named(result.rows, columns),
        result._backend,
        _per_row=True,
        _shown={name: values[order] for name, values in shown.items()},
    )
