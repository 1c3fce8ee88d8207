"""The trial in benchmarks/ trains as the workflow does, resumes exactly, and reports rightly."""

from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from random_checkpoints import nearby_checkpoint, random_checkpoint, random_sentences
from spa_nmt.training.loss import SampleLoss, make_objective
from spa_nmt.training.network import TrainableNetwork, new_scale_head
from spa_nmt.training.unusual_sources import UnusualSources

pytestmark = pytest.mark.engine

VOCABULARY = 64


@pytest.fixture(autouse=True)
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")


class TinyRun:
    def __init__(self, name, cache, precision):
        self.training = import_module("trial_training")
        self.recipe = import_module("student_trial").RECIPES[name]
        self.start = random_checkpoint("t5", VOCABULARY)
        members = [nearby_checkpoint(self.start, seed) for seed in range(3)]
        self.teacher = self.training.Frozen(members, precision, cache / "teacher")
        self.model = self.training.Frozen([self.start], precision, cache / "model")
        sides = [random_sentences(self.start.special, VOCABULARY, 8, seed) for seed in range(6)]
        self.batches = list(zip(sides[::2], sides[1::2], strict=True))
        self.learner = self.training.Learner(self.recipe, self.start, precision)

    def update(self):
        return self.training.train_once(
            self.learner, self.recipe, self.batches, self.teacher, self.model
        )


@pytest.mark.parametrize("name", ["student", "head"])
def test_the_loss_is_the_workflows(name, tmp_path):
    run = TinyRun(name, tmp_path, "fp32")
    special = run.start.special
    model = TrainableNetwork(run.start)
    model.decoder.scale_head = new_scale_head(
        run.start.architecture.decoder_embed_dim, VOCABULARY, "constant"
    )
    workflow_loss = SampleLoss(
        make_objective(run.recipe.objective, 0.0, VOCABULARY),
        UnusualSources(special, VOCABULARY, foreign=run.recipe.objective.get("foreign", 0.0)),
        special.pad,
        run.teacher.networks,
    )
    sources, targets = map(run.model.networks[0].pad, run.batches[0])
    sample = {"net_input": {"src_tokens": sources}, "target": targets}
    torch.manual_seed(run.training.SEED)
    total, _ = workflow_loss.for_training(model, sample)
    assert run.update() == pytest.approx(total.item() / int((targets != special.pad).sum()), 1e-4)


@pytest.mark.parametrize("name", ["student", "head", "paper"])
def test_a_resumed_run_with_cached_states_ends_at_the_same_weights(name, tmp_path):
    whole = TinyRun(name, tmp_path, "bf16")
    whole.update()
    whole.learner.save(tmp_path / "state.pt")
    resumed = TinyRun(name, tmp_path, "bf16")
    resumed.learner.restore(tmp_path / "state.pt")
    for run in (whole, resumed):
        for _ in range(3):
            run.update()
    expected, actual = (run.learner.checkpoint().weights for run in (whole, resumed))
    assert all(torch.equal(expected[key], actual[key]) for key in expected)
    has_moved = any(not torch.equal(actual[key], old) for key, old in whole.start.weights.items())
    assert has_moved == (name != "head")


def test_the_table_agrees_with_scikit_learn_and_scipy():
    generator = np.random.default_rng(0)
    points = [("teacher", 0), ("student", 0), ("student", 75), ("student", 750)]
    scores = {point: {"KU": generator.random(90), "TU": generator.random(90)} for point in points}
    rows = import_module("trial_report").rows_of(scores, ["news", "near", "far"])
    values = {row[:4]: row.value for row in rows}

    def mean_auroc(point):
        news, *shifted = np.split(scores[point]["KU"], 3)
        labels = [0] * 30 + [1] * 30
        return 100 * np.mean([roc_auc_score(labels, [*news, *other]) for other in shifted])

    teacher, _, short, long = points
    expected = {
        ("KU_auroc", "mean"): mean_auroc(long),
        ("KU_auroc_less_teacher", "mean"): mean_auroc(long) - mean_auroc(teacher),
        ("KU_auroc_gain", "mean"): mean_auroc(long) - mean_auroc(short),
        ("KU_spearman_teacher", "all"): spearmanr(scores[long]["KU"], scores[teacher]["KU"])[0],
    }
    assert {key: values[long + key] for key in expected} == pytest.approx(expected)
