"""Reads and describes the evaluation sets. Outside a preflight, a set never loses a line."""

import random
from dataclasses import asdict
from typing import Any

import numpy as np

from spa_nmt.common.artefacts import LABELS, SET
from spa_nmt.common.files import write_json
from spa_nmt.common.progress import log
from spa_nmt.corpora.sources import READER_VERSION, read_rated
from spa_nmt.corpora.sources import read_set as read_text
from spa_nmt.pipeline.stages.task import Result, Task


def read_set(task: Task) -> Result:
    (source,) = task.sources()
    sources, references = read_text(task.job.context["name"], source, tuple(task["languages"]))
    text = {"sources": sources, "references": references}
    if task.get("sample"):
        line_of_sentence = {sentence: line for line, sentence in enumerate(sources)}
        lines = sorted(line for sentence, line in line_of_sentence.items() if sentence.strip())
        text = _with_rows(text, evenly_spaced(lines, task["sample"]))
    if task["shuffle"]:
        text = {"sources": _with_words_shuffled(text["sources"]), "references": None}
    write_json(task.folder / SET, text)
    return {"reader": READER_VERSION}


def read_labels(task: Task) -> None:
    (source,) = task.sources()
    labels = asdict(read_rated(source))
    if task.get("sample"):  # from the worst to the best, so that `acceptable` still divides them
        rows_by_quality = np.argsort(labels["quality"], kind="stable").tolist()
        labels = _with_rows(labels, evenly_spaced(rows_by_quality, task["sample"]))
    write_json(task.folder / LABELS, labels)


def evenly_spaced(rows: list[int], count: int) -> list[int]:
    """Returns at most `count` of the rows, among them the first and the last."""
    places = np.linspace(0, len(rows) - 1, min(count, len(rows))).round().astype(int)
    return [rows[place] for place in places]


def _with_rows(columns: Any, rows: list[int]) -> Any:
    """Keeps only these rows of each list in a mapping."""
    if isinstance(columns, dict):
        return {name: _with_rows(column, rows) for name, column in columns.items()}
    if isinstance(columns, list):
        return [columns[row] for row in rows]
    return columns


def _with_words_shuffled(sentences: Any) -> list[str]:
    generator = random.Random(0)
    word_lists = (sentence.split() for sentence in sentences)
    return [" ".join(generator.sample(words, len(words))) for words in word_lists]


def describe_set(task: Task) -> Result:
    """Counts a set's tokens without their end tokens, and the sentences that training has seen."""
    tokenizer = task.tokenizer()
    text = task.text_set(task["set"])
    source_ids = [tokenizer.source.encode(sentence)[:-1] for sentence in text["sources"]]
    target_tokens = None
    if text["references"]:
        target_tokens = sum(len(tokenizer.target.encode(line)) - 1 for line in text["references"])
    trained_on = found_in_training(task, text["sources"])
    in_training = sum(sentence in trained_on for sentence in text["sources"])
    if in_training:
        log.warning(
            f"Warning: {in_training:,} of the {len(source_ids):,} sentences of "
            f"{task.job.context['name']} occur in the training data."
        )
    return {
        "sentences": len(source_ids),
        "source_tokens": sum(map(len, source_ids)),
        "source_unknown": sum(ids.count(tokenizer.special.unknown) for ids in source_ids),
        "target_tokens": target_tokens,
        "in_training": in_training,
    }


def found_in_training(task: Task, sentences: list[str]) -> set[str]:
    """Returns those of the sentences that are sources of the training text."""
    if task["corpus"] is None:
        return set()
    lines = [sentence.strip().encode() for sentence in sentences]
    with task.path(f"{task['corpus']}/source.txt").open("rb") as training_sources:
        seen = set(lines).intersection(line.strip() for line in training_sources)
    return {sentence for sentence, line in zip(sentences, lines, strict=True) if line in seen}
