"""Numerical routines that know nothing of statistics tables or files."""
