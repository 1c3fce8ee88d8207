"""The less usual settings, together, through plain `snakemake`."""

import subprocess

import toy
from workspace import BIN, ROOT, Workspace


def test_separate_vocabularies_bf16_averaging_and_several_in_domain_sets(tmp_path):
    config = toy.tiny_config(compare=["standard"], tables=["quality", "detection"], paper="wmt16_en_de")
    config["text"] |= {"joint_bpe": False, "max_types": 40}
    config["model"] |= {"norm": "post"}
    config["training"] |= {"epochs": 2, "average": [1, 2], "precision": "bf16", "fairseq_args": "--adam-eps 1e-6"}
    config["evaluation"] |= {"match_lengths": True}
    config["data"]["test"]["unlabelled"] = {"source": "valid.en", "lines": [1, 30]}
    config["data"]["ood"] = {"shuffled": {"shuffle": "unlabelled"}}
    space = Workspace(tmp_path, config)
    command = [BIN / "snakemake", "--snakefile", ROOT / "Snakefile", "--cores", "2", "--configfile", "config.yaml"]
    done = subprocess.run(command, cwd=tmp_path, env=space.variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert [row["test_set"] for row in space.table("quality")] == ["test"]
    lengths = {
        (r["in_domain"], r["ood"]): r["auroc"] for r in space.table("detection") if r["measure"] == "source_length"
    }
    assert lengths["unlabelled", "shuffled:matched"] == "50" and ("test", "shuffled") in lengths
    assert [trial["values"] for trial in space.read("selection/*/result.json")["tried"]] == [
        {"average": 1},
        {"average": 2},
    ]
    bundle = space.read("bundles/standard/seed1/bundle.json")["sha256"]
    assert (
        bundle["source.dict"] != bundle["target.dict"]
        and space.read("corpus/data-bin-*/result.json")["source_types"] == 40
    )
    assert "Beside the paper" in (space.results / "report.html").read_text()


def test_fp16_skips_the_updates_that_overflow_and_still_learns(tmp_path):
    config = toy.tiny_config()
    config["training"] |= {"epochs": 4, "precision": "fp16", "fairseq_args": "--fp16-init-scale 65536"}
    space = Workspace(tmp_path, config)
    space.run("results/toy/bundles/spa_laplace/seed1/bundle.json")
    for job in ("standard", "laplace"):
        curves = space.read(f"*/{job}-seed1-*/curves.json")
        assert 0 < len(curves["updates"]) < 23 * curves["epochs"]  # an epoch has 23 batches
        assert curves["validation"][-1][1] < 2  # guessing among the toy's types gives over 4
