"""Empirical Bayes: a likelihood and a prior, through an engine, to a posterior."""
