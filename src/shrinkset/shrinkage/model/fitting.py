"""The trend, the spread and the shape of the prior, under each rival submodel.

Each unit is set against the mean and variance that the others give it (its cavity),
so the product of the units' densities is a pseudo-likelihood. Its mode is found for
all submodels at once. The spread is then integrated over by quadrature, and the rest
by Laplace's method.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit, rel_entr, softmax

from shrinkset.arrays import Floats, Index, Ints
from shrinkset.shrinkage import defaults
from shrinkset.shrinkage.model.integrals import Exact, Grid
from shrinkset.shrinkage.model.shapes import FAR, NORMALS, PLACE, WIDTH, Submodels
from shrinkset.shrinkage.prior import FEATURES, LEVEL, SIZE, Components, far_tail

LOCATION, SPREAD = slice(FEATURES), slice(FEATURES, 2 * FEATURES)
LINES, LOGITS = slice(2 * FEATURES), slice(2 * FEATURES, None)
LOG_SIGMA = FEATURES
# The prior SD of a parameter that a submodel does not have.
PINNED = 1e-6
# Forty steps raise the log-likelihood of a submodel that matters by under 0.5 more.
# Longer tables pin the mode down further, and take one more as they double.
STEPS_UP_TO = 500
STEPS, EM_STEPS, DAMPING = 8, 3, 0.1
# Along log σ. The outer two matter only in small tables.
NODES, NODE_WEIGHTS = hermegauss(7)
LEAST_CHANCE = 1e-3
EVERY = slice(None)


class Teachers(NamedTuple):
    """The units that the prior is learnt from, measured from their cavity means."""

    data: Exact | Grid
    features: Floats
    doubt: Floats
    """The cavity's variance."""
    fixed: Floats
    """Shape (3, units): their densities under the far tail and the two end masses."""
    tally: Floats
    """How many units each stands for."""
    variance: float
    """Roughly, of the true values."""
    noise: float
    """That of a typical unit's own estimate."""
    rise: float
    """Of the hyperprior, as `SIGMA_RISE` has it."""
    linked: bool
    """Whether the cavities rest on a few other units, whose errors no σ lessens."""

    @classmethod
    def of(
        cls,
        data: Exact | Grid,
        own: tuple[Floats, Floats],
        features: Floats,
        doubt: Floats,
        tally: Floats,
        variance: float,
        noise: float,
        rise: float = defaults.SIGMA_RISE[0],
        linked: bool = False,
    ) -> Teachers:
        """`own` holds the distance of each unit's own estimate, and its error."""
        share, reach = far_tail(variance + doubt, *own)
        far = share * data.tilted(0 * reach[None], reach[None]).density
        fixed = np.vstack([far + 1e-300, data.ends])
        return cls(
            data,
            features,
            doubt,
            fixed,
            tally,
            variance,
            max(noise, 1e-6 * variance),
            rise,
            linked,
        )


