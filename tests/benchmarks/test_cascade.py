"""The replay of a judge's stored scores, on a little."""

import csv

import pytest

import toy
from benchmarking import write_table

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


def test_the_heads_snapshots_are_set_against_its_risk(benchmark, stand_ins):
    pairs = toy.pairs(40)
    rows = [["en", "de", *pair, "sound", place] for place, pair in enumerate(pairs)]
    rows += [["en", "de", pair[0], "Nein", "major", place] for place, pair in enumerate(pairs)]
    header = "source_lang target_lang source translation label group"
    for name in ("bio_mqm", "mqm_ted_zhen", "demetr", "mqm23_zhen"):
        write_table(stand_ins / f"real_errors/{name}.tsv", header, rows)
    table = csv.DictReader(benchmark("head_snapshots.py").splitlines(), delimiter="\t")
    reached = {
        (row["measure"], row["chosen_by"]): float(row["value"])
        for row in table
        if row["set"] == "mqm23_zhen"
    }
    assert reached["reached by asking 30%", "risk"] == 60  # each chosen row is a wrong one
    assert 40 <= reached["reached by asking 30%", "with disagreement"] <= 60
