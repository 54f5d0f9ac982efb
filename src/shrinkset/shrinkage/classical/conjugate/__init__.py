"""Totals under their conjugate prior."""
