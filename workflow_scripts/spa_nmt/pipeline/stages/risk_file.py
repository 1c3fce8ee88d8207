"""A shard's risks: a line for each pair, in the corpus's order. docs/formats.md describes it."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from spa_nmt.common.files import read_json, write_json
from spa_nmt.pipeline.plan.folders import PROGRESS

RISKS = "risks.tsv"
# Who gave a pair its risk, or else why it has none.
FIRST_PASS = "first_pass"
REVIEWER = "reviewer"
UNJUDGED = "unjudged"
SOURCE_ONLY = "source_only"  # the pretrained model is yet to translate it


class RiskLine(NamedTuple):
    basis: str
    level: int  # the risk, in `corpora.cutting.LEVELS`; 0 for a pair that has none
    words: int  # of the source
    codes: str  # of the findings, with spaces between them


def read_risks(folder: Path) -> Iterator[RiskLine]:
    with (folder / RISKS).open(encoding="ascii") as lines:
        for line in lines:
            basis, level, words, codes = line[:-1].split("\t")
            yield RiskLine(basis, int(level), int(words), codes)


class RiskWriter:
    """Goes on after the last lines that are known to have reached the disk."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / RISKS
        self._progress = folder / PROGRESS
        self._path.touch()
        self.pairs = 0
        size = 0
        if self._progress.exists():
            saved = read_json(self._progress)
            if saved["bytes"] <= self._path.stat().st_size:
                self.pairs = saved["pairs"]
                size = saved["bytes"]
        os.truncate(self._path, size)

    def append(self, lines: Iterable[RiskLine]) -> None:
        texts = ["\t".join(map(str, line)) + "\n" for line in lines]
        with self._path.open("ab") as file:
            file.write("".join(texts).encode("ascii"))
            file.flush()
            os.fsync(file.fileno())
            size = file.tell()
        self.pairs += len(texts)
        write_json(self._progress, {"pairs": self.pairs, "bytes": size})
