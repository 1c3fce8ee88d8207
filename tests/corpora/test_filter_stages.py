"""The stages of data.filter, called without Snakemake. Those that review use the real encoder."""

import csv
import shutil
from functools import cache
from pathlib import Path

import pytest

import toy
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import write_json
from spa_nmt.pipeline.plan.folders import RESULT
from spa_nmt.pipeline.plan.graph import Job
from spa_nmt.pipeline.stages import corpus, cutting, reviewing, sides
from spa_nmt.pipeline.stages.risk_file import RISKS, RiskLine, RiskWriter, read_risks
from spa_nmt.pipeline.stages.task import Task
from spa_nmt.review.encoder.sentences import encoder_folder
from spa_nmt.review.sieve import Sieve
from spa_nmt.tables.filtering import FilterSummary

pytestmark = pytest.mark.engine

RELEASED_RISKS = Path(__file__).parents[1] / "formats" / "risks_v1" / RISKS
UNRELATED = "Die Rechnung wird erst am Montag bezahlt."
WRONG = [
    ('the dog\tsees "the" cat.', f'={UNRELATED}\t"ja"'),
    ("the old\u2028farmer\x85greets\x0cthe child.", UNRELATED),
    ("the baker hears the bird.", "小さな犬が年老いた猫を見ています。"),
    ("the baker finds the horse.", "الكلب الصغير يرى القطة العجوز في الحديقة."),
    ("the woman sees the horse.", "छोटा कुत्ता बूढ़ी बिल्ली को देखता है।"),
    ("the child follows the tired horse.", "the child follows the tired horse."),
]
UNJUDGED = ("...", "Wie bitte")
one_sieve = cache(Sieve)


def run(root, stage, name, settings, **context):
    job = Job(name, name, name, {"languages": ["en", "de"], **settings}, {}, context)
    task = Task(job, {"text": {"max_dropped": 0.2}}, root, root, threads=1, gpus=0)
    task.folder.mkdir(exist_ok=True)
    result = stage(task)
    write_json(task.folder / RESULT, result)
    return result


def collect(root, pairs, untranslated=()):
    """A lone surrogate in a pair becomes a byte that is not UTF-8."""
    files = {}
    for side, lines in zip(("source", "target"), zip(*pairs, strict=True), strict=True):
        text = "".join(f"{line}\n" for line in lines)
        (root / side).write_bytes(text.encode(errors="surrogateescape"))
        files[side] = {"path": str(root / side)}
    toy.write_lines(root / "alone", untranslated)
    sources = [files, {"source": {"path": str(root / "alone")}}]
    run(root, corpus.collect, "collect", {"drop_copies": False}, sources=sources)


def review(root, name, shard):
    settings = {"corpus": "collect", "first_pass": None, "shard": shard}
    run(root, reviewing.review_pairs, name, settings, head=None, encoder=str(encoder_folder()))
    return name


def cut(root, shards, **limit):
    """Returns the job's result, the kept pairs and the rows of dropped.tsv."""
    result = run(root, cutting.cut_corpus, "cut", {"corpus": "collect", "shards": shards, **limit})
    with (root / "cut" / "dropped.tsv").open(encoding="utf-8", newline="") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    return result, [tuple(pair) for pair in sides.read_pairs(root / "cut")], rows


def with_risks(root, pairs, lines):
    collect(root, pairs)
    (root / "risks").mkdir()
    RiskWriter(root / "risks").append(lines)
    write_json(root / "risks" / RESULT, {"threshold": 0.4})
    return ["risks"]


@pytest.fixture(autouse=True)
def loaded_once(monkeypatch):
    monkeypatch.setattr(reviewing, "Sieve", one_sieve)


@pytest.mark.slow
def test_no_row_shifts_in_a_corpus_of_awkward_pairs(tmp_path, monkeypatch):
    monkeypatch.setattr(sides, "PAIRS_BETWEEN_BOOKMARKS", 7)
    sound = toy.pairs(30)
    sound += [sound[0], ("the dog sees the cat.", "die Hund sieht die Katze.")]
    unusable = [("", "leer"), ("bad \udcff byte", "schlecht"), ("long " * 3000, "lang"), ("", "")]
    pairs = [*sound, *WRONG, UNJUDGED, *unusable]
    pairs.sort(key=lambda pair: pair[0][::-1])
    untranslated = [("the cat finds the dog.", ""), ("!!!", "")]
    collect(tmp_path, pairs, [source for source, _ in untranslated])
    shards = [review(tmp_path, f"risks{index}", [index, 3]) for index in range(3)]

    result, kept, rows = cut(tmp_path, shards, keep=32 / 39)
    assert kept == [pair for pair in pairs if pair in sound] + untranslated
    assert result["dropped"] == {
        **{"empty": 2, "invalid_utf8": 1, "too_long": 1},
        **{"risk": len(WRONG), "unjudged": 1},
    }
    by_source = {row["source"]: row for row in rows}
    assert len(rows) == len((tmp_path / "cut" / "dropped.tsv").read_text().splitlines()) - 1 == 7
    assert by_source['the dog sees "the" cat.']["translation"] == f"""'={UNRELATED} "ja\""""
    assert by_source["the old farmer greets the child."]["translation"] == UNRELATED
    for source, translation in WRONG[2:5]:
        assert by_source[source]["translation"] == translation
        assert "wrong_script" in by_source[source]["findings"].split()
    assert (by_source["..."]["risk"], by_source["..."]["basis"]) == ("", "unjudged")
    later = sides.read_pairs(tmp_path / "cut", range(16, 30), result["bookmarks"])
    assert result["bookmarks"] and list(map(tuple, later)) == kept[16:30]


