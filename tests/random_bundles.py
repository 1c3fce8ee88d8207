"""Bundles with random weights. They need torch, but neither fairseq nor transformers."""

import random
from dataclasses import replace

import numpy as np
import torch

from spa_nmt.models.architecture import T5, Architecture, Bart
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.weights import Checkpoint
from spa_nmt.text.fairseq import load_tokenizer, write_settings
from spa_nmt.text.moses import TextSettings

NETWORKS = (Architecture, Bart, T5)
SPECIAL_TOKENS = 4  # fairseq's, which have the first ids
END = 2


def numbered_tokenizer(folder, size):
    """Returns a tokenizer with `size` ids, whose words are w0, w1 and so on."""
    write_settings(folder, ("en", "de"), TextSettings())
    dictionary = "".join(f"w{number} 1\n" for number in range(size - SPECIAL_TOKENS))
    for side in ("source", "target"):
        (folder / f"{side}.dict").write_text(dictionary)
    return load_tokenizer(folder)


def random_sentences(count, size, seed=0, longest=12):
    """Returns the ids of sentences of differing lengths, for a vocabulary of `size`."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, longest, count)
    return [[*rng.integers(SPECIAL_TOKENS, size, length).tolist(), END] for length in lengths]


def random_weights(architecture, tokenizer, seed=0, scale_head=False):
    """Draws weights that keep activations near 1, with no bias at 0 and no norm's weight at 1."""
    torch.manual_seed(seed)
    weights = {}
    for name, shape in architecture.shapes(*tokenizer.sizes, scale_head=scale_head).items():
        if len(shape) == 2:
            weights[name] = torch.randn(shape) * shape[1] ** -0.5
        elif name.endswith("weight"):
            weights[name] = 1 + 0.1 * torch.randn(shape)
        else:
            weights[name] = 0.1 * torch.randn(shape)
        if isinstance(architecture, T5) and "q_proj" in name:  # T5 does not scale its attention.
            weights[name] *= architecture.head_dim**-0.5
    return weights


def odd_architecture(seed):
    """Over twelve seeds, turns every switch of each network, at widths that fill no vector."""
    rng = random.Random(seed)
    network = NETWORKS[seed % 3]
    heads = rng.choice([1, 2, 3])
    both_sides = {
        "embed_dim": heads * rng.choice([6, 20, 64, 128]),
        "attention_heads": heads,
        "normalize_before": network is T5 or rng.random() < 0.5,
        "learned_pos": network is not T5 and rng.random() < 0.5,
    }
    settings = {
        "encoder_layers": 1,
        "decoder_layers": 2,
        "encoder_ffn_embed_dim": 50,
        "decoder_ffn_embed_dim": 256,
        "activation_fn": ("relu", "gelu", "gelu_fast", "silu")[seed % 4],
    }
    for name, value in both_sides.items():
        settings[f"encoder_{name}"] = value
        settings[f"decoder_{name}"] = value
    if network is T5:
        settings.update(gated=seed % 2 == 0, head_dim=rng.choice([8, 80]))
        settings.update(max_distance=12, buckets=8)
    else:
        settings.update(layernorm_embedding=seed % 2 == 0, no_scale_embedding=rng.random() < 0.5)
    if network is Bart:
        settings.update(marian_positions=not both_sides["learned_pos"], output_bias=True)
    return network(**settings)


def odd_bundle(tokenizer, seed, student="gaussian", members=1):
    """Returns a bundle of `odd_architecture(seed)`, with prefixes of differing lengths."""
    architecture = odd_architecture(seed)
    special = replace(
        tokenizer.special, source_prefix=(5, 6)[: seed % 3], target_start=(END, 7)[: 1 + seed % 2]
    )
    scale_head = student in ("gaussian", "laplace")
    checkpoints = []
    for member in range(members):
        weights = random_weights(architecture, tokenizer, seed + member, scale_head)
        checkpoints.append(Checkpoint(architecture, weights, student, special))
    return Bundle.assemble(checkpoints, tokenizer, logit_samples=3, max_len_a=0, max_len_b=18)
