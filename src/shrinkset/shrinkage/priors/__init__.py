"""Families of priors, and fitted priors. None holds any unit's data."""
