"""The conjugate priors of totals."""
