"""The named estimators and intervals, in the closed forms of their papers."""
