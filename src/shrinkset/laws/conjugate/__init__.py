"""The six natural exponential families with quadratic variance (Morris 1982)."""
