"""Quicker starts. Much of the time that torch takes to import, and to exit, is Python's search for garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lasting() -> Iterator[None]:
    """For what lives as long as the process, and so need never be searched."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
