"""Priors other than the normal, and the choice among them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from shrinkset.shrinkage.priors.screen import screen

if TYPE_CHECKING:
    from shrinkset.shrinkage.model import Model
    from shrinkset.shrinkage.normal.model import NormalModel


def choose_priors(models: Sequence[NormalModel], prior: str) -> Sequence[Model]:
    """Refit the tables of one batch; one that needs no other prior keeps its model."""
    fit = models[0].fit
    wanted = screen(fit, prior)
    if not wanted:
        return models
    from shrinkset.shrinkage.priors.average import fit_averages
    from shrinkset.shrinkage.priors.model import AveragedModel

    averages = fit_averages(fit, wanted)
    return [
        AveragedModel(model, averages[model.index], prior)
        if model.index in averages
        else model
        for model in models
    ]
