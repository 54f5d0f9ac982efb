"""Each engine's answer, as a `Posterior`."""
