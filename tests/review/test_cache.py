"""The cache of reviews: it changes no result, holds no text, stays small, and survives anything."""

import ast
import json
import logging
import os
import random
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace
from importlib.metadata import packages_distributions
from multiprocessing import get_context

import pytest

import toy
from random_encoder import write_encoder, write_head
from spa_nmt import Reviewer
from spa_nmt.cli import serving
from spa_nmt.common.locations import PACKAGE
from spa_nmt.common.progress import log
from spa_nmt.review import cache
from spa_nmt.review.cache import PairCache, cache_file
from spa_nmt.review.meaning.passages import PassageComparer
from spa_nmt.review.signals import ModelSignals
from spa_nmt.segments.segment import Segment

pytestmark = pytest.mark.deployed

PAIRS = [
    *toy.pairs(12),
    tuple(map(" ".join, zip(*toy.pairs(20, seed=1), strict=True))),
    ("Delete %s secret pages", "17 geheime Seiten löschen"),
    ("Open the file", "ファイルを開く"),
    ("Open the file", "फ़ाइल खोलें"),
    ("Half an emoji \ud83d", "افتح الملف"),
    ("Berlin", "Berlin"),
    ("42", "zweiundvierzig"),
    ("the dog", ""),
]
SEGMENTS = [tuple(map(Segment, pair)) for pair in PAIRS]
VALUES = {f"key {number}": [number, "value"] for number in range(300)}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    return {"encoder": write_encoder(folder), "head": write_head(folder / "head")}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Results are kept in an empty folder. Compiled code stays where it is."""
    monkeypatch.setattr(cache, "cache_root", lambda: tmp_path / "cache")
    return tmp_path / "cache"


@pytest.fixture
def compared(monkeypatch):
    """The pairs that have reached the encoder."""
    seen = []
    compare = PassageComparer.compare

    def noting(self, pairs, languages):
        seen.extend(pairs)
        return compare(self, pairs, languages)

    monkeypatch.setattr(PassageComparer, "compare", noting)
    return seen


@pytest.fixture
def messages(monkeypatch, caplog):
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    monkeypatch.setattr(log, "propagate", False)
    caplog.set_level(logging.INFO, log.name)
    return caplog


def judge(files, pairs=SEGMENTS, languages=("en", "de"), signals=None, **settings):
    return Reviewer(**files | {"cache": True} | settings).judge(pairs, languages, signals)


def test_a_second_run_examines_only_what_changed_and_gives_the_same_verdicts(files, compared):
    changed = [*SEGMENTS[1:], (Segment("the cat"), Segment("die Katze")), SEGMENTS[1]]
    expected = judge(files, changed, cache=False)
    codes = {finding.code for verdict in expected for finding in verdict.findings}
    assert len(codes) > 3 and any(verdict.unjudged for verdict in expected)
    judge(files)
    compared.clear()
    verdicts = judge(files, changed)
    assert compared == [("the cat", "die Katze")]
    assert verdicts == expected
    penalties = [[f.penalty for v in side for f in v.findings] for side in (verdicts, expected)]
    assert penalties[0] == penalties[1] and any(penalties[0])


def test_whatever_changes_a_result_is_in_the_key(files, compared, tmp_path, monkeypatch):
    pair = SEGMENTS[0]
    (tmp_path / "other").mkdir()
    changes = [
        {},
        {"languages": ("en", "nl")},
        {"precision": "fp32"},
        {"false_alarm_rate": 0.2},
        {"head": write_head(tmp_path / "head", depth=1)},
        {"encoder": write_encoder(tmp_path / "other")},
        {"pairs": [(replace(pair[0], max_width=3), pair[1])]},
        {"signals": [ModelSignals(-0.5, 5, [-0.1] * 4, 0.2, None, 0.1)]},
    ]
    for count, change in enumerate(changes, 1):
        for _ in range(2):
            judge(files, **{"pairs": [pair]} | change)
            assert len(compared) == count, change
    compared.clear()
    monkeypatch.setenv("SPA_KERNELS", "0")
    judge(files, [pair])
    os.utime(files["encoder"] / "model.safetensors")
    judge(files, [pair])
    assert len(compared) == 2


def test_a_change_in_the_code_or_in_a_library_empties_it(tmp_path, monkeypatch):
    (tmp_path / "review").mkdir()
    monkeypatch.setattr(cache, "PACKAGE", tmp_path)
    monkeypatch.setattr(cache, "_program_hash", cache._program_hash.__wrapped__)  # as in new runs
    PairCache("").put(VALUES)
    assert PairCache("").get(list(VALUES)) == VALUES
    with monkeypatch.context() as changed:
        changed.setattr(cache, "LIBRARIES", ["pytest"])
        assert not PairCache("").get(list(VALUES))
    (tmp_path / "review" / "check.py").write_text("LIMIT = 2\n")
    assert not PairCache("").get(list(VALUES))


def test_the_caches_of_one_process_read_the_program_once(monkeypatch):
    PairCache("our own results").put(VALUES)
    monkeypatch.setattr(cache, "distributions", None)
    assert not PairCache("a judge's").get(list(VALUES))


def test_every_library_of_the_checks_and_the_encoder_is_in_the_key():
    paths = [path for name in ("review", "segments") for path in (PACKAGE / name).rglob("*.py")]
    imported = set()
    for node in (node for path in paths for node in ast.walk(ast.parse(path.read_text()))):
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            imported.add(getattr(node, "module", node.names[0].name).partition(".")[0])
    without_a_say = {"spa_nmt", "huggingface_hub", "safetensors", "tomli", "yaml"}
    known = packages_distributions()
    modules = imported - sys.stdlib_module_names - without_a_say
    assert {known[name][0].lower().replace("_", "-") for name in modules} <= {*cache.LIBRARIES}


def test_a_new_glossary_or_ignored_code_counts_at_once_and_costs_nothing(files, compared, tmp_path):
    (tmp_path / "terms.csv").write_text("en,de\npages,Blätter\n")
    settings = {"glossary": tmp_path / "terms.csv", "ignore": ["wrong_script"]}
    expected = judge(files, cache=False, **settings)
    assert judge(files) != expected
    compared.clear()
    assert judge(files, **settings) == expected
    assert not compared


def test_a_language_that_the_encoder_lacks_is_warned_of_in_every_run(files, messages):
    for _ in range(2):
        judge(files, languages=("en", "qu"))
    assert messages.text.count("does not know Quechua") == 2


def test_the_file_is_private_and_holds_no_text(files):
    assert "%s" in json.dumps([verdict.to_dict()["findings"] for verdict in judge(files)])
    assert cache_file().stat().st_mode & 0o777 == 0o600
    content = cache_file().read_bytes()
    assert not any(word in content for word in (b"secret", b"Seiten", b"placeholder", b"message"))
    with closing(sqlite3.connect(cache_file())) as database:
        starts = [sealed[:2] for (sealed,) in database.execute("SELECT sealed FROM entries")]
    assert len(set(starts)) > len(PAIRS) / 2  # Merely compressed, they would all begin alike.


def test_only_the_review_command_keeps_one(spa, files, folder, tmp_path, compared, monkeypatch):
    toy.write_lines(tmp_path / "in.tsv", ["en\tde", *map("\t".join, toy.pairs(3))])
    options = ("--encoder", files["encoder"], "--head", files["head"])
    Reviewer(**files).judge(SEGMENTS, ("en", "de"))
    assert spa("review", tmp_path / "in.tsv", *options, "--no-cache")[0] == 0
    assert spa("review", tmp_path / "in.tsv", "--no-meaning")[0] == 0
    make_app = serving.make_app

    def review_once(service, origins):
        compared.clear()
        service.reviewer.judge(SEGMENTS, ("en", "de"))
        return make_app(service, origins)

    monkeypatch.setattr(serving, "make_app", review_once)
    monkeypatch.setattr(serving.Server, "run", lambda _, sockets: sockets[0].close())
    monkeypatch.setattr(serving.signal, "signal", lambda *_: None)
    assert spa("serve", "--port", 0, *options)[0] == 0 and compared
    assert not folder.exists()

    compared.clear()
    first, second = (spa("review", tmp_path / "in.tsv", *options) for _ in range(2))
    assert first == second and len(compared) == 3
    spa("review", tmp_path / "in.tsv", *options, "--no-cache")
    assert len(compared) == 6


def test_it_stays_small_and_keeps_what_is_used(monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 100_000)
    kept = PairCache("")
    kept.put({"used": 1, "unused": 2})
    for day in range(60):
        monkeypatch.setattr(cache, "_today", lambda day=day: 10**6 + day)
        assert kept.get(["used"]) == {"used": 1}
        latest = {f"{day} {number}": random.Random(number).random() for number in range(100)}
        kept.put(latest)
    assert cache_file().stat().st_size < 130_000
    assert kept.get(["unused", *latest]) == latest


@pytest.mark.parametrize("seed", range(30))
def test_a_damaged_file_gives_no_wrong_value_and_mends(seed):
    PairCache("").put(VALUES)
    rng = random.Random(seed)
    content = bytearray(cache_file().read_bytes())
    if seed % 3 == 0:
        content = content[: rng.randrange(1, len(content))]
    else:
        for _ in range(rng.choice([1, 10, 1000])):
            content[rng.randrange(300 if seed % 3 == 1 else len(content))] = rng.randrange(256)
    if seed % 2:
        content[-4096:-3900] = rng.randbytes(196)
    cache_file().write_bytes(content)
    for _ in range(3):
        run = PairCache("")
        found = run.get(list(VALUES))
        assert found.items() <= VALUES.items()
        run.put({key: VALUES[key] for key in VALUES.keys() - found.keys()})
    assert PairCache("").get(list(VALUES)) == VALUES


def test_a_folder_that_cannot_be_written_costs_one_message(files, folder, messages):
    folder.write_text("A file in the folder's place stops even root.")
    reviewer = Reviewer(**files, cache=True)
    for _ in range(2):
        assert reviewer.judge(SEGMENTS, ("en", "de")) == judge(files, cache=False)
    assert messages.text.count("Results are not kept") == 1


def test_someone_elses_file_is_neither_believed_nor_touched(monkeypatch):
    PairCache("").put(VALUES)
    theirs = cache_file()
    monkeypatch.setattr(os, "getuid", lambda: theirs.stat().st_uid + 1)
    assert cache_file() != theirs
    cache_file().write_bytes(theirs.read_bytes())
    kept = PairCache("")
    assert not kept.get(list(VALUES))
    kept.put({"new": 1})
    assert cache_file().read_bytes() == theirs.read_bytes()


def test_a_file_that_stays_locked_is_still_read_and_not_deleted(monkeypatch):
    monkeypatch.setattr(cache, "PATIENCE_SECONDS", 0.01)
    kept = PairCache("")
    kept.put(VALUES)
    with closing(sqlite3.connect(cache_file(), isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        kept.put({"new": 1})
        assert kept.get(["new", *VALUES]) == VALUES


def fill(number):
    kept = PairCache("")
    for window in range(20):
        values = {f"{number} {window} {place}": place for place in range(50)}
        kept.put(values)
        assert kept.get(list(values)) == values


@pytest.mark.filterwarnings("ignore:.*fork")
def test_runs_at_the_same_time_lose_nothing(monkeypatch):
    monkeypatch.setattr(cache, "PATIENCE_SECONDS", 60)
    runs = [get_context("fork").Process(target=fill, args=[number]) for number in range(4)]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert [run.exitcode for run in runs] == [0] * 4
    assert len(PairCache("").get([f"{number} 0 0" for number in range(4)])) == 4
