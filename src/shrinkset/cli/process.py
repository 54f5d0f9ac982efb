"""The command line as a process of its own, where start-up is most of a small job."""

import gc
import os
import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

from shrinkset.cli import main

# Imports make many objects that stay, and the collector would search them often.
OBJECTS_PER_COLLECTION = 500_000
# SciPy asks NumPy for all its names, and so loads these, which no job uses.
UNUSED_PARTS = ("f2py", "testing")


def launch() -> int:
    gc.set_threshold(OBJECTS_PER_COLLECTION)
    # Idle BLAS threads otherwise spin for 2 ** 28 cycles, from the moment of import.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    try:
        return main(prepare=_defer_unused_parts)
    finally:
        # Spares the last collection, of objects that the exit frees anyway.
        gc.freeze()


def _defer_unused_parts() -> None:
    import numpy

    for name in UNUSED_PARTS:
        spec = find_spec(f"numpy.{name}")
        if spec and spec.loader and spec.name not in sys.modules:
            spec.loader = LazyLoader(spec.loader)
            sys.modules[spec.name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(numpy, name, module)
