"""Tiny checkpoints with random weights, and batches for them. They need nothing but torch."""

import torch

from spa_nmt.models.architecture import T5, Architecture, Bart, for_both_stacks
from spa_nmt.models.weights import Checkpoint
from spa_nmt.text.dictionary import SPECIAL_IDS
from spa_nmt.text.tokenizer import SpecialIds

DIM = 32
SIZES = for_both_stacks(layers=2, embed_dim=DIM, ffn_embed_dim=48, attention_heads=2)
COMMON = {**SIZES, "share_all_embeddings": True, "dropout": 0.0}
PRE_NORM = for_both_stacks(normalize_before=True)
ARCHITECTURES = {
    "fairseq": Architecture(**COMMON, **PRE_NORM),
    "marian": Bart(**COMMON, marian_positions=True, output_bias=True, activation_fn="silu"),
    "t5": T5(**COMMON, **PRE_NORM, head_dim=16, gated=True, activation_fn="gelu_accurate"),
}


def special_ids(kind, vocabulary_size):
    if kind == "marian":
        last = vocabulary_size - 1
        return SpecialIds(pad=last, end=0, unknown=1, target_start=(last,))
    if kind == "t5":
        return SpecialIds(pad=0, end=1, unknown=2, target_start=(0,), source_prefix=(5, 6))
    return SPECIAL_IDS


def random_checkpoint(kind, vocabulary_size, seed=0):
    """Its weights are exact in both half precisions, so every precision runs the same network."""
    generator = torch.Generator().manual_seed(seed)
    architecture = ARCHITECTURES[kind]
    weights = {}
    for name, shape in architecture.shapes(vocabulary_size, vocabulary_size).items():
        weight = 0.1 * torch.randn(shape, generator=generator)
        if name.endswith("norm.weight"):
            weight += 1
        weights[name] = weight.bfloat16().half().float()
    special = special_ids(kind, vocabulary_size)
    return Checkpoint(architecture, weights, special=special).with_absent_class_masked()


def nearby_checkpoint(checkpoint, seed):
    """Returns another member of the same ensemble, as a learning-rate cycle would give."""
    generator = torch.Generator().manual_seed(seed)
    weights = {}
    for name, weight in checkpoint.weights.items():
        moved = weight + 0.03 * torch.randn(weight.shape, generator=generator)
        weights[name] = moved.bfloat16().half().float()
    nearby = Checkpoint(checkpoint.architecture, weights, special=checkpoint.special)
    return nearby.with_absent_class_masked()


def random_sentences(special, vocabulary_size, count, seed):
    """Returns lists of ids of several lengths, each closed by the end token."""
    generator = torch.Generator().manual_seed(seed)
    sentences = []
    for length in torch.randint(2, 14, (count,), generator=generator).tolist():
        words = torch.randint(4, vocabulary_size - 1, (length,), generator=generator)
        sentences.append([*words.tolist(), special.end])
    return sentences


def padded(sentences, pad):
    rows = [torch.tensor(ids) for ids in sentences]
    return torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=pad)
