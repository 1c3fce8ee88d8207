"""fairseq checkpoints, read and written with plain torch and without running any code in them."""

import argparse
import collections
import pickle
import types
import zipfile
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import torch

from spa_nmt.common.errors import SpaError, check_version
from spa_nmt.common.files import atomic
from spa_nmt.models.architecture import ACTIVATIONS, SCALE_HEAD, Architecture
from spa_nmt.models.network import Network, Weights
from spa_nmt.models.transformer import Transformer
from spa_nmt.text.dictionary import SPECIAL_IDS
from spa_nmt.text.tokenizer import SpecialIds

VERSION = 1
_ALLOWED = {
    ("argparse", "Namespace"): argparse.Namespace,
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("torch._utils", "_rebuild_tensor_v2"): torch._utils._rebuild_tensor_v2,
    ("torch._utils", "_rebuild_parameter"): lambda data, *_: data,
}
_UNSUPPORTED = (
    "adaptive_input adaptive_softmax_cutoff no_token_positional_embeddings no_cross_attention cross_self_attention "
    "quant_noise_pq quant_noise_scalar base_layers char_inputs encoder_layers_to_keep decoder_layers_to_keep "
    "merge_src_tgt_embed scale_attn scale_heads scale_fc scale_resids"
)
_BUFFERS = (".version", "._float_tensor")


@dataclass
class Checkpoint:
    architecture: Architecture
    weights: Weights  # each distinct weight, under fairseq's name
    student: str = "categorical"
    special: SpecialIds = SPECIAL_IDS

    def network(self, device: torch.device, precision: str = "fp32") -> Network:
        return Transformer(self.architecture, self.weights, self.special, device, precision)


class _Inert:
    """Stands for any pickled class or function outside the allow-list: it keeps its state and does nothing."""

    state: Any = None

    def __init__(self, *arguments: Any, **_: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, *_: Any) -> None:
        pass

    def extend(self, *_: Any) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _ALLOWED.get((module, name), _Inert)


def _unpickle(path: Path) -> Any:
    module = types.ModuleType("restricted_pickle")
    vars(module).update(Unpickler=_Unpickler, load=lambda file, **options: _Unpickler(file, **options).load())
    try:
        zipped = zipfile.is_zipfile(path)
        if zipped:
            with zipfile.ZipFile(path) as archive:
                if any(name.endswith("/constants.pkl") for name in archive.namelist()):
                    raise ValueError("it is a TorchScript program")
        return torch.load(str(path), map_location="cpu", pickle_module=module, weights_only=False, mmap=zipped)
    except FileNotFoundError:
        raise SpaError(f"{path} does not exist. Check the path.") from None
    except Exception as error:  # a damaged pickle can raise anything
        raise SpaError(f"{path} is not a whole torch checkpoint ({error}). Copy it again.") from None


def _plain(value: Any) -> Any:
    """Namespaces and pickled OmegaConf nodes as dictionaries and values."""
    if isinstance(value, argparse.Namespace):
        value = vars(value)
    if isinstance(value, _Inert) and isinstance(value.state, dict):
        return _plain(value.state.get("_content", value.state.get("_val")))
    return {key: _plain(item) for key, item in value.items()} if isinstance(value, dict) else value


def _settings(state: dict[str, Any]) -> dict[str, Any]:
    """The model's flags, flat, from an old `args` or a new `cfg`."""
    config = _plain(state.get("cfg")) or {"model": _plain(state.get("args"))}
    flat: dict[str, Any] = {}
    for section in (config.get("task"), config.get("model")):
        for key, value in (section or {}).items():
            nested = (
                {f"{key}_{name}": item for name, item in value.items()} if isinstance(value, dict) else {key: value}
            )
            flat |= {k: v for k, v in nested.items() if v is not None and not str(v).startswith("${")}
    if not flat.get("activation_dropout"):
        flat["activation_dropout"] = flat.get("relu_dropout", 0.0)
    return flat


def _architecture(path: Path, settings: dict[str, Any]) -> Architecture:
    def refuse(name: str) -> SpaError:
        flag = name.replace("_", "-")
        return SpaError(f"{path} was trained with --{flag} {settings.get(name)}, which spa-nmt cannot run.")

    if "encoder_attention_heads" not in settings or "decoder_layers" not in settings:
        raise refuse("arch" if "arch" in settings else "_name")
    for name in _UNSUPPORTED.split():
        if settings.get(name):
            raise refuse(name)
    architecture = Architecture(**{f.name: settings[f.name] for f in fields(Architecture) if f.name in settings})
    if architecture.activation_fn not in ACTIVATIONS:
        raise refuse("activation_fn")
    for name in ("decoder_input_dim", "decoder_output_dim"):
        if settings.get(name, architecture.decoder_embed_dim) != architecture.decoder_embed_dim:
            raise refuse(name)
    return architecture


