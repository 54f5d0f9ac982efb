"""The normal model by dense matrices and brute force, sharing no code with it."""

import numpy as np
from scipy import optimize, stats


def random_table(rng, m, k=0, tau=1.0, se_ratio=10.0):
    se = se_ratio ** rng.uniform(-0.5, 0.5, m)
    covariates = rng.normal(size=(m, k))
    truth = 3 + covariates.sum(axis=1) + tau * rng.normal(size=m)
    return truth + se * rng.normal(size=m), se, covariates


def with_intercept(covariates):
    return np.column_stack([np.ones(len(covariates)), covariates])


def at(tau2, y, se, x):
    """Log-likelihoods, and each unit's posterior, for an array of τ²."""
    w = 1 / (se**2 + tau2[:, None])
    information = (x.T * w[:, None]) @ x
    covariance = np.linalg.inv(information)
    beta = np.matvec(covariance, (w * y) @ x)
    r, B = y - beta @ x.T, se**2 * w
    h = w * np.einsum("ij,kjl,il->ki", x, covariance, x, optimize=True)
    full = stats.norm.logpdf(r, scale=w**-0.5).sum(axis=1)
    return {
        "ml": full,
        "reml": full - np.linalg.slogdet(information)[1] / 2,
        "prior": (1 - B).mean(axis=1),
        "mean": y - B * r,
        "variance": se**2 * (tau2[:, None] * w + B * h),
        "covariance": covariance,
    }


def posterior(y, se, x, flat=False):
    """Weights, means and SDs of the mixture over a dense grid in log τ²."""
    grid = np.linspace(-30, 45, 6001)
    logs = _log_density(grid, y, se, x, flat)
    grid = np.linspace(*grid[logs > logs.max() - 30][[0, -1]] + [-0.02, 0.02], 600)
    logs = _log_density(grid, y, se, x, flat)
    weight = np.exp(logs - logs.max())
    fit = at(np.exp(grid), y, se, x)
    return weight / weight.sum(), fit["mean"], np.sqrt(fit["variance"])


def _log_density(grid, y, se, x, flat):
    parts = [at(np.exp(part), y, se, x) for part in np.array_split(grid, 20)]
    return grid + np.concatenate(
        [fit["reml"] + (0 if flat else np.log(fit["prior"])) for fit in parts]
    )


def quantile(weight, mean, sd, q):
    def gap(value):
        return weight @ stats.norm.cdf(value, mean, sd) - q

    return optimize.brentq(
        gap, (mean - 9 * sd).min(), (mean + 9 * sd).max(), xtol=1e-12
    )
