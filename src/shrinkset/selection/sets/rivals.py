"""What the set and the tests need to know about the models that were compared."""

from dataclasses import dataclass

from shrinkset.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Rivals:
    """k models of the same rows, and the settings under which they are judged."""

    names: tuple[str, ...]
    loglik: Floats
    """Summed over the rows."""
    penalty: Floats
    parameters: Ints
    fitted: Bools
    """False for a fixed distribution."""
    n: float
    """The number of observations: the sum of the frequency weights."""
    penalty_name: str
    level: float
    seed: int
    block_length: int | None = None
