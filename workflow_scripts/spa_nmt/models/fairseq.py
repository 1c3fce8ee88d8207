"""The settings and weights of a fairseq checkpoint of any age, as ours."""

import argparse
import re
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.models.architecture import ACTIVATIONS, Architecture, EarlyFairseq
from spa_nmt.models.network import Weights
from spa_nmt.models.pickles import Inert

_UNSUPPORTED = (
    "adaptive_input adaptive_softmax_cutoff no_token_positional_embeddings no_cross_attention cross_self_attention "
    "quant_noise_pq quant_noise_scalar base_layers char_inputs encoder_layers_to_keep decoder_layers_to_keep "
    "merge_src_tgt_embed scale_attn scale_heads scale_fc scale_resids"
)
_BUFFERS = (".version", "._float_tensor", ".embed_positions.weights")


def _plain(value: Any) -> Any:
    """Namespaces and pickled OmegaConf nodes as dictionaries and values."""
    if isinstance(value, argparse.Namespace):
        value = vars(value)
    if isinstance(value, Inert) and isinstance(value.state, dict):
        return _plain(value.state.get("_content", value.state.get("_val")))
    return {key: _plain(item) for key, item in value.items()} if isinstance(value, dict) else value


def _settings(state: dict[str, Any]) -> dict[str, Any]:
    """The model's flags, flat, from an old `args` or a new `cfg`."""
    config = _plain(state.get("cfg")) or {"model": _plain(state.get("args"))}
    flat: dict[str, Any] = {}
    for section in (config.get("task"), config.get("model")):
        for key, value in (section or {}).items():
            nested = (
                {f"{key}_{name}": item for name, item in value.items()}
                if isinstance(value, dict)
                else {key: value}
            )
            flat |= {
                k: v for k, v in nested.items() if v is not None and not str(v).startswith("${")
            }
    if not flat.get("activation_dropout"):
        flat["activation_dropout"] = flat.get("relu_dropout", 0.0)
    if "max_positions" in flat and "max_source_positions" not in flat:
        flat["max_source_positions"] = flat["max_target_positions"] = flat["max_positions"]
    return flat


def _architecture(path: Path, settings: dict[str, Any]) -> Architecture:
    def refuse(name: str) -> SpaError:
        flag = name.replace("_", "-")
        return SpaError(
            f"{path} was trained with --{flag} {settings.get(name)}, which spa-nmt cannot run."
        )

    if "encoder_attention_heads" not in settings or "decoder_layers" not in settings:
        raise refuse("arch" if "arch" in settings else "_name")
    for name in _UNSUPPORTED.split():
        if settings.get(name):
            raise refuse(name)
    architecture = Architecture(
        **{f.name: settings[f.name] for f in fields(Architecture) if f.name in settings}
    )
    if architecture.activation_fn not in ACTIVATIONS:
        raise refuse("activation_fn")
    for name in ("decoder_input_dim", "decoder_output_dim"):
        if settings.get(name, architecture.decoder_embed_dim) != architecture.decoder_embed_dim:
            raise refuse(name)
    return architecture


def _current_names(stored: Weights) -> Weights:
    """fairseq before 0.10 fused the attention projections and numbered the norms."""
    weights: Weights = {}
    for name, weight in stored.items():
        if numbered := re.search(r"layer_norms\.([012])", name):
            norms = (
                "self_attn",
                *(["encoder_attn"] if name.startswith("decoder") else []),
                "final",
                "other",
            )
            name = name.replace(numbered[0], f"{norms[int(numbered[1])]}_layer_norm")
        name = name.replace("decoder.embed_out", "decoder.output_projection.weight")
        if ".in_proj_" in name:
            weights |= {
                name.replace("in_proj_", f"{p}_proj."): w
                for p, w in zip("qkv", weight.chunk(3), strict=True)
            }
        elif not name.endswith(_BUFFERS):
            weights[name] = weight
    return weights


def import_state(path: Path, state: dict[str, Any]) -> tuple[Architecture, Weights]:
    if not (state.get("cfg") or state.get("args")):
        raise SpaError(f"{path} is not a fairseq checkpoint: it lacks both `cfg` and `args`.")
    architecture, weights = _architecture(path, _settings(state)), _current_names(state["model"])

    def lacks_final_norm(side: str, up_to_version: int) -> bool:
        old = float(state["model"].get(f"{side}.version", [1])[0]) <= up_to_version
        return (
            old
            and architecture.of(side, "normalize_before")
            and f"{side}.layer_norm.weight" not in weights
        )

    if lacks_final_norm("decoder", 2):
        architecture = replace(architecture, no_decoder_final_norm=True)
    return EarlyFairseq(**asdict(architecture)) if lacks_final_norm(
        "encoder", 1
    ) else architecture, weights
