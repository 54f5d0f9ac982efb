"""Priors that a release wrote, with its answers for a few new units.

Run this file under a release to add whatever tests/saved lacks of its format. It uses
only the public interface, and never rewrites a prior.
"""

import json
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from engine.cases import CASES

import shrinkset as ss

KEPT = Path(__file__).parents[1] / "saved"
NEW = 10
rng = np.random.default_rng(5)
M = 210
x, u = rng.normal(size=(2, M))
se, n = rng.lognormal(0, 0.5, M), np.ceil(rng.lognormal(3.5, 1, M)) + 1
ward = np.array(list("abc"))[np.arange(M) % 3]
BOTH = {"covariates": {"x": x, "ward": ward}}
RATE = np.exp(x / 2 + (ward == "a") / 2 + u / 2 - 2)
SHARE = RATE / (1 + RATE)


def hits(chance):
    return rng.binomial(n.astype(int), chance), n


def events(rate):
    return rng.poisson(n * rate), n


# As in CASES, for what those lack.
MORE = {
    "categories": (ss.shrink, (rng.normal(np.log(RATE) + u, se), se), BOTH, {}),
    "following size": (
        ss.shrink,
        (rng.normal(u * se + np.log(se) ** 2, se), se),
        {"df": np.inf},
        {"prior": "heavy-tailed"},
    ),
    "pooled errors": (ss.shrink, (rng.normal(u + 2 * se, se), se), {}, {}),
    "own means": (ss.shrink, (rng.normal(x + u, se), se), {"prior_mean": x}, {}),
    "as exact": (ss.shrink, (rng.normal(u, se), se), {"df": 4}, {"estimator": "reml"}),
    "shares by size": (ss.shrink_proportions, hits(SHARE ** (n**0.25 / 2)), BOTH, {}),
    "rates by size": (ss.shrink_rates, events(RATE / n**0.4), {"per": 1000}, {}),
    "zeros": (ss.shrink_proportions, hits(SHARE * (rng.random(M) > 0.3)), {}, {}),
    "two humps": (ss.shrink_proportions, hits(0.1 + 0.5 * (u > 0) + u / 50), {}, {}),
    "own rates": (ss.shrink_rates, events(RATE), {"prior_mean": np.exp(x / 2 - 2)}, {}),
    "log rates": (ss.shrink_rates, events(RATE), BOTH, {"prior": "normal"}),
    "poisson": (
        ss.shrink_means,
        (events(RATE)[0] / n, n),
        {"family": "poisson"} | BOTH,
        {},
    ),
    "dispersed": (
        ss.shrink_rates,
        events(RATE[np.arange(M) // 5] * rng.gamma(3, 1 / 3, M)),
        {"unit": np.arange(M) // 5},
        {},
    ),
    "rare": (ss.shrink_rates, (events(RATE)[0], 1e9 * n), {"per": 1e5}, {}),
}
SAMPLES = CASES | MORE
CELLS = {"unit": np.arange(M) // 5, "time": np.arange(M) % 5}
GROUPS = {"unit": np.arange(M) // 5, "effects": {"ward": ward}, "covariates": {"x": x}}
SAMPLES_SINCE_2 = {
    "periods": (ss.shrink_rates, events(RATE[CELLS["unit"]]), CELLS, {}),
    "case mix": (ss.shrink_proportions, hits(SHARE), GROUPS, {}),
}


def _first(value):
    """Of an argument, what the first few rows need, as plain values."""
    if isinstance(value, dict):
        return {key: _first(own) for key, own in value.items()}
    return value[:NEW].tolist() if isinstance(value, np.ndarray) else value


def answers(call, prior):
    function = getattr(ss, call["function"])
    result = function(*call["data"], **call["keywords"], prior=prior)
    return np.array([result.estimate, result.lower, result.upper])


def file_of(name, version):
    return KEPT / f"{name.replace(' ', '-')}-{version}.json"


def kept(version):
    """For each sample, the call for new units and its answers."""
    file = KEPT / f"new-units-{version}.json"
    return json.loads(file.read_text()) if file.exists() else {}


def keep(samples, version):
    calls = kept(version)
    for name, (function, data, given, prior) in samples.items():
        if not (file := file_of(name, version)).exists():
            function(*data, **given, **prior).export_prior().save(file)
        if name not in calls:
            own = [_first(values) for values in data]
            own[0][0] = np.nan
            call = {
                "function": function.__name__,
                "data": own,
                "keywords": _first(given),
            }
            found = [[float(f"{v:.6g}") for v in row] for row in answers(call, file)]
            calls[name] = call | {"answers": found}
    lines = (f"{json.dumps(name)}: {json.dumps(call)}" for name, call in calls.items())
    (KEPT / f"new-units-{version}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    version = ss.shrink(u, se).export_prior().to_dict()["version"]
    few = "noisy", "bounded", "summaries", "gamma", "as exact", "dispersed"
    later = {name: SAMPLES[name] for name in few} | SAMPLES_SINCE_2
    keep(SAMPLES if version == 1 else later, version)
