"""How a process that torchrun started comes to its end."""

import atexit
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def as_a_rank() -> Iterator[None]:
    """Holds all of a rank's work. If that ends well, the process will skip Python's shutdown.

    A thread of gloo's that frees its last tensor during that shutdown aborts the process. torchrun
    would then fail the job, and end the leader while that still writes its results.
    """
    atexit.register(_leave)  # before the work's own handlers, and so it is called after them
    try:
        yield
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()
    except BaseException:
        atexit.unregister(_leave)
        raise


def _leave() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)
