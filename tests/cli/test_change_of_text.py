"""What `spa translate` and `spa score` say of a source that is unlike the calibration's text."""

import json
import shutil
from pathlib import Path

import pytest

import toy
from spa_nmt import SpaError, Translator
from spa_nmt.backends.native.decoder import NativeDecoder
from spa_nmt.cli.outputs import Output
from spa_nmt.translate.change import described
from spa_nmt.uncertainty.change import Stretch, TextChange

pytestmark = pytest.mark.engine

FORMATS = Path(__file__).parents[1] / "formats"
USUAL = [source for source, _ in toy.pairs(100, seed=5)]
STRANGE = [f"uuu oooo zzz {'uo' * count}z" for count in range(1, 13)]
QUICKLY = ("--beam", 1, "--max-len-a", 0, "--max-len-b", 4)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("change") / "t5"
    shutil.copytree(FORMATS / "v2" / "bundle", folder, ignore=shutil.ignore_patterns("quality.*"))
    Translator.load(folder).calibrate([source for source, _ in toy.pairs(200)])
    return folder


@pytest.fixture
def run(spa, bundle, tmp_path):
    def run(command, lines, *options, status=0):
        path = tmp_path / "in.en"
        toy.write_lines(path, lines)
        inputs = {
            "translate": ("-i", path, *QUICKLY),
            "score": ("--source", path, "--translation", path),
        }
        returned, output, messages = spa(command, "-m", bundle, *inputs[command], *options)
        assert returned == status, messages
        return output, messages

    return run


@pytest.mark.parametrize("command", ["translate", "score"])
def test_a_stretch_is_named_by_the_files_lines_across_blank_ones_and_windows(run, command):
    lines = [*USUAL, "", "", *STRANGE[:6], "", "42", *STRANGE[6:]]
    output, messages = run(command, lines, "--buffer", 7, "--worst", 1, "--format", "jsonl")
    assert "unlike the calibration text in lines 103 to 116, but not as a whole" in messages
    assert len(output.splitlines()) == 1


def test_a_summary_says_how_the_source_compares_and_plain_output_only_warns(run, tmp_path):
    saved = ("-o", tmp_path / "out.de")
    assert "shows no change from the calibration text" in run("translate", USUAL[:20], *saved)[1]
    assert "calibration text" not in run("translate", USUAL[:20])[1]
    assert "Warning: The source as a whole is unlike" in run("translate", STRANGE)[1]
    assert "since it has fewer than 5 sentences" in run("translate", STRANGE[:2], *saved)[1]


def test_a_file_of_strings_has_its_segments_named(spa, bundle, tmp_path):
    path = tmp_path / "de.csv"
    toy.write_lines(path, ["source,translation", *(f"{line}," for line in STRANGE)])
    done = tmp_path / "done.csv"
    assert "segments 1 to 12" in spa("translate", "-m", bundle, "-i", path, "-o", done, *QUICKLY)[2]
    assert "segments 1 to 12" in spa("score", "-m", bundle, "-i", done, "-o", tmp_path / "s.csv")[2]


def test_a_flagged_row_names_the_words_of_its_worst_sentence(run):
    lines = [USUAL[0], f"{USUAL[1]} The %s sees <b>oooo</b> 東京 zzz uuu."]
    usual, strange = map(json.loads, run("translate", lines, "--format", "jsonl")[0].splitlines())
    assert (usual["flagged"], usual["unfamiliar_words"]) == (False, [])
    assert strange["flagged"] and "東京" in strange["unfamiliar_words"]
    assert any("“東京”" in reason for reason in strange["review_reasons"])
    words = strange["unfamiliar_words"]
    shown = {
        "words": f"least familiar: {', '.join(words)}\n",
        "tsv": f"\t{' '.join(words)}\n",
        "html": '<div class="note" dir="auto">東京</div>',
    }
    for format_name, text in shown.items():
        assert text in run("translate", lines, "--format", format_name)[0]


def test_a_scored_paragraph_is_measured_by_its_sentences_as_a_translated_one_is(bundle):
    sentences = [line.capitalize() for line in USUAL[:12]]
    lines = [" ".join(sentences[start : start + 4]) for start in range(0, 12, 4)]
    lines += [f"{sentences[0]} Uuu <b>oooo</b> zzz."]
    translator = Translator.load(bundle, beam=1, max_len_a=0, max_len_b=4)
    ours, theirs = translator.translate(lines), translator.score(lines, lines)
    scores = pytest.approx([row.ood_score for row in ours], abs=1e-3)
    assert [row.ood_score for row in theirs] == scores
    assert theirs[-1].unfamiliar_words == ours[-1].unfamiliar_words != []
    assert translator.change_in(theirs).sentences == translator.change_in(ours).sentences == 13


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_stored_calibration_keeps_a_scored_paragraphs_score_and_counts_its_sentences(version):
    line = " ".join(sentence.capitalize() for sentence in USUAL[:6])
    translator = Translator.load(FORMATS / version / "bundle")
    (row,) = translator.score([line], [line])
    (whole,) = translator.scored_records([line], [line])
    assert row.ood_score == pytest.approx(translator.calibration.score(whole))
    assert translator.change_in([row]).sentences == 6


def test_a_resumed_run_says_the_same_without_decoding_again(run, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise SpaError("no")

    lines = [*USUAL[:10], *STRANGE]
    expected = run("translate", lines, "--format", "jsonl")[0]
    saved = tmp_path / "out.jsonl"
    with monkeypatch.context() as patch:
        patch.setattr(Output, "_refuse_new_gaps", refuse)
        run("translate", lines, "-o", saved, status=1)
    monkeypatch.setattr(NativeDecoder, "_search", refuse)
    assert "lines 11 to 22" in run("translate", lines, "-o", saved)[1]
    assert saved.read_text() == expected


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_stored_calibration_compares_texts_and_names_words(version):
    translator = Translator.load(FORMATS / version / "bundle")
    assert translator.change_in(translator.translate_stream(USUAL[:20])).is_unlike is False
    rows = translator.translate(STRANGE)
    assert translator.change_in(rows).is_unlike and rows[0].unfamiliar_words

    translator.calibration = None
    with pytest.raises(SpaError, match="no calibration"):
        translator.change_in(rows)


def test_only_the_longest_stretches_are_listed():
    stretches = tuple(Stretch(100 * size, 101 * size - 1, size) for size in range(5, 17))
    text = described(TextChange(9000, 0.05, 0.4, stretches), "line")
    assert "in lines 700 to 706, lines 800" in text and "1600 to 1615, and 2 more, but" in text
