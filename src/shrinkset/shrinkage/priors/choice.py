"""From a batch of normal fits to the model that each table should have."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shrinkset.shrinkage.model import Model, Prior
from shrinkset.shrinkage.normal.model import NormalModel
from shrinkset.shrinkage.normal.observe import Estimates
from shrinkset.shrinkage.priors.screen import screen


class SuspectNormalModel(NormalModel):
    """The normal prior, for a table too small to model its trend in precision."""

    def prior(self) -> Prior:
        prior = super().prior()
        note = (
            "The estimates seem to depend on their standard errors, but there are too "
            "few units to be sure, so all are pulled toward the same prior. If small "
            "and large units really differ, add their size as a covariate."
        )
        return replace(prior, notes=(*prior.notes, note))


def choose_priors(models: Sequence[NormalModel], prior: str) -> Sequence[Model]:
    """Refit the tables of one batch; one that needs no other prior keeps its model."""
    fit = models[0].fit
    wanted, suspect = screen(fit, prior)
    chosen: list[Model] = [
        SuspectNormalModel(model.task, fit, i) if suspect[i] else model
        for i, model in enumerate(models)
    ]
    if wanted:
        from shrinkset.shrinkage.priors.average import fit_averages
        from shrinkset.shrinkage.priors.model import AveragedModel

        circular = {i for i in wanted if _from_counts(models[i].task.observed)}
        for i, average in fit_averages(fit, wanted, circular).items():
            chosen[i] = AveragedModel(models[i], average, prior)
    return chosen


def _from_counts(observed: Estimates) -> bool:
    """Whether the usual formula for a rate, proportion or percentage gave the errors.

    Each formula can be solved for the count of events, which must then be whole.
    Such errors carry the estimates' own noise, so a trend in them is false.
    """
    if np.nanmin(observed.y) < 0:
        return False
    rows = (observed.y > 0) & (observed.se > 0)
    y = observed.y[rows]
    with np.errstate(over="ignore", invalid="ignore"):
        ratio = (y / observed.se[rows]) ** 2
        counts = ratio, ratio * (1 - y), ratio * (1 - y / 100)
        return any(
            np.sum((abs(count - np.rint(count)) < 0.1) & (count > 0.9) & (count < 1e9))
            > 0.7 * max(len(y), 20)
            and np.ptp(count) > 2
            for count in counts
        )
