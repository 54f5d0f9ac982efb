"""The scorecard: every figure of accuracy, through the public interface alone.

`rows.py` says what a row is, `figures.py` turns draws into figures, and `table.py`
lists the rows. `benchmarks/score.py` runs them.
"""
