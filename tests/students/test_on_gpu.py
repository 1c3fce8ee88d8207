"""What a training step and the store compute on a GPU, against the same on the CPU in fp32.

Everything that fairseq's trainer is handed runs here, without fairseq. Like that trainer, the tests
cast the model and the batch to half precision, and use no autocast. They are skipped without CUDA,
unless SPA_TEST_DEVICE=cpu puts the CPU in the GPU's place.
"""

import os
from dataclasses import replace

import numpy as np
import pytest
import torch

from random_checkpoints import DIM, nearby_checkpoint, padded, random_checkpoint, random_sentences
from spa_nmt.kernels import cuda
from spa_nmt.students import Student, get_student
from spa_nmt.students.objectives import Distillation
from spa_nmt.students.store.layout import Identity, record_type
from spa_nmt.students.store.reader import Store, widen
from spa_nmt.students.store.writer import top_predictions, write_shard
from spa_nmt.students.teachers import LiveTeachers, StoredTeachers
from spa_nmt.training.loss import SampleLoss, make_objective, student_name
from spa_nmt.training.network import TrainableNetwork, new_scale_head
from spa_nmt.training.unusual_sources import UnusualSources

pytestmark = pytest.mark.engine

CPU = torch.device("cpu")
VOCABULARY = 1024
TOP_K = 8
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# The largest relative errors of a loss, and of all its gradients as one vector. On a GPU, training
# does fp32 products in TF32, which has the digits of fp16.
TOLERANCES = {"fp32": (2e-3, 0.02), "bf16": (0.02, 0.1), "fp16": (2e-3, 0.02)}

DISTIL = {"kind": "distil", "lambda": 0.3, "mu": 1e-3, "temperature": 0.8}
OBJECTIVES = {
    "standard": {"kind": "likelihood"},
    "s2d": {"kind": "s2d", "mu": 1e-3, "samples": 3, "noise": 0.5},
    "categorical": {**DISTIL, "student": "categorical"},
    "dirichlet": {**DISTIL, "student": "dirichlet"},
    "gaussian": {**DISTIL, "student": "gaussian"},
    "laplace": {**DISTIL, "student": "laplace"},
    "gaussian_censored": {**DISTIL, "student": "gaussian", "tail": "censored"},
    "laplace_censored": {**DISTIL, "student": "laplace", "tail": "censored"},
    "gaussian_refit": {"kind": "refit", "student": "gaussian", "focus": 0.5},
    "laplace_refit": {"kind": "refit", "student": "laplace", "focus": 0.5},
}
UNTAUGHT = ["standard", "s2d"]
TAUGHT = [name for name in OBJECTIVES if name not in UNTAUGHT]
LOSSES = [(name, None) for name in UNTAUGHT]
LOSSES += [(name, teachers) for name in TAUGHT for teachers in ("live", "stored")]
NETWORKS = [(kind, precision) for kind in ("fairseq", "marian", "t5") for precision in DTYPES]
NETWORKS.remove(("t5", "fp16"))  # which training refuses


@pytest.fixture
def device():
    """The device under test, set up as training sets it up."""
    name = os.environ.get("SPA_TEST_DEVICE", "cuda")
    if name != "cpu" and not torch.cuda.is_available():
        pytest.skip("needs CUDA, or SPA_TEST_DEVICE=cpu")
    allowed_tf32 = torch.backends.cuda.matmul.allow_tf32
    chosen = cuda.choose_device(name)
    cuda.prepare_for_training(chosen)
    with cuda.attention_for_any_shape(chosen):
        yield chosen
    torch.backends.cuda.matmul.allow_tf32 = allowed_tf32


@pytest.fixture
def same_noise_on_any_device(monkeypatch):
    def randn_like(x):
        return torch.randn(x.shape).to(x)

    monkeypatch.setattr(torch, "randn_like", randn_like)


