"""The public functions: input checks, results and groups."""
