"""`coverage` and `risk`."""