def _current_names(stored: Weights) -> Weights:
    """fairseq before 0.10 fused the attention projections and numbered the encoder's norms."""
    renamed = {
        "layer_norms.0": "self_attn_layer_norm",
        "layer_norms.1": "final_layer_norm",
        "decoder.embed_out": "decoder.output_projection.weight",
    }
    weights: Weights = {}
    for name, weight in stored.items():
        for old, new in renamed.items():
            name = name.replace(old, new)
        if ".in_proj_" in name:
            weights |= {name.replace("in_proj_", f"{p}_proj."): w for p, w in zip("qkv", weight.chunk(3), strict=True)}
        elif not name.endswith(_BUFFERS):
            weights[name] = weight
    return weights


def check_weights(name: object, architecture: Architecture, weights: Weights, sizes: tuple[int, int]) -> None:
    """Refuses weights that are not exactly the architecture's, for dictionaries of these sizes."""
    expected = architecture.shapes(*sizes, scale_head=f"{SCALE_HEAD}.weight" in weights)
    if odd := sorted(set(expected) ^ set(weights)):
        verb = "lacks" if odd[0] in expected else "has"
        raise SpaError(f"{name} {verb} the weight {odd[0]}, so it is not a transformer that spa-nmt can run.")
    for key, shape in expected.items():
        if tuple(weights[key].shape) != shape:
            hint = " Give the dictionaries that it was trained with." if "embed_tokens" in key else ""
            raise SpaError(f"{name}: {key} has the shape {tuple(weights[key].shape)}, not {shape}.{hint}")


def load_checkpoint(path: Path, sizes: tuple[int, int] | None = None) -> Checkpoint:
    """`sizes` are those of the dictionaries that the checkpoint is to be used with."""
    state = _unpickle(path)
    if (
        not isinstance(state, dict)
        or not isinstance(state.get("model"), dict)
        or not (state.get("cfg") or state.get("args"))
    ):
        raise SpaError(f"{path} is not a fairseq checkpoint: it lacks `model`, or both `cfg` and `args`.")
    ours = state.get("spa", {"version": VERSION, "student": "categorical", "weights": {}})
    check_version(str(path), ours.get("version"), VERSION)
    architecture = _architecture(path, _settings(state))
    stored = _current_names(state["model"]) | ours["weights"]
    weights = {name: weight.float() for name, weight in stored.items() if name not in architecture.ties()}
    if sizes:
        check_weights(path, architecture, weights, sizes)
    return Checkpoint(architecture, weights, ours["student"])


def fairseq_weights(checkpoint: Checkpoint) -> Weights:
    """With tied weights under each of their names."""
    return checkpoint.weights | {
        name: checkpoint.weights[twin] for name, twin in checkpoint.architecture.ties().items()
    }


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    """A checkpoint that stock fairseq loads as a plain transformer. A scale head is kept beside it."""
    weights = fairseq_weights(checkpoint)
    head = {name: weights.pop(name) for name in list(weights) if name.startswith(SCALE_HEAD)}
    for side in ("encoder", "decoder"):
        weights[f"{side}.version"] = torch.tensor([3.0])  # without it fairseq drops the final norm
    flags = asdict(checkpoint.architecture) | {"arch": "transformer", "task": "translation", "data": ""}
    history = {
        "criterion_name": "",
        "optimizer_name": "",
        "lr_scheduler_state": {"best": None},
        "num_updates": 0,
    }
    state = {
        "args": argparse.Namespace(**flags, criterion="cross_entropy"),
        "model": weights,
        "optimizer_history": [history],
        "extra_state": {"train_iterator": {"epoch": 1, "iterations_in_epoch": 0}},
        "spa": {"version": VERSION, "student": checkpoint.student, "weights": head},
    }
    with atomic(path) as partial, partial.open("wb") as out:
        torch.save(state, out)


def average_checkpoints(paths: list[Path]) -> Checkpoint:
    result = load_checkpoint(paths[0])
    total = {name: weight.double() for name, weight in result.weights.items()}
    for path in paths[1:]:
        for name, weight in load_checkpoint(path).weights.items():
            total[name] += weight
    result.weights = {name: (weight / len(paths)).float() for name, weight in total.items()}
    return result
