"""data.filter on a real SLURM, whose nodes have no network, and then through to the report."""

import csv
import zipfile

import pytest

import toy
from cluster import wait_for

pytestmark = [pytest.mark.driver, pytest.mark.slow]

PAIRS = 1600
SAVED_PAIRS = 512  # of each of the two shards, when it first saves
UNRELATED = "Die <b>Rechnung</b> wird erst am Montag bezahlt."


def spoilt_workspace(workspace):
    """Every tenth pair is misaligned. Only those after a shard's first save take much time."""
    config = toy.tiny_config(compare=["standard"], tables=[], engine={"device": "cpu"})
    config["training"]["epochs"] = 1
    config["data"] |= {"filter": {"keep": 0.9}, "shards": 2, "ood": {}}
    space = workspace(config)
    different = toy.pairs(PAIRS // 2 - SAVED_PAIRS, seed=1)
    sound = 2 * (SAVED_PAIRS * different[:1] + different)
    sources = [source for source, _ in sound]
    targets = [target if number % 10 else UNRELATED for number, (_, target) in enumerate(sound)]
    toy.write_lines(space.folder / "train.en", sources)
    toy.write_lines(space.folder / "train.de", targets)
    return space


def dropped_translations(space):
    with (space.results / "filter" / "dropped.tsv").open() as table:
        return [row["translation"] for row in csv.DictReader(table, delimiter="\t")]


def test_shards_are_reviewed_on_the_nodes_and_a_cancelled_one_goes_on(workspace, cluster):
    space = spoilt_workspace(workspace)
    space.use_slurm_profile(retries=0, jobs=1)
    variables = space.variables
    space.variables = cluster.variables
    on_a_gpu = ["review_pairs:gpu=1", "review_pairs:slurm_partition=gpu"]
    driver = space.start("run", "filter", "--profile", "slurm", "--set-resources", *on_a_gpu)
    saves = "corpus/risks-*/progress.json"
    wait_for(lambda: any(space.results.glob(saves)) or driver.poll() is not None, 400, 0.005)
    cluster.call("scancel", "--partition=gpu")
    output, _ = driver.communicate()
    assert driver.returncode == 0, output[-5000:]
    assert "It made progress" in output
    logs = "".join(path.read_text() for path in space.results.glob("logs/corpus/risks-*.log"))
    assert f"going on after {SAVED_PAIRS} pairs" in logs
    assert "was given a GPU, but engine.device is cpu" in logs
    assert dropped_translations(space) == [UNRELATED] * (PAIRS // 10)
    assert not any(space.results.glob(saves))
    assert {"review_pairs", "cut_corpus"} <= space.rules_true_to_their_leaves()

    space.variables = variables
    risks = {path: path.stat().st_mtime_ns for path in space.results.glob("corpus/risks-*/*.tsv")}
    space.config["data"]["filter"] = {"keep": 0.95}
    space.configure(space.config)
    space.run("archive")
    assert len(risks) == 2 and all(path.stat().st_mtime_ns == risks[path] for path in risks)
    assert dropped_translations(space) == [UNRELATED] * (PAIRS // 20)
    assert space.read("corpus/data-bin-*/result.json")["sentences"] == 1520

    report = (space.results / "report.html").read_text()
    assert "The filter keeps 1,520 of 1,600 pairs" in report and "Figure: filter" in report
    assert "Kept, with the highest risks" in report and "&lt;b&gt;Rechnung" in report
    with zipfile.ZipFile(space.results / "archive.zip") as archive:
        assert "Figure: filter" in archive.read("report.html").decode()
        assert not [name for name in archive.namelist() if b"Montag" in archive.read(name)]
