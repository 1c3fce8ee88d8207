"""The config and the plan of an experiment with adapters. No job runs, so no model is needed."""

import json

import pytest

import toy
from spa_nmt.cli.main import main
from spa_nmt.common.errors import SpaError
from spa_nmt.pipeline.config.basics import merged
from spa_nmt.pipeline.plan.rules import TRAINING_RULES
from spa_nmt.pipeline.plan.targets import make_preflight_plan
from spa_nmt.pipeline.run.engine import FAIRSEQ, LLM, engine_of
from spa_nmt.pipeline.run.estimate import Estimator
from workspace import ROOT, markdown_rows

pytestmark = pytest.mark.driver

SMALL_LLAMA = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "vocab_size": 500,
}
T5 = "google-t5/t5-small"
EXAMPLES = [["Hello there.", "こんにちは。"], ['Say "yes", please.', "قل نعم"]]


@pytest.fixture
def plan_with(plan, tmp_path):
    """Plans the toy corpus on a language model, with changes to the config and to the model's."""

    def make(changes=(), **model_changes):
        (tmp_path / "model").mkdir(exist_ok=True)
        (tmp_path / "model" / "config.json").write_text(json.dumps(SMALL_LLAMA | model_changes))
        (tmp_path / "model" / "model.safetensors").write_text("planning only hashes it")
        config = toy.minimal_config() | {"pretrained": {"huggingface": "model"}}
        return plan(merged(config, dict(changes)))

    return make


def job_at(planned, link):
    return planned.graph.job_of(planned.graph.links[f"systems/{link}"])


def folders(planned, *rules):
    jobs = [job for job in planned.jobs_for("all") if job.has_folder]
    return {job.name for job in jobs if job.rule in rules or not rules}


def test_changing_to_the_leverage_recipe_decodes_again_and_trains_nothing(plan_with):
    choice = {"systems": {"spa_laplace": {"epochs": 2, "average": [1, 2]}}}
    usual = plan_with(choice)
    by_encoder = plan_with(choice | {"evaluation": {"ood_recipe": "encoder"}})
    assert job_at(usual, "standard/seed1/encoder").settings["recipe"] == "leverage"
    assert "recipe" not in job_at(by_encoder, "standard/seed1/encoder").settings
    assert folders(usual, "select") and folders(usual, "decode") != folders(by_encoder, "decode")
    training = ("select", "store", *TRAINING_RULES)
    assert folders(usual, *training) == folders(by_encoder, *training)


def test_a_language_model_is_adapted_before_it_is_cycled(plan_with):
    planned = plan_with()
    imported = job_at(planned, "standard/seed1/import")
    adapters = [job_at(planned, f"adapted/seed{seed}/train") for seed in range(1, 6)]
    assert engine_of(planned.config) == LLM
    assert planned.config["compare"][:3] == ["standard", "adapted", "deep_ensemble"]
    assert {job.settings["start"] for job in adapters} == {f"{imported.name}/model.pt"}
    ensemble = job_at(planned, "deep_ensemble/seed1/bundle").settings["checkpoints"]
    assert [planned.graph.job_of(ref).settings["seed"] for ref in ensemble] == [1, 2, 3, 4, 5]
    first_cycle = job_at(planned, "snapshot_ensemble/seed1/cycle1")
    assert first_cycle.settings["start"] == f"{adapters[0].name}/last.pt"
    for job in planned.jobs_for("all"):
        if job.rule in TRAINING_RULES:
            assert job.settings["adapter"]["rank"] == 16
            assert job.settings["optimiser"]["label_smoothing"] == 0
        if job.rule == "decode":
            assert job.settings["decoding"]["beam"] == 1
    sweep = [job for job in planned.jobs_for("ensemble_size") if job.rule == "train_standard"]
    assert len(sweep) == 10


