"""Every preset is fetched and prepared, from a stand-in for each of its downloads.

A preset with a downloaded model gets a small random one of the same kind.
"""

from collections import Counter, defaultdict

import pytest
import yaml

import stand_in_corpora as corpora
import toy
from spa_nmt.common.files import read_json
from spa_nmt.corpora.download import Downloader
from spa_nmt.corpora.fetch import localise
from spa_nmt.corpora.mtdata_corpora import entry_of
from spa_nmt.corpora.sources import read_rated, read_set
from spa_nmt.pipeline.config.basics import SET_GROUPS, as_list
from spa_nmt.pipeline.config.inputs import files_of
from stand_in_corpora import BLANK, NOT_UTF8, ROWS, TOO_NARROW, TOO_WIDE, sentence
from workspace import ROOT

pytestmark = [pytest.mark.driver, pytest.mark.slow]

PRESETS = sorted(path.stem for path in (ROOT / "presets").glob("*.yaml") if path.stem != "own")
FAMILY_OF_PRESET = {"t5_news": "t5", "smollm2_multi30k": "qwen", "qwen7b_de_en": "qwen"}
LANGUAGE_OF_FOREIGN_SET = {"dutch": "nl", "french": "fr", "german": "de"}
ROWS_OF_A_PLAIN_FILE = 1010  # as a set may start at line 1,001
FAULTS_OF_LINES = {NOT_UTF8: "invalid_utf8", BLANK: "empty"}
FAULTS_OF_TABLES = {**FAULTS_OF_LINES, TOO_NARROW: "columns", TOO_WIDE: "columns"}
RATINGS_HEADER = "index\toriginal\ttranslation\tscores\tmean\tz_scores\tz_mean\tmodel_scores\n"


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    with corpora.with_empty_cache(tmp_path, monkeypatch) as published:
        yield published


def preset(name):
    config = yaml.safe_load((ROOT / "presets" / f"{name}.yaml").read_text())
    return config | {"name": "toy"}


def sets_of(data):
    named_sets = {
        name: source for group in SET_GROUPS for name, source in data.get(group, {}).items()
    }
    pool = {f"pool {number}": source for number, source in enumerate(data.get("pool", []), 1)}
    return {"valid": data["valid"], **named_sets, **pool}


def publish(stand_ins, sources, damaged):
    """Only an archive that mtdata does not list takes its members' names from the preset."""
    files_by_url = defaultdict(list)
    for source in sources:
        if "mtdata" in source:
            stand_ins.publish_mtdata(source["mtdata"], damaged)
        elif "sacrebleu" in source:
            stand_ins.publish_sacrebleu(source["sacrebleu"])
        for file in files_of(source):
            files_by_url[file["url"]].append(file)
    for url, files in files_by_url.items():
        if "member" in files[0]:
            members = stand_ins.members_at(url, damaged) or {
                file["member"]: corpora.lines_file(
                    corpora.language_in(file["member"]), url, damaged
                )
                for file in files
            }
            content = corpora.packed(url, members)
        else:
            text = corpora.lines_file(corpora.language_in(url), url, damaged, ROWS_OF_A_PLAIN_FILE)
            content = corpora.compressed(url, text)
        checksum = ("sha256", files[0]["sha256"]) if "sha256" in files[0] else None
        stand_ins.publish(url, content, checksum)


