"""Short runs of the adapters' trainer, on small random models and the toy corpus."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import peft
import pytest
import torch
import transformers as hf
from safetensors.torch import save_file

from adapter_experiments import (
    ADAPTER,
    LANGUAGES,
    LAPLACE,
    OPTIMISER,
    PAIRS,
    REFIT,
    SCHEDULE,
    SHORT,
    SOURCES,
    TARGETS,
    Experiment,
    curves_of,
)
from logged_scalars import assert_terms_make_the_loss, logged_scalars
from spa_nmt import SpaError, Translator
from spa_nmt.common.artefacts import LAST, STATE, STOP
from spa_nmt.common.hub import HubModel
from spa_nmt.models.adapted.description import SCALE_DOWN
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.checkpoint import load_checkpoint, load_networks
from spa_nmt.models.exporting import from_huggingface
from spa_nmt.models.tokenizers import load_tokenizer
from spa_nmt.models.writing_back import export_weights
from spa_nmt.training import train
from spa_nmt.training.run import Interrupted

pytestmark = pytest.mark.deployed

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def restored_environment(monkeypatch):
    """A run on the CPU sets this for the rest of its process."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture(scope="module")
def experiment_of(tmp_path_factory):
    experiments = {}

    def experiment(family):
        if family not in experiments:
            experiments[family] = Experiment(tmp_path_factory.mktemp(family), family)
        return experiments[family]

    return experiment


def assert_same_weights(path, expected_path, tolerance=0.0):
    weights, expected = (load_checkpoint(given).weights for given in (path, expected_path))
    torch.testing.assert_close(weights, expected, rtol=0, atol=tolerance)


def in_peft(experiment, checkpoint, folder):
    """Loads the original model with transformers, and the adapter onto it with PEFT."""
    adapter = load_checkpoint(checkpoint)
    weights = {f"base_model.model.{name}": weight for name, weight in adapter.weights.items()}
    config = peft.LoraConfig(r=4, lora_alpha=8, target_modules="all-linear")
    config.save_pretrained(folder)
    save_file(weights, folder / "adapter_model.safetensors")
    is_causal = adapter.architecture.is_causal
    loader = hf.AutoModelForCausalLM if is_causal else hf.AutoModelForSeq2SeqLM
    return peft.PeftModel.from_pretrained(loader.from_pretrained(experiment.original), folder)


def dense_log_probs(model, tokenizer, source, target):
    """Returns the [tokens, V] predictions for one pair, and the target's ids."""
    special = tokenizer.special
    source_ids = tokenizer.source.encode(source)
    ids = tokenizer.target.encode(target)
    answer = [*special.target_start, *ids[:-1]]
    if tokenizer.prompt:
        logits = model(torch.tensor([[*special.source_prefix, *source_ids[:-1], *answer]])).logits
    else:
        inputs = torch.tensor([[*special.source_prefix, *source_ids]])
        logits = model(input_ids=inputs, decoder_input_ids=torch.tensor([answer])).logits
    return logits[0, -len(ids) :].log_softmax(-1), ids


@torch.no_grad()
def reference_log_probs(model, tokenizer):
    parts = []
    for source, target in zip(SOURCES, TARGETS, strict=True):
        log_probs, ids = dense_log_probs(model, tokenizer, source, target)
        parts.append(log_probs[range(len(ids)), ids])
    return torch.cat(parts).numpy()


@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
@pytest.mark.parametrize("family", ["qwen", "gemma", "gpt2", "t5", "nllb"])
def test_adapters_learn_and_score_as_in_peft_alone_and_together(experiment_of, family, tmp_path):
    experiment = experiment_of(family)
    members = experiment.members()
    expected = [
        reference_log_probs(in_peft(experiment, member, tmp_path), experiment.tokenizer)
        for member in members
    ]
    assert expected[0].mean() > experiment.log_probs(experiment.plain).mean() + 0.1
    assert np.abs(expected[0] - expected[1]).max() > 0.05
    assert curves_of(members[0])["validation"][-1][1] == pytest.approx(
        -expected[0].mean(), abs=1e-3
    )

    np.testing.assert_allclose(experiment.log_probs(members[0]), expected[0], atol=1e-3)
    together = np.logaddexp(*expected) - np.log(2)
    np.testing.assert_allclose(experiment.log_probs(*members), together, atol=1e-3)

    ensemble = experiment.translator(*members, beam=2)
    for record in ensemble.records(SOURCES):
        (scored,) = ensemble.decoder.score([record.source_ids], [record.best.ids])
        np.testing.assert_allclose(record.best.log_probs, scored.best.log_probs, atol=1e-3)


