"""One rank of a job that torchrun started: `python -m spa_nmt.training RUN.json`."""

import atexit
import os
import sys
from pathlib import Path

import torch

from spa_nmt.common.errors import SpaError, explain
from spa_nmt.common.files import read_json, write_text
from spa_nmt.common.progress import show_on_terminal
from spa_nmt.training import train
from spa_nmt.training.run import Interrupted, Run

has_ended_well = False


@atexit.register  # before the run's own handlers, and so it is called after them
def leave_before_the_interpreter_ends() -> None:
    """A thread of gloo's that frees its last tensor while Python shuts down aborts the process.

    torchrun would then fail the job, and end the leader while that still writes its results.
    """
    if has_ended_well:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


run_file = Path(sys.argv[1])
show_on_terminal()
try:
    train(Run(**read_json(run_file)))
except Interrupted:
    pass  # the job sees that the run is unfinished
except (SpaError, OSError) as error:
    write_text(run_file.with_suffix(".error"), explain(error))  # the job reports it from there
    sys.exit(1)
if torch.distributed.is_initialized():
    torch.distributed.destroy_process_group()
has_ended_well = True