class Experiment:
    """A model, two teachers near it, and one batch with their stored predictions."""

    def __init__(self, kind, folder, vocabulary_size=VOCABULARY, sentences=12):
        self.start = random_checkpoint(kind, vocabulary_size)
        self.members = [nearby_checkpoint(self.start, seed) for seed in (1, 2)]
        self.vocabulary_size = vocabulary_size
        special = self.start.special
        sources = random_sentences(special, vocabulary_size, sentences, seed=3)
        targets = random_sentences(special, vocabulary_size, sentences, seed=4)
        self.sizes = np.array([len(ids) for ids in targets])
        self.sources = padded(sources, special.pad)
        self.targets = padded(targets, special.pad)
        self.folder = folder

    @torch.inference_mode()
    def store(self, device):
        """Writes the teachers' predictions on `device` to a shard, and returns it as it is read."""
        record = record_type(len(self.members), TOP_K, self.vocabulary_size)
        records = np.empty(self.sizes.sum(), record)
        for number, member in enumerate(self.members):
            teacher = member.network(device)
            states = teacher.force(teacher.encode(self.sources.to(device)), self.targets.to(device))
            fields = top_predictions(teacher.logits(states), TOP_K)
            for name, values in zip(record.names, fields, strict=True):
                records[name][:, number] = values.cpu().numpy()
        path = self.folder / "predictions.h5"
        identity = Identity("corpus", "dictionary", "teacher")
        sentences = range(len(self.sizes))
        with write_shard(path, identity, 0, self.sizes, record, self.vocabulary_size) as write:
            write(sentences, records)
        with torch.inference_mode(False):
            return Store([path], identity, len(sentences)).read(sentences)

    def model(self, student, device, dtype):
        model = TrainableNetwork(self.start)
        if student.has_scale:
            model.decoder.scale_head = new_scale_head(DIM, self.vocabulary_size, "constant")
        return model.to(device, dtype)

    def sample(self, teachers, device, dtype):
        sample = {
            "net_input": {"src_tokens": self.sources.to(device)},
            "target": self.targets.to(device),
        }
        if teachers == "stored":
            stored = {name: values.to(device) for name, values in self.store(CPU).items()}
            sample["stored"] = stored | {"rest": stored["rest"].to(dtype)}
        return sample

    def step(self, objective, student, teachers, device, precision):
        """Returns the loss, the NLL, and the gradient by every parameter as one vector."""
        model = self.model(student, device, DTYPES[precision])
        live = self.members if teachers == "live" else []
        sample_loss = SampleLoss(
            objective,
            UnusualSources(self.start.special, self.vocabulary_size),
            self.start.special.pad,
            [member.network(device, precision) for member in live],
            self.start.absent_class,
        )
        sample = self.sample(teachers, device, DTYPES[precision])
        torch.manual_seed(0)
        loss, figures = sample_loss.for_training(model, sample)
        nll = figures.get("nll", figures.get("teacher_nll"))
        loss.backward()
        gradients = [weight.grad for weight in model.parameters() if weight.grad is not None]
        vector = torch.cat([gradient.flatten().float() for gradient in gradients])
        return loss.item(), nll.item(), vector.cpu()


def assert_step_agrees(experiment, objective, student, teachers, device, precision):
    loss, nll, gradient = experiment.step(objective, student, teachers, device, precision)
    exact_loss, exact_nll, exact = experiment.step(objective, student, teachers, CPU, "fp32")
    loss_tolerance, gradient_tolerance = TOLERANCES[precision]
    # A refit's loss is a log-density near zero, so its error is judged by the number of tokens.
    floor = loss_tolerance * experiment.sizes.sum()
    assert loss == pytest.approx(exact_loss, rel=loss_tolerance, abs=floor)
    assert nll == pytest.approx(exact_nll, rel=loss_tolerance)
    assert exact.norm() > 0.1
    assert (gradient - exact).norm() / exact.norm() < gradient_tolerance


def objective_and_student(name, vocabulary_size=VOCABULARY):
    settings = OBJECTIVES[name]
    return make_objective(settings, 0.1, vocabulary_size), get_student(student_name(settings))


@pytest.mark.usefixtures("same_noise_on_any_device")
@pytest.mark.parametrize(("name", "teachers"), LOSSES)
@pytest.mark.parametrize(("kind", "precision"), NETWORKS)
def test_a_loss_and_its_gradient_are_the_cpus(device, tmp_path, kind, precision, name, teachers):
    objective, student = objective_and_student(name)
    assert_step_agrees(Experiment(kind, tmp_path), objective, student, teachers, device, precision)


class PluginStudent(Student):
    has_scale = True

    def member_loss(self, outputs, teacher):
        gap = (teacher - outputs.log_probs) / outputs.log_scale.exp()
        return (gap.square() / 2 + outputs.log_scale).sum()


