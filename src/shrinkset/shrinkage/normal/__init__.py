"""Normal observations with known standard errors, under a normal prior."""