class Evaluation:
    """Every component's density for every unit, at each row of `lines`."""

    def __init__(
        self,
        units: Teachers,
        lines: Floats,
        alpha: Floats,
        stretch: Floats | None = None,
    ) -> None:
        self.units, self.alpha = units, alpha
        self.place = row, k = alpha[:, :NORMALS].nonzero()
        sigma = np.exp(lines[:, SPREAD] @ units.features)[row]
        offset, own = sigma * PLACE[k, None], (sigma * WIDTH[k, None]) ** 2
        wider = np.maximum(WIDTH[k], 1) ** 2 * (1 if stretch is None else stretch[row])
        density, slope, widening = units.data.tilted(
            (lines[:, LOCATION] @ units.features)[row] + offset,
            own + wider[:, None] * units.doubt,
        )
        self.density = np.zeros((*alpha.shape, len(units.tally)))
        self.density[row, k], self.density[:, FAR:] = density, units.fixed
        self.slopes = slope, offset * slope + own * widening

    def loglik(self, weight: Floats) -> Floats:
        """Shape (rows, units)."""
        return np.asarray(np.log(np.vecmat(weight, self.density)))

    def reweighted(self, weight: Floats) -> Floats:
        """One step of EM."""
        inverse = self.units.tally / np.vecmat(weight, self.density)
        weight = self.alpha + weight * np.matvec(self.density, inverse)
        return np.asarray(weight / weight.sum(axis=1, keepdims=True))

    def scores(self, weight: Floats) -> Floats:
        """Shape (rows, parameters, units): for the lines, then the weights' logs."""
        (row, k), features = self.place, self.units.features
        scores = np.empty(
            (len(weight), 2 * FEATURES + weight.shape[1], features.shape[1])
        )
        share = np.multiply(self.density, weight[..., None], out=scores[:, LOGITS])
        share /= share.sum(axis=1, keepdims=True)
        held, adding = share[row, k], 1.0 * (np.arange(len(weight))[:, None] == row)
        for line, slope in zip((LOCATION, SPREAD), self.slopes, strict=True):
            np.multiply(
                (adding @ (held * slope))[:, None], features, out=scores[:, line]
            )
        share -= weight[..., None]
        return scores


@dataclass(frozen=True, eq=False)
class Hyperprior:
    """Normal on the lines, flat on σ² up to the estimates' own spread, and Dirichlet
    on the weights, which are independent gamma variables over their sum.
    """

    submodels: Submodels
    centre: Floats
    sd: Floats
    """Shape (submodels, parameters of the lines), like `centre`."""
    variance: float
    noise: float
    rise: float

    @classmethod
    def of(cls, submodels: Submodels, units: Teachers, known_mean: bool) -> Hyperprior:
        scale = np.sqrt(units.variance + units.noise)
        mean, spread = submodels.moments()
        centre, sd = np.zeros((2, len(mean), 2 * FEATURES))
        sd[:, LOCATION] = np.multiply(defaults.LOCATION_SD, scale * (not known_mean))
        by_size, by_level = FEATURES + SIZE.start, FEATURES + LEVEL.start
        sd[:, [by_size, by_level]] = defaults.SPREAD_SD
        sd[:, SIZE] *= submodels.trend[:, None]
        spreads = submodels.spreads
        sd[:, by_size] *= spreads
        centre[:, by_size] = defaults.ELASTICITY * spreads
        centre[:, LOG_SIGMA] = np.log(np.sqrt(units.variance) / spread)
        centre[:, 0] = -mean * np.sqrt(units.variance) / spread
        sd[:, LOCATION] += PINNED * scale
        sd[:, SPREAD] += PINNED
        sd[:, LOG_SIGMA] = np.inf
        return cls(submodels, centre, sd, units.variance, units.noise, units.rise)

    def spread(self, lines: Floats, rows: Index) -> Floats:
        """The variance of the true values that each σ stands for."""
        return self.variance * np.exp(2 * (lines - self.centre[rows])[:, LOG_SIGMA])

    def log(
        self, lines: Floats, weight: Floats, rows: Index = EVERY
    ) -> tuple[Floats, Floats, Floats]:
        """Relative to that at the start; its gradient; and its diagonal curvature."""
        alpha, precision = self.submodels.alpha[rows], self.sd[rows] ** -2
        gap, gamma = lines - self.centre[rows], weight * alpha.sum(axis=1)[:, None]
        value = -rel_entr(alpha, gamma).sum(axis=1) - np.vecdot(gap**2, precision) / 2
        gradient = np.hstack([-gap * precision, alpha - gamma])
        curvature = np.hstack([precision, np.where(alpha > 0, alpha, 1)])

        # In log σ², it rises up to the noise, then at most as σ², and at last falls.
        knees = np.log([self.noise, defaults.WIDEST * (self.variance + self.noise)])
        rise = self.rise
        logs, powers = (
            np.log(self.spread(lines, rows))[:, None] - knees,
            [max(rise - 1, 0), min(rise, 1) + 1],
        )
        passed = expit(logs)
        value += rise * logs[:, 0] - np.logaddexp(0, logs) @ powers
        gradient[:, LOG_SIGMA] = 2 * (rise - passed @ powers)
        curvature[:, LOG_SIGMA] = 4 * (rise / 2 + (passed * (1 - passed)) @ powers)
        return value, gradient, curvature


