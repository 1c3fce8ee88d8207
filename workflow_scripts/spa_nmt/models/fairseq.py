"""Reads the settings and weights of a fairseq checkpoint of any age, without fairseq."""

import argparse
import re
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.models.architecture import ACTIVATIONS, OUTPUT_WEIGHT, Architecture, EarlyFairseq
from spa_nmt.models.network import Weights
from spa_nmt.models.pickles import Inert

_UNSUPPORTED_FLAGS = (
    "adaptive_input",
    "adaptive_softmax_cutoff",
    "no_token_positional_embeddings",
    "no_cross_attention",
    "cross_self_attention",
    "quant_noise_pq",
    "quant_noise_scalar",
    "base_layers",
    "char_inputs",
    "encoder_layers_to_keep",
    "decoder_layers_to_keep",
    "merge_src_tgt_embed",
    "scale_attn",
    "scale_heads",
    "scale_fc",
    "scale_resids",
)
# A checkpoint holds these beside its weights, and the network needs none of them.
_BUFFER_SUFFIXES = (".version", "._float_tensor", ".embed_positions.weights")

# Before 0.10, fairseq numbered a layer's norms. An unknown one is left for the check of weights.
_NUMBERED_NORM = re.compile(r"layer_norms\.(?P<number>[012])")
_ENCODER_NORMS = ("self_attn", "final", "other")
_DECODER_NORMS = ("self_attn", "encoder_attn", "final")

# The last `<side>.version` at which a pre-norm stack could lack its final norm.
_LAST_VERSION_WITHOUT_NORM = {"encoder": 1, "decoder": 2}


def import_state(path: Path, state: dict[str, Any]) -> tuple[Architecture, Weights]:
    """Returns the architecture and the weights of an unpickled checkpoint. Errors name `path`."""
    if not (state.get("cfg") or state.get("args")):
        raise SpaError(f"{path} is not a fairseq checkpoint: it lacks both `cfg` and `args`.")
    architecture = _architecture(path, _flags(state))
    if _lacks_final_norm(state["model"], architecture, "decoder"):
        architecture = replace(architecture, no_decoder_final_norm=True)
    if _lacks_final_norm(state["model"], architecture, "encoder"):
        architecture = EarlyFairseq(**asdict(architecture))
    return architecture, _with_current_names(state["model"])


def _plain(value: Any) -> Any:
    """Turns namespaces and pickled OmegaConf nodes into dictionaries and plain values."""
    if isinstance(value, argparse.Namespace):
        return _plain(vars(value))
    if isinstance(value, Inert) and isinstance(value.state, dict):
        return _plain(value.state.get("_content", value.state.get("_val")))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value


def _flattened(section: dict[str, Any]) -> dict[str, Any]:
    """Turns `encoder: {layers: 6}` into `encoder_layers: 6`, and leaves out what is not set."""
    pairs: list[tuple[str, Any]] = []
    for key, value in section.items():
        if isinstance(value, dict):
            pairs += [(f"{key}_{name}", item) for name, item in value.items()]
        else:
            pairs.append((key, value))
    return {name: value for name, value in pairs if _is_set(value)}


def _is_set(value: Any) -> bool:
    """OmegaConf writes a reference to another setting as `${name}`, which is no value."""
    return value is not None and not str(value).startswith("${")


def _flags(state: dict[str, Any]) -> dict[str, Any]:
    """Returns the model's flags under today's names, from an old `args` or a new `cfg`."""
    config = _plain(state.get("cfg")) or {"model": _plain(state.get("args"))}
    flags = _flattened(config.get("task") or {}) | _flattened(config.get("model") or {})
    if not flags.get("activation_dropout"):
        flags["activation_dropout"] = flags.get("relu_dropout", 0.0)
    if "max_positions" in flags and "max_source_positions" not in flags:
        flags["max_source_positions"] = flags["max_positions"]
        flags["max_target_positions"] = flags["max_positions"]
    return flags


def _architecture(path: Path, flags: dict[str, Any]) -> Architecture:
    def refusal(name: str) -> SpaError:
        flag = f"--{name.replace('_', '-')} {flags.get(name)}"
        return SpaError(f"{path} was trained with {flag}, which spa-nmt cannot run.")

    is_transformer = "encoder_attention_heads" in flags and "decoder_layers" in flags
    if not is_transformer:
        raise refusal("arch" if "arch" in flags else "_name")
    for name in _UNSUPPORTED_FLAGS:
        if flags.get(name):
            raise refusal(name)

    names = [field.name for field in fields(Architecture)]
    architecture = Architecture(**{name: flags[name] for name in names if name in flags})
    if architecture.activation_fn not in ACTIVATIONS:
        raise refusal("activation_fn")
    for name in ("decoder_input_dim", "decoder_output_dim"):
        if name in flags and flags[name] != architecture.decoder_embed_dim:
            raise refusal(name)
    return architecture


def _lacks_final_norm(stored: Weights, architecture: Architecture, side: str) -> bool:
    version = float(stored.get(f"{side}.version", [1])[0])
    return (
        version <= _LAST_VERSION_WITHOUT_NORM[side]
        and architecture.of(side, "normalize_before")
        and f"{side}.layer_norm.weight" not in stored
    )


def _current_name(name: str) -> str:
    numbered = _NUMBERED_NORM.search(name)
    if numbered:
        norms = _DECODER_NORMS if name.startswith("decoder") else _ENCODER_NORMS
        return name.replace(numbered[0], f"{norms[int(numbered['number'])]}_layer_norm")
    return name.replace("decoder.embed_out", OUTPUT_WEIGHT)


def _with_current_names(stored: Weights) -> Weights:
    """Renames old weights, and splits the one matrix that held queries, keys and values."""
    weights: Weights = {}
    for old_name, weight in stored.items():
        name = _current_name(old_name)
        if ".in_proj_" in name:
            for projection, part in zip("qkv", weight.chunk(3), strict=True):
                weights[name.replace("in_proj_", f"{projection}_proj.")] = part
        elif not name.endswith(_BUFFER_SUFFIXES):
            weights[name] = weight
    return weights
