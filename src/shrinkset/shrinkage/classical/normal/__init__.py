"""Normal errors under a normal prior."""
