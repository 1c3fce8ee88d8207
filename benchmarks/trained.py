"""A trained Laplace student, from a finished experiment: its speed against the peers, and what int8 changes."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from decoding import BEAM, convert, fairseq_generator
from measure import Result, fastest, isolated
from spa_nmt.backends.batching import length_batches
from spa_nmt.common.artefacts import SET
from spa_nmt.common.files import read_json, write_text
from spa_nmt.evaluation.bleu import Bleu
from spa_nmt.evaluation.detection import auroc
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.checkpoint import save_checkpoint
from spa_nmt.text.dictionary import PAD
from spa_nmt.translate.translator import Translator

OOD_SENTENCES = 300
SYSTEM = "spa_laplace"
ROUNDS = 5
Translate = Callable[[list[str]], list[str]]


def bundle_of(experiment: Path, system: str = SYSTEM) -> Path:
    return experiment / "bundles" / system / "seed1"


def named_sets(experiment: Path) -> dict[str, dict[str, Any]]:
    """The headline test set, then the out-of-domain sets."""
    plan = read_json(
        max(experiment.glob(".runs/*/plan.json"), key=lambda path: path.stat().st_mtime)
    )
    folders, data = plan["graph"]["jobs"]["report.html"]["settings"]["sets"], plan["config"]["data"]
    return {
        name: read_json(experiment / folders[name] / SET)
        for name in (next(iter(data["test"])), *data["ood"])
    }


def text_sets(experiment: Path) -> tuple[dict[str, Any], list[list[str]]]:
    test, *ood = named_sets(experiment).values()
    return test, [own["sources"][:OOD_SENTENCES] for own in ood]


def quality(experiment: Path, precision: str) -> tuple[float, np.ndarray]:
    (test, ood), translator = (
        text_sets(experiment),
        Translator.load(bundle_of(experiment), precision=precision),
    )
    rows = [translator.translate(lines) for lines in (test["sources"], *ood)]
    inside, *outside = (np.array([row.beam_knowledge_uncertainty for row in own]) for own in rows)
    bleu = Bleu("de", test["references"]).score([row.translation for row in rows[0]])
    return bleu, np.array([auroc(inside, own) for own in outside])


def with_fairseq(bundle: Bundle, folder: Path) -> Translate:
    generate = fairseq_generator(folder / "trained.pt", folder, 1, False, max_len_a=2, max_len_b=10)
    (source, target), pad = (
        bundle.tokenizer.sides,
        bundle.members[0].network(torch.device("cpu")).pad,
    )

    def translate(lines: list[str]) -> list[str]:
        sources, texts = list(map(source.encode, lines)), []
        for batch in length_batches(list(map(len, sources)), 2048, 64):
            ids = pad([sources[n][::-1] for n in batch]).flip(1)
            texts += [
                target.decode(own[0]["tokens"].tolist())
                for own in generate(ids, (ids != PAD).sum(1))
            ]
        return texts

    return translate


def with_ctranslate2(
    bundle: Bundle, folder: Path, precision: str, batch: int, threads: int
) -> Translate:
    import ctranslate2

    peer = ctranslate2.Translator(
        str(folder / "ct2"), compute_type=precision, inter_threads=threads, intra_threads=1
    )
    source, target = bundle.tokenizer.sides

    def translate(lines: list[str]) -> list[str]:
        pieces = [source.pieces(source.encode(line)) for line in lines]
        found = peer.translate_batch(
            pieces, beam_size=BEAM, length_penalty=0.6, max_batch_size=batch
        )
        return [target.decode(target.piece_ids(own.hypotheses[0])) for own in found]

    return translate


def with_ours(bundle: Bundle, precision: str, threads: int, **decoding: Any) -> Translate:
    translator = Translator(
        bundle, "cpu", precision, threads=threads, split=False, markup=False, **decoding
    )
    return lambda lines: [row.translation for row in translator.translate(lines)]


def speeds(experiment: Path, folder: Path, threads: int) -> dict[str, tuple[float, int]]:
    """Each one's least time from raw text to raw text, and its tokens. Taking turns shares out a slow spell."""
    bundle, lines = Bundle.load(bundle_of(experiment)), text_sets(experiment)[0]["sources"]
    contenders = {
        **({"fairseq": with_fairseq(bundle, folder)} if threads == 1 else {}),
        **{
            f"CTranslate2 {precision}, batches of {batch}": with_ctranslate2(
                bundle, folder, precision, batch, threads
            )
            for precision in ("float32", "int8")
            for batch in (16, 32, 64)
        },
        **{
            f"{precision}, {estimator}": with_ours(bundle, precision, threads, estimator=estimator)
            for precision in ("fp32", "int8")
            for estimator in ("sampled", "second_order")
        },
    }
    target, clock = (
        bundle.tokenizer.target,
        time.process_time if threads == 1 else time.perf_counter,
    )
    tokens = {
        who: sum(len(target.encode(text)) for text in own(lines)) for who, own in contenders.items()
    }
    rounds = [
        {who: fastest(partial(own, lines), 1, clock) for who, own in contenders.items()}
        for _ in range(ROUNDS)
    ]
    return {who: (min(own[who] for own in rounds), tokens[who]) for who in contenders}


def run(folder: Path, experiment: Path) -> Iterator[Result]:
    (folder := folder / "trained").mkdir()
    bundle = Bundle.load(bundle_of(experiment))
    save_checkpoint(folder / "trained.pt", bundle.members[0])
    for name, side in (("source", bundle.tokenizer.source), ("target", bundle.tokenizer.target)):
        write_text(folder / f"dict.{name}.txt", side.fairseq_dictionary())
    isolated(convert, folder / "trained.pt", folder, folder / "ct2")
    for threads in (1, 2):
        found, title = (
            isolated(speeds, experiment, folder, threads)[0],
            f"trained: {threads} thread(s)",
        )
        for who, (seconds, tokens) in found.items():
            yield Result(f"{title}, {who}", seconds, f"s for {tokens} tokens")
        best = min(seconds for who, (seconds, _) in found.items() if who.startswith("CTranslate2"))
        yield Result(
            f"{title}, int8, over CTranslate2's best",
            found["int8, sampled"][0] / best,
            "times",
            "<= 1",
        )
    exact, rounded = (isolated(quality, experiment, precision)[0] for precision in ("fp32", "int8"))
    yield Result("trained: BLEU that int8 moves", abs(exact[0] - rounded[0]), "points", "<= 0.3")
    yield Result(
        "trained: KU AUROC that int8 moves, at most",
        abs(exact[1] - rounded[1]).max(),
        "points",
        "<= 0.5",
    )