def test_an_encoder_decoder_is_cycled_as_it_is_and_shares_no_model_with_full_training(plan):
    config = toy.minimal_config() | {"pretrained": {"huggingface": T5}}
    full = plan(config)
    planned = plan(merged(config, {"pretrained": {"adapter": {"rank": 4}}}))
    assert (engine_of(full.config), engine_of(planned.config)) == (FAIRSEQ, LLM)
    first_cycle = job_at(planned, "snapshot_ensemble/seed1/cycle1").settings
    assert first_cycle["start"].startswith(job_at(planned, "standard/seed1/import").name)
    assert (first_cycle["adapter"]["rank"], first_cycle["adapter"]["alpha"]) == (4, 8)
    rules = ("import_model", "store", "decode", *TRAINING_RULES)
    assert not folders(planned, *rules) & folders(full, *rules)


def test_an_experiment_without_adapters_has_none_of_their_settings(plan):
    """Any of them would change its jobs' keys, and so train it all again."""
    planned = plan(toy.minimal_config() | {"pretrained": {"huggingface": T5}})
    new_keys = {"adapter", "as_base", "precision", "prompt", "words_in_any_script"}
    assert not any(new_keys & set(job.settings) for job in planned.graph.jobs.values())
    assert "adapted" not in planned.config["systems"]
    assert not {"fsdp", "recompute"} & set(planned.config["training"])


def test_only_what_changes_a_result_reruns_a_job(plan_with):
    usual = plan_with()
    assert folders(plan_with({"training": {"fsdp": True, "recompute": True}})) == folders(usual)
    assert folders(plan_with({"pretrained": {"adapter": {"alpha": 32}}})) == folders(usual)

    other_rank = plan_with({"pretrained": {"adapter": {"rank": 8}}})
    assert not folders(other_rank, *TRAINING_RULES) & folders(usual)
    assert folders(other_rank, "merge", "import_model") < folders(usual)
    other_prompt = plan_with({"pretrained": {"prompt": "{source} ="}})
    assert not folders(other_prompt, "merge", "import_model", "decode") & folders(usual)
    in_bf16 = plan_with({"training": {"precision": "bf16"}})
    assert not folders(in_bf16, "store", "decode", "fit_encoder") & folders(usual)


