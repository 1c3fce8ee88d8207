"""t5-small and its student against CTranslate2 and transformers, and the native decoder against the exact one."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import contenders
from measure import Result, fastest, isolated
from spa_nmt.evaluation.bleu import Bleu
from spa_nmt.evaluation.detection import auroc

LINES, TUNING, SINGLY, OOD = 500, 96, 40, 100
STUDENT = "spa_head"  # it has the weights of the plain model, so the peer does the same search


def turn(
    who: str, model: Path | str, lines: Path, threads: int = 1, **settings: Any
) -> dict[str, Any]:
    described = json.dumps(
        {"who": who, "model": str(model), "lines": str(lines), "threads": threads, **settings}
    )
    variables = {**os.environ, "OMP_NUM_THREADS": str(threads), "MKL_NUM_THREADS": str(threads)}
    done = subprocess.run(
        [sys.executable, contenders.__file__, described],
        capture_output=True,
        text=True,
        env=variables,
    )
    if done.returncode:
        raise RuntimeError(done.stderr[-2000:])
    found = json.loads(done.stdout)
    return (
        found
        | {"total": sum(found["seconds"])}
        | {key: [row[key] for row in found["rows"]] for key in found["rows"][0]}
    )


def written(path: Path, lines: list[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def convert(bundle: Path, folder: Path) -> None:
    """The bundle's weights, for transformers in `folder`/hf, and for CTranslate2 in `folder`/ct2."""
    from ctranslate2.converters import TransformersConverter

    from spa_nmt.models.bundle import Bundle
    from spa_nmt.models.huggingface.weights import export_weights

    export_weights(Bundle.load(bundle), folder / "hf")
    TransformersConverter(str(folder / "hf")).convert(str(folder / "ct2"), quantization="int8")
    shutil.copy(folder / "hf" / "tokenizer.json", folder / "ct2")


class Contest:
    def __init__(self, folder: Path, experiment: Path, test: list[Path]) -> None:
        self.sources, references = (path.read_text().splitlines()[:LINES] for path in test)
        self.bleu, self.folder = Bleu("de", references), folder / "peers"
        self.plain, self.student = (
            experiment / "bundles" / name / "seed1" for name in ("standard", STUDENT)
        )
        if not self.folder.exists():
            isolated(convert, self.plain, self.folder)
        self.lines, self.peer = written(self.folder / "lines", self.sources), self.folder / "ct2"

    def shown(self, work: str, found: dict[str, Any]) -> Result:
        unit = f"s, {sum(found['tokens']):,} tokens, BLEU {self.bleu.score(found['text']):.2f}"
        return Result(work, found["total"], unit, peak_memory_mb=found["peak"])


def int8(contest: Contest, threads: int) -> Iterator[Result]:
    """The peer's batch size, and its use of two threads, are the best of several on the first lines."""
    part, few = f"int8-{threads}", written(contest.folder / "few", contest.sources[:TUNING])
    ways = [{"batch": size, "workers": threads} for size in (8, 16, 32)] + [
        {"batch": 16, "workers": 1}
    ] * (threads > 1)
    best = min(
        ways, key=lambda way: turn("ctranslate2", contest.peer, few, threads, **way)["total"]
    )
    peer = turn("ctranslate2", contest.peer, contest.lines, threads, **best)
    yield contest.shown(
        f"{part}: CTranslate2, batches of {best['batch']}, {best['workers']} at once", peer
    )
    for name, bundle, bound in (
        ("TU and words", contest.plain, 0.8),
        ("student", contest.student, 1),
    ):
        yield contest.shown(
            f"{part}: {name}", own := turn("ours", bundle, contest.lines, threads, precision="int8")
        )
        yield Result(
            f"{part}: {name}, over CTranslate2",
            own["total"] / peer["total"],
            "times",
            f"<= {bound}",
        )
        yield Result(
            f"{part}: {name}, memory over CTranslate2",
            own["peak"] / peer["peak"],
            "times",
            "<= 1.5",
        )
    single = written(contest.folder / "single", contest.sources[:SINGLY])
    theirs = turn("ctranslate2", contest.peer, single, threads, batch=1, singly=True)["seconds"]
    for name, bundle in (("TU and words", contest.plain), ("student", contest.student)):
        own = turn("ours", bundle, single, threads, precision="int8", singly=True)["seconds"]
        for share in (50, 95):
            ours, other = np.percentile([own, theirs], share, axis=1)
            work = f"{part}: one sentence, {name}, percentile {share}"
            yield Result(work, ours / other, f"times {1000 * other:.0f} ms", "<= 1")


