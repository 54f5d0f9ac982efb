"""The shrinking functions, from columns to results."""
