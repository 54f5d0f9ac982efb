"""Ranks and discoveries, for any posterior."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from shrinkset.arrays import Bools, Floats, Ints
from shrinkset.errors import InputError
from shrinkset.options import DEFAULT_SEED, check_choice, check_level
from shrinkset.shrinkage.model import Posterior, Units

# Values drawn in all; fewer units get more draws each.
BUDGET, MOST_DRAWS, MOST_VALUES = 4_000_000, 20_000, 1_000_000_000
# Quantiles are tabulated out to this many SDs of a normal.
REACH = 4.2
# Units whose summaries agree to this share of an SD are the same unit to a ranking.
TIED = 1e-7
# More units get coarser tables. Probits this close to a normal's need no second pass.
FEW, NEARLY_NORMAL = 20_000, 0.05
# By Chebyshev, a prior has at most 1/16 of its mass this many SDs from its mean.
NULL_REACH = 4
CHUNK = 2**16


class Ranks(NamedTuple):
    """One value for each unit; NaN where nothing is known of it."""

    expected: Floats
    lower: Floats
    upper: Floats
    in_top: Floats | None


class Discoveries(NamedTuple):
    selected: Bools
    probability: Floats
    """Of being beyond the threshold, allowing for units that are exactly on it."""
    q_value: Floats
    """The lowest false discovery rate at which the unit is selected."""


def discoveries(
    posterior: Posterior,
    direct: Posterior,
    threshold: float,
    *,
    fdr: float = 0.05,
    side: str = "above",
) -> Discoveries:
    """The longest list of units whose expected share of mistakes is at most `fdr`.

    `direct` holds each unit's own evidence. It shows how many units may lie exactly
    on the threshold; selecting one of those is a mistake.
    """
    fdr = check_level(fdr, "fdr")
    above = check_choice("side", side, ("above", "below")) == "above"
    probability, own = (
        source.probability_above(threshold)
        if above
        else source.probability_below(threshold)
        for source in (posterior, direct)
    )
    probability = _allow_for_nulls(
        probability, posterior.units(), own, direct.units(), threshold
    )

    rows = np.flatnonzero(~np.isnan(probability))
    # Units that tie go in or stay out together.
    doubt, place, counts = np.unique(
        np.round(1 - probability[rows], 12), return_inverse=True, return_counts=True
    )
    q_value = np.full(len(probability), np.nan)
    q_value[rows] = (np.cumsum(doubt * counts) / np.cumsum(counts))[place]
    return Discoveries(q_value <= fdr, probability, q_value)


def _allow_for_nulls(
    probability: Floats, units: Units, own: Floats, raw: Units, threshold: float
) -> Floats:
    """`own` is the same probability as the first, from each unit's `raw` data alone."""
    from shrinkset.shrinkage.priors.nulls import NullShare

    # A unit whose covariates put it far from the threshold is no suspect.
    square = (units.estimate - units.prior_mean) ** 2 + units.sd**2
    square = square[np.isfinite(square)]
    reach = NULL_REACH * np.sqrt(square.mean()) if len(square) else np.inf
    rows = ~((np.abs(units.prior_mean - threshold) > reach) | (raw.sd == 0))
    z, sd = ndtri(np.clip(own[rows], 1e-9, 1 - 1e-9)), raw.sd[rows]
    # Probits lose their digits far out, where the exact distance no longer matters.
    far = np.sign(z) * np.maximum(np.abs(raw.estimate[rows] - threshold), abs(z) * sd)
    nulls = NullShare.fit(np.where(np.abs(z) < 5.5, z * sd, far), sd)
    answer = probability.copy()
    if nulls is not None:
        answer[rows] = nulls.discount(probability[rows])
    return answer


