"""The values that `prior=` takes."""

PRIORS = (
    "auto",
    "normal",
    "heavy-tailed",
    "spike-and-slab",
    "skewed",
    "two-humped",
    "flexible",
)
