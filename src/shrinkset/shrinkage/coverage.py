"""How often an interval covers, and how long it is, under the normal model."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from shrinkset.api.listing import Listing
from shrinkset.arrays import Floats, Seed
from shrinkset.errors import InputError
from shrinkset.options import check_choice, check_level, fix_seed
from shrinkset.shrinkage.check import count_tables, interval_names, tally
from shrinkset.shrinkage.model import Replications
from shrinkset.shrinkage.normal import balanced, equal
from shrinkset.shrinkage.normal.data import Data
from shrinkset.shrinkage.normal.fit import NormalFit
from shrinkset.shrinkage.normal.intervals import BOOTSTRAP
from shrinkset.shrinkage.normal.method import DRAWS, Method, choose_method
from shrinkset.shrinkage.normal.model import method_for
from shrinkset.shrinkage.normal.simulate import replications, simulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# These depend on more of the data than one residual and the sum of squares.
SIMULATED = (*BOOTSTRAP, "robust")
MOST_SIMULATED_UNITS = 1_000_000
GRID = np.linspace(0.025, 0.975, 20).round(3)
FIELDS = ("coverage", "coverage_se", "relative_length", "expansion")
POSTERIOR_POINTS = 2_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Coverage(Listing):
    """One row for each interval and B. With one of each, attributes are numbers."""

    level: float
    single: bool

    def __getattr__(self, name: str) -> Any:
        column = super().__getattr__(name)
        return column.item() if self.single else column

    @property
    def plot_kinds(self) -> tuple[str, ...]:
        return ("curves",)

    def plot(self, kind: str | None = None) -> Figure:
        """Coverage and length against B."""
        from shrinkset.report.shrink_plots import coverage_curves

        check_choice("plot", kind or "curves", self.plot_kinds)
        return coverage_curves(replace(self, single=False), self.level)


def coverage(
    interval: str | Sequence[str] = "calibrated",
    *,
    m: int | None = None,
    B: ArrayLike | None = None,
    p: int = 1,
    d: float | None = None,
    ancillary: float | None = None,
    level: float = 0.95,
    se: ArrayLike | None = None,
    tables: int | None = None,
    draws: int = DRAWS,
    rng: Seed = None,
) -> Coverage:
    """The coverage and length of intervals, averaged over true values and data.

    Parameters
    ----------
    interval : str or list of str
        Any interval of `shrink`.
    m, p : int
        The numbers of units and of coefficients. Every leverage is p / m.
    B : float or array_like, optional
        The true shrinkage D / (D + τ²), between 0 and 1. By default, a grid.
    d : float, optional
        The constant of the truncated estimator (p + 2); others do not use it.
    ancillary : float, optional
        Condition on the unit's residual being this many root mean squares.
    se : array_like, optional
        Unequal standard errors, in place of `m`. B is then that of the median.
    tables, draws, rng : optional
        For simulation: how many tables, bootstrap refits of each, and the seed.

    Returns
    -------
    Coverage
        `coverage`; `coverage_se`, which is 0 for quadrature; `relative_length`,
        the mean length over that of the direct interval; and `expansion`, the
        coverage to order 1/m, for `naive`, `corrected` and `conditional`.

    Notes
    -----
    Quadrature is used unless `se` or `tables` is given, or the interval is
    `robust` or a bootstrap. The true values are normal throughout.
    """
    level, names = check_level(level), interval_names(interval)
    shrinkages = GRID if B is None else _positive("B", B, "between 0 and 1", 1)
    variance = None
    if se is not None:
        variance = _positive("se", se, "positive and finite", np.inf) ** 2
        if ancillary is not None or m not in (None, len(variance)):
            raise InputError("With se, leave out m and ancillary.")
        m, variance = len(variance), variance / np.median(variance)
    m, p = balanced.check_shape(m, p)
    equal.check_d(d, m, p)
    most = balanced.largest_ancillary(m, p)
    if ancillary is not None and not (
        equal.is_number(ancillary) and abs(ancillary) < most
    ):
        raise InputError(
            f"ancillary is {ancillary!r}, but with {m} units a residual is always "
            f"less than {most:.3g} root mean squares. Give a smaller one."
        )

    seed, rows = fix_seed(rng), []
    for name in names:
        method = replace(choose_method(None, name, level, seed, draws=draws), d=d)
        exact = name not in SIMULATED and se is None and tables is None
        for value in shrinkages.tolist():
            case = _Case(method, m, p, value, ancillary)
            found = case.integrate() if exact else case.simulate(variance, tables)
            rows.append((*found, case.expand() if se is None else np.nan))
    columns = {
        "interval": np.repeat(np.array(names, dtype=object), len(shrinkages)),
        "B": np.tile(shrinkages, len(names)),
        **dict(zip(FIELDS, np.array(rows).T, strict=True)),
    }
    title = f"Coverage of {level * 100:g}% intervals with m = {m:,} and p = {p}"
    if ancillary is not None:
        title += f", given A = {ancillary:g}"
    words = (
        "B is the share of the variance that is noise: near 1, units hardly differ. "
        "relative_length compares with the direct interval."
    )
    single = isinstance(interval, str) and len(names) == 1
    single = single and B is not None and np.ndim(B) == 0
    return Coverage(title, (words,), columns, level=level, single=single)


def _positive(keyword: str, given: ArrayLike, rule: str, below: float) -> Floats:
    try:
        values = np.asarray(given, dtype=float).ravel()
    except (TypeError, ValueError):
        values = np.empty(0)
    if not values.size or not ((values > 0) & (values < below)).all():
        raise InputError(f"{keyword} must hold numbers that are all {rule}.")
    return values


@dataclass(frozen=True)
class _Case:
    method: Method
    m: int
    p: int
    B: float
    ancillary: float | None

    @property
    def z(self) -> float:
        return float(-ndtri(self.method.tails[0]))

    def integrate(self) -> tuple[float, float, float]:
        """Over the sum of squares and the residual; the rest is a normal integral."""
        m, p, B = self.m, self.p, self.B
        rss, rss_weight = balanced.rss_rule(m, p, B)
        A, weight = balanced.ancillary_rule(m, p)
        if self.ancillary is not None:
            A, weight = np.array([self.ancillary], dtype=float), np.ones(1)
        residual = np.sqrt(rss / (m - p))[:, None] * A
        fit = NormalFit.from_sums(
            balanced.sums_for(rss, m, p),
            _unit_scale(residual, np.ones(len(A)), np.ones((p, len(A)))),
            self.method,
        )
        ends = np.array([fit.units.lower, fit.units.upper])
        below = ndtr((ends - (1 - B) * residual) / np.sqrt(1 - B + B * p / m))
        covered = rss_weight @ (below[1] - below[0]) @ weight
        return covered, 0.0, rss_weight @ (ends[1] - ends[0]) @ weight / (2 * self.z)

    def expand(self) -> float:
        name, z, level = self.method.interval, self.z, self.method.level
        if name not in ("naive", "corrected", "conditional"):
            return np.nan
        a2 = 1.0 if self.ancillary is None else self.ancillary**2
        shape = self.p / self.m, self.m, self.p, self.method.d
        K, unconditional = (
            equal.shortfall(z, np.array(self.B), a, *shape) for a in (a2, 1.0)
        )
        left = {"naive": K, "corrected": K - unconditional, "conditional": 0}[name]
        return float(level - z * np.exp(-z * z / 2) / np.sqrt(2 * np.pi) * left)

    def simulate(
        self, variance: Floats | None, tables: int | None
    ) -> tuple[float, ...]:
        m, name = self.m, self.method.interval
        if m > MOST_SIMULATED_UNITS:
            raise InputError(
                f"m is {m:,}, but simulation takes at most {MOST_SIMULATED_UNITS:,}."
            )
        design = _unit_scale(
            np.zeros((1, m)),
            np.ones(m) if variance is None else variance,
            balanced.design_matrix(m, self.p),
        )
        methods = [method_for(design, n, self.method) for n in (name, "direct")]
        tables = count_tables(tables, m, slow=name in BOOTSTRAP)
        rng = np.random.default_rng(self.method.seed)
        batches = simulate(design, design.y, 1 / self.B - 1, tables, rng)
        found = tally(
            replications(batches, methods)
            if self.ancillary is None
            else self._conditioned(batches, methods, self.ancillary),
            [name],
            tables,
        )
        return tuple(found[field].item() for field in FIELDS[:3])

    def _conditioned(
        self, batches: Iterator[tuple[Floats, Data]], methods: list[Method], A: float
    ) -> Iterator[Replications]:
        """Turn each table's residuals until the first unit has the ancillary A."""
        points = ndtri((np.arange(POSTERIOR_POINTS) + 0.5) / POSTERIOR_POINTS)
        sine = A / balanced.largest_ancillary(self.m, self.p)
        for truth, data in batches:
            x = data.x[0]
            fitted = data.y @ x.T @ x / self.m
            toward = np.eye(1, self.m)[0] - x[:, 0] @ x / self.m
            toward /= np.linalg.norm(toward)
            residual = data.y - fitted
            across = residual - np.outer(residual @ toward, toward)
            across /= np.linalg.norm(across, axis=1, keepdims=True)
            length = np.linalg.norm(residual, axis=1, keepdims=True)
            y = fitted + length * (sine * toward + np.sqrt(1 - sine**2) * across)
            (refit,) = replications(iter([(truth, replace(data, y=y))]), methods)
            # One unit a table counts, so use its whole posterior rather than a draw.
            values = (1 - self.B) * y[:, :1] + np.sqrt(1 - self.B) * points
            first = {k: (a[:, :1], b[:, :1]) for k, (a, b) in refit.limits.items()}
            yield Replications(values, first)


def _unit_scale(y: Floats, variance: Floats, x: Floats) -> Data:
    return Data(y, variance[None], x[None], np.ones(1), np.zeros((1, len(x))))
