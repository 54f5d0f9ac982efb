"""Priors that are mixtures of normals, and the choice among them."""