@pytest.mark.parametrize("family", ["marian", "t5", "nllb", "mbart"])
def test_an_encoder_decoder_translates_as_in_our_own_network(experiment_of, family, tmp_path):
    experiment = experiment_of(family)
    model = HubModel.find(str(experiment.original))
    from_huggingface(model, LANGUAGES, None, tmp_path / "bundle", beam=3, **SHORT)
    expected = Translator.load(tmp_path / "bundle", "cpu", backend="torch").records(SOURCES)
    records = experiment.translator(experiment.plain, beam=3, lenpen=1.0).records(SOURCES)
    for record, expected_record in zip(records, expected, strict=True):
        assert record.best.ids == expected_record.best.ids
        np.testing.assert_allclose(record.best.log_probs, expected_record.best.log_probs, atol=1e-3)
        np.testing.assert_allclose(record.encoder_mean, expected_record.encoder_mean, atol=1e-3)


def test_an_update_is_that_of_a_dense_loss_with_adam(experiment_of, tmp_path):
    """Gemma's logits are capped, and the gradient also passes through its prompt's shared start."""
    experiment = experiment_of("gemma")
    start = experiment.trained("first")
    whole_corpus = OPTIMISER | {"batch_tokens": 10_000, "clip_norm": 0.0}
    changes = {"optimiser": whole_corpus, "adapter": ADAPTER | {"dropout": 0.0}}
    stepped = experiment.trained(
        "stepped", start=start, schedule=SCHEDULE | {"epochs": 1}, **changes
    )

    model = in_peft(experiment, start, tmp_path).requires_grad_()
    losses = []
    for source, target in PAIRS:
        log_probs, ids = dense_log_probs(model, experiment.tokenizer, source, target)
        losses.append(-log_probs[range(len(ids)), ids])
    loss = torch.cat(losses).mean()
    loss.backward()
    ((_, _, logged_loss),) = curves_of(stepped)["updates"]
    assert logged_loss == pytest.approx(loss.item(), abs=1e-4)

    state = torch.load(stepped.with_name(STATE))
    for place, name in enumerate(state["weights"]):
        theirs = model.get_parameter(
            f"base_model.model.{name}".replace(".weight", ".default.weight")
        )
        gradient = state["optimiser"]["state"][place]["exp_avg"] / (1 - 0.9)
        torch.testing.assert_close(gradient, theirs.grad, atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("family", ["gemma", "marian"])
def test_a_student_gives_ku_from_one_adapter_and_a_low_rank_head(experiment_of, family, tmp_path):
    experiment = experiment_of(family)
    student = experiment.student()
    refit = experiment.trained("refit", REFIT, student, experiment.members())
    before, after = (load_checkpoint(path).weights for path in (student, refit))
    assert after[SCALE_DOWN].shape == (6, 32)
    assert after["decoder.scale_head.weight"].shape == (experiment.tokenizer.sizes[1], 6)
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {name for name in before if "scale_head" in name}
    losses = [loss for *_, loss in curves_of(refit)["updates"]]
    assert np.mean(losses[-3:]) < np.mean(losses[:3])

    Bundle.assemble([refit], experiment.tokenizer, **SHORT).save(tmp_path / "bundle")
    rows = Translator.load(tmp_path / "bundle", "cpu", "fp32").translate(SOURCES)
    assert all(0 < row.knowledge_uncertainty < row.total_uncertainty for row in rows)


@pytest.mark.parametrize("objective", [LAPLACE, REFIT], ids=["student", "head"])
def test_a_random_start_changes_the_last_layer_of_the_scale_head_alone(experiment_of, objective):
    experiment = experiment_of("qwen")

    def first_weights(start, seed):
        checkpoint = experiment.trained(
            f"{objective['kind']} {start} {seed}",
            objective | {"scale_start": start},
            teachers=experiment.members(),
            seed=seed,
            schedule=SCHEDULE | {"lr": 0.0, "warmup_from": 0.0, "epochs": 1},
        )
        return load_checkpoint(checkpoint).weights

    constant, random = first_weights("constant", 1), first_weights("random", 1)
    weight, bias = "decoder.scale_head.weight", "decoder.scale_head.bias"
    changed = {name for name in random if not torch.equal(random[name], constant[name])}
    assert changed == {weight, bias} and not constant[weight].any()
    bound = ADAPTER["scale_rank"] ** -0.5
    assert 0.9 * bound < random[weight].abs().max() <= bound
    assert not torch.equal(first_weights("random", 2)[weight], random[weight])


def test_the_logged_terms_make_the_logged_loss(experiment_of, tmp_path):
    optimiser = OPTIMISER | {"label_smoothing": 0.0}
    experiment = experiment_of("qwen")
    experiment.members()
    with logged_scalars() as scalars:
        experiment.student("logged", optimiser=optimiser, events=str(tmp_path))
    assert_terms_make_the_loss(scalars, LAPLACE)


def test_a_head_on_the_plain_model_leaves_its_translations_alone(experiment_of):
    experiment = experiment_of("qwen")
    head = experiment.trained("head", REFIT, teachers=experiment.members())
    assert all("scale_head" in name for name in load_checkpoint(head).weights)
    np.testing.assert_array_equal(
        experiment.log_probs(head), experiment.log_probs(experiment.plain)
    )


def test_an_ensemble_is_one_base_in_memory_and_on_disk(experiment_of, tmp_path):
    experiment = experiment_of("qwen")
    bundle = Bundle.assemble(experiment.members(), experiment.tokenizer)
    first, second = load_networks(bundle.members, CPU)
    assert first.base is second.base
    bundle.save(tmp_path / "bundle")
    assert len(list((tmp_path / "bundle").rglob("model*.safetensors"))) == 1
    base_size = hf.AutoModelForCausalLM.from_pretrained(experiment.original).num_parameters()
    adapter_size = sum(weight.numel() for weight in bundle.members[0].weights.values())
    assert Bundle.load(tmp_path / "bundle").parameters == base_size + 2 * adapter_size


@pytest.mark.parametrize("family", ["qwen", "t5"])
def test_a_student_is_written_back_as_a_model_that_transformers_loads(
    experiment_of, family, tmp_path
):
    experiment = experiment_of(family)
    student = experiment.student()
    export_weights(Bundle.assemble([student], experiment.tokenizer), tmp_path / "merged")
    loader = hf.AutoModelForCausalLM if family == "qwen" else hf.AutoModelForSeq2SeqLM
    theirs = reference_log_probs(loader.from_pretrained(tmp_path / "merged"), experiment.tokenizer)
    np.testing.assert_allclose(experiment.log_probs(student), theirs, atol=1e-3)
    assert hf.AutoTokenizer.from_pretrained(tmp_path / "merged").encode("the dog")


def test_a_checkpoint_finds_its_base_after_its_results_folder_has_moved(tmp_path):
    (tmp_path / "here").mkdir()
    experiment = Experiment(tmp_path / "here", "qwen")
    expected = experiment.log_probs(experiment.trained("first"))
    moved = (tmp_path / "here").rename(tmp_path / "there")
    experiment.tokenizer = load_tokenizer(moved)
    (tmp_path / "link.pt").symlink_to(moved / "first" / LAST)
    np.testing.assert_array_equal(experiment.log_probs(tmp_path / "link.pt"), expected)

    alone = (moved / "first" / LAST).rename(tmp_path / LAST)
    with pytest.raises(SpaError, match="its base is not at"):
        load_checkpoint(alone)


def test_a_run_that_is_stopped_after_each_update_ends_with_the_same_weights(experiment_of):
    experiment = experiment_of("gemma")
    members = experiment.members()
    schedule = SCHEDULE | {"epoch_share": 0.5}
    expected = experiment.student("unbroken", schedule=schedule)
    run = experiment.run("stopped", LAPLACE, members[0], members, schedule=schedule)
    Path(run.folder, STOP).touch()
    for _ in curves_of(expected)["updates"][1:]:
        with pytest.raises(Interrupted):
            train(run)
    train(run)
    assert_same_weights(Path(run.folder, LAST), expected)
    assert curves_of(Path(run.folder, LAST))["updates"] == curves_of(expected)["updates"]


def test_a_cycle_carries_on_from_the_last_with_its_optimiser_and_its_place(experiment_of):
    experiment = experiment_of("qwen")
    constant = {**SCHEDULE, "schedule": "triangular"}
    both = experiment.trained("both", schedule=constant)
    first = experiment.trained("cycle1", schedule=constant | {"epochs": 1})
    state = str(first.with_name(STATE))
    second = experiment.trained(
        "cycle2", start=first, continues=state, schedule=constant | {"epochs": 1}
    )
    assert_same_weights(second, both)


@pytest.mark.parametrize("family", ["gemma", "t5"])
def test_recomputing_and_bf16_change_little(experiment_of, family):
    experiment = experiment_of(family)
    adapter = ADAPTER | {"dropout": 0.0}
    expected = experiment.student("without dropout", adapter=adapter)
    recomputed = experiment.student("recomputed", adapter=adapter, recompute=True)
    assert_same_weights(recomputed, expected, 2e-3)

    optimiser = OPTIMISER | {"precision": "bf16"}
    rounded = experiment.student("bf16", adapter=adapter, optimiser=optimiser)
    losses = [curves_of(path)["validation"][-1][1] for path in (rounded, expected)]
    assert 0 < abs(losses[0] / losses[1] - 1) < 0.03


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"optimiser": OPTIMISER | {"precision": "fp16"}}, "cannot be trained in fp16"),
        ({"adapter": ADAPTER | {"modules": ["q_prj"]}}, "no linear layer 'q_prj'.*q_proj"),
        ({"optimiser": OPTIMISER | {"max_tokens": 5}}, "cannot hold the longest sentence"),
        ({"schedule": SCHEDULE | {"lr": 1e30, "warmup_from": 1e30}}, "not finite at update"),
    ],
)
def test_bad_settings_are_refused_with_the_remedy(experiment_of, tmp_path, changes, message):
    with pytest.raises(SpaError, match=message):
        train(experiment_of("qwen").run(tmp_path.name, **changes))


