"""Names for the array types that pass between modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.intp]
Bools: TypeAlias = NDArray[np.bool_]
Texts: TypeAlias = NDArray[np.object_]
Seed: TypeAlias = "int | np.random.Generator | None"
Index: TypeAlias = "slice | Ints"
Columns: TypeAlias = dict[str, NDArray[Any]]
