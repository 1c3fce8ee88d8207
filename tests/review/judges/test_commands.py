"""A judge in each command, behind a small random encoder. It finds every "Katze" wrong."""

import csv
import json
import shutil
from pathlib import Path

import pytest

import toy
from random_encoder import write_encoder, write_head
from server.serving import PAIR, TINY_BUNDLE, answer, file_fields, post, spa_serve
from spa_nmt.review.head import Head
from stand_in_judge import cases_sent, fault, ruling
from stand_in_server import Answer, chat, error

pytestmark = pytest.mark.deployed

PAIRS = toy.pairs(60)
IS_WRONG = ["Katze" in translation for _, translation in PAIRS]
LANGUAGES = ("--source-lang", "en", "--target-lang", "de")
TEXTS = ("--source", "s", "--translation", "t")
LABELS = ("--labels", "labels.tsv", "--columns", "1,2,3", "--acceptable", 50)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    return "--encoder", write_encoder(folder), "--head", write_head(folder / "head")


@pytest.fixture
def judge(server):
    return "--judge", server.url, "--judge-model", "m"


@pytest.fixture
def run(spa, encoder):
    """Returns a command's output and messages."""
    toy.write_lines("s", [source for source, _ in PAIRS])
    toy.write_lines("t", [translation for _, translation in PAIRS])
    rows = [f"{source}\t{target}\t{100 * ('Katze' not in target)}" for source, target in PAIRS]
    toy.write_lines("labels.tsv", ["source\tmt\trating", *rows])

    def command(name, *options):
        status, output, messages = spa(name, *encoder, *options)
        assert status == 0, messages
        return output, messages

    return command


def has_major(row):
    return "judge_major" in [finding["code"] for finding in row["findings"]]


def rows_in(output):
    return [json.loads(line) for line in output.splitlines()]


def test_the_cache_keeps_reviews_with_and_without_a_judge_apart(run, judge, server):
    review = ("review", *TEXTS, *LANGUAGES, "--format", "jsonl")
    judged = run(*review, *judge, "--judge-share", 1)[0]
    assert list(map(has_major, rows_in(judged))) == IS_WRONG
    assert run(*review)[0] == run(*review, "--no-cache")[0] != judged
    server.requests.clear()
    assert run(*review, *judge, "--judge-share", 1)[0] == judged and not cases_sent(server)
    narrow = (*review, *judge, "--judge-share", 0.3)
    assert run(*narrow)[0] == run(*narrow, "--no-cache")[0]
    assert 0 < len(cases_sent(server)) <= 0.3 * len(PAIRS)


def test_score_and_translate_give_its_findings(run, judge, server):
    options = ("-m", TINY_BUNDLE, *judge, "--judge-share", 1, "--format", "jsonl")
    rows = rows_in(run("score", *TEXTS, *options, "--buffer", 25)[0])
    assert list(map(has_major, rows)) == IS_WRONG

    server.answer = lambda request: Answer(200, chat(ruling(fault(""))))
    toy.write_lines("two", [source for source, _ in PAIRS[:2]])
    _, messages = run("translate", "-i", "two", *options, "-o", "out.jsonl")
    assert all(map(has_major, rows_in(Path("out.jsonl").read_text())))
    assert "The judge ruled on 2 of 2." in messages


@pytest.mark.parametrize("model", [LANGUAGES, ("-m", TINY_BUNDLE)], ids=["alone", "bundle"])
def test_the_agreement_table_has_the_risk_with_and_without_it(run, judge, model):
    run("evaluate", *LABELS, *model, *judge, "--judge-share", 1, "-o", "out")
    table = csv.DictReader(Path("out/agreement.tsv").read_text().splitlines(), delimiter="\t")
    pearson = {row["measure"]: float(row["value"]) for row in table if row["metric"] == "pearson"}
    assert pearson["risk"] > 0.6 > pearson["risk_without_judge"]


def test_calibrate_keeps_a_join_under_the_models_name_and_no_address(run, judge, server):
    run("calibrate", *LABELS, *LANGUAGES, *judge, "-o", "ours")
    assert len(cases_sent(server)) == len(PAIRS)
    assert Head.load(Path("ours")).joins["meaning"].keys() == {"m"}
    assert b"127.0.0.1" not in Path("ours").read_bytes()

    server.requests.clear()
    review = ("review", *TEXTS, *LANGUAGES, "--format", "jsonl", "--head", "ours")
    run(*review)
    assert not server.requests
    rows = rows_in(run(*review, *judge, "--judge-share", 1)[0])
    assert list(map(has_major, rows)) == IS_WRONG


def test_calibrate_with_a_bundle_asks_once_and_adapts_the_join_that_score_uses(run, judge, server):
    bundle = shutil.copytree(TINY_BUNDLE, "bundle")
    run("calibrate", "-m", bundle, *LABELS, *judge, "-o", "ours")
    assert len(cases_sent(server)) == len(PAIRS)
    assert Head.load(Path("ours")).joins.keys() == {"both"}


def test_the_server_asks_it_for_a_request_and_for_a_files_strings(encoder, judge, server):
    request = {**PAIR, "q": "Save", "translation": "Sparen"}
    table = file_fields("de.csv", "context,en,de\ntoolbar,Save,Sparen\n")
    options = (*encoder, *judge, "--judge-share", 1)
    with spa_serve(*options, SPA_ENDPOINT_RETRIES="0") as (_, address):
        assert has_major(answer(f"{address}/score", request)["rows"][0])
        answer(f"{address}/files/review", PAIR | table | {"task": "score"})
        assert cases_sent(server)[-1]["notes"] == ["toolbar"]
        server.answer = lambda request: error(503, "Gone.")
        assert post(f"{address}/score", request)[0] == 502
