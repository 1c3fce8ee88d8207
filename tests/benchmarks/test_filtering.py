"""The benchmarks of the corpus's filter, on a little."""

import pytest

pytestmark = [pytest.mark.deployed, pytest.mark.slow]


def first_row(printed):
    header, _, cells, *_ = (line.strip("|").split("|") for line in printed.splitlines())
    return {name.strip(): cell.strip() for name, cell in zip(header, cells, strict=True)}


def test_the_study_counts_what_is_dropped(benchmark, tmp_path):
    dropped = first_row(benchmark("filter_study.py", tmp_path, "--no-training"))
    assert float(dropped["copied"]) == 100 and float(dropped["cut short"]) > 50
    assert float(dropped["sound"]) < 20


def test_the_filter_is_timed_on_spoilt_pairs(benchmark):
    row = first_row(benchmark("filter_speed.py"))
    assert float(row["pairs/s"]) > 0 and float(row["copied"]) == 100


def test_another_limit_takes_none_of_the_encoders_memory(benchmark):
    row = first_row(benchmark("filter_scale.py"))
    assert row["Pairs"] == "30" and 0 < float(row["Its peak MB"]) < float(row["Peak MB"])
