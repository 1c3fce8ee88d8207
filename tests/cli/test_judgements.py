import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import roc_auc_score

import toy
from spa_nmt import SpaError, Translator

pytestmark = pytest.mark.engine


@pytest.fixture
def bundle(bundles, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy.write_judged("train.tsv", 500, 1)
    return shutil.copytree(bundles / "pre", tmp_path / "bundle")


def scored(bundle):
    judged = toy.write_judged("new.tsv", 200, 2)
    return judged, Translator.load(bundle).score(
        [row[0] for row in judged], [row[1] for row in judged]
    )


def test_ratings_give_quality_and_acceptance_beside_the_source_calibration(spa, bundle, plain):
    assert spa("calibrate", "-m", bundle, "-i", plain / "train.en", "--recipe", "encoder")[0] == 0
    labels = ("--labels", "train.tsv", "--columns", "source,mt,rating")
    assert (
        "at most 10% of the accepted"
        in spa("calibrate", "-m", bundle, *labels, "--acceptable", 90)[2]
    )
    judged, rows = scored(bundle)
    ratings, quality = (
        np.array([float(row[2]) for row in judged]),
        np.array([row.quality for row in rows]),
    )
    assert pearsonr(ratings, quality)[0] > 0.8 and abs(quality.mean() - ratings.mean()) < 4
    accepted = ratings[[row.accepted for row in rows]]
    assert len(accepted) > 50 and (accepted < 90).mean() < 0.17 and rows[0].flagged is not None
    assert rows[0].words[0].error_probability is None

    assert spa("calibrate", "-m", bundle, "-i", plain / "valid.en")[0] == 0
    assert [row.quality for row in scored(bundle)[1]] == quality.tolist()
    listed = spa(
        "translate", "-m", bundle, "-i", plain / "test.en", "--format", "jsonl", "--worst", "100%"
    )[1]
    order = [json.loads(line)["quality"] for line in listed.splitlines()]
    assert order == sorted(order) and len(order) == 25

    status, _, messages = spa(
        "evaluate", "-m", bundle, "--labels", "new.tsv", *labels[2:], "-o", "out"
    )
    with open("out/agreement.tsv") as stream:
        table = {
            (row["measure"], row["metric"]): row for row in csv.DictReader(stream, delimiter="\t")
        }
    estimate = table["quality", "pearson"]
    seen = {line.split("\t")[0] for line in Path("train.tsv").read_text().splitlines()}
    is_new = np.array([row[0] not in seen for row in judged])
    assert not is_new.all()
    assert (
        float(estimate["ci_low"])
        < float(estimate["value"])
        == pytest.approx(pearsonr(ratings[is_new], quality[is_new])[0], abs=1e-4)
    )
    assert {
        ("length", "spearman"),
        ("chance", "caught_5"),
        ("error_score", "rejection_ratio"),
    } <= set(table)
    assert (
        not status
        and "so they are left out" in messages
        and (bundle.parent / "out" / "agreement.png").stat().st_size
    )
    assert "on other labels" in spa("evaluate", "-m", bundle, *labels, "-o", "out")[2]


def test_a_head_replaces_no_file_of_another_kind(spa, bundle):
    Path("notes.txt").write_text("Ask Mei\n")
    labels = ("--labels", "train.tsv", "--columns", "source,mt,rating")
    status, _, messages = spa("calibrate", "-m", bundle, *labels, "-o", "notes.txt")
    assert status == 1 and "is no head" in messages
    assert Path("notes.txt").read_text() == "Ask Mei\n"


def test_a_translation_has_the_same_quality_when_searched_for_and_when_scored(spa, bundle):
    spa("calibrate", "-m", bundle, "--labels", "train.tsv", "--columns", "1,2,3")
    translator, sources = Translator.load(bundle), [source for source, _ in toy.pairs(8, 5)]
    rows = translator.translate(sources)
    again = translator.score_stream(sources, [" ".join(row.tokens) for row in rows], tokens=True)
    assert [row.quality for row in again] == pytest.approx([row.quality for row in rows], abs=0.01)


@pytest.mark.parametrize(
    "options", ["source,mt,edit --post-edits", "source,mt,rating --word-tags tags"]
)
def test_words_learn_their_errors(spa, bundle, options):
    assert (
        spa("calibrate", "-m", bundle, "--labels", "train.tsv", "--columns", *options.split())[0]
        == 0
    )
    judged, rows = scored(bundle)
    bad = [tag == "BAD" for row in judged for tag in row[4].split()]
    assert roc_auc_score(bad, [word.error_probability for row in rows for word in row.words]) > 0.9
    assert pearsonr([float(row[2]) for row in judged], [row.quality for row in rows])[0] > 0.7
    toy.write_lines("in", ["the dog sees the cat.", ""])
    assert "chance of error" in spa("translate", "-m", bundle, "-i", "in", "--format", "html")[1]


def test_an_impossible_promise_is_not_made(spa, bundle):
    labels = ("--labels", "train.tsv", "--columns", "source,mt,rating", "--acceptable", 90)
    assert (
        "no threshold can promise"
        in spa("calibrate", "-m", bundle, *labels, "--max-risk", 0.002)[2]
    )
    assert {row.accepted for row in scored(bundle)[1]} == {False}
    (bundle / "quality.safetensors").write_bytes(b"x")
    with pytest.raises(SpaError, match=r"quality\.safetensors is damaged"):
        Translator.load(bundle)
    assert spa("calibrate", "-m", bundle, *labels)[0] == 0


def test_labels_adapt_the_risk_of_their_bundle(spa, bundle):
    def correlation():
        judged, rows = scored(bundle)
        return pearsonr([-float(row[2]) for row in judged], [row.risk for row in rows])[0]

    before = correlation()
    messages = spa("calibrate", "-m", bundle, "--labels", "train.tsv", "--columns", "1,2,3")[2]
    assert "reviewer.safetensors" in messages and correlation() > max(before, 0.7)

    toy.write_lines("in", ["the dog sees the cat."])
    (row,) = Translator.load(bundle).translate(["the dog sees the cat."])
    printed = json.loads(spa("translate", "-m", bundle, "-i", "in", "--format", "jsonl")[1])
    assert printed["risk"] == pytest.approx(row.risk, abs=1e-5)


def test_evaluate_shows_risk_and_outside_scores(spa, bundle):
    rows = toy.write_judged("new.tsv", 60, 2)
    lines = [f"{source}\t{mt}\t{rating}\t{float(rating) / 100}" for source, mt, rating, *_ in rows]
    toy.write_lines("new.tsv", ["source\tmt\trating\tcomet", *lines])
    labels = ("--labels", "new.tsv", "--columns", "source,mt,rating")
    assert spa("evaluate", "-m", bundle, *labels, "--scores", "comet", "-o", "out")[0] == 0
    with open("out/agreement.tsv") as stream:
        table = csv.DictReader(stream, delimiter="\t")
        pearson = {
            row["measure"]: float(row["value"]) for row in table if row["metric"] == "pearson"
        }
    assert pearson["outside:comet"] == pytest.approx(1) and pearson["risk"] > 0.3


def test_post_edits_from_the_review_page_need_no_columns(spa, bundle):
    rows = [(source, mt, edit) for source, mt, _, edit, _ in toy.write_judged("new.tsv", 30, 2)]
    with open("labels.csv", "w", newline="") as stream:
        csv.writer(stream).writerows([("source", "translation", "post_edit"), *rows])
    output = spa("evaluate", "-m", bundle, "--labels", "labels.csv", "--post-edits", "-o", "out")[1]
    assert "Agreement with 30 labels" in output


def test_a_shifts_submission(spa, bundle):
    toy.write_lines("in", ["the dog sees the cat.", "", "the old bird hears the child."])
    lines = [
        json.loads(line)
        for line in spa("translate", "-m", bundle, "-i", "in", "--format", "shifts")[1].splitlines()
    ]
    assert [(line["id"], len(line["hypos"])) for line in lines] == [(0, 4), (1, 4), (2, 4)]
    assert [sum(entry["confidence"] for entry in line["hypos"]) for line in lines] == pytest.approx(
        [1] * 3
    )
    (row,) = Translator.load(bundle).translate(["the dog sees the cat."])
    assert (lines[0]["hypos"][0]["text"], lines[0]["uncertainty"]) == (
        row.translation,
        pytest.approx(row.beam_total_uncertainty, abs=1e-4),
    )
    assert (
        "at most 10"
        in spa(
            "translate", "-m", bundle, "-i", "in", "--format", "shifts", "--beam", 12, "--nbest", 11
        )[2]
    )