def ranks(
    posterior: Posterior,
    units: Units,
    *,
    top: int | None = None,
    level: float = 0.95,
    lowest: bool = False,
    seed: int = DEFAULT_SEED,
) -> Ranks:
    """Expected ranks, their limits, and the probability of being in the `top`.

    Rank 1 is the highest true value, or with `lowest` the lowest. Units are drawn
    independently from their posteriors by Latin hypercube sampling, with the random
    numbers dealt out by estimate, so that row order cannot matter.
    """
    level = check_level(level)
    rows = np.flatnonzero(~np.isnan(units.estimate + units.sd))
    count = len(rows)
    _check_top(top, count)
    answer = np.full((4, len(units.estimate)), np.nan)
    if count:
        draws = max(min(BUDGET // count, MOST_DRAWS), ceil(2 / (1 - level) - 1e-9))
        if draws * count > MOST_VALUES:
            raise InputError(
                f"Limits for the ranks of {count:,} units at level {level:g} need "
                "too many draws. Use a lower level."
            )
        # Work where the estimates are skewed upwards, so that a sign cannot matter.
        centred = units.estimate[rows] - units.estimate[rows].mean()
        centred /= max(np.abs(centred).max(), 1e-300)
        sign = 1 if centred @ centred**2 >= 0 else -1
        rows, tie = _arrange(sign * units.estimate, units.sd, rows)
        table = _quantile_table(posterior, units, sign, rows)
        rng = np.random.default_rng(seed)
        found = np.zeros((4, count))
        found[:3] = _rank_summaries(table, draws, level, rng)
        from_below = lowest == (sign > 0)
        if not from_below:
            found[:3] = count + 1 - found[[0, 2, 1]]
        if top is not None:
            found[3] = _top_chance(-table[::-1] if from_below else table, top, rng)
        shared = [np.bincount(tie, values) / np.bincount(tie) for values in found]
        answer[:, rows] = np.array(shared)[:, tie]
        answer[1:3] = np.rint(answer[1:3])
    return Ranks(answer[0], answer[1], answer[2], None if top is None else answer[3])


def _check_top(top: object, count: int) -> None:
    whole = isinstance(top, int | np.integer) and not isinstance(top, bool)
    if top is not None and not (whole and 1 <= top <= count):  # type: ignore[operator]
        raise InputError(
            f"top is {top!r}, but must be a whole number from 1 to the number of "
            f"units, {count:,}."
        )


def _arrange(estimate: Floats, sd: Floats, rows: Ints) -> tuple[Ints, Ints]:
    """Rows in an order set by their values, and a shared number for those that tie."""
    rows = rows[np.argsort(estimate[rows])]

    def steps(values: Floats) -> Bools:
        return np.abs(np.diff(values[rows])) > TIED * sd[rows[1:]]

    run = np.append(0, steps(estimate).cumsum())
    if run[-1] < len(rows) - 1:
        rows = rows[np.lexsort([sd[rows], run])]
    return rows, np.append(0, (steps(estimate) | steps(sd)).cumsum())


def _quantile_table(
    posterior: Posterior, units: Units, sign: int, rows: Ints
) -> Floats:
    """Quantiles of sign * value, at evenly spaced probits: shape (probits, rows).

    Each pass asks for the probability below the last pass's quantiles and corrects
    them, by interpolation that is exact for a normal posterior.
    """
    sizes: tuple[int, ...] = (17, 33, 65) if len(rows) <= FEW else (9, 17, 33)
    guess = posterior.rough_quantiles(sign * np.linspace(-REACH, REACH, sizes[-1]))
    if guess is not None:
        # Such quantiles are too curved to interpolate from a coarser table.
        sizes = (sizes[-1],) * 2
    centre = np.nan_to_num(sign * units.estimate)
    sd = np.nan_to_num(units.sd, posinf=0)
    below = posterior.probability_below if sign > 0 else posterior.probability_above
    points, probits = np.empty((2, sum(sizes[:-1]), len(centre)))
    targets = np.linspace(-REACH, REACH, sizes[0])
    table, done = centre + sd * targets[:, None] if guess is None else sign * guess, 0
    for size in sizes[1:]:
        for values in table:
            chance = np.clip(np.nan_to_num(below(sign * values)), 1e-12, 1 - 1e-12)
            points[done], probits[done] = values, ndtri(chance)
            done += 1
        table = np.empty((size, len(centre)))
        for start in range(0, len(centre), CHUNK // 16):
            part = slice(start, start + CHUNK // 16)
            table[:, part] = _invert(points[:done, part], probits[:done, part], size)
        misses = (np.abs(probits[j, rows] - z).mean() for j, z in enumerate(targets))
        if max(misses) < NEARLY_NORMAL:
            break
    del points, probits
    return table[:, rows]


def _invert(points: Floats, probits: Floats, size: int) -> Floats:
    """Each column's points at `size` evenly spaced probits."""
    points, probits = np.sort(points, axis=0), np.sort(probits, axis=0)
    every = np.arange(points.shape[1])
    table = np.empty((size, len(every)))
    for j, target in enumerate(np.linspace(-REACH, REACH, size)):
        k = np.clip((probits < target).sum(axis=0), 1, len(points) - 1)
        low, high = probits[k - 1, every], probits[k, every]
        share = np.clip((target - low) / np.maximum(high - low, 1e-9), -3, 4)
        table[j] = points[k - 1, every] * (1 - share) + points[k, every] * share
    return np.sort(table, axis=0)


def _latin_draws(
    table: Floats, draws: int, rng: np.random.Generator
) -> Iterator[tuple[slice, Floats]]:
    """Blocks of draws, in which each unit visits each of its strata once."""
    size, count = table.shape
    probit = ndtri((np.arange(draws) + 0.5) / draws)
    position = (probit + REACH) * (size - 1) / (2 * REACH)
    node = np.minimum(position.astype(np.intp), size - 2)
    share = position - node
    strata = np.tile(np.arange(draws, dtype=np.min_scalar_type(draws)), (count, 1))
    rng.permuted(strata, axis=1, out=strata)
    flat, start = np.ascontiguousarray(table.T).ravel(), size * np.arange(count)
    step = max(CHUNK // count, 1)
    for first in range(0, draws, step):
        block = slice(first, first + step)
        stratum = strata[:, block].T.astype(np.intp)
        at = node[stratum] + start
        low = flat[at]
        yield block, low + share[stratum] * (flat[at + 1] - low)


def _rank_summaries(
    table: Floats, draws: int, level: float, rng: np.random.Generator
) -> Floats:
    """The mean and limits of each unit's rank from below."""
    count = table.shape[1]
    drawn = np.empty((draws, count), dtype=np.int32)
    for block, values in _latin_draws(table, draws, rng):
        np.put_along_axis(
            drawn[block], values.argsort(axis=1), np.arange(1, count + 1), axis=1
        )
    tail = (1 - level) / 2 * draws - 0.5
    k, share = int(tail), tail % 1
    summaries = np.empty((3, count))
    step = max(CHUNK // draws, 1)
    for first in range(0, count, step):
        part = slice(first, first + step)
        own = np.sort(drawn[:, part].T.copy(), axis=1).T
        summaries[0, part] = own.mean(axis=0)
        summaries[1, part] = own[k] + share * (own[k + 1] - own[k])
        summaries[2, part] = own[-1 - k] + share * (own[-2 - k] - own[-1 - k])
    return summaries


def _top_chance(table: Floats, top: int, rng: np.random.Generator) -> Floats:
    """The probability of being among the `top` highest.

    Given the others' draws it is that of passing the lowest of their own top, so
    that even a few draws give smooth answers.
    """
    size, count = table.shape
    chance = np.zeros(count)
    if top == count:
        return chance + 1
    # A unit that cannot reach what `top` + 1 others are sure of is out of the race.
    floor = np.partition(table[0], count - top - 1)[count - top - 1]
    running = np.flatnonzero(table[-1] >= floor)
    table, place = table[:, running], len(running) - top
    draws = int(np.clip(BUDGET // 4 // len(running), 16, MOST_DRAWS))
    flat, start = np.ascontiguousarray(table.T).ravel(), size * np.arange(len(running))
    for _, values in _latin_draws(table, draws, rng):
        pair = np.partition(values, (place - 1, place), axis=1)
        first_out, last_in = pair[:, place - 1, None], pair[:, place, None]
        cut = np.where(values >= last_in, first_out, last_in)
        node = np.zeros(cut.shape, dtype=np.intp)
        # The table has 2**n + 1 rows, which a binary search halves exactly.
        for step in (size - 1) >> np.arange(1, (size - 1).bit_length()):
            node += step * (flat[start + node + step] <= cut)
        low, high = flat[start + node], flat[start + node + 1]
        wide = high > low
        share = np.where(wide, cut - low, 0) / np.where(wide, high - low, 1)
        probit = (node + np.clip(share, -size, size)) * (2 * REACH / (size - 1)) - REACH
        passing = np.where(wide, ndtr(-probit), (1 + np.sign(low - cut)) / 2)
        chance[running] += passing.sum(axis=0) / draws
    # The probabilities must add up to `top`: spread what is missing over the doubtful.
    doubt = chance * (1 - chance)
    chance += doubt * np.clip((top - chance.sum()) / max(doubt.sum(), 1e-300), -1, 1)
    return np.clip(chance, 0, 1)