def test_only_the_named_layers_are_adapted(experiment_of):
    path = experiment_of("qwen").trained("few", adapter=ADAPTER | {"modules": ["v_proj"]})
    assert {name.split(".")[-3] for name in load_checkpoint(path).weights} == {"v_proj"}


def start_process(run, ranks):
    run_file = Path(run.folder) / "run.json"
    run_file.write_text(json.dumps(asdict(run)))
    launcher = []
    if ranks > 1:
        launcher = ["-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
        launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [sys.executable, *launcher, "-m", "spa_nmt.training", str(run_file)]
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)})


ABORTS_AT_SHUTDOWN = """
import atexit, os, pathlib, sys

class Aborting:
    def __del__(self, abort=os.abort):
        abort()

sys.aborting = Aborting()
atexit.register(pathlib.Path(__file__).with_suffix(".ended").touch)
"""


@pytest.mark.slow
def test_a_rank_that_has_finished_is_not_failed_by_its_shutdown(experiment_of, tmp_path):
    """The plug-in does every time what a thread of gloo's does now and then."""
    (tmp_path / "aborts.py").write_text(ABORTS_AT_SHUTDOWN)
    run = experiment_of("qwen").run("aborting", plugins=[str(tmp_path / "aborts.py")])
    assert start_process(run, ranks=1).wait() == 0
    assert Path(run.folder, LAST).exists() and (tmp_path / "aborts.ended").exists()


