"""The replay of a judge's stored scores, on a little."""

import ast
import csv

import pytest

import toy
from benchmarking import write_table
from spa_nmt.review.shares import PROSE_LEVELS

pytestmark = [pytest.mark.deployed, pytest.mark.slow]


def test_stored_scores_decide_the_rows_that_are_asked_and_no_others(benchmark, stand_ins):
    """The labels are unrelated to the texts, so only the judge can know them."""
    rows = [
        ["en", "de", *pair, *(("major", place, -25) if place % 2 else ("sound", place, 0))]
        for place, pair in enumerate(toy.pairs(24))
    ]
    header = "source_lang target_lang source translation label group GEMBA-MQM"
    write_table(stand_ins / "real_errors/mqm23_zhen.tsv", header, rows)
    printed = benchmark("cascade.py", "--rows", 12)
    table = csv.DictReader(printed.splitlines(), delimiter="\t")
    figures = {(row["judge"], row["measure"]): float(row["value"]) for row in table}

    assert figures["none", "asked"] == 0 and figures["none", "AUROC"] < 90
    assert figures["GEMBA-MQM, share 1", "asked"] == 100
    assert figures["GEMBA-MQM, share 1", "caught at 5% of false alarms"] == 100
    assert figures["GEMBA-MQM, share 1", "false alarms of the judge"] == 0
    assert figures["GEMBA-MQM, share 0.3", "asked"] < 100 * 8.5 / 24


def test_the_levels_of_prose_fall_as_the_share_grows(benchmark, stand_ins):
    rows = [["en", "de", *pair, "sound", place] for place, pair in enumerate(toy.pairs(12))]
    header = "source_lang target_lang source translation label group"
    for name in ("bio_mqm", "mqm_ted_zhen", "demetr"):
        write_table(stand_ins / f"real_errors/{name}.tsv", header, rows)
    levels = ast.literal_eval(benchmark("prose_levels.py"))
    assert levels.keys() == PROSE_LEVELS.keys()
    assert 1 > levels[0.05] >= levels[0.5] >= levels[0.9] > 0
