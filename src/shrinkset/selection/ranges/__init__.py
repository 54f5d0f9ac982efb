"""Likelihood regions, and the ranges of what a fitted law implies."""
