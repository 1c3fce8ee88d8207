"""`topk` and `ensemble_size`: BLEU and AUROC as one setting varies."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from spa_nmt.evaluation.bootstrap import two_std
from spa_nmt.evaluation.detection import auroc
from spa_nmt.evaluation.scores import token_scores
from spa_nmt.report.grids import Row
from spa_nmt.stages.tables.quality import scorers, translations
from spa_nmt.stages.task import Task


def _sweep(task: Task) -> Iterator[tuple[dict[str, Any], Row]]:
    bleus = scorers(task)
    for system, points in task["systems"].items():
        for point in points:
            values = defaultdict(list)
            for run in point["runs"]:
                for name, bleu in bleus.items():
                    values[name, "bleu"].append(bleu.score(translations(task, run["records"][name])))
                inside = token_scores(task.records(run["records"][task["in_domain"]]), task["beam_temperature"])
                for name in task["ood"]:
                    outside = token_scores(task.records(run["records"][name]), task["beam_temperature"])
                    for measure in (measure for measure in ("TU", "KU") if measure in inside):
                        values[name, f"auroc_{measure}"].append(auroc(inside[measure], outside[measure]))
            for (name, metric), seeds in values.items():
                yield (
                    point,
                    {
                        "system": system,
                        "dataset": name,
                        "metric": metric,
                        "value": np.mean(seeds),
                        "value_2std": two_std(seeds),
                    },
                )


def topk(task: Task) -> Iterator[Row]:
    for point, row in _sweep(task):
        stored = sum(sum(task.result(shard)["files"].values()) for shard in point["runs"][0]["stores"])
        yield {**row, "k": point["value"], "store_bytes": stored}


def ensemble_size(task: Task) -> Iterator[Row]:
    return ({**row, "members": point["value"]} for point, row in _sweep(task))
