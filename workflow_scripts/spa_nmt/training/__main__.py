"""One rank of a job that torchrun started: `python -m spa_nmt.training RUN.json`."""

import sys
from pathlib import Path

from spa_nmt.common.errors import SpaError, explain
from spa_nmt.common.files import read_json, write_text
from spa_nmt.common.progress import show_on_terminal
from spa_nmt.training import train
from spa_nmt.training.ranks import as_a_rank
from spa_nmt.training.run import Interrupted, Run

run_file = Path(sys.argv[1])
show_on_terminal()
with as_a_rank():
    try:
        train(Run(**read_json(run_file)))
    except Interrupted:
        pass  # the job sees that the run is unfinished
    except (SpaError, OSError) as error:
        write_text(run_file.with_suffix(".error"), explain(error))  # the job reports it from there
        sys.exit(1)
