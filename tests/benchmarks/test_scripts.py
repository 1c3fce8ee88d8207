"""Each benchmark that runs in .venv-translate, on a little and on small random models."""

import re

import pytest

import toy
from benchmarking import write_table
from spa_nmt.corpora.download import Downloader
from spa_nmt.training.reviewer.sources import wheels

pytestmark = [pytest.mark.deployed, pytest.mark.slow]


@pytest.fixture(scope="module")
def bundle(tmp_path_factory, export_huggingface):
    import random_models

    folder = tmp_path_factory.mktemp("t5")
    random_models.build(folder / "model", "t5")
    limits = ["--beam", 1, "--max-len-a", 0, "--max-len-b", 8]
    assert export_huggingface(folder / "model", folder / "bundle", *limits) == 0
    return folder / "bundle"


def test_the_checks_find_gross_errors(benchmark):
    printed = benchmark("checks.py")
    found = dict(re.findall(r"^([\w ]+), all: 30 cases, .* ([\d.]+)% in all", printed, re.M))
    assert float(found["refusal"]) > 90 and float(found["sound"]) < 10


def test_false_alarms_are_counted_in_both_directions(benchmark):
    printed = benchmark("false_alarms.py")
    counts = dict(re.findall(r"^All ([\w ]+) \{'pairs': (\d+)", printed, re.M))
    assert counts == {"prose": "40", "catalogues": "10", "close pairs": "10"}


def test_the_list_of_english_words_is_counted_from_a_wheel(benchmark):
    (wheel,) = (wheel for wheel in wheels("fit") if "language_pack_ru" in wheel.wheel)
    printed = benchmark("english_words.py", Downloader().wheel(wheel.wheel, wheel.sha256))
    languages, *words = printed.splitlines()
    assert "ru" in languages.split() and "open" in words


def test_markup_is_lost_only_when_the_model_reads_it(benchmark, bundle):
    lost = dict(re.findall(r"^([\w ]+): chrF .* (\d+) lost", benchmark("markup.py", bundle), re.M))
    assert lost["raw"] == "3" and lost["ours"] == "0"


def test_repair_is_measured_on_both_sets(benchmark, bundle):
    printed = benchmark("repair.py", bundle)
    assert re.findall(r"^(\w+): change in chrF", printed, re.M) == ["catalogues", "news"]


def test_every_part_of_the_judgements_gives_its_figure(benchmark, bundle):
    printed = benchmark("judgements.py", bundle)
    for start in ("dev quality pearson", "MCC", "mqm quality, from other talks pearson"):
        assert re.search(rf"^{start} -?\d\.\d+", printed, re.M), printed


def test_distances_notice_another_language(benchmark, bundle, stand_ins):
    abstracts = [["en", "de", *pair, "sound", pair[0]] for pair in toy.pairs(40)]
    header = "source_lang target_lang source translation label group"
    write_table(stand_ins / "real_errors/bio_mqm.tsv", header, abstracts)
    printed = benchmark("distances.py", bundle, "--recipes", "leverage")
    _validation, test = re.findall(r"^\|.*\| mean leverage alone .*", printed, re.M)[1::2]
    assert float(test.split("|")[6].split()[0]) > 90


def test_changes_notice_another_language(benchmark, bundle):
    printed = benchmark("changes.py", bundle)
    assert re.search(r"^\| ntrex/ntrex.nl +\| +100.0% of 2 ", printed, re.M), printed


def test_the_server_gives_many_clients_the_lone_ones_replies(benchmark, bundle):
    printed = benchmark("serving.py", bundle, "--max-characters", 400)
    assert "8 of 8 replies equal" in printed and printed.count("Beside 400 characters") == 3


def test_a_language_model_writes_what_generate_does(benchmark, tmp_path):
    import random_language_models

    random_language_models.build(tmp_path / "model", "qwen")
    printed = benchmark("language_models.py", "--model", tmp_path / "model", "--threads", 1)
    assert "2 of 2 lines the same" in printed and "ours over generate's best" in printed


def test_an_endpoint_is_timed_beside_bare_requests(benchmark):
    from stand_in_server import standing_in

    with standing_in() as server:
        printed = benchmark("endpoint.py", "--endpoint", server.url)
    assert "2 of 2 translations are the same" in printed and "Ours over bare" in printed


def test_the_gpus_benchmark_passes_its_own_checks_on_a_cpu(benchmark):
    printed = benchmark("run", "--only", "gpu", "--device", "cpu")
    assert "gpu: a student's update, bf16" in printed and "\tyes" in printed
