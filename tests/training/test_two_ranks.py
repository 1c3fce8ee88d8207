"""Every kind of training by fairseq's trainer, on two ranks whose batches do not divide evenly.

An epoch has five batches, and so three updates, in the last of which one rank has only a filler.
The validation set is one batch. A stopped run is resumed after each of its first three updates:
in mid-epoch, just before the filler, and at the epoch's end.
"""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest

from random_checkpoints import nearby_checkpoint, random_checkpoint
from small_runs import LAPLACE, VOCABULARY, run_from, with_dropout, with_store
from spa_nmt.common.artefacts import LAST, STATE
from spa_nmt.training import train
from two_ranks import (
    assert_ranks_agree,
    assert_same_results,
    copies_of,
    curves_of,
    saves_of,
    train_on_two_ranks,
    twin_of,
)

pytestmark = [
    pytest.mark.engine,
    pytest.mark.slow,
    pytest.mark.usefixtures("restored_environment"),
    pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning"),
]

BATCH = 112  # tokens
BATCHES_PER_EPOCH = 5
STOPS = 3
S2D = {"kind": "s2d", "mu": 1e-3, "samples": 2, "noise": 0.1}
REFIT = {"kind": "refit", "student": "laplace", "focus": 0.5}
STUDENTS = ("categorical", "dirichlet", "gaussian", "laplace")
KINDS = [
    "standard",
    "s2d",
    "first cycle",
    "second cycle",
    *(f"{student}, {teachers}" for student in STUDENTS for teachers in ("stored", "live")),
    "refit, stored",
    "head, live",
    "marian, stored",
    "t5, live",
    "random start",
    "loader workers",
    "bf16",
    "fp16",
]


def three_epochs(folder, objective=None, network="fairseq", dropout=True, **optimiser):
    start = random_checkpoint(network, VOCABULARY)
    teachers = [nearby_checkpoint(start, seed) for seed in (1, 2)]
    is_taught = objective is not None and objective["kind"] != "s2d"
    return run_from(
        with_dropout(start) if dropout else start,
        folder,
        objective,
        teachers if is_taught else (),
        {"epochs": 3},
        **{"max_tokens": BATCH, "batch_tokens": 2 * BATCH, **optimiser},
    )


def from_scratch(run):
    architecture = with_dropout(random_checkpoint("fairseq", VOCABULARY)).architecture
    return replace(run, start=None, architecture=asdict(architecture))


def cycle_after(previous, folder, **optimiser):
    run = three_epochs(folder, **optimiser)
    schedule = run.schedule | {"schedule": "triangular"}
    is_cycle = previous.schedule["schedule"] == "triangular"
    continues = str(Path(previous.folder, STATE)) if is_cycle else None
    return replace(
        run, schedule=schedule, start=str(Path(previous.folder, LAST)), continues=continues
    )


def every_kind(folder):
    runs = {"standard": from_scratch(three_epochs(folder / "standard"))}
    runs["s2d"] = from_scratch(three_epochs(folder / "s2d", S2D))
    runs["first cycle"] = cycle_after(runs["standard"], folder / "cycle1")
    runs["second cycle"] = cycle_after(runs["first cycle"], folder / "cycle2")
    for student in STUDENTS:
        live = three_epochs(folder / student, LAPLACE | {"student": student})
        runs[f"{student}, live"] = live
        runs[f"{student}, stored"] = with_store(twin_of(live, "stored"))
    refit = with_store(three_epochs(folder / "refit", REFIT))
    runs["refit, stored"] = replace(refit, start=str(Path(runs["laplace, stored"].folder, LAST)))
    runs["head, live"] = three_epochs(folder / "head", REFIT | {"perturb": 0.3, "foreign": 0.3})
    runs["marian, stored"] = with_store(three_epochs(folder / "marian", LAPLACE, "marian"))
    runs["t5, live"] = three_epochs(folder / "t5", LAPLACE, "t5")
    runs["random start"] = three_epochs(folder / "random", LAPLACE | {"scale_start": "random"})
    as_on_a_gpu = ["--num-workers", "1", "--data-buffer-size", "10"]
    runs["loader workers"] = with_store(
        three_epochs(folder / "workers", LAPLACE, fairseq_args=as_on_a_gpu)
    )
    for precision in ("bf16", "fp16"):
        runs[precision] = with_store(three_epochs(folder / precision, LAPLACE, precision=precision))
    return runs


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Returns the finished runs by their names."""
    folder = tmp_path_factory.mktemp("ranks")
    runs = every_kind(folder)
    stopped = {f"{name}, stopped": twin_of(run) for name, run in runs.items()}
    # In its one update an epoch, the second rank has two batches and then a filler.
    runs["accumulated"] = with_store(
        three_epochs(folder / "accumulated", LAPLACE, dropout=False, batch_tokens=6 * BATCH)
    )
    runs["saving often"] = twin_of(runs["standard"], "saving often", save_seconds=0)
    runs["overflowing"] = three_epochs(
        folder / "overflowing", precision="fp16", fairseq_args=["--fp16-init-scale", "65536"]
    )
    stopped["overflowing, stopped"] = twin_of(runs["overflowing"])
    unbroken = [(run, 0) for run in runs.values()]
    train_on_two_ranks(folder, unbroken + [(run, STOPS) for run in stopped.values()])
    return runs | stopped


def test_the_batches_do_not_divide_evenly(tmp_path):
    run = three_epochs(tmp_path / "run", batch_tokens=BATCH)
    train(run)
    assert len(curves_of(run)["updates"]) == 3 * BATCHES_PER_EPOCH


@pytest.mark.parametrize("kind", KINDS)
def test_a_stopped_run_ends_as_an_unbroken_one_does(trained, kind):
    curves = curves_of(trained[kind])
    assert (curves["ranks"], curves["epochs"], len(curves["updates"])) == (2, 3, 9)
    assert_same_results(trained[f"{kind}, stopped"], trained[kind])


def test_the_ranks_start_from_the_same_random_scale_head(trained):
    assert_ranks_agree(trained["random start"])


def test_a_stop_saves_once_even_at_the_end_of_an_epoch(trained):
    assert saves_of(trained["standard"], rank=0) == [3, 6, 9]
    assert saves_of(trained["standard, stopped"], rank=0) == [1, 2, 3, 6, 9]


def test_the_ranks_save_together_when_only_one_finds_that_a_save_is_due(trained):
    run = trained["saving often"]
    assert saves_of(run, rank=0) == saves_of(run, rank=1) == list(range(1, 10))
    assert_same_results(run, trained["standard"])


def test_the_ranks_leave_out_the_same_updates_when_fp16_overflows(trained):
    assert 0 < len(curves_of(trained["overflowing"])["updates"]) < 9
    assert_same_results(trained["overflowing, stopped"], trained["overflowing"])


def test_the_ranks_share_one_copy_of_the_store(trained):
    first, second = copies_of(trained["laplace, stored, stopped"])
    assert first == second


def test_a_filler_takes_nothing_from_the_real_batches_of_its_rank(trained):
    together = trained["accumulated"]
    alone = twin_of(together, "alone")
    train(alone)
    for name in ("updates", "validation"):
        np.testing.assert_allclose(curves_of(together)[name], curves_of(alone)[name], rtol=1e-5)
