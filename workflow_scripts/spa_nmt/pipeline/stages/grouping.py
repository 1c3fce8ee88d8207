"""Saves start-up time: a process that has decoded one set also does the model's other small sets.

The launch lists those jobs under `alongside`. When their own processes start, they find them done.
"""

import time
from collections.abc import Mapping
from dataclasses import replace

from spa_nmt.common.progress import log
from spa_nmt.pipeline.plan.folders import DONE, FORCED, RESULT
from spa_nmt.pipeline.plan.graph import Job
from spa_nmt.pipeline.stages.runner import run_job
from spa_nmt.pipeline.stages.task import Task

MOST_SECONDS = 15  # a job that should take longer is left to a process of its own


def run_with_others(task: Task, jobs: Mapping[str, Job]) -> None:
    was_finished = (task.folder / RESULT).exists()
    started = time.monotonic()
    run_job(task)
    other_names = task.job.context.get("alongside")
    if was_finished or not other_names:
        return
    seconds_per_character = (time.monotonic() - started) / _characters(task)
    for name in other_names:
        other = replace(task, job=jobs[name])
        try:
            if _is_ready(other) and seconds_per_character * _characters(other) < MOST_SECONDS:
                run_job(other, ahead_of_turn=True)
        except Exception as error:  # its own process will meet this again, and report it
            log.debug(f"{other.job.label}: {error}")


def _is_ready(task: Task) -> bool:
    """Says whether the job is still to be done, and its set has been read for the last time."""
    set_folder = task.root / task["set"]
    has_set = (set_folder / DONE).exists() and not (set_folder / FORCED).exists()
    return has_set and not (task.folder / RESULT).exists()


def _characters(task: Task) -> int:
    return 1 + sum(map(len, task.text_set(task["set"])["sources"]))
