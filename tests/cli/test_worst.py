"""`--worst` with a number of words, and `--by` a measure."""

import json
import math
import re

import pytest

import toy
from spa_nmt.translate.ranking import Ranking, worst_first
from spa_nmt.translate.rows import Row, Word

pytestmark = pytest.mark.engine

PAIRS = [*toy.pairs(8, seed=3), ("", "")]
ENSEMBLE = "pre+post+learned"


@pytest.fixture
def run(spa, bundles, tmp_path):
    toy.write_lines(tmp_path / "in.en", [source for source, _ in PAIRS])
    toy.write_lines(tmp_path / "in.de", [target for _, target in PAIRS])
    inputs = {
        "translate": ("-i", tmp_path / "in.en"),
        "score": ("--source", tmp_path / "in.en", "--translation", tmp_path / "in.de"),
    }

    def run(command, *options, model=ENSEMBLE):
        return spa(command, "-m", bundles / model, *inputs[command], *options)

    return run


def rows_of(result):
    status, output, messages = result
    assert status == 0, messages
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.parametrize("command", ["translate", "score"])
def test_a_measure_ranks_the_rows_in_its_own_direction(run, command):
    *rows, _blank = rows_of(run(command, "--format", "jsonl"))
    for name, field, sign in (("ku", "knowledge_uncertainty", -1), ("log_prob", "log_prob", 1)):
        worst = rows_of(run(command, "--format", "jsonl", "--worst", 3, "--by", name))
        expected = sorted(rows, key=lambda row: sign * row[field])[:3]
        assert [row["line"] for row in worst] == [row["line"] for row in expected]


def test_a_measure_that_is_no_field_joins_the_rows_and_a_blank_line_comes_last(run):
    *rows, blank = rows_of(run("translate", "--format", "jsonl", "--worst", "100%", "--by", "DU"))
    values = [row["measures"]["DU"] for row in rows]
    assert values == sorted(values, reverse=True) and blank["source"] == ""
    for row in rows:
        total = row["measures"]["DU"] + row["beam_knowledge_uncertainty"]
        assert total == pytest.approx(row["beam_total_uncertainty"], abs=1e-4)


def test_a_page_keeps_the_measures_order_and_names_it(run):
    options = ("--worst", "1,000 Words", "--by", "source_length")
    lines = [row["line"] for row in rows_of(run("translate", *options, "--format", "jsonl"))]
    page = run("translate", *options, "--format", "html")[1]
    places = [page.index(PAIRS[line - 1][0]) for line in lines]
    assert len(lines) == 8 and places == sorted(places) and "by source_length" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--worst", 1, "--by", "KU"), "have no KU. Use an ensemble"),
        (("--worst", 1, "--by", "ood_score"), "Run `spa calibrate`"),
        (("--worst", 1, "--by", "ood-score"), "no measure 'ood-score'.*ood_score"),
        (("--by", "TU"), "--by needs --worst"),
    ],
)
def test_a_measure_that_cannot_rank_is_refused_and_nothing_is_written(
    run, tmp_path, options, message
):
    status, _, messages = run("translate", *options, "-o", tmp_path / "out.tsv", model="pre")
    assert status == 1 and re.search(message, messages) and not (tmp_path / "out.tsv").exists()
    status, printed, _ = run("translate", *options, "--format", "tsv", model="pre")
    assert (status, printed) == (1, "")


def test_a_budget_counts_the_words_of_any_script_and_no_tags():
    sources = [
        "word " * 20,  # it could never fit
        "私は毎朝コーヒーを飲みます。",
        "मैं चाय पीता हूँ",
        '<a href="x y z">أنا أشرب</a>',
        "one",
    ]
    rows = [Row.of(text, line=line, error_score=-line) for line, text in enumerate(sources, 1)]

    def lines(words):
        return [row.line for row in worst_first(rows, f"{words}words")]

    assert (lines(4), lines(9), lines(10), lines(11)) == ([2], [2, 3], [2, 3, 4], [2, 3, 4, 5])


def test_a_row_that_a_server_did_not_score_is_not_passed_over():
    scored = Row.of("a", "b", line=1, log_prob=-9.0, total_uncertainty=5.0)
    unscored = Row.of("c", "d", line=2, words=[Word("d", None, None, None)])
    assert Ranking.by("TU").doubt(unscored) == math.inf
    assert [row.line for row in worst_first([scored, unscored], "2", Ranking.by("TU"))] == [2, 1]
