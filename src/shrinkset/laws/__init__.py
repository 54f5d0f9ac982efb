"""Batches of distributions, and the families that they come from."""
