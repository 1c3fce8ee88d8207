"""What Python knows of the C files beside this one: their structures and their functions.

Each structure has the C one's fields, in the same order. The C files say what the fields mean.
Empty `__slots__` make a misspelt field an error.
"""

from ctypes import CDLL, POINTER, Structure, c_double, c_int64, c_void_p
from functools import cache
from typing import Any

import numpy as np

from spa_nmt.kernels.compiling import decoder_recipe
from spa_nmt.kernels.library import load_library

CACHE_LINE = 64  # bytes
NO_TOKEN = -1


def _fields(c_type: Any, *names: str) -> list[tuple[str, Any]]:
    return [(name, c_type) for name in names]


class Linear(Structure):
    __slots__ = ()
    _fields_ = (
        *_fields(c_int64, "outputs", "inputs"),
        *_fields(c_void_p, "weights", "bias", "scales", "offsets"),
    )


class Team(Structure):
    __slots__ = ()
    _fields_ = (
        *_fields(c_int64, "size", "dismissed", "waiting", "done"),
        ("product", c_int64 * 6),  # Only the C code looks inside.
    )


class Norm(Structure):
    __slots__ = ()
    _fields_ = _fields(c_void_p, "weight", "bias")


class Layer(Structure):
    __slots__ = ()
    _fields_ = (
        *_fields(Linear, "own", "own_out", "query", "source", "source_out", "up", "down"),
        *_fields(Norm, "own_norm", "source_norm", "final_norm"),
    )


class Stack(Structure):
    __slots__ = ()
    _fields_ = (
        *_fields(c_int64, "dim", "heads", "head_dim", "depth", "norm_first", "reach"),
        ("embedding_scale", c_double),
        *_fields(c_void_p, "embeddings", "positions", "biases"),
        *_fields(Norm, "first_norm", "last_norm"),
        ("layers", POINTER(Layer)),
    )


class Model(Structure):
    __slots__ = ()
    _fields_ = (
        *_fields(Stack, "encoder", "decoder"),
        *_fields(Linear, "output", "scale"),
        ("classes", c_void_p),
        *_fields(c_int64, "activation", "gated", "pad", "end", "banned"),
        *_fields(c_int64, "starts", "samples", "beam"),
        *_fields(c_double, "output_scale", "epsilon", "lenpen"),
        *_fields(c_double, "lowest_scale", "highest_scale", "unit_variance"),
        *_fields(c_void_p, "start", "noise", "mean_noise", "top_noise", "log_lots"),
    )


class Sentence(Structure):
    __slots__ = ()
    _fields_ = (
        *_fields(c_int64, "length", "limit"),
        *_fields(c_void_p, "source", "forced", "space", "encoded"),
        *_fields(c_void_p, "lengths", "ids", "values", "states"),
        *_fields(c_int64, "found", "done", "position", "first", "last"),
    )


_MODEL = POINTER(Model)
_SENTENCE = POINTER(Sentence)
_TEAM = POINTER(Team)
# The parameters of each function. All of them return a size or nothing.
SIGNATURES: dict[str, list[Any]] = {
    "keep_all": [c_void_p, c_void_p, c_int64],
    "pack": [POINTER(Linear), c_void_p, c_int64, c_int64, c_void_p],
    "assist": [_TEAM],
    "sentence_bytes": [_MODEL, _SENTENCE],
    "work_bytes": [_MODEL, c_int64, c_int64],
    "advance": [_MODEL, _TEAM, c_void_p, c_int64, c_int64, POINTER(_SENTENCE), c_int64, c_int64],
    "encoder_work_bytes": [_MODEL, c_int64],
    "encode_texts": [_MODEL, c_void_p, c_void_p, c_int64, c_void_p],
}

_WITHOUT_DECODER = (
    "Warning: decoding with torch, which is slower, for want of the native decoder ({error}). "
    "Install our wheel or a C compiler; `--backend torch` does without it silently."
)


@cache
def native_library(processor: str, precision: str) -> CDLL | None:
    """Returns one build with its functions declared, or None, after a warning, if it is lacking."""
    library = load_library(decoder_recipe(processor, precision), _WITHOUT_DECODER)
    if library is None:
        return None
    for name, parameters in SIGNATURES.items():
        function = getattr(library, name)
        function.argtypes = parameters
        function.restype = c_int64
    return library


def aligned(size: int, zeroed: bool = True) -> np.ndarray:
    """Returns `size` bytes that start on a cache line, as the C code wants its working space."""
    allocate = np.zeros if zeroed else np.empty
    space = allocate(size + CACHE_LINE, np.uint8)
    skipped = -space.ctypes.data % CACHE_LINE
    return space[skipped : skipped + size]
