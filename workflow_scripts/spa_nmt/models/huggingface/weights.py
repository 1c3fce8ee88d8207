"""A Hugging Face model's weights as a checkpoint, and a bundle's written back for transformers."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic_folder, read_json, write_json
from spa_nmt.data.hub import HubModel
from spa_nmt.models.architecture import OUTPUT, SCALE_HEAD, T5, Bart
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.checkpoint import Checkpoint, check_weights
from spa_nmt.models.huggingface.families import read_architecture, their_name
from spa_nmt.models.network import Weights
from spa_nmt.models.pickles import unpickle
from spa_nmt.text.huggingface import kept_files
from spa_nmt.text.tokenizer import Tokenizer

_EMBEDDINGS = ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight", f"{OUTPUT}.weight")


def _read(path: Path) -> Weights:
    try:
        stored = load_file(path) if path.suffix == ".safetensors" else unpickle(path)
    except SafetensorError as error:
        raise SpaError(f"{path} is damaged ({error}). Copy or download it again.") from None
    if not isinstance(stored, dict):
        raise SpaError(f"{path} holds no named weights. Save the model with save_pretrained.")
    return {
        name.removeprefix("model."): w.float()
        for name, w in stored.items()
        if isinstance(w, torch.Tensor)
    }


def import_weights(model: HubModel, tokenizer: Tokenizer) -> Checkpoint:
    """A tied weight is saved under any one of its names, and a config's word on ties is not reliable."""
    architecture = read_architecture(model)
    theirs = {name: weight for path in model.weights() for name, weight in _read(path).items()}

    def find(name: str) -> torch.Tensor | None:
        return theirs.get(their_name(name, architecture).removeprefix("model."))

    own = [find(name) for name in _EMBEDDINGS]
    shared = next(
        (weight for weight in (theirs.get("shared.weight"), *own) if weight is not None), None
    )
    if shared is None:
        raise SpaError(
            f"{model.name} has no embeddings under the usual names. Save it again with save_pretrained."
        )
    source = shared if own[0] is None else own[0]
    target = (
        own[1]
        if own[1] is not None
        else shared
        if own[2] is None or own[2].shape == shared.shape
        else own[2]
    )
    output = target if own[2] is None else own[2]
    inputs, outputs = torch.equal(source, target), torch.equal(target, output)
    ties = {
        "share_all_embeddings": inputs and outputs,
        "share_input_embeddings": inputs and not outputs,
    }
    architecture = replace(architecture, share_decoder_input_output_embed=outputs, **ties)
    found = {name: find(name) for name in architecture.shapes(*tokenizer.sizes)}
    found |= {
        name: weight
        for name, weight in zip(_EMBEDDINGS, (source, target, output), strict=True)
        if name in found
    }
    if architecture.output_bias:
        found[f"{OUTPUT}.bias"] = theirs.get(
            "final_logits_bias", torch.zeros(len(output))
        ).flatten()
    weights = {name: weight for name, weight in found.items() if weight is not None}
    check_weights(model.name, architecture, weights, tokenizer.sizes)
    return Checkpoint(architecture, weights, special=tokenizer.special)


def export_weights(bundle: Bundle, folder: Path) -> None:
    """Without a student's scale head. transformers gets our search settings, and our languages where it keeps any."""
    (member, *others), tokenizer = bundle.members, bundle.tokenizer
    if others or not isinstance(architecture := member.architecture, Bart):
        raise SpaError(
            "Only a single model that came from Hugging Face can be written back. Choose such a bundle."
        )
    weights = {
        their_name(n, architecture): w
        for n, w in member.weights.items()
        if not n.startswith(SCALE_HEAD)
    }
    if _EMBEDDINGS[1] in architecture.ties():
        shared = "shared.weight" if isinstance(architecture, T5) else "model.shared.weight"
        weights[shared] = weights.pop(their_name(_EMBEDDINGS[0], architecture))
    if architecture.output_bias:
        weights["final_logits_bias"] = weights["final_logits_bias"][None]
    search = {"num_beams": bundle.decoding.beam, "max_length": architecture.max_target_positions}
    search |= {"pad_token_id": tokenizer.special.pad, "eos_token_id": tokenizer.special.end}
    search |= dict(
        zip(
            ("decoder_start_token_id", "forced_bos_token_id"),
            tokenizer.special.target_start,
            strict=False,
        )
    )
    ranking = (
        {"length_penalty": bundle.decoding.lenpen, "early_stopping": True}
        if bundle.decoding.beam > 1
        else {}
    )
    changes: dict[str, dict[str, Any]] = {
        "generation_config.json": {**search, **ranking, "_from_model_config": False}
    }
    changes["config.json"] = dict.fromkeys(("dtype", "torch_dtype"), "float32")
    if "forced_bos_token_id" in search:
        tags = (tokenizer.special.source_prefix[0], search["forced_bos_token_id"])
        source, target = (tokenizer.source.symbols[index].strip("_") for index in tags)
        changes["tokenizer_config.json"] = {"src_lang": source, "tgt_lang": target}
    with atomic_folder(folder) as partial:
        for name, path in kept_files(tokenizer.folder).items():
            shutil.copyfile(path, partial / name)
        for name, own in changes.items():
            write_json(
                partial / name,
                (read_json(partial / name) if (partial / name).exists() else {}) | own,
            )
        save_file(
            {name: w.clone().contiguous() for name, w in weights.items()},
            partial / "model.safetensors",
            {"format": "pt"},
        )
        (partial / "model.safetensors").chmod((partial / "config.json").stat().st_mode)
