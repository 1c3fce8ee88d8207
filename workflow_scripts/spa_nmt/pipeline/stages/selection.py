"""Chooses lambda, mu and the number of averaged checkpoints, on validation data only."""

import numpy as np

from spa_nmt.common.artefacts import MODEL
from spa_nmt.common.files import link_or_copy
from spa_nmt.common.progress import log
from spa_nmt.evaluation.bleu import Bleu
from spa_nmt.evaluation.detection import auroc
from spa_nmt.pipeline.config.basics import Config
from spa_nmt.pipeline.stages.task import Result, Task
from spa_nmt.records import Record
from spa_nmt.uncertainty.sequences import beam_weighted


def select(task: Task) -> Result:
    criterion = task["by"]
    bleu = Bleu(task["language"], task.text_set(task["valid"])["references"])
    trials = [_trial(task, candidate, bleu) for candidate in task["candidates"]]
    best = task["candidates"][int(np.argmax([trial[criterion] for trial in trials]))]
    link_or_copy(task.path(best["checkpoint"]), task.folder / MODEL)
    log.info(f"{task.job.label}: {best['values']}, by validation {criterion}")
    return {
        "chosen": best["values"],
        "checkpoint": best["checkpoint"],
        "by": criterion,
        "tried": trials,
        "spent": task.spent([best["checkpoint"]]),
    }


def _trial(task: Task, candidate: Config, bleu: Bleu) -> Result:
    """Returns a candidate's values with its BLEU and, if it has decoded other sets, its AUROC."""
    valid = task.records(candidate["valid"])
    translations = [record.best.text for record in valid]
    trial = {"values": candidate["values"], "bleu": bleu.score(translations)}
    if candidate["ood"]:
        in_domain = _uncertainties(valid)
        aurocs = [auroc(in_domain, _uncertainties(task.records(ref))) for ref in candidate["ood"]]
        trial["auroc"] = float(np.mean(aurocs))
    return trial


def _uncertainties(records: list[Record]) -> np.ndarray:
    measure = "KU" if "KU" in records[0].best.measures else "TU"
    return np.array([beam_weighted(record, measure) for record in records])
