"""Families fitted to batches of samples, and what each fit must pay."""