@pytest.mark.parametrize(
    "content",
    [
        'Hello there.\tこんにちは。\nSay "yes", please.\tقل نعم\n',
        '\ufeffde;en\r\nこんにちは。;Hello there.\r\n\r\nقل نعم;"Say ""yes"", please."\r\n',
    ],
)
def test_examples_from_a_file_are_the_same_as_listed_ones(plan_with, tmp_path, content):
    (tmp_path / "shots.csv").write_bytes(content.encode())
    listed = plan_with({"pretrained": {"examples": EXAMPLES, "prompt": "A: {source}\nB:"}})
    read = plan_with({"pretrained": {"examples": "shots.csv", "prompt": r"A: {source}\nB: "}})
    assert read.config["pretrained"]["prompt"]["examples"] == EXAMPLES
    assert folders(read) == folders(listed)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"compare": ["mc_dropout"]}, "mc_dropout needs dropout"),
        ({"compare": ["s2d"]}, "s2d trains from scratch"),
        ({"pretrained": {"prompt": "German:"}}, r"pretrained.prompt: .* exactly once"),
        ({"pretrained": {"prefix": "translate: "}}, "is a language model. Give it a `prompt`"),
        ({"pretrained": {"examples": "test.en"}}, r"test\.en"),
        ({"pretrained": {"examples": [["one side"]]}}, r"pretrained\.examples\.0"),
        ({"pretrained": {"adapter": {"rank": 0}}}, r"pretrained\.adapter\.rank"),
        ({"pretrained": {"adapter": {"ranks": 8}}}, "unknown key 'pretrained.adapter.ranks'"),
        ({"pretrained": {"huggingface": T5, "prompt": "{source}:"}}, "is an encoder-decoder"),
        ({"pretrained": {"huggingface": T5}, "training": {"fsdp": True}}, "only to adapters"),
        ({"training": {"precision": "fp16"}}, "cannot be trained in fp16"),
        ({"systems": {"sampled": {"temperature": 50}}, "compare": ["sampled"]}, "sampled.temper"),
        ({"training": {"fairseq_args": ["--fp16"]}}, "fairseq does not train"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(plan_with, changes, message):
    with pytest.raises(SpaError, match=message):
        plan_with(changes)


def test_a_large_model_gets_lower_rates_and_16_bits(plan_with):
    small = plan_with().config["training"]
    large = plan_with(hidden_size=4096, num_hidden_layers=32).config["training"]
    assert (small["precision"], large["precision"]) == ("fp32", "bf16")
    assert large["lr"] < small["lr"]


def test_without_training_text_the_prompted_model_is_studied(plan_with):
    planned = plan_with({"data": {"train": None}})
    assert "adapted" not in planned.config["compare"]
    assert folders(planned, "decode") and not folders(planned, *TRAINING_RULES)


def test_samples_are_drawn_from_a_model_that_is_trained_once(plan_with):
    variant = {"like": "sampled", "start": "adapted", "samples": 4, "temperature": 1}
    planned = plan_with({"systems": {"warm": variant}, "compare": ["adapted", "warm"]})
    plain, warm = (job_at(planned, f"{name}/seed1/bundle").settings for name in ("adapted", "warm"))
    assert warm["decoding"] == plain["decoding"] | {"samples": 4, "temperature": 1.0}
    assert warm["checkpoints"] == plain["checkpoints"] and len(folders(planned, "fit_encoder")) == 1


def test_a_preflight_keeps_the_adapters_and_every_kind_of_job(plan_with):
    real = plan_with({"pretrained": {"adapter": {"rank": 8}}, "training": {"epochs": 9}})
    small = make_preflight_plan(real)
    assert {job.rule for job in small.jobs_for("all")} == {job.rule for job in real.jobs_for("all")}
    adapted = job_at(small, "adapted/seed1/train").settings
    assert (adapted["adapter"]["rank"], adapted["schedule"]["epochs"]) == (8, 2)
    assert len(folders(small, "train_standard")) == 2


def test_recomputing_trades_memory_for_time(plan_with):
    def memory_and_seconds(recompute):
        planned = plan_with({"training": {"recompute": recompute}}, num_hidden_layers=24)
        estimator = Estimator(planned)
        seconds = estimator.cost(job_at(planned, "adapted/seed1/train")).seconds
        return estimator.adapters.training_memory().activations, seconds

    kept_memory, kept_seconds = memory_and_seconds(False)
    memory, seconds = memory_and_seconds(True)
    assert memory < kept_memory / 2 and seconds >= 1.5 * kept_seconds


def test_the_7b_preset_is_sized_without_its_model_but_never_run(plan, tmp_path, capsys):
    preset = (ROOT / "presets" / "qwen7b_de_en.yaml").read_text()
    (tmp_path / "config.yaml").write_text(preset.replace("Qwen/Qwen2.5", "no/such/model"))
    assert main(["plan", "--profile", str(ROOT / "slurm")]) == 0
    output = capsys.readouterr().out
    disk = {rule: cells[-2] for rule, *cells in markdown_rows(output)}
    # The model has 7.62 billion weights of two bytes, and LoRA of rank 16 has 40.4 million of four.
    assert disk["import_model"] == "15.2 GB" and "an adapter of 161 MB" in output
    for command in ("fetch", "clean", "status"):
        assert main([command]) == 1
        assert "could not be fetched" in capsys.readouterr().err


def test_the_smollm2_preset_ranks_every_set(plan):
    planned = plan((ROOT / "presets" / "smollm2_multi30k.yaml").read_text())
    ranked = planned.graph.jobs["tables/ranking.tsv"].settings["references"]
    assert list(ranked) == ["test_2016_flickr", "mscoco", "tatoeba", "news", "french"]
    assert planned.config["pretrained"]["prompt"]["template"] == "German: {source}\nEnglish:"
    assert planned.config["pretrained"]["huggingface"]["parameters"] == pytest.approx(135e6, 0.01)