@pytest.mark.parametrize("teachers", ["live", "stored"])
@pytest.mark.parametrize("precision", DTYPES)
def test_a_plugins_student_learns_as_on_the_cpu(device, tmp_path, precision, teachers):
    student = PluginStudent()
    objective = Distillation(student, 0.1, 0.3, 1e-3, 0.8)
    experiment = Experiment("fairseq", tmp_path)
    assert_step_agrees(experiment, objective, student, teachers, device, precision)


@pytest.mark.parametrize("precision", DTYPES)
def test_a_batch_of_several_chunks_at_marians_vocabulary_size(device, tmp_path, precision):
    sentences = 200 if device.type == "cuda" else 40  # a GPU's chunks have 1,155 tokens
    experiment = Experiment("marian", tmp_path, 58_101, sentences)
    objective, student = objective_and_student("laplace", 58_101)
    assert_step_agrees(experiment, objective, student, "stored", device, precision)


@pytest.mark.parametrize("kind", ["fairseq", "marian", "t5"])
def test_the_store_holds_what_the_cpu_would_write(device, tmp_path, kind):
    """Two classes that nearly tie may swap places, or swap at the edge of the top k."""
    experiment = Experiment(kind, tmp_path)
    ids, log_probs, rest = widen(experiment.store(device))
    exact_ids, exact_log_probs, exact_rest = widen(experiment.store(CPU))
    torch.testing.assert_close(log_probs, exact_log_probs, rtol=0, atol=0.02)
    torch.testing.assert_close(rest, exact_rest, rtol=0, atol=0.005)
    is_shared = (ids[..., None] == exact_ids[..., None, :]).any(-1)
    assert is_shared.float().mean() > 0.98


@pytest.mark.parametrize("kind", ["live", "stored"])
def test_the_teachers_summaries_are_the_cpus(device, kind):
    torch.manual_seed(0)
    logits = 2 * torch.randn(3, 50, VOCABULARY)
    centre = torch.randn(50, VOCABULARY).log_softmax(-1)

    def summary(device):
        members = logits.to(device)
        if kind == "live":
            teachers = LiveTeachers(list(members), [torch.clone] * len(members))
        else:
            fields = zip(*(top_predictions(x.clone(), TOP_K) for x in members), strict=True)
            teachers = StoredTeachers(*(torch.stack(field, 1) for field in fields), VOCABULARY)
        parts = vars(teachers.summary(0.8, moments=True, centre=centre.to(device)))
        return {name: values.cpu() for name, values in parts.items()}

    on_device = summary(device)
    exact = summary(CPU)
    # A sign flips where the centre all but equals a member's value.
    assert (on_device.pop("sign") - exact.pop("sign")).abs().mean() < 1e-4
    torch.testing.assert_close(on_device, exact, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("kind", "precision"), NETWORKS)
def test_dropout_and_shifted_sources_follow_the_seed(device, tmp_path, kind, precision):
    experiment = Experiment(kind, tmp_path)
    rates = {"dropout": 0.2, "attention_dropout": 0.2, "activation_dropout": 0.2}
    experiment.start.architecture = replace(experiment.start.architecture, **rates)
    objective, student = objective_and_student("laplace")
    model = experiment.model(student, device, DTYPES[precision])
    sample = experiment.sample("live", device, DTYPES[precision])
    special = experiment.start.special
    sample_loss = SampleLoss(
        objective,
        UnusualSources(special, VOCABULARY, perturb=0.5, foreign=0.3),
        special.pad,
        [member.network(device, precision) for member in experiment.members],
        experiment.start.absent_class,
    )

    def loss_with(seed):
        torch.manual_seed(seed)
        loss, _ = sample_loss.for_training(model, sample)
        loss.backward()
        assert all(weight.grad.isfinite().all() for weight in model.parameters())
        return loss.item()

    first = loss_with(1)
    assert loss_with(1) == pytest.approx(first, rel=1e-6)
    assert loss_with(2) != pytest.approx(first, rel=1e-5)
    with torch.no_grad():
        validation, _ = sample_loss.for_validation(model.eval(), sample)
        exact_model = experiment.model(student, CPU, torch.float32).eval()
        exact, _ = sample_loss.for_validation(exact_model, experiment.sample(None, CPU, None))
    assert validation.item() == pytest.approx(exact.item(), rel=TOLERANCES[precision][0])
