"""Empirical Bayes: models, priors, intervals, risk and coverage."""
