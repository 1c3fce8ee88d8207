"""Evaluation sets. They never lose a line."""

import random
from dataclasses import asdict

from spa_nmt.common.artefacts import LABELS, SET
from spa_nmt.common.files import write_json
from spa_nmt.common.progress import log
from spa_nmt.data.sources import READER_VERSION, read_rated
from spa_nmt.data.sources import read_set as read_text
from spa_nmt.pipeline.stages.task import Result, Task


def read_set(task: Task) -> Result:
    (described,) = task.sources()
    sources, references = read_text(task.job.context["name"], described, tuple(task["languages"]))
    if task["shuffle"]:
        order = random.Random(0)
        sources, references = (
            [" ".join(order.sample(line.split(), len(line.split()))) for line in sources],
            None,
        )
    write_json(task.folder / SET, {"sources": sources, "references": references})
    return {"reader": READER_VERSION}


def describe_set(task: Task) -> Result:
    known, text = task.tokenizer(), task.text_set(task["set"])
    sources = [known.source.encode(line)[:-1] for line in text["sources"]]
    wanted = {line.strip().encode() for line in text["sources"]}
    with task.path(f"{task['corpus']}/source.txt").open("rb") as training:
        seen = wanted.intersection(line.strip() for line in training)
    overlap = sum(line.strip().encode() in seen for line in text["sources"])
    if overlap:
        name = task.job.context["name"]
        log.warning(
            f"Warning: {overlap:,} of the {len(sources):,} sentences of {name} occur in the training data."
        )
    return {
        "sentences": len(sources),
        "source_tokens": sum(map(len, sources)),
        "source_unknown": sum(ids.count(known.special.unknown) for ids in sources),
        "target_tokens": text["references"]
        and sum(len(known.target.encode(line)) - 1 for line in text["references"]),
        "in_training": overlap,
    }


def read_labels(task: Task) -> None:
    (described,) = task.sources()
    write_json(task.folder / LABELS, asdict(read_rated(described)))
