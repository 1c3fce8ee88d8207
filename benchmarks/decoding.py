"""Decoding 16 sentences with beam 4 at the paper's size. Loading and text processing are left out for everyone."""

import argparse
import copy
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from measure import Result, fastest, isolated
from paper_size import ARCHITECTURE, LENGTH, TYPES, sentences
from spa_nmt.kernels.library import processors
from spa_nmt.evaluation.bleu import bleu_metric
from spa_nmt.models.bundle import Bundle
from spa_nmt.text.fairseq import load_tokenizer
from spa_nmt.translate.translator import Translator
from spa_nmt.uncertainty.agreement import disagreement

SENTENCES, BEAM, SAMPLES = 16, 4, 10
ROUNDS, REPEATS = (
    2,
    2,
)  # everyone takes a turn in each round, so that one slow spell of the machine decides nothing


def fairseq_generator(
    checkpoint: Path, data: Path, members: int, dropout: bool, **search: Any
) -> Any:
    """As fairseq-generate sets it up."""
    from fairseq import checkpoint_utils
    from fairseq.sequence_generator import SequenceGenerator

    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"
    overrides = {"data": str(data), "source_lang": "source", "target_lang": "target"}
    (model,), cfg, task = checkpoint_utils.load_model_ensemble_and_task(
        [str(checkpoint)], overrides
    )
    cfg.generation.retain_dropout, cfg.generation.beam = dropout, BEAM
    model.prepare_for_inference_(cfg)
    models = [model, *(copy.deepcopy(model) for _ in range(members - 1))]
    generator = SequenceGenerator(
        models, task.target_dictionary, beam_size=BEAM, len_penalty=0.6, **search
    )
    return lambda ids, lengths: generator.generate(
        models, {"net_input": {"src_tokens": ids, "src_lengths": lengths}}
    )


def fairseq(folder: Path, members: int, runs: int) -> float:
    generate = fairseq_generator(
        folder / "categorical.pt", folder, members, runs > 1, max_len_b=LENGTH - 1
    )
    ids = torch.tensor(sentences(SENTENCES))
    assert {len(found[0]["tokens"]) for found in generate(ids[:1], torch.tensor([LENGTH]))} == {
        LENGTH
    }
    return runs * fastest(
        lambda: generate(ids, torch.full((SENTENCES,), LENGTH)), 1 if members > 1 else REPEATS
    )


def convert(checkpoint: Path, data: Path, output: Path) -> None:
    from ctranslate2.converters import FairseqConverter

    converter = FairseqConverter(str(checkpoint), str(data), "source", "target")
    with torch.serialization.safe_globals([argparse.Namespace]):
        converter.convert(str(output), force=True)


def ctranslate(folder: Path, precision: str) -> float:
    import ctranslate2

    translator = ctranslate2.Translator(
        str(folder / "ct2"), compute_type=precision, intra_threads=1
    )
    source = load_tokenizer(folder).source
    batch = [source.pieces(ids) for ids in sentences(SENTENCES)]
    lengths = {"min_decoding_length": LENGTH, "max_decoding_length": LENGTH}
    return fastest(lambda: translator.translate_batch(batch, beam_size=BEAM, **lengths), REPEATS)


def ours(folder: Path, student: str, measure: bool, options: dict[str, Any]) -> float:
    bundle = Bundle.assemble(
        [folder / f"{student}.pt"], load_tokenizer(folder), max_len_a=0, max_len_b=LENGTH - 1
    )
    decoder, sources = Translator(bundle, "cpu", **options).decoder, sentences(SENTENCES)
    del bundle
    if not options.get("dropout_samples"):
        assert {len(record.best.ids) for record in decoder.translate(sources, measure)} == {LENGTH}
        return fastest(lambda: decoder.translate(sources, measure), REPEATS)

    @torch.inference_mode()
    def bleu_variance() -> list[Any]:
        samples = decoder.sample_translations(sources, decoder.encode_samples(sources))
        return [disagreement([sample.text for sample in own], bleu_metric("de")) for own in samples]

    return fastest(bleu_variance, 1)


def multiply_adds() -> int:
    """Of plain decoding's matrix products."""
    count = 0
    for name, shape in ARCHITECTURE.shapes(TYPES, TYPES).items():
        once = (
            name.startswith("encoder.layers")
            or "encoder_attn.k_proj" in name
            or "encoder_attn.v_proj" in name
        )
        count += shape[0] * shape[1] * (1 if once else BEAM) if len(shape) == 2 else 0
    return SENTENCES * LENGTH * count


def int8_limit(folder: Path) -> float:
    """The most multiply-adds a second that this core's instructions reach, with nothing to fetch."""
    subprocess.run(
        ["cc", "-O2", "-march=native", Path(__file__).with_name("limit.c"), "-o", folder / "limit"],
        check=True,
    )
    return max(float(subprocess.check_output(folder / "limit")) for _ in range(3))


def run(folder: Path) -> Iterator[Result]:
    isolated(convert, folder / "categorical.pt", folder, folder / "ct2")
    work: dict[str, tuple[Any, ...]] = {
        "fairseq": (fairseq, 1, 1),
        "plain": (ours, "categorical", False, {}),
        "Laplace, sampled": (ours, "laplace", True, {}),
        "Laplace, second order": (ours, "laplace", True, {"estimator": "second_order"}),
        "CTranslate2 fp32": (ctranslate, "float32"),
        "Laplace, sampled, int8": (ours, "laplace", True, {"precision": "int8"}),
        "plain, int8": (ours, "categorical", False, {"precision": "int8"}),
        "CTranslate2 int8": (ctranslate, "int8"),
        "fairseq, five members": (fairseq, 5, 1),
        "fairseq, ten runs with dropout": (fairseq, 1, SAMPLES),
        "bleu_variance": (ours, "categorical", False, {"dropout_samples": SAMPLES}),
    }
    rounds = [
        {name: isolated(own[0], folder, *own[1:]) for name, own in work.items()}
        for _ in range(ROUNDS)
    ]
    seconds = {}
    for name in work:
        seconds[name], memory = min(turns[name] for turns in rounds)
        yield Result(f"decode: {name}", seconds[name], "s", peak_memory_mb=memory)
    if processors():
        limit = int8_limit(folder)
        share = 100 * multiply_adds() / seconds["plain, int8"] / limit
        yield Result(
            "decode: plain int8, of the limit for its products",
            share,
            f"% of {limit / 1e9:.0f} G multiply-adds a second",
        )
    for name, peer, target in (
        ("Laplace, sampled", "fairseq", ">= 1"),
        ("Laplace, sampled", "fairseq, five members", ">= 5"),
        ("Laplace, second order", "fairseq", ""),
        ("Laplace, sampled, int8", "CTranslate2 int8", ">= 1"),
        ("plain", "fairseq", ">= 1.4"),
        ("bleu_variance", "fairseq, ten runs with dropout", ">= 1.5"),
    ):
        yield Result(
            f"decode: {name}, against {peer}",
            seconds[peer] / seconds[name],
            "times as fast",
            target,
        )
