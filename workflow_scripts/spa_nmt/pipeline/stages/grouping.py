"""Small decoding jobs go together: a process that has loaded torch also does the same model's other sets."""

import time
from collections.abc import Mapping
from dataclasses import replace

from spa_nmt.common.progress import log
from spa_nmt.pipeline.plan.graph import DONE, FORCED, RESULT, Job
from spa_nmt.pipeline.stages.runner import run_job
from spa_nmt.pipeline.stages.task import Task

SMALL = 15  # seconds; a job that should take longer is left to a process of its own


def run_with_others(task: Task, jobs: Mapping[str, Job]) -> None:
    """The launch lists them under `alongside`. Their own processes then find them done."""
    fresh, started = not (task.folder / RESULT).exists(), time.monotonic()
    run_job(task)
    if not fresh or not task.job.context.get("alongside"):
        return
    pace = (time.monotonic() - started) / _size(task)
    for other in (replace(task, job=jobs[name]) for name in task.job.context["alongside"]):
        text = task.root / other["set"]
        if (
            (text / DONE).exists()
            and not (text / FORCED).exists()
            and not (other.folder / RESULT).exists()
        ):
            try:
                if pace * _size(other) < SMALL:
                    run_job(other, ahead=True)
            except Exception as error:  # its own process will meet this again, and report it
                log.debug(f"{other.job.label}: {error}")


def _size(task: Task) -> int:
    return 1 + sum(map(len, task.text_set(task["set"])["sources"]))
