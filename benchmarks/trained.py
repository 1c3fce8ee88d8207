"""A trained Laplace student, from a finished experiment: its speed against the peers, and what int8 changes."""

from collections.abc import Iterator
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


def bundle_of(experiment: Path, system: str = SYSTEM) -> Path:
    return experiment / "bundles" / system / "seed1"


def named_sets(experiment: Path) -> dict[str, dict[str, Any]]:
    """The headline test set, then the out-of-domain sets."""
    plan = read_json(max(experiment.glob(".runs/*/plan.json"), key=lambda path: path.stat().st_mtime))
    folders, data = plan["graph"]["jobs"]["report.html"]["settings"]["sets"], plan["config"]["data"]
    return {name: read_json(experiment / folders[name] / SET) for name in (next(iter(data["test"])), *data["ood"])}


def text_sets(experiment: Path) -> tuple[dict[str, Any], list[list[str]]]:
    test, *ood = named_sets(experiment).values()
    return test, [own["sources"][:OOD_SENTENCES] for own in ood]


def quality(experiment: Path, precision: str) -> tuple[float, np.ndarray]:
    (test, ood), translator = text_sets(experiment), Translator.load(bundle_of(experiment), precision=precision)
    rows = [translator.translate(lines) for lines in (test["sources"], *ood)]
    inside, *outside = (np.array([row.beam_knowledge_uncertainty for row in own]) for own in rows)
    bleu = Bleu("de", test["references"]).score([row.translation for row in rows[0]])
    return bleu, np.array([auroc(inside, own) for own in outside])


def speed(experiment: Path, folder: Path, who: str) -> float:
    bundle = Bundle.load(bundle_of(experiment))
    sources = [bundle.tokenizer.source.encode(line) for line in text_sets(experiment)[0]["sources"]]
    if who == "fairseq":
        generate = fairseq_generator(folder / "trained.pt", folder, 1, False, max_len_a=2, max_len_b=10)
        batches = [[sources[n][::-1] for n in batch] for batch in length_batches(list(map(len, sources)), 2048, 64)]
        padded = [bundle.members[0].network(torch.device("cpu")).pad(batch).flip(1) for batch in batches]
        return fastest(lambda: [generate(ids, (ids != PAD).sum(1)) for ids in padded], 2)
    if who.startswith("CTranslate2"):
        import ctranslate2

        peer = ctranslate2.Translator(str(folder / "ct2"), compute_type=who.split()[1], intra_threads=1)
        batch = [bundle.tokenizer.source.pieces(ids) for ids in sources]
        return fastest(lambda: peer.translate_batch(batch, beam_size=BEAM, length_penalty=0.6, max_batch_size=64), 2)
    options = {"int8": {"precision": "int8"}, "second order": {"estimator": "second_order"}}.get(who, {})
    decoder = Translator(bundle, "cpu", **options).decoder
    return fastest(lambda: decoder.translate(sources), 2)


def run(folder: Path, experiment: Path) -> Iterator[Result]:
    (folder := folder / "trained").mkdir()
    bundle = Bundle.load(bundle_of(experiment))
    save_checkpoint(folder / "trained.pt", bundle.members[0])
    for name, side in (("source", bundle.tokenizer.source), ("target", bundle.tokenizer.target)):
        write_text(folder / f"dict.{name}.txt", side.fairseq_dictionary())
    isolated(convert, folder / "trained.pt", folder, folder / "ct2")
    seconds = {}
    for who in ("fairseq", "CTranslate2 float32", "CTranslate2 int8", "sampled", "second order", "int8"):
        seconds[who], memory = isolated(speed, experiment, folder, who)
        yield Result(f"trained: decoding the test set, {who}", seconds[who], "s", peak_memory_mb=memory)
    best = min(seconds["CTranslate2 float32"], seconds["CTranslate2 int8"])
    yield Result("trained: int8, over CTranslate2's best", seconds["int8"] / best, "times", "<= 1")
    exact, rounded = (isolated(quality, experiment, precision)[0] for precision in ("fp32", "int8"))
    yield Result("trained: BLEU that int8 moves", abs(exact[0] - rounded[0]), "points", "<= 0.3")
    yield Result("trained: KU AUROC that int8 moves, at most", abs(exact[1] - rounded[1]).max(), "points", "<= 1")
