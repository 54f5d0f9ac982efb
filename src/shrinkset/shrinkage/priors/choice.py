"""From a batch of normal fits to the model that each table should have."""

from collections.abc import Sequence
from dataclasses import replace

from shrinkset.shrinkage.model import Model, Prior
from shrinkset.shrinkage.normal.model import NormalModel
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

        for i, average in fit_averages(fit, wanted).items():
            chosen[i] = AveragedModel(models[i], average, prior)
    return chosen
