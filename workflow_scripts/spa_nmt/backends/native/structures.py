"""The structures of the C files beside this one, field for field."""

from ctypes import POINTER, Structure, c_double, c_int64, c_void_p
from typing import Any


def _structure(*groups: tuple[Any, str]) -> Any:
    fields = [(name, kind) for kind, names in groups for name in names.split()]
    return type("Structure", (Structure,), {"_fields_": fields, "__slots__": ()})


Linear = _structure((c_int64, "outputs inputs"), (c_void_p, "weights bias scales offsets"))
Team = _structure((c_int64, "size dismissed waiting done"), (c_int64 * 6, "product"))
Norm = _structure((c_void_p, "weight bias"))
Layer = _structure(
    (Linear, "own own_out query source source_out up down"),
    (Norm, "own_norm source_norm final_norm"),
)
Stack = _structure(
    (c_int64, "dim heads head_dim depth norm_first reach"),
    (c_double, "embedding_scale"),
    (c_void_p, "embeddings positions biases"),
    (Norm, "first_norm last_norm"),
    (POINTER(Layer), "layers"),
)
Model = _structure(
    (Stack, "encoder decoder"),
    (Linear, "output scale"),
    (c_void_p, "classes"),
    (c_int64, "activation gated pad end starts samples beam"),
    (c_double, "output_scale epsilon lenpen lowest_scale highest_scale unit_variance"),
    (c_void_p, "start noise mean_noise top_noise log_lots"),
)
Sentence = _structure(
    (c_int64, "length limit"),
    (c_void_p, "source forced space encoded lengths ids values states"),
    (c_int64, "found done position first last"),
)
_MODEL, _SENTENCE, _TEAM = POINTER(Model), POINTER(Sentence), POINTER(Team)
SIGNATURES = {
    "keep_all": [c_void_p, c_void_p, c_int64],
    "pack": [POINTER(Linear), c_void_p, c_int64, c_int64, c_void_p],
    "assist": [_TEAM],
    "sentence_bytes": [_MODEL, _SENTENCE],
    "work_bytes": [_MODEL, c_int64, c_int64],
    "advance": [_MODEL, _TEAM, c_void_p, c_int64, c_int64, POINTER(_SENTENCE), c_int64, c_int64],
}
