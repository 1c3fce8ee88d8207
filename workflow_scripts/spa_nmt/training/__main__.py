"""One rank of a job that torchrun started: `python -m spa_nmt.training RUN.json`."""

import sys
from pathlib import Path

from spa_nmt.common.errors import SpaError, explain
from spa_nmt.common.files import read_json, write_text
from spa_nmt.common.progress import show_on_terminal
from spa_nmt.training.loop import train
from spa_nmt.training.run import Interrupted, Run

described = Path(sys.argv[1])
show_on_terminal()
try:
    train(Run(**read_json(described)))
except Interrupted:
    pass  # the job sees that the run is unfinished
except (SpaError, OSError) as error:
    write_text(described.with_suffix(".error"), explain(error))
    sys.exit(1)
