"""Choosing from a pool and training on, for real, on the toy corpus."""

import csv
import zipfile

import pytest

import toy
from pools import with_pool, write_pool
from spa_nmt.corpora.near_duplicates import near_duplicate_groups
from spa_nmt.records import load_records
from spa_nmt.tables.acquisition import WAYS
from workspace import Workspace

pytestmark = [pytest.mark.driver, pytest.mark.slow]

WORDS = 120
LONGEST_SENTENCE = 11
CONFIG = toy.tiny_config(compare=["standard"], tables=["acquisition"])
OPTIONS = {"words": WORDS, "student": "spa_head", "epochs": 12, "lr": 0.015, "replay": 1}


@pytest.fixture(scope="module")
def space(tmp_path_factory, warm_python):
    config = with_pool(CONFIG, **OPTIONS)
    space = Workspace(tmp_path_factory.mktemp("pool"), config, python=warm_python)
    write_pool(space.folder)
    space.run("acquisition", "archive")
    return space


def lines_of(path):
    return path.read_text().splitlines()


def rows_of(path):
    return list(csv.DictReader(lines_of(path), delimiter="\t"))


def test_each_way_buys_the_same_words_and_nothing_that_was_trained_or_is_tested_on(space):
    held_out = space.read("data/pool-test/set.json")["sources"]
    seen = [line for name in ("train", "test") for line in lines_of(space.folder / f"{name}.en")]
    assert len(held_out) == 18 and not set(held_out) & set(lines_of(space.folder / "train.en"))
    assert space.read("data/pool/result.json")["dropped"]["in_training"] == 10
    for way in WAYS:
        chosen = lines_of(space.results / "chosen" / way / "seed1.txt")
        assert WORDS - LONGEST_SENTENCE < len(" ".join(chosen).split()) <= WORDS
        assert not set(chosen) & {*seen, *held_out}
        assert len(near_duplicate_groups(chosen)) == len(chosen)


def test_the_chosen_are_traced_to_their_lines_and_come_most_doubtful_first(space):
    parts = [lines_of(space.folder / f"{name}.en") for name in ("near", "far")]
    for way in set(WAYS) - {"random"}:
        rows = rows_of(space.results / "chosen" / way / "seed1.tsv")
        assert all(parts[int(r["part"]) - 1][int(r["line"]) - 1] == r["source"] for r in rows)
        scores = [float(row["score"]) for row in rows]
        assert scores == sorted(scores, reverse=True)
    index = rows_of(space.results / "chosen" / "index.tsv")
    far_words = {row["way"]: int(row["words"]) for row in index if row["part"] == "2"}
    assert far_words["random"] < 0.7 * WORDS < far_words["ood_score"]


def headlines_written(space, way):
    """Counts the held-out sentences whose translation starts as those of the other domain do."""
    links = space.results / "systems" / "acquisition" / "seed1" / way
    records = load_records(links / "decode-pool" / "records.npz")
    return sum(record.best.text[:1].isdigit() for record in records)


def test_what_is_bought_is_learnt_and_every_way_has_the_same_old_pairs(space):
    rows = {(row["domain"], row["way"]): row for row in space.table("acquisition")}
    ways = ["start", "nothing", *WAYS]
    assert list(rows) == [(domain, way) for domain in ("pool", "first") for way in ways]
    bleus = {way: float(rows["pool", way]["bleu"]) for way in ways}
    assert headlines_written(space, "ood_score") > headlines_written(space, "nothing") == 0
    row = rows["pool", "ensemble_KU"]
    for column, rival in (("vs_random", "random"), ("vs_tu", "TU")):
        assert float(row[column]) == pytest.approx(bleus["ensemble_KU"] - bleus[rival], abs=1e-3)
    assert rows["first", "nothing"]["words"] == "0"

    mixes = [space.read(f"pool/data-bin-{way}-*/result.json") for way in ways[1:]]
    only_old, *old = [mix["sentences"] - mix["bought"] for mix in mixes]
    assert len(set(old)) == 1 and only_old == pytest.approx(2 * old[0], rel=0.15)
    assert [mix["bought"] for mix in mixes] == [int(rows["pool", w]["sentences"]) for w in ways[1:]]


def test_the_rules_declare_their_files_and_the_report_has_the_table(space):
    assert {"choose_sentences", "mix_bought", "train_further"} <= space.rules_true_to_their_leaves()
    page = (space.results / "report.html").read_text()
    assert "What to translate next" in page and "ensemble_KU" in page


def test_the_archive_gives_the_table_again_without_the_pools_text(space, tmp_path):
    archive = space.results / "archive.zip"
    assert "byte for byte" in space.command("tables", archive, "-o", tmp_path / "again")
    sentence = lines_of(space.results / "chosen" / "TU" / "seed1.txt")[0].encode()
    with zipfile.ZipFile(archive) as packed:
        assert not [name for name in packed.namelist() if sentence in packed.read(name)]


def test_without_references_the_sentences_are_written_and_nothing_is_trained(space, tmp_path):
    twin = space.copied_to(tmp_path)
    translators_work = twin.results / "chosen" / "TU" / "seed1.de"
    translators_work.write_text("Maus schläft hier.\n")
    twin.configure(with_pool(CONFIG, references=False, words=30, by=["TU"]))
    assert not [rule for rule in twin.unfinished("acquisition") if rule.startswith("train")]
    assert "under chosen/" in twin.run("acquisition")
    (row,) = twin.table("acquisition")
    words = (twin.results / "chosen" / "TU" / "seed1.txt").read_text().split()
    assert (row["way"], int(row["words"]), row["bleu"]) == ("TU", len(words), "")
    assert len(words) <= 30 and translators_work.exists()
