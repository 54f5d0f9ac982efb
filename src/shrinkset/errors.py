"""What the package raises and warns with."""


class InputError(ValueError):
    """Input that cannot be used. The message names the cause and a remedy."""


class ShrinksetWarning(UserWarning):
    """The job ran, but could not do all that was asked."""
