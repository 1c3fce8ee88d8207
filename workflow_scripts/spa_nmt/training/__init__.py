"""Training. A `Run` describes one job, and `train` carries it out.

`fairseq/` drives fairseq's trainer, and nothing else imports fairseq. `adapters/` trains LoRA
adapters on a frozen model. The modules beside them hold what any trainer needs: the loop, the
schedule, the loss of a batch, and our own networks as torch modules.
"""

import os
from pathlib import Path

from spa_nmt.common.imports import lasting
from spa_nmt.common.plugins import load_plugin
from spa_nmt.training.run import Run


def train(run: Run) -> None:
    """Trains until the run's checkpoints are in its folder, resuming from any state that is there.

    Raises `Interrupted` if the job was told to stop first.
    """
    if run.device == "cpu":
        # fairseq moves the gradient's norm to any GPU that it sees, and then cannot clip with it.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    with lasting():
        if run.adapter:
            from spa_nmt.training.adapters.loop import train_adapter as carry_out
        else:
            from spa_nmt.training.fairseq.loop import train_with_fairseq as carry_out

    for path in run.plugins:
        load_plugin(Path(path))
    carry_out(run)
