"""Makes commands start and exit sooner, by sparing large imports the garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting() -> Iterator[None]:
    """Keeps the collector from ever searching the objects that the block makes.

    Modules live as long as the process, and much of torch's time to import is that search.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
