import numpy as np
import pytest
from priors.effects import simulate
from scipy.special import ndtr

import shrinkset as ss
from shrinkset.laws.normal import NormalMixture
from shrinkset.laws.quantile_table import at_probits, probit_grid, tabulate


@pytest.mark.parametrize("narrowest", [0.5, 0.1, 0.01])
@pytest.mark.parametrize("components", [2, 5, 20])
def test_tabulated_quantiles_cut_the_right_tails(components, narrowest):
    rng = np.random.default_rng(components)
    weight = rng.dirichlet(np.ones(components), 100).T
    sd = narrowest ** rng.random(weight.shape)
    law = NormalMixture.of(weight, 7 + sd * rng.normal(0, 1.5, sd.shape), sd**2)
    probits = np.linspace(-3, 3, 41)
    found = at_probits(tabulate(law, 65), probits)
    gaps = law.cdf(found) - ndtr(probits)[:, None]
    assert np.sqrt(np.mean(gaps**2)) < 0.002
    assert np.abs(gaps).max() < np.diff(ndtr(probit_grid(65))).max()


@pytest.mark.parametrize(
    "effects", ["normal", "heavy-tailed", "spike-and-slab", "two-humped"]
)
def test_a_sketch_of_a_posterior_keeps_its_chances(effects):
    law = ss.shrink(*simulate(effects, 200)[1:])._analysis.law()
    q = np.linspace(0.025, 0.975, 20)
    gaps = law.sketch().cdf(law.quantiles(q.tolist())) - q[:, None]
    assert len(law.sketch().weight) <= 42
    assert np.sqrt(np.mean(gaps**2)) < 0.005
