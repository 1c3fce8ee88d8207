"""What every rule calls: `python -m spa_nmt.pipeline.stages RUN OUTPUT LOG THREADS GPUS`.

All output goes to the log. Progress and the cause of a failure also go to the terminal.
"""

import logging
import os
import sys
import traceback
from pathlib import Path

from spa_nmt.common.artefacts import FAILURE, INTERRUPTED
from spa_nmt.common.errors import explain
from spa_nmt.common.progress import log, show_on_terminal
from spa_nmt.pipeline.plan.graph import DONE, Plan
from spa_nmt.pipeline.stages.grouping import run_with_others
from spa_nmt.pipeline.stages.task import Task


def main(frozen: str, output: str, log_path: str, threads: str, gpus: str) -> int:
    plan = Plan.load(Path(frozen) / "plan.json")
    job = plan.graph.jobs[Path(output).relative_to(plan.root).as_posix().removesuffix(f"/{DONE}")]
    terminal = os.fdopen(os.dup(2), "w")
    descriptor = os.open(log_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    show_on_terminal()
    log.addHandler(logging.StreamHandler(terminal))
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(name)s: %(message)s")
    log.info(job.label)
    try:
        run_with_others(
            Task(
                job, plan.config, plan.root, Path(frozen), int(threads), int(gpus) or job.gres_gpus
            ),
            plan.graph.jobs,
        )
    except KeyboardInterrupt:
        print(INTERRUPTED, flush=True)
        return 130
    except Exception as error:
        print(f"{FAILURE}{job.label}: {explain(error)}", file=terminal, flush=True)
        traceback.print_exc()
        print(f"{FAILURE}{job.label}: {explain(error)}", file=sys.stderr, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
