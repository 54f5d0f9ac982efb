"""The mathematics of each pair of likelihood and prior."""
