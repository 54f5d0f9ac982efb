"""Joint draws of a result's true values, as its ranks take them."""

import numpy as np

from shrinkset.shrinkage.sampling import Sampler


def joint_draws(result, count):
    """Shape (count, units), on the scale of the model."""
    sampler = Sampler.of(result._analysis.law(), result._analysis.sharing())
    return sampler.stratified(count, np.random.default_rng(0))
