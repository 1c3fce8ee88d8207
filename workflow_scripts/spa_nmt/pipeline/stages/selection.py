"""Choosing lambda, mu and the number of averaged checkpoints, on validation data only."""

import numpy as np

from spa_nmt.common.artefacts import MODEL
from spa_nmt.common.files import link_or_copy
from spa_nmt.common.progress import log
from spa_nmt.evaluation.bleu import Bleu
from spa_nmt.evaluation.detection import auroc
from spa_nmt.pipeline.stages.task import Result, Task
from spa_nmt.records import Record
from spa_nmt.uncertainty.sequences import beam_weighted


def _doubt(records: list[Record]) -> np.ndarray:
    measure = "KU" if "KU" in records[0].best.measures else "TU"
    return np.array([beam_weighted(record, measure) for record in records])


def select(task: Task) -> Result:
    bleu, tried = Bleu(task["language"], task.text_set(task["valid"])["references"]), []
    for candidate in task["candidates"]:
        valid = task.records(candidate["valid"])
        scores = {"bleu": bleu.score([record.best.text for record in valid])}
        if candidate["ood"]:
            scores["auroc"] = float(
                np.mean(
                    [auroc(_doubt(valid), _doubt(task.records(ref))) for ref in candidate["ood"]]
                )
            )
        tried.append({"values": candidate["values"], **scores})
    best = task["candidates"][int(np.argmax([trial[task["by"]] for trial in tried]))]
    link_or_copy(task.path(best["checkpoint"]), task.folder / MODEL)
    log.info(f"{task.job.label}: {best['values']}, by validation {task['by']}")
    return {
        "chosen": best["values"],
        "checkpoint": best["checkpoint"],
        "by": task["by"],
        "tried": tried,
        "spent": task.spent([best["checkpoint"]]),
    }
