"""Results laid out for the terminal, for plots and for HTML."""
