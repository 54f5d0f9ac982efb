"""The named intervals."""