@pytest.mark.slow
def test_a_killed_job_goes_on_after_its_last_whole_window(tmp_path, monkeypatch):
    monkeypatch.setattr(reviewing, "WINDOW", 4)
    collect(tmp_path, [*toy.pairs(20), *WRONG])
    review(tmp_path, "unbroken", [1, 2])
    judge = Sieve.judge
    read = []

    def judge_until_killed(sieve, pairs, fitted):
        read.append(len(pairs))
        if len(read) == 3:
            raise KeyboardInterrupt
        return judge(sieve, pairs, fitted)

    monkeypatch.setattr(Sieve, "judge", judge_until_killed)
    with pytest.raises(KeyboardInterrupt):
        review(tmp_path, "broken", [1, 2])
    with (tmp_path / "broken" / RISKS).open("ab") as risks:
        risks.write(b"reviewer\t1\t1\t\nrevi\0\0\0")
    review(tmp_path, "broken", [1, 2])
    assert read == [4, 4, 4, 4, 1]
    assert list(read_risks(tmp_path / "broken")) == list(read_risks(tmp_path / "unbroken"))


def test_risks_that_have_lost_their_end_are_made_again(tmp_path):
    RiskWriter(tmp_path).append([RiskLine("reviewer", 5, 5, "")] * 3)
    (tmp_path / RISKS).write_text("reviewer\t5")
    assert RiskWriter(tmp_path).pairs == 0 and not list(read_risks(tmp_path))


def test_the_first_releases_risks_are_cut_and_the_unjudged_never_pass(tmp_path):
    pairs = toy.pairs(6)
    shards = with_risks(tmp_path, pairs, [])
    shutil.copy(RELEASED_RISKS, tmp_path / "risks")
    result, kept, rows = cut(tmp_path, shards, max_risk=0.29)
    assert kept == [pairs[0], pairs[3], pairs[5]]
    assert [list(row.values()) for row in rows] == [
        [*pairs[1], "1", "untranslated number_missing", "reviewer"],
        [*pairs[2], "", "", "unjudged"],
        [*pairs[4], "0.7311", "meaning_differs", "first_pass"],
    ]
    summary = FilterSummary(**result["summary"])
    assert summary.sentence() == "The filter keeps 2 of 5 pairs (40.0%)."
    assert summary.dropped_by_risk[-1] == summary.kept_by_risk[14] == 1
    risks = [[example.risk for example in some] for some in summary.examples().values()]
    assert risks == [[0.29, 0.0512], [0.7311, 1], [1, 0.7311]]
    for limit in ({"keep": 1.0}, {"max_risk": 1.0}):
        assert cut(tmp_path, shards, **limit)[1] == [*pairs[:2], *pairs[3:]]


def test_a_limit_that_leaves_nothing_is_refused(tmp_path):
    shards = with_risks(tmp_path, toy.pairs(3), [RiskLine("reviewer", 5, 5, "")] * 3)
    with pytest.raises(SpaError, match="drops all 3 pairs"):
        cut(tmp_path, shards, max_risk=0.0)


def test_risks_for_another_number_of_pairs_leave_no_corpus(tmp_path):
    shards = with_risks(tmp_path, toy.pairs(3), [RiskLine("reviewer", 5, 5, "")] * 2)
    with pytest.raises(ValueError, match="shorter"):
        cut(tmp_path, shards, keep=1.0)
    assert not list((tmp_path / "cut").iterdir())


def test_a_limit_that_costs_one_length_most_of_its_pairs_is_warned_of(tmp_path):
    lines = [RiskLine("reviewer", 6000, 2, "")] * 10 + [RiskLine("reviewer", 100, 9, "")] * 90
    shards = with_risks(tmp_path, toy.pairs(100), lines)
    (warning,) = FilterSummary(**cut(tmp_path, shards, max_risk=0.5)[0]["summary"]).warnings()
    assert "only 0 of the 10 pairs whose source has 2 word(s)" in warning
    assert not FilterSummary(**cut(tmp_path, shards, keep=0.9)[0]["summary"]).warnings()


def test_the_sample_is_drawn_from_all_of_the_corpus_that_has_a_target(monkeypatch):
    monkeypatch.setattr(reviewing, "SAMPLE_PAIRS", 400)
    pairs = ([str(number), "x" if number % 2 else ""] for number in range(20_000))
    numbers = [int(source) for source, _ in reviewing._sample(pairs)]
    assert numbers == sorted(set(numbers)) and len(numbers) == 400
    assert all(number % 2 for number in numbers)
    assert 160 < sum(number >= 10_000 for number in numbers) < 240
