"""Checks a GPU's results against the CPU's, and times it. It needs only torch and our wheel, and skips absent peers.

Without --bundle, the model is a base transformer with random weights, and there are no peers.
"""

import argparse
import importlib.util
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

import peers
from measure import Result, fastest, isolated
from spa_nmt import Translator
from spa_nmt.models.architecture import SCALE_HEAD, Architecture
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.huggingface.weights import export_weights
from spa_nmt.models.weights import Checkpoint
from spa_nmt.students import get_student
from spa_nmt.students.objectives import Batch, Distillation
from spa_nmt.students.teachers import StoredTeachers
from spa_nmt.text.dictionary import Dictionary
from spa_nmt.text.fairseq import load_tokenizer, write_settings
from spa_nmt.text.moses import TextSettings

CHECKED, MEMBERS, K = 8, 5, 32


def random_bundle(folder: Path) -> Bundle:
    write_settings(folder, ("en", "de"), TextSettings())
    for side in ("source", "target"):
        (folder / f"{side}.dict").write_text(
            Dictionary([(f"w{n}", 1) for n in range(32764)]).dumps()
        )
    shapes = (architecture := Architecture()).shapes(32768, 32768, True)
    weights = {
        name: torch.randn(shape) * shape[1] ** -0.5
        if shape[1:]
        else torch.full(shape, float(name.endswith("weight")))
        for name, shape in shapes.items()
    }
    return Bundle.assemble(
        [Checkpoint(architecture, weights, "laplace")],
        load_tokenizer(folder),
        max_len_a=0,
        max_len_b=27,
    )


def update(
    bundle: Bundle, device: str, pairs: list[tuple[list[int], list[int]]], half: bool = False
) -> Callable[[], float]:
    """A Laplace student's, from random stored predictions. It gives the gradient's norm."""
    member, size, generator = (
        bundle.members[0],
        bundle.tokenizer.sizes[1],
        torch.Generator().manual_seed(0),
    )
    head = {
        f"{SCALE_HEAD}.weight": torch.zeros(size, member.architecture.decoder_embed_dim),
        f"{SCALE_HEAD}.bias": -torch.ones(size),
    }
    weights = {
        name: own.to(device, torch.bfloat16 if half else None, copy=True).requires_grad_()
        for name, own in (head | dict(member.weights)).items()
    }
    shape = (sum(len(target) for _, target in pairs), MEMBERS, K)
    ids = torch.randint(size // K, shape, generator=generator) * K + torch.arange(K)
    stored = StoredTeachers(
        ids.to(device),
        torch.full(shape, -4.0, device=device),
        torch.full(shape[:2], -0.9, device=device),
        size,
    )
    objective, optimiser = (
        Distillation(get_student("laplace"), 0.1, 0.5, 2e-6, 0.8),
        torch.optim.Adam(weights.values(), 1e-5),
    )

    def step() -> float:
        network = Checkpoint(member.architecture, weights, special=member.special).network(
            torch.device(device), "live"
        )
        sources, targets = map(network.pad, zip(*pairs, strict=True))
        states, (weight, bias) = (
            network.force(network.encode(sources), targets),
            network.output_layer(),
        )
        scale = weights[f"{SCALE_HEAD}.weight"], weights[f"{SCALE_HEAD}.bias"]
        objective(
            Batch(states, targets[targets != member.special.pad], weight, scale, stored, bias)
        )[0].backward()
        norm = torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        return float(norm)

    return step


def their_update(
    folder: Path, device: str, pairs: list[tuple[list[int], list[int]]]
) -> Callable[[], float]:
    """transformers' plain likelihood, in bf16."""
    import transformers

    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder, dtype="bfloat16").to(device)
    optimiser, sides = (
        torch.optim.Adam(model.parameters(), 1e-5),
        zip(zip(*pairs, strict=True), (0, -100), strict=True),
    )
    ids, labels = (
        torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, own)), True, pad).to(device)
        for own, pad in sides
    )

    def step() -> float:
        model(input_ids=ids, attention_mask=ids != 0, labels=labels).loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()
        return float(norm)

    return step