def fp32(contest: Contest, threads: int) -> Iterator[Result]:
    part, peer = (
        f"fp32-{threads}",
        turn("transformers", contest.folder / "hf", contest.lines, threads, batch=16),
    )
    own = turn("ours", contest.plain, contest.lines, threads, precision="fp32")
    yield from (
        contest.shown(f"{part}: transformers", peer),
        contest.shown(f"{part}: TU and words", own),
    )
    yield Result(f"{part}: over transformers", own["total"] / peer["total"], "times", "<= 0.33")
    same = sum(
        one.split() == other.split() for one, other in zip(own["text"], peer["text"], strict=True)
    )
    yield Result(f"{part}: lines equal to transformers'", same, "lines")


def accuracy(contest: Contest, ood: list[list[str]]) -> Iterator[Result]:
    """Of the student in int8, against the same in fp32 on torch."""
    sets = [contest.sources, *(lines[:OOD] for lines in ood)]
    lines, ends = (
        written(contest.folder / "all", [line for own in sets for line in own]),
        np.cumsum(list(map(len, sets))),
    )
    both = [
        turn("ours", contest.student, lines, **way)
        for way in ({"precision": "fp32", "backend": "torch"}, {"precision": "int8"})
    ]
    exact, rounded = (contest.bleu.score(own["text"][: ends[0]]) for own in both)
    yield Result(
        "accuracy: BLEU that int8 moves",
        abs(rounded - exact),
        f"points, {exact:.2f} to {rounded:.2f}",
        "<= 0.3",
    )
    for measure in ("TU", "KU", "ood_score"):
        split = [np.split(np.array(own[measure]), ends[:-1]) for own in both]
        moved = np.subtract(
            *([auroc(inside, own) for own in outside] for inside, *outside in split)
        )
        yield Result(
            f"accuracy: AUROC of {measure} that int8 moves, at most",
            abs(moved).max(),
            "points",
            "<= 0.5",
        )
    ranks = (np.argsort(np.argsort(own["KU"])) for own in both)
    yield Result("accuracy: rank correlation of KU", np.corrcoef(*ranks)[0, 1], "", ">= 0.98")


def waiting(contest: Contest) -> Iterator[Result]:
    def seconds(*arguments: Any) -> float:
        def run() -> None:
            subprocess.run(
                [sys.executable, *map(str, arguments)],
                input=b"The house is small.\n",
                capture_output=True,
                check=True,
            )

        return fastest(run, 3, time.perf_counter)

    yield Result("waiting: import torch", bare := seconds("-c", "import torch"), "s")
    yield Result("waiting: spa --help", seconds("-m", "spa_nmt", "--help"), "s")
    for precision in ("int8", "fp32"):
        first = seconds("-m", "spa_nmt", "translate", "-m", contest.plain, "--precision", precision)
        yield Result(
            f"waiting: the first line in {precision}, over import torch",
            first / bare,
            "times",
            "<= 1.3",
        )
    short = [" ".join(line.split()[:5]) for line in contest.sources]
    program = "import sys; from spa_nmt.cli.main import main; main(sys.argv[1:]); print(open('/proc/self/status').read())"
    peaks = []
    for copies in (1, 10):
        lines = written(
            contest.folder / "short", [f"{n} {line}" for n in range(copies) for line in short]
        )
        options = [
            "translate",
            "-m",
            contest.plain,
            "--precision",
            "int8",
            "-i",
            lines,
            "-o",
            lines.with_suffix(".jsonl"),
        ]
        status = subprocess.run(
            [sys.executable, "-c", program, *options], capture_output=True, text=True
        ).stdout
        peaks.append(int(status.split("VmHWM:")[1].split()[0]) / 1024)
    yield Result(
        "waiting: peak memory at ten times the lines",
        peaks[1] / peaks[0],
        "times",
        "<= 1.1",
        peaks[1],
    )
