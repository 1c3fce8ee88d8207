"""The sentences that each way chose from data.pool, as files for a translator."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from spa_nmt.common.artefacts import CHOSEN
from spa_nmt.common.files import read_json, write_text
from spa_nmt.review.serialising import on_one_line, table_line
from spa_nmt.tables.acquisition import choices
from spa_nmt.tables.experiment import Experiment, Inputs
from spa_nmt.tables.task import Task

INDEX = "chosen/index.tsv"
_COLUMNS = ("part", "line", "words", "score", "source")
_INDEX_COLUMNS = ("way", "seed", "part", "sentences", "words", "file")


def inputs(experiment: Experiment) -> Inputs:
    return {"choices": choices(experiment), "parts": len(experiment.config["data"]["pool"])}


def _write_tsv(path: Path, columns: Sequence[str], lines: Iterable[Sequence[Any]]) -> None:
    write_text(path, "".join(table_line(values, "\t") for values in (columns, *lines)))


def _words_by_part(chosen: list[dict[str, Any]], parts: int) -> Iterator[tuple[int, list[int]]]:
    for part in range(1, parts + 1):
        yield part, [sentence["words"] for sentence in chosen if sentence["part"] == part]


def write(task: Task) -> None:
    """Replaces only its own files, since a translator's work may lie beside them."""
    index_path = task.root / INDEX
    index = []
    for way, jobs in task["choices"].items():
        for seed, job in enumerate(jobs, 1):
            chosen = read_json(task.path(f"{job}/{CHOSEN}"))
            name = f"{way}/seed{seed}.txt"
            path = index_path.parent / name
            write_text(path, "".join(f"{on_one_line(sentence['source'])}\n" for sentence in chosen))
            lines = [[sentence[column] for column in _COLUMNS] for sentence in chosen]
            _write_tsv(path.with_suffix(".tsv"), _COLUMNS, lines)
            for part, words in _words_by_part(chosen, task["parts"]):
                index.append([way, seed, part, len(words), sum(words), name])
    _write_tsv(index_path, _INDEX_COLUMNS, index)
