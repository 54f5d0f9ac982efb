"""Which rivals stay: the admissible set and the confidence set."""
