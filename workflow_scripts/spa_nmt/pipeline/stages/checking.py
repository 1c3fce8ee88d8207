"""The stage that sets a finished student against its teacher.

Both score the student's own translations of the validation set, token for token, so their KU
differs only because the models do.
"""

from dataclasses import asdict

import numpy as np

from spa_nmt.backends.choice import open_backend
from spa_nmt.backends.interface import Ids
from spa_nmt.backends.torch.decoder import Decoder
from spa_nmt.common.progress import log
from spa_nmt.models.bundle import Bundle
from spa_nmt.pipeline.stages.devices import job_device
from spa_nmt.pipeline.stages.models import assembled_model
from spa_nmt.pipeline.stages.task import Result, Task
from spa_nmt.tables.student_check import StudentCheck

Pairs = tuple[list[Ids], list[Ids]]  # sources and their targets


def check_student(task: Task) -> Result:
    records = task.records(task["valid"])
    sources = [record.source_ids for record in records]
    targets = [record.best.ids for record in records]
    pairs = (sources, targets)
    task.meter.count_tokens(sum(map(len, targets)))

    # Each model has left the device before the next is loaded.
    student_ku, limit_shares = _measure_student(task, pairs)
    teacher_ku = _measure_teacher(task, pairs)
    check = StudentCheck.of(len(records), task["is_refitted"], student_ku, teacher_ku, limit_shares)
    warning = check.warning(task.job.context["student"])
    if warning and not task.is_preflight:
        log.warning(warning)
    return asdict(check)


def _measure_student(
    task: Task, pairs: Pairs
) -> tuple[np.ndarray | None, tuple[float, float] | None]:
    decoder = _decoder_of(task, assembled_model(task), pairs)
    with task.meter.working():
        return _sentence_ku(decoder, pairs), decoder.limit_shares(*pairs)


def _measure_teacher(task: Task, pairs: Pairs) -> np.ndarray | None:
    checkpoints = [task.path(ref) for ref in task["teachers"]]
    teacher = Bundle.assemble(checkpoints, task.tokenizer(), **task["teacher_decoding"])
    decoder = _decoder_of(task, teacher, pairs)
    with task.meter.working():
        return _sentence_ku(decoder, pairs)


def _decoder_of(task: Task, model: Bundle, pairs: Pairs) -> Decoder:
    """It has the settings, and so the estimator, that the model's bundle has."""
    device = str(job_device(task))
    batch_tokens = task.config["engine"]["decode_tokens"]
    decoder = open_backend(
        model, "torch", device, task.precision, model.decoding, batch_tokens, threads=None
    )
    assert isinstance(decoder, Decoder)
    if task.is_preflight:  # the first call loads libraries, which would count against the speed
        decoder.score(*(side[:1] for side in pairs))
    return decoder


def _sentence_ku(decoder: Decoder, pairs: Pairs) -> np.ndarray | None:
    """Returns each target's mean KU, or None for a model that has no KU."""
    means = [record.best.mean("KU") for record in decoder.score(*pairs)]
    return None if None in means else np.array(means)
