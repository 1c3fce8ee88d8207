"""`datasets`: the size of each set."""

from collections.abc import Iterator
from dataclasses import dataclass

from spa_nmt.tables.grids import Grid, listed, number
from spa_nmt.tables.protocols import Experiment, Inputs, Task
from spa_nmt.tables.table import Table


@dataclass
class Row:
    dataset: str
    sentences: int
    source_tokens: float
    target_tokens: float | None
    unknown_rate: float
    in_training: int | None


def inputs(experiment: Experiment) -> Inputs:
    data = experiment.data
    return {"corpus": data.corpus, "sets": {name: data.description(name) for name in data.sets}}


def rows(task: Task) -> Iterator[Row]:
    for name, ref in {"train": task["corpus"], **task["sets"]}.items():
        counts = task.result(ref)
        size, source, target = counts["sentences"], counts["source_tokens"], counts["target_tokens"]
        unknown = counts["source_unknown"] / max(1, source)
        yield Row(
            name, size, source / size, target and target / size, unknown, counts.get("in_training")
        )


def layout(rows: list[Row]) -> list[Grid]:
    def line(row: Row) -> dict[str, str]:
        lengths = {
            "Source tokens": number(row.source_tokens),
            "Target tokens": number(row.target_tokens),
        }
        faults = {
            "Unknown": f"{row.unknown_rate:.2%}",
            "Also in training": number(row.in_training, 0),
        }
        return {"Set": row.dataset, "Sentences": f"{row.sentences:,}"} | lengths | faults

    return [listed("Data, with subwords a sentence", list(map(line, rows)))]


TABLE = Table("datasets", Row, inputs, rows, layout, title="Data")
