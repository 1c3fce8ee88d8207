"""Small random models through all of SPA with adapters, in the engine that has no fairseq."""

import json
from statistics import fmean

import pytest
from safetensors.numpy import load_file

import toy
from workspace import bundle_of

pytestmark = [pytest.mark.driver, pytest.mark.slow]

JAPANESE_PAIR = (
    "the small dog sees the old cat and the tired baker greets the red bird.",
    "小さな犬が年老いた猫を見て、疲れたパン屋が赤い鳥に挨拶する。",
)


def json_rows(output):
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def test_a_language_model_through_all_of_spa_with_a_kill(llm_workspace, adapter_config):
    systems = ["standard", "sampled", "deep_ensemble", "spa_laplace_refit"]
    tables = ["quality", "detection", "ranking", "retention"]
    config = adapter_config("qwen", compare=systems, tables=tables)
    config["systems"]["sampled"] = {"start": "adapted", "samples": 3}
    config["pretrained"]["prompt"] = r"English: {source}\nGerman:"
    config["pretrained"]["examples"] = [list(pair) for pair in toy.pairs(1)]
    # A list of values makes a `select` job, which moves an adapter away from where it was trained.
    config["systems"]["spa_laplace"] = {"epochs": 2, "average": [1, 2], "epoch_share": 0.5}
    space = llm_workspace(config)
    for language, text in zip(("en", "de"), JAPANESE_PAIR, strict=True):
        with (space.folder / f"train.{language}").open("a", encoding="utf-8") as file:
            print(text, file=file)
    space.kill_at("models/adapted-seed1-*/state.pt")
    assert "resuming after update" in space.run()

    corpus = space.read("corpus/data-bin-*/result.json")
    assert (corpus["sentences"], corpus["source_unknown"]) == (601, 0)
    assert list(space.results.glob("stores/*/*.h5")) and list(space.results.glob("selection/*"))
    for table in ("detection", "ranking"):
        detectors = {(row["system"], row["measure"]) for row in space.table(table)}
        assert {
            ("standard", "TU"),
            ("standard", "ood_score"),
            ("sampled", "bleu_variance"),
        } <= detectors
        assert {("deep_ensemble", "KU"), ("spa_laplace_refit", "KU")} <= detectors
    assert "peft" in (space.results / "report.html").read_text()

    ensemble = space.results / "bundles" / "deep_ensemble" / "seed1"
    first, second = (load_file(ensemble / f"member{number}.safetensors") for number in (1, 2))
    assert all("lora" in name and (weight != second[name]).any() for name, weight in first.items())
    (imported,) = space.results.glob("pretrained/*/members.base/model.safetensors")
    assert imported.samefile(ensemble / "members.base" / "model.safetensors")

    refit = "results/toy/bundles/spa_laplace_refit/seed1"
    texts = ("--source", "valid.en", "--translation", "valid.de")
    rows = json_rows(space.command("score", "-m", refit, *texts))
    assert all(row["total_uncertainty"] > row["knowledge_uncertainty"] > 0 for row in rows)
    # The end token holds the full stop too, so it is among a row's tokens.
    loss = -sum(row["log_prob"] for row in rows) / sum(len(row["tokens"]) for row in rows)
    assert loss == pytest.approx(space.read("models/refit-*/result.json")["valid_nll"], abs=1e-3)
    assert loss < 3.5  # guessing gives 6
    check = space.read("bundles/spa_laplace_refit/seed1/bundle.json")["about"]["student_check"]
    assert check["ku_ratio"] > 0 and check["scales_at_limit"] is not None

    prompted = ("-m", "results/toy/bundles/standard/seed1", "-i", "test.en", "--format", "jsonl")
    rows = json_rows(space.command("translate", *prompted, "--no-split", "--no-markup"))
    in_table = next(row for row in space.table("detection") if row["measure"] == "error_score")
    mean_score = fmean(row["error_score"] for row in rows)
    assert float(in_table["in_domain_mean"]) == pytest.approx(mean_score, rel=1e-3)


def test_an_encoder_decoder_is_cycled_in_bf16_and_distilled(llm_workspace, adapter_config):
    config = adapter_config("t5", compare=["spa_laplace"], tables=["quality"])
    config["pretrained"]["adapter"]["modules"] = ["q", "v", "wo"]
    config["systems"]["snapshot_ensemble"]["epoch_share"] = 0.3
    config["systems"]["spa_laplace"] = {"epoch_share": 0.2}
    config["training"] |= {"precision": "bf16", "recompute": True, "save_minutes": 15}
    space = llm_workspace(config)
    space.run(bundle_of("spa_laplace"))

    first, second = (
        space.read(f"models/cycle{number}-*/result.json")["valid_nll"] for number in (1, 2)
    )
    assert second < first and not list(space.results.glob("models/adapted-*"))
    bundle = space.results / "bundles" / "spa_laplace" / "seed1"
    names = [name for name in load_file(bundle / "member1.safetensors") if "lora" in name]
    assert {name.split(".lora")[0].rpartition(".")[2] for name in names} == {"q", "v", "wo"}
    assert json.loads((bundle / "calibration.json").read_text())["decoding"]["precision"] == "bf16"
    rows = json_rows(space.command("translate", "-m", bundle, "-i", "test.en", "--format", "jsonl"))
    assert len(rows) == 25 and all(row["knowledge_uncertainty"] > 0 for row in rows)
