"""The stages that read and cut up the training text, called without Snakemake."""

import pytest

import toy
from spa_nmt.common.files import write_json
from spa_nmt.pipeline.plan.folders import RESULT
from spa_nmt.pipeline.plan.graph import Job
from spa_nmt.pipeline.stages import corpus, sides
from spa_nmt.pipeline.stages.task import Task

pytestmark = pytest.mark.engine

LANGUAGES = ["en", "de"]


def task_of(root, rule, settings, **context):
    job = Job(rule, rule, rule, {"languages": LANGUAGES, **settings}, {}, context)
    return Task(job, {"text": {"max_dropped": 0.05}}, root, root, threads=1, gpus=0)


def collected(root, rows, **options):
    toy.write_lines(root / "train.tsv", ["\t".join(row) for row in rows])
    source = {"tsv": {"path": str(root / "train.tsv")}, **options}
    return corpus.collect(task_of(root, "collect", {"drop_copies": False}, sources=[source]))


def words_of_shard(root, index):
    """Each shard has 120 pairs."""
    settings = {"corpus": "collect", "shard": [index, 5], "vocabulary": None, "text": {}}
    corpus.tokenise(task_of(root, "tokenise", settings | {"max_words": 50, "max_ratio": 9}))
    return [(root / "tokenise" / f"{side}.txt").read_bytes() for side in ("source", "target")]


def test_a_shard_does_not_read_the_corpus_from_its_start(tmp_path, monkeypatch):
    monkeypatch.setattr(sides, "PAIRS_BETWEEN_BOOKMARKS", 80)
    result = collected(tmp_path, toy.pairs(600))
    later_shards = range(1, 5)

    write_json(tmp_path / "collect" / RESULT, {"pairs": 600, "dropped": {}})  # an earlier release's
    expected = [words_of_shard(tmp_path, index) for index in later_shards]
    assert [source.count(b"\n") for source, _ in expected] == [120] * 4

    write_json(tmp_path / "collect" / RESULT, result)
    sources = tmp_path / "collect" / "source.txt"
    sources.write_bytes(sources.read_bytes().replace(b"\n", b" ", 10))  # which would miscount lines
    assert [words_of_shard(tmp_path, index) for index in later_shards] == expected


def test_a_broken_row_is_dropped_and_counted_when_only_sources_are_read(tmp_path):
    rows = [*toy.pairs(100), ("a tab", "inside", "ein Tabulator"), ("eine Seite",)]
    result = collected(tmp_path, rows, source_only=True)
    assert (result["pairs"], result["dropped"]) == (100, {"columns": 2})
