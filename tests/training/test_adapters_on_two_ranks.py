"""Every kind of training of adapters, on two ranks whose batches do not divide evenly.

The batches and the stops are those of test_two_ranks.py.
"""

from pathlib import Path

import pytest
import torch

from adapter_experiments import LAPLACE, OPTIMISER, REFIT, SCHEDULE, Experiment
from small_runs import with_store
from spa_nmt.common.artefacts import LAST, STATE
from spa_nmt.models.checkpoint import load_checkpoint
from spa_nmt.training.adapters.batches import Split
from two_ranks import (
    assert_ranks_agree,
    assert_same_results,
    curves_of,
    train_on_two_ranks,
    twin_of,
)

pytestmark = [pytest.mark.deployed, pytest.mark.slow]

STOPS = 3
KINDS = ["adapted", "cycle", "stored", "live", "refit", "head", "sharded", "encoder-decoder"]


def uneven_settings(experiment):
    """Returns three epochs of five batches, one to a rank in each update."""
    network = load_checkpoint(experiment.plain).network(torch.device("cpu"))
    pairs = Split(experiment.folder, "train", network)
    tokens = next(size for size in range(1, 1000) if len(pairs.batches(size, seed=1)) == 5)
    optimiser = OPTIMISER | {"max_tokens": tokens, "batch_tokens": 2 * tokens}
    return {"optimiser": optimiser, "schedule": SCHEDULE | {"epochs": 3}}


def every_kind(language_model, encoder_decoder):
    settings = uneven_settings(language_model)
    members = language_model.members()

    def run(*arguments, **changes):
        return language_model.run(*arguments, **settings | changes)

    runs = {"adapted": run("adapted")}
    before = Path(runs["adapted"].folder)
    triangle = settings["schedule"] | {"schedule": "triangular", "warmup_from": 1e-3}
    runs["cycle"] = run(
        "cycle", start=before / LAST, continues=str(before / STATE), schedule=triangle
    )
    runs["live"] = run("live", LAPLACE, members[0], members)
    runs["stored"] = with_store(twin_of(runs["live"], "stored"))
    student = Path(runs["stored"].folder, LAST)
    runs["refit"] = run("refit", REFIT | {"scale_start": "random"}, student, members)
    runs["head"] = with_store(run("head", REFIT | {"perturb": 0, "foreign": 0}, teachers=members))
    runs["sharded"] = twin_of(runs["live"], "sharded", fsdp=True, recompute=True)
    runs["encoder-decoder"] = encoder_decoder.run("adapted", **uneven_settings(encoder_decoder))
    return runs


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Returns each kind's unbroken run and its stopped one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")  # as training the members would leave it
        runs = every_kind(*(Experiment(tmp_path_factory.mktemp(f), f) for f in ("qwen", "t5")))
    stopped = {kind: twin_of(run) for kind, run in runs.items()}
    listed = [(run, 0) for run in runs.values()] + [(run, STOPS) for run in stopped.values()]
    train_on_two_ranks(tmp_path_factory.mktemp("ranks"), listed)
    return {kind: (runs[kind], stopped[kind]) for kind in runs}


def test_the_ranks_start_from_the_same_random_scale_head(trained):
    unbroken, _ = trained["refit"]
    assert_ranks_agree(unbroken)


@pytest.mark.parametrize("kind", KINDS)
def test_a_stopped_run_ends_as_an_unbroken_one_does(trained, kind):
    unbroken, stopped = trained[kind]
    curves = curves_of(unbroken)
    assert (curves["ranks"], curves["epochs"], len(curves["updates"])) == (2, 3, 9)
    assert_same_results(stopped, unbroken)
