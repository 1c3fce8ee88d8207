"""The program that every rule runs: `python -m spa_nmt.pipeline.stages RUN OUTPUT LOG THREADS GPUS`

All output goes to the job's log. Progress and the cause of a failure also go to the terminal.
"""

import logging
import os
import sys
import traceback
from itertools import count
from pathlib import Path
from typing import TextIO

from spa_nmt.common.artefacts import FAILURE, INTERRUPTED
from spa_nmt.common.errors import explain
from spa_nmt.common.progress import log, show_on_terminal
from spa_nmt.pipeline.plan.graph import Plan
from spa_nmt.pipeline.stages.grouping import run_with_others
from spa_nmt.pipeline.stages.task import Task
from spa_nmt.training.run import Interrupted

STDOUT = 1
STDERR = 2
INTERRUPTED_STATUS = 130


def _begin_attempt(log_path: Path, attempts: Path) -> None:
    """Snakemake deletes a job's log before each attempt, so that log is only a link."""
    if log_path.exists():
        return  # SLURM has requeued the job, which writes on
    paths = (attempts / f"{number}.log" for number in count(1))
    attempt = next(path for path in paths if not path.exists())
    attempts.mkdir(parents=True, exist_ok=True)
    log_path.unlink(missing_ok=True)  # a link whose file has been deleted
    log_path.symlink_to(os.path.relpath(attempt, log_path.parent))


def _send_output_to(log_path: str) -> TextIO:
    """Redirects this process and its children, and returns a stream to the terminal."""
    terminal = os.fdopen(os.dup(STDERR), "w")
    descriptor = os.open(log_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    os.dup2(descriptor, STDOUT)
    os.dup2(descriptor, STDERR)
    show_on_terminal()
    log.addHandler(logging.StreamHandler(terminal))
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(name)s: %(message)s")
    return terminal


def main(run_folder: str, output: str, log_path: str, threads: str, gpus: str) -> int:
    plan = Plan.load(Path(run_folder) / "plan.json")
    job = plan.graph.job_of(Path(output).relative_to(plan.root).as_posix())
    task = Task(
        job=job,
        config=plan.config,
        root=plan.root,
        run_folder=Path(run_folder),
        threads=int(threads),
        gpus=int(gpus) or job.gres_gpus,
    )
    _begin_attempt(Path(log_path), plan.attempts(job))
    terminal = _send_output_to(log_path)
    log.info(job.label)
    try:
        run_with_others(task, plan.graph.jobs)
    except KeyboardInterrupt:
        print(INTERRUPTED, flush=True)
        return INTERRUPTED_STATUS
    except Interrupted:  # by the time limit, and it has said so
        return INTERRUPTED_STATUS
    except Exception as error:
        cause = f"{FAILURE}{job.label}: {explain(error)}"
        print(cause, file=terminal, flush=True)
        traceback.print_exc()
        print(cause, file=sys.stderr, flush=True)  # the driver reads it from the end of the log
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
