"""Proportions, rates and means, each under its conjugate prior."""
