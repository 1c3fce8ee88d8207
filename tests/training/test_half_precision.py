"""Resuming in bf16 and fp16, where the optimiser works on fp32 copies of the weights."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from random_checkpoints import nearby_checkpoint, random_checkpoint
from small_runs import LAPLACE, VOCABULARY, narrow_checkpoint, run_from, with_store
from spa_nmt.common.artefacts import LAST, STATE
from spa_nmt.models.checkpoint import load_checkpoint
from spa_nmt.training import train
from two_ranks import assert_same_results, curves_of, train_with_stops, twin_of

pytestmark = [
    pytest.mark.engine,
    pytest.mark.usefixtures("restored_environment"),
    pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning"),
]

RELEASED_STATES = Path(__file__).parents[1] / "formats" / "state_v1"
FEW_BATCHES = {"max_tokens": 200, "batch_tokens": 200}


def state_of(run):
    return torch.load(Path(run.folder, STATE), weights_only=False)


def test_the_loss_scale_goes_on_rising_and_falling_as_in_an_unbroken_run(tmp_path):
    """It doubles after three updates without an overflow, so a stop must not reset that count."""
    scaling = ["--fp16-init-scale", "1", "--fp16-scale-window", "3"]
    run = run_from(
        narrow_checkpoint(), tmp_path / "run", precision="fp16", fairseq_args=scaling, **FEW_BATCHES
    )
    stopped = twin_of(run)
    train(run)
    train_with_stops(stopped, stops=2)
    scales = [state_of(r)["last_optimizer_state"]["loss_scale"] for r in (run, stopped)]
    assert scales == [4, 4]
    assert_same_results(stopped, run)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_two_cycles_at_one_rate_equal_one_run_of_both_lengths(tmp_path, precision):
    flat = {"schedule": "triangular", "lr": 1e-3, "warmup_from": 1e-3}
    whole = run_from(
        narrow_checkpoint(), tmp_path / "whole", schedule=flat, precision=precision, **FEW_BATCHES
    )
    first = twin_of(whole, "first", schedule=whole.schedule | {"epochs": 1})
    second = replace(
        twin_of(first, "second"),
        start=str(Path(first.folder, LAST)),
        continues=str(Path(first.folder, STATE)),
    )
    for run in (whole, first, second):
        train(run)
    assert curves_of(first)["updates"] + curves_of(second)["updates"] == curves_of(whole)["updates"]
    weights = (load_checkpoint(Path(run.folder, LAST)).weights for run in (second, whole))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_a_state_without_fp32_weights_resumes_from_its_rounded_ones(tmp_path, precision):
    """The first release saved these states, after the first update of this run."""
    run = run_from(narrow_checkpoint(), tmp_path / "run", precision=precision, **FEW_BATCHES)
    resumed = twin_of(run)
    shutil.copy(RELEASED_STATES / f"{precision}.pt", Path(resumed.folder, STATE))
    first_update = state_of(resumed)["extra_state"]["spa"]["updates"]
    train(run)
    train(resumed)
    updates = curves_of(resumed)["updates"]
    assert updates[:1] == first_update
    torch.testing.assert_close(updates, curves_of(run)["updates"], rtol=0, atol=5e-3)


def test_the_stored_remainder_is_not_rounded_to_the_models_precision(tmp_path):
    from spa_nmt.training.fairseq.setup import build_trainer

    start = random_checkpoint("fairseq", VOCABULARY)
    teachers = [nearby_checkpoint(start, 1)]
    run = with_store(run_from(start, tmp_path / "run", LAPLACE, teachers, precision="bf16"))
    trainer, _ = build_trainer(run)
    batch = trainer.get_train_iterator(1, load_dataset=False).first_batch
    prepared, _ = trainer._prepare_sample(batch)
    torch.testing.assert_close(prepared["stored"], batch["stored"], rtol=0, atol=0)
