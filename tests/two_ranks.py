"""Carries out many runs on two real CPU ranks, which torchrun starts only once.

Each rank runs this file. The tests call `train_on_two_ranks`.
"""

import json
import os
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import torch

from spa_nmt.common.artefacts import CURVES, LAST, STOP
from spa_nmt.models.checkpoint import load_checkpoint
from spa_nmt.training import train
from spa_nmt.training.run import Interrupted, Run

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
TORCHRUN += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]


def environment():
    return os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}


def train_on_two_ranks(folder, runs_and_stops):
    """Stops and resumes each run after every one of its first `stops` updates."""
    listing = folder / "runs.json"
    listing.write_text(json.dumps([[asdict(run), stops] for run, stops in runs_and_stops]))
    subprocess.run([*TORCHRUN, __file__, str(listing)], env=environment(), check=True)


def twin_of(run, name="stopped", **changes):
    """Returns the same run in a folder of its own."""
    folder = Path(f"{run.folder} {name}")
    folder.mkdir()
    return replace(run, folder=str(folder), **changes)


def curves_of(run):
    return json.loads(Path(run.folder, CURVES).read_text())


def assert_same_results(run, expected_run):
    """Every loss, learning rate and weight is the same to the last bit."""
    for name in ("updates", "validation"):
        assert curves_of(run)[name] == curves_of(expected_run)[name]
    weights, expected = (load_checkpoint(Path(r.folder, LAST)).weights for r in (run, expected_run))
    torch.testing.assert_close(weights, expected, rtol=0, atol=0)


def train_with_stops(run, stops):
    """A run that finds the stop file makes one update, saves its state and stops."""
    stop_file = Path(run.folder, STOP)
    for _ in range(stops):
        stop_file.touch()
        with pytest.raises(Interrupted):
            train(run)
    stop_file.unlink(missing_ok=True)
    train(run)


if __name__ == "__main__":
    for settings, stops in json.loads(Path(sys.argv[1]).read_text()):
        train_with_stops(Run(**settings), stops)
        torch.distributed.barrier()  # The next run may start from this one's results.
    torch.distributed.destroy_process_group()
