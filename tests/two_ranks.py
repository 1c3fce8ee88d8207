"""Carries out many runs on two real CPU ranks, which torchrun starts only once.

Each rank runs this file. The tests call `train_on_two_ranks`.
"""

import importlib.util
import json
import math
import os
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import torch

from spa_nmt.common.artefacts import CURVES, LAST, STOP
from spa_nmt.models.checkpoint import load_checkpoint
from spa_nmt.students.store import disks
from spa_nmt.students.store.reader import Store
from spa_nmt.training import train
from spa_nmt.training.loop import Loop
from spa_nmt.training.ranks import as_a_rank
from spa_nmt.training.run import Interrupted, Run

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
TORCHRUN += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]


def environment():
    return os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}


def train_on_two_ranks(folder, runs_and_stops):
    """Stops and resumes each run after every one of its first `stops` updates.

    A run with stops also reads any store as it would on a cluster.
    """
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


def saves_of(run, rank):
    """Returns the number of updates at each of the rank's saves."""
    return [int(line) for line in Path(run.folder, f"saves{rank}").read_text().split()]


def assert_ranks_agree(run):
    """Both ranks end a run whose scale head starts at random with the same weights."""
    first, second = (torch.load(Path(run.folder, f"weights{rank}")) for rank in (0, 1))
    torch.testing.assert_close(first, second, rtol=0, atol=0)


def record_saves(rank):
    save_state = Loop._save_state

    def record_and_save(loop):
        with (loop.folder / f"saves{rank}").open("a") as record:
            print(loop.updates_done(), file=record)
        if loop.run.scale_start == "random":
            torch.save(loop._checkpoint().weights, loop.folder / f"weights{rank}")
        save_state(loop)

    Loop._save_state = record_and_save


def copies_of(run):
    """Returns the inode of the copy of the store that each rank last opened."""
    return [path.read_text() for path in sorted(Path(run.folder).glob("copy?"))]


@contextmanager
def on_a_cluster(run, rank):
    """Takes the store's folder for a shared one, and TMPDIR for a node's own SSD."""
    using_copy = Store.using_copy

    def record_and_use(store, path):
        Path(run.folder, f"copy{rank}").write_text(str(path.stat().st_ino))
        return using_copy(store, path)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(disks, "file_system", lambda path: "nfs" if path.is_file() else "xfs")
        patch.setattr(disks, "is_spinning", lambda path: False)
        patch.setattr(disks, "SHARE_LEFT_FREE", 0)
        patch.setattr(Store, "using_copy", record_and_use)
        yield


def parse_each_config_once():
    """fairseq's parsing of its flags takes longer than all the rest of a small run."""
    from spa_nmt.training.fairseq import setup

    parse = setup.fairseq_config
    parsed = {}

    def parse_once(run, architecture):
        key = repr([run.data, run.seed, run.optimiser, architecture])
        if key not in parsed:
            parsed[key] = parse(run, architecture)
        return parsed[key]

    setup.fairseq_config = parse_once


if __name__ == "__main__":
    rank = int(os.environ["RANK"])
    record_saves(rank)
    if importlib.util.find_spec("fairseq"):
        parse_each_config_once()
    with as_a_rank():
        for settings, stops in json.loads(Path(sys.argv[1]).read_text()):
            if rank > 0:
                settings["save_seconds"] = math.inf  # The ranks' clocks never agree exactly.
            run = Run(**settings)
            with on_a_cluster(run, rank) if stops else nullcontext():
                train_with_stops(run, stops)
            torch.distributed.barrier()  # The next run may start from this one's results.