def expected_side(source, side, language, faults=()):
    """Returns the sentences that one side of a source should give, in that language."""
    rows = ROWS
    if "mtdata" in source:
        parts = corpora.parts_of(entry_of(source["mtdata"]))
    elif "sacrebleu" in source:
        parts = [source["sacrebleu"]]
    else:
        parts = [source[side]["url"]]
        rows = ROWS if "member" in source[side] else ROWS_OF_A_PLAIN_FILE
    first, last = source.get("lines", [1, rows])
    lines = [line for line in range(first, min(last, rows) + 1) if line not in faults]
    count = min(source.get("spread", len(lines)), len(lines))
    lines = [lines[step * len(lines) // count] for step in range(count)]
    return [sentence(language, part, line) for part in parts for line in lines]


def faults_of(source):
    """Returns why each unusable line of a training source is dropped, and in how many files."""
    if "sacrebleu" in source:  # whose real files are checksummed, and sound
        return {}, 1
    if "mtdata" not in source:
        return FAULTS_OF_LINES, 1
    entry = entry_of(source["mtdata"])
    faults = FAULTS_OF_TABLES if corpora.is_table(entry) else FAULTS_OF_LINES
    return faults, len(corpora.parts_of(entry))


def with_plain_spaces(lines):
    return [" ".join(line.split()) for line in lines]


def collected(space, side):
    text = (space.results / "data" / "train-text" / f"{side}.txt").read_bytes().decode()
    return with_plain_spaces(text.split("\n")[:-1])


@pytest.mark.parametrize("name", PRESETS)
def test_prepare_puts_every_usable_pair_on_its_sides_and_counts_the_rest(name, request, hub_config):
    config = preset(name)
    has_adapter = "adapter" in config.get("pretrained", {})
    workspace = request.getfixturevalue("llm_workspace" if has_adapter else "workspace")
    if name in FAMILY_OF_PRESET:
        config["pretrained"] |= hub_config(FAMILY_OF_PRESET[name])["pretrained"]
    stand_ins = request.getfixturevalue("stand_ins")  # last, as it moves the engines' cache
    config["downloads"] = {"mirror": stand_ins.mirror}
    config["data"]["shards"] = 2
    sources = as_list(config["data"]["train"])
    publish(stand_ins, [config["data"]["valid"]], damaged=False)
    publish(stand_ins, sources, damaged=True)

    space = workspace(config)
    output = space.run("prepare")

    expected = {"source": [], "target": []}
    dropped = Counter()
    for source in sources:
        faults, files = faults_of(source)
        dropped.update(list(faults.values()) * files)
        for side, sentences in expected.items():
            sentences += expected_side(source, side, config[f"{side}_lang"], faults)
    for side, sentences in expected.items():
        assert collected(space, side) == sentences
    result = read_json(space.results / "data" / "train" / "result.json")
    assert (result["sentences"], result["dropped"]) == (len(expected["source"]), dropped)
    assert f"The corpus has {len(expected['source']):,} pairs" in output
    assert all(f"'{fault}': {count}" in output for fault, count in dropped.items())
    assert "Indexing" not in output


@pytest.mark.parametrize("name", PRESETS)
def test_every_evaluation_set_arrives_whole_and_on_its_sides(name, stand_ins):
    config = preset(name)
    languages = (config["source_lang"], config["target_lang"])
    sets = sets_of(config["data"])
    publish(stand_ins, sets.values(), damaged=False)
    for set_name, source in sets.items():
        is_in_archive = any("member" in file for file in files_of(source))
        rows = ROWS if is_in_archive else ROWS_OF_A_PLAIN_FILE
        if source.get("lines", [1])[0] > rows:  # past the stand-in's end
            source["lines"] = [ROWS // 2 + 1, ROWS]
        local = localise(source, languages, Downloader(mirror=stand_ins.mirror))
        sentences, references = read_set(set_name, local, languages)
        language = LANGUAGE_OF_FOREIGN_SET.get(set_name, languages[0])
        assert with_plain_spaces(sentences) == expected_side(source, "source", language), set_name
        if source.get("source_only") or ("source" in source and "target" not in source):
            assert references is None, set_name
        else:
            expected = expected_side(source, "target", languages[1])
            assert with_plain_spaces(references) == expected, set_name


def test_the_rated_set_comes_out_of_its_archive(stand_ins):
    (source,) = preset("t5_news")["data"]["rated"].values()
    url, member = source["labels"]["url"], source["labels"]["member"]
    rated = [(sentence("en", url, n), sentence("de", url, n), n / 8 - 1) for n in range(30)]
    rows = [
        f"{index}\t{original}\t{translation}\t[90, 80]\t85\t[0.6, 0.4]\t{rating}\t-0.2\n"
        for index, (original, translation, rating) in enumerate(rated)
    ]
    stand_ins.publish(url, corpora.packed(url, {member: "".join([RATINGS_HEADER, *rows]).encode()}))
    labels = read_rated(localise(source, ("en", "de"), Downloader(mirror=stand_ins.mirror)))
    assert list(zip(labels.sources, labels.translations, labels.quality, strict=True)) == rated


def test_the_preset_for_ones_own_files_is_prepared_from_them(workspace):
    space = workspace(preset("own"))
    space.run("prepare")
    pairs = list(zip(collected(space, "source"), collected(space, "target"), strict=True))
    assert pairs == toy.pairs(700)[100:]
    assert read_json(space.results / "data" / "train" / "result.json")["sentences"] == 600
