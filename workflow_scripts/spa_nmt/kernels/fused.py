"""Calls the fused CPU loops over the vocabulary, which are in the C files beside this one.

Each loop has a twin in plain torch, which its caller runs wherever `fusable` says no.
"""

import ctypes
from functools import cache
from typing import Any, TypeAlias

import torch
from torch import Tensor

from spa_nmt.kernels.compiling import kernels_recipe
from spa_nmt.kernels.library import describe_machine, load_library, switched_off

Argument: TypeAlias = int | float | Tensor | list[Tensor] | None

_WITHOUT_KERNELS = (
    "Warning: running without the CPU kernels, which is slower ({error}). "
    "Install a C compiler or name one in CC; SPA_KERNELS=0 does without them silently."
)


@cache
def library() -> ctypes.CDLL | None:
    return load_library(kernels_recipe(describe_machine()), _WITHOUT_KERNELS)


def fusable(*tensors: Tensor) -> bool:
    """Says whether the loops are available and can read these tensors."""
    for tensor in tensors:
        if not (tensor.is_cpu and tensor.dtype == torch.float32 and tensor.is_contiguous()):
            return False
    return not switched_off() and library() is not None


def scratch(rows: int, vocabulary_size: int) -> Tensor:
    """Returns working space for a loop: so many rows for each thread."""
    return torch.empty(torch.get_num_threads(), rows, vocabulary_size, dtype=torch.float32)


def call(name: str, *arguments: Argument) -> None:
    """Runs a loop. Its first parameter, the number of threads, is filled in here."""
    loop = getattr(library(), name)
    loop(_for_c(torch.get_num_threads()), *map(_for_c, arguments))


def _for_c(value: Argument) -> Any:
    """Turns an int into an int64_t, a float into a double, and a tensor into a pointer."""
    if value is None:
        return None
    if isinstance(value, list):
        return (ctypes.c_void_p * len(value))(*map(_for_c, value))
    if isinstance(value, Tensor):
        assert value.is_cpu and value.is_contiguous()
        assert value.dtype in (torch.float32, torch.int64)
        return ctypes.c_void_p(value.data_ptr())
    if isinstance(value, int):
        return ctypes.c_int64(value)
    return ctypes.c_double(value)
