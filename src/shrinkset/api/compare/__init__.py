"""`compare`: its checks, its job and its results."""
