"""How a new scale head starts in fairseq's trainer. At a rate of 0 it also ends that way."""

from dataclasses import replace
from pathlib import Path

import pytest
import torch

from random_checkpoints import nearby_checkpoint, random_checkpoint
from small_runs import LAPLACE, VOCABULARY, results_in, run_from
from spa_nmt.training import train

pytestmark = [
    pytest.mark.engine,
    pytest.mark.usefixtures("restored_environment"),
    pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning"),
]

REFIT = {"kind": "refit", "student": "laplace", "focus": 1.0}
STILL = {"lr": 0.0, "warmup_from": 0.0, "epochs": 1, "epoch_share": 0.1}
RANDOM = {"scale_start": "random"}


def first_head(folder, network, objective, seed=1):
    start = random_checkpoint(network, VOCABULARY)
    teachers = [nearby_checkpoint(start, number) for number in (1, 2)]
    run = replace(run_from(start, folder, objective, teachers, STILL), seed=seed)
    train(run)
    weights = results_in(Path(run.folder))[0].weights
    return weights["decoder.scale_head.weight"], weights["decoder.scale_head.bias"]


def test_without_the_setting_every_class_has_one_scale(tmp_path):
    weight, bias = first_head(tmp_path / "run", "fairseq", LAPLACE)
    assert not weight.any() and (bias == -1).all()


@pytest.mark.parametrize(
    ("network", "objective"), [("fairseq", LAPLACE), ("t5", LAPLACE), ("marian", REFIT)]
)
def test_a_random_head_is_uniform_as_a_new_linear_layer_is(tmp_path, network, objective):
    weight, bias = first_head(tmp_path / "run", network, objective | RANDOM)
    bound = weight.shape[1] ** -0.5
    assert weight.abs().max() <= bound and 0.5 * bound < bias.abs().max() <= bound
    assert weight.std().item() == pytest.approx(bound / 3**0.5, rel=0.1)


def test_a_random_head_follows_from_the_seed(tmp_path):
    first, again, other = (
        first_head(tmp_path / name, "t5", REFIT | RANDOM, seed)[0]
        for name, seed in (("first", 1), ("again", 1), ("other", 2))
    )
    assert torch.equal(first, again) and not torch.equal(first, other)
