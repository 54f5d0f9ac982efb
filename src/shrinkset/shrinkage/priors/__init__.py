"""Priors other than the normal, and the choice among them."""

from shrinkset.shrinkage.priors.choice import choose_priors

__all__ = ["choose_priors"]