class Members(NamedTuple):
    """Values of the parameters, one in each row."""

    submodel: Ints
    chance: Floats
    trust: Floats
    """The chances for estimates."""
    lines: Floats
    stretch: Floats
    """Of the cavities' variances."""


@dataclass(frozen=True, eq=False)
class Fit:
    """Each submodel at its mode."""

    units: Teachers
    hyperprior: Hyperprior
    lines: Floats
    weight: Floats
    loglik: Floats
    evidence: Floats
    doubt: Floats
    """The posterior variance of each parameter of the lines."""
    sigma_doubt: Floats
    """That of log σ, with the rest held."""
    parameters: Floats
    """The effective number."""

    @classmethod
    def of(cls, units: Teachers, submodels: Submodels, known_mean: bool) -> Fit:
        """A fixed schedule of damped steps, so that answers follow the data smoothly.

        The scores' outer product stands for the curvature (Berndt and others 1974).
        """
        hyperprior, alpha = Hyperprior.of(submodels, units, known_mean), submodels.alpha
        lines, weight = hyperprior.centre, alpha / alpha.sum(axis=1, keepdims=True)
        root = np.sqrt(hyperprior.log(lines, weight)[2])
        diagonal = np.arange(root.shape[1])
        pace, step, promised = np.ones(len(alpha)), 0 * root, np.ones(len(alpha))
        more = max(int(np.log2(units.tally.sum() / STEPS_UP_TO)), 0)
        for left in range(STEPS + more, -1, -1):
            at = Evaluation(units, lines, alpha)
            for _ in range(EM_STEPS):
                weight = at.reweighted(weight)
            height, gradient, curvature = hyperprior.log(lines, weight)
            scores = at.scores(weight)
            gradient += scores @ units.tally
            information = (scores * units.tally) @ scores.mT
            # In units of the hyperprior's own curvature.
            curvature[:, LOGITS] += np.abs(gradient[:, LOGITS]) * bool(left)
            information[:, diagonal, diagonal] += curvature
            information /= root[:, None] * root[..., None]
            if not left:
                break
            # σ and the weights can stand in for each other, along a curved ridge.
            information[:, LINES, LINES] *= 1 + DAMPING
            # A secant along the last step says whether that was too long or too short.
            pace /= 1 - np.clip(np.vecdot(gradient, step) / promised, -2, 0.3)
            pace = np.minimum(pace, 1.3)
            step = (
                np.linalg.solve(information, (gradient / root)[..., None])[..., 0]
                / root
            )
            step *= (pace / np.sqrt(1 + 9 * (step[:, SPREAD] ** 2).sum(axis=1)))[
                :, None
            ]
            promised = np.vecdot(gradient, step) + 0.01
            lines = lines + step[:, LINES]
            weight = weight * np.exp(2 * np.tanh(step[:, LOGITS] / 2))
            weight /= weight.sum(axis=1, keepdims=True)
        loglik = at.loglik(weight) @ units.tally
        doubt = np.linalg.inv(information).diagonal(0, 1, 2)
        return cls(
            units,
            hyperprior,
            lines,
            weight,
            loglik + units.data.log_scale @ units.tally,
            loglik + height - np.linalg.slogdet(information)[1] / 2,
            (doubt / root**2)[:, LINES],
            1 / (information[:, LOG_SIGMA, LOG_SIGMA] * root[:, LOG_SIGMA] ** 2),
            (1 - doubt).sum(axis=1),
        )

    @property
    def submodels(self) -> Submodels:
        return self.hyperprior.submodels

    @cached_property
    def members(self) -> Members:
        """The normal shape at nodes along σ, and each other at its mean."""
        units, hyperprior, submodels = self.units, self.hyperprior, self.submodels
        plain = np.equal(submodels.name, "normal")
        sd = np.sqrt(self.sigma_doubt)
        rows = np.flatnonzero(plain).repeat(len(NODES))
        lines: Floats = self.lines[rows]
        weight = self.weight[rows]
        lines[:, LOG_SIGMA] += np.outer(sd[plain], NODES).ravel()
        # A wider prior leaves the other units less to say of a unit's mean. With each
        # unit counted less its leverage, this is the restricted likelihood of σ.
        stretch = (hyperprior.spread(lines, rows) + units.noise) / (
            hyperprior.spread(self.lines[rows], rows) + units.noise
        )
        stretch = np.maximum(stretch, units.linked)
        logs = Evaluation(units, lines, submodels.alpha[rows], stretch).loglik(weight)
        logs = logs @ (units.tally / (1 + units.doubt / (units.variance + units.noise)))
        logs = (logs + hyperprior.log(lines, weight, rows)[0]).reshape(
            plain.sum(), len(NODES)
        )
        logs += (
            np.log(NODE_WEIGHTS / NODE_WEIGHTS.sum())
            + NODES**2 / 2
            - logs[:, len(NODES) // 2, None]
        )

        others = np.flatnonzero(~plain)
        rows = np.concatenate([rows, others])
        lines = np.concatenate([lines, self.lines[others]])
        lines[len(stretch) :, LOG_SIGMA] += self.sigma_doubt[others]
        logs = np.append(logs, np.zeros(len(others)))
        logs += (self.evidence + submodels.log_odds)[rows]
        # An interval must allow for whatever the data cannot rule out, but an estimate
        # that followed every hint would lose more than it gained.
        sceptical = logs + np.log(defaults.SCEPTICISM) * ~submodels.spreads[rows]
        # Nor do estimates need the hyperprior's lean toward a wide spread.
        sceptical -= 2 * (lines - self.lines[rows])[:, LOG_SIGMA]
        # The chances fall smoothly to exactly 0, so that faint members cost no time.
        chances = np.maximum(softmax([logs, sceptical], axis=1) - LEAST_CHANCE, 0)
        chance, trust = chances / chances.sum(axis=1, keepdims=True)
        found = rows, chance, trust, lines, np.append(stretch, 1 + 0 * others)
        return Members._make(values[chances.any(axis=0)] for values in found)

    @cached_property
    def chances(self) -> Floats:
        """Of the submodels."""
        return np.bincount(*self.members[:2], len(self.evidence)).astype(float)

    def components(self) -> Components:
        rows, chance, trust, theta, stretch = self.members
        alpha, doubt = self.submodels.alpha[rows], self.doubt[rows]
        member, k = alpha.nonzero()
        place, width = np.append(PLACE, [0] * 3)[k], np.append(WIDTH, [1] * 3)[k]
        log_sd = theta[:, SPREAD].copy()
        # Doubt about a slope of log σ widens the prior by its square.
        for line in (SIZE, LEVEL):
            log_sd[:, line.start + 1] += doubt[:, FEATURES + line.start]
        log_sd = log_sd[member] + np.outer(np.log(width), np.eye(1, FEATURES))
        units = alpha.sum(axis=1) + self.units.tally.sum()
        return Components(
            member=member,
            chance=chance[member],
            trust=trust[member],
            part=0 * member,
            kind=np.maximum(k - NORMALS + 1, 0),
            weight=self.weight[rows[member], k],
            location=theta[member, LOCATION],
            location_doubt=doubt[member, LOCATION] * (np.arange(FEATURES) > 0),
            log_sd=log_sd,
            offset=place / width,
            stretch=stretch[member] * np.maximum(width, 1) ** 2,
            units=units[member],
            least=alpha[member, k] / units[member],
        )
