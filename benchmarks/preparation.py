"""Corpus preparation through the workflow, on a real corpus and on ten times as much; and planning."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import yaml

from measure import Result, spa
from spa_nmt.data.reader import read_lines


def _experiment(folder: Path, corpus: list[Path], copies: int) -> Path:
    """In each copy after the first, every long word is a new form."""
    folder.mkdir()
    for path, name in zip(corpus, ("source", "target"), strict=True):
        with (folder / name).open("w") as out:
            for copy in range(copies):
                ending = f"{'bdfgklmnp'[copy - 1]}o" if copy else ""
                out.writelines(
                    re.sub(r"\w{6,}", rf"\g<0>{ending}", line) + "\n" for line in read_lines(path)
                )
    files = {"source": "source", "target": "target"}
    data = {
        "train": files,
        "valid": {**files, "lines": [1, 100]},
        "test": {"test": {**files, "lines": [1, 100]}},
    }
    config = {
        "name": "b",
        "source_lang": "en",
        "target_lang": "de",
        "data": data,
        "text": {"bpe_merges": 8000},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder


def _moses_and_bpe(folder: Path, workers: int) -> float:
    """Seconds from the start of the first shard to the end of the last, for each of the two steps."""
    shutil.rmtree(folder / "results", ignore_errors=True)
    spa(folder, "run", "--cores", workers, "prepare")
    seconds = 0.0
    for step in ("tokenise", "binarise"):
        first, last = (
            [p.stat().st_mtime for p in folder.glob(f"results/b/corpus/{step}-*/{n}.json")]
            for n in ("job", "done")
        )
        seconds += max(last) - min(first)
    return seconds


def text(folder: Path, corpus: list[Path]) -> Iterator[Result]:
    usual = _experiment(folder / "workers", corpus, 1)
    one, two = (_moses_and_bpe(usual, workers) for workers in (1, 2))
    yield Result(
        "text: Moses and BPE on one worker",
        sum(1 for _ in read_lines(corpus[0])) / one,
        "pairs a second",
    )
    yield Result(
        "text: Moses and BPE, two workers against one", one / two, "times as fast", ">= 1.7"
    )


def scale(folder: Path, corpus: list[Path]) -> Iterator[Result]:
    seconds = {}
    for copies in (1, 10):
        seconds[copies], memory = spa(
            _experiment(folder / f"copies{copies}", corpus, copies), "run", "--cores=2", "prepare"
        )
        yield Result(
            f"scale: preparing the corpus, {copies} times over", seconds[copies], "CPU-seconds"
        )
        yield Result(
            f"scale: its largest process, {copies} times over", memory, "MB", "<= 2000", memory
        )
    yield Result("scale: time for ten times the corpus", seconds[10] / seconds[1], "times", "<= 11")


def planning(folder: Path) -> Iterator[Result]:
    spa(folder, "init", "wmt16", "--preset", "wmt16_en_de")
    seconds, memory = spa(folder / "wmt16", "run", "--dry-run", "all", "topk")
    yield Result("planning: five-seed WMT16 with every table", seconds, "s", "<= 30", memory)