def run(options: argparse.Namespace, folder: Path) -> Iterator[Result]:
    torch.manual_seed(0)
    bundle, device = (
        Bundle.load(options.bundle) if options.bundle else random_bundle(folder),
        options.device,
    )
    invented = (
        " ".join(f"w{n}" for n in ids)
        for ids in np.random.default_rng(0).integers(32764, size=(options.lines, 27))
    )
    lines = (
        options.test.read_text().splitlines()[: options.lines] if options.test else list(invented)
    )
    expected = Translator(bundle, "cpu", backend="torch", split=False, markup=False).translate(
        some := lines[:CHECKED]
    )
    for precision, bound in (("fp32", 1e-3), ("bf16", 0.1), ("fp16", 0.1)):
        translator = Translator(
            bundle, device, precision, backend="torch", split=False, markup=False
        )
        scored = translator.score_stream(
            some, [" ".join(row.tokens) for row in expected], tokens=True
        )
        names = ("log_prob", "total_uncertainty", "knowledge_uncertainty")
        gaps = [
            abs(getattr(a, n) / getattr(b, n) - 1)
            for a, b in zip(scored, expected, strict=True)
            for n in names
            if getattr(b, n)
        ]
        yield Result(
            f"gpu: largest relative gap to the CPU's scores, {precision}",
            max(gaps),
            "",
            f"<= {bound}",
        )
        if precision == "fp32":
            same = np.mean(
                [
                    a.tokens == b.tokens
                    for a, b in zip(translator.translate(some), expected, strict=True)
                ]
            )
            yield Result("gpu: translations equal to the CPU's", same, "share", ">= 0.85")
        yield Result(
            f"gpu: decoding, {precision}",
            fastest(lambda own=translator: own.translate(lines), 2, time.perf_counter),
            "s",
        )
    pairs = [(ids := bundle.tokenizer.source.encode(line), ids) for line in lines[:128]]
    norms = [update(bundle, own, pairs[:CHECKED])() for own in ("cpu", device)]
    yield Result(
        "gpu: relative gap to the CPU's gradient norm", abs(norms[1] / norms[0] - 1), "", "<= 0.01"
    )
    yield Result(
        "gpu: a student's update, bf16",
        fastest(update(bundle, device, pairs, True), 3, time.perf_counter),
        "s",
    )
    absent = [
        name for name in ("transformers", "ctranslate2") if not importlib.util.find_spec(name)
    ]
    if "transformers" in absent or bundle.members[0].architecture.network != "t5":
        print("Skipping the peers: they need transformers, and a T5 --bundle.")
        return
    if absent:
        print("Skipping CTranslate2, which is not installed.")
        export_weights(bundle, folder / "hf")
    else:
        isolated(peers.convert, options.bundle, folder)
    text = peers.written(folder / "lines", lines)
    for who, model in [("transformers", "hf"), ("ctranslate2", "ct2")][: 2 - len(absent)]:
        precision = "float32" if device == "cpu" else "float16"
        yield Result(
            f"gpu: decoding, {who}, {precision}",
            peers.turn(who, folder / model, text, batch=128, precision=precision, device=device)[
                "total"
            ],
            "s",
        )
    yield Result(
        "gpu: transformers' update, bf16",
        fastest(their_update(folder / "hf", device, pairs), 3, time.perf_counter),
        "s",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="benchmarks/run --only gpu", description=__doc__)
    parser.add_argument("--bundle", type=Path)
    parser.add_argument("--test", type=Path, help="source text; needed with --bundle")
    parser.add_argument("--lines", type=int, default=500)
    parser.add_argument("--device", default="cuda", help="cpu tries the benchmark itself")
    chosen = parser.parse_args()
    if chosen.device != "cpu" and not torch.cuda.is_available():
        parser.exit(0, "Skipping `gpu`: torch finds no GPU.\n")
    if chosen.bundle and not chosen.test:
        parser.error("--bundle needs --test")
    with tempfile.TemporaryDirectory() as temporary:
        missed = 0
        for result in run(chosen, Path(temporary)):
            print(
                result.work,
                f"{result.value:.4g}",
                result.unit,
                result.target,
                result.met,
                sep="\t",
                flush=True,
            )
            missed += result.met == "no"
    parser.exit(bool(missed))