@pytest.mark.slow
def test_a_rank_that_crashes_fails(experiment_of):
    run = experiment_of("qwen").run("crashing", schedule={})
    assert start_process(run, ranks=1).wait() == 1


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_weights(experiment_of):
    experiment = experiment_of("qwen")
    schedule = SCHEDULE | {"epochs": 12}
    run = experiment.run("killed", schedule=schedule, save_seconds=0)
    process = start_process(run, ranks=1)
    while process.poll() is None and not Path(run.folder, STATE).exists():
        time.sleep(0.01)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    train(run)
    assert_same_weights(Path(run.folder, LAST), experiment.trained("long", schedule=schedule))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("family", "fsdp", "recompute"),
    [("gemma", False, False), ("gemma", True, True), ("nllb", True, False)],
)
def test_two_processes_learn_what_one_does(experiment_of, family, fsdp, recompute, capfd):
    experiment = experiment_of(family)
    members = experiment.members()
    adapter = ADAPTER | {"dropout": 0.0}
    expected = experiment.student("without dropout", adapter=adapter)
    changes = {"adapter": adapter, "fsdp": fsdp, "recompute": recompute}
    run = experiment.run(f"two {fsdp}", LAPLACE, members[0], members, **changes)
    assert start_process(run, ranks=2).wait() == 0
    shares = re.findall(r"this rank holds (\d+)% of", capfd.readouterr().err)
    assert len(shares) == (2 if fsdp else 0)
    assert all(50 < int(share) < 95 for share in shares)  # The embeddings stay whole.
    path = Path(run.folder, LAST)
    assert_same_weights(path, expected, 2e-3)
    assert curves_of(path)["ranks"] == 2
    np.testing.assert_allclose(
        curves_of(path)["validation"], curves_of(expected)["validation"], atol=1e-3
    )
