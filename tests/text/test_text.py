from collections import Counter

import pytest
import sentencepiece
from hypothesis import given, settings
from hypothesis import strategies as st
from sacremoses import MosesTruecaser

import toy
from spa_nmt.common.errors import SpaError
from spa_nmt.data.cleaning import length_fault, text_fault
from spa_nmt.data.demo import near_duplicate_groups
from spa_nmt.text.dictionary import EOS, UNK, Dictionary
from spa_nmt.text.fairseq import import_tokenizer
from spa_nmt.text.moses import Moses, TextSettings
from spa_nmt.text.subwords import BytePairs, Subwords, learn_codes

pytestmark = pytest.mark.engine

AWKWARD = "a@@ b <unk> </s> &amp; x|y @-@ well-known"
LINES = [*(text for pair in toy.pairs(60) for text in pair), AWKWARD, 'He said: "Go (now)!"']


def vocabulary(folder, **options):
    text = TextSettings(**options)
    words = Counter(word for line in LINES for word in Moses("en", text).words(line))
    (folder / "codes").write_text(learn_codes(words, 40))
    pieces = Counter(BytePairs(folder / "codes").split(list(words)))
    (folder / "dict").write_text(Dictionary.from_counts(pieces).dumps())
    return import_tokenizer(
        folder, ("en", "en"), text, {"dict": [folder / "dict"], "codes": [folder / "codes"]}
    )


@pytest.fixture(scope="module")
def side(tmp_path_factory):
    return vocabulary(tmp_path_factory.mktemp("vocabulary")).source


@pytest.mark.parametrize("escape", [False, True])
def test_text_stays_text(tmp_path, escape):
    side = vocabulary(tmp_path, escape=escape).source
    ids = side.encode(AWKWARD)
    assert ids.index(EOS) == len(ids) - 1 and UNK not in ids
    assert side.decode(ids).replace(" ", "") == AWKWARD.replace(" ", "")
    assert side.decode(side.encode(LINES[-1])) == LINES[-1]


def test_special_symbols_in_pretokenised_text_are_only_unknown():
    assert Dictionary([("a", 1)]).encode(["</s>", "<pad>", "a"]) == [UNK, UNK, 4, EOS]


def test_a_dangling_joiner_is_dropped():
    assert Subwords().join(["Hu@@", "nd", "lau@@"]) == [("Hund", 2), ("lau", 1)]


def test_words_line_up_with_their_tokens(side):
    ids = side.encode(LINES[-1] + " well-known")
    spans = side.word_spans(ids, side.decode(ids))
    assert [word for word, _, _ in spans] == ["He", "said:", '"Go', '(now)!"', "well-known"]
    assert [side.decode(ids[start:stop]).replace(" ", "") for _, start, stop in spans] == [
        word for word, _, _ in spans
    ]


def test_words_line_up_when_normalisation_changed_the_text(side):
    text = "the dog… the cat"
    ids = side.encode(text)
    assert [side.decode(ids[start:stop]) for _, start, stop in side.word_spans(ids, text)][2:] == [
        "the",
        "cat",
    ]


@settings(derandomize=True, deadline=None, database=None)
@given(text=st.text(max_size=60))
def test_any_text_gives_one_sentence_and_spans_inside_it(side, text):
    ids = side.encode(text)
    assert ids.index(EOS) == len(ids) - 1
    assert all(0 <= start < stop <= len(ids) for _, start, stop in side.word_spans(ids, text))


def test_a_very_long_word_comes_back_whole(side):
    assert side.decode(side.encode("ab" * 50_000)) == "ab" * 50_000


def test_invisible_characters_and_ligatures_are_cleaned(side):
    assert side.encode("\u200ethe far\u00admer \ufb01nds\u2060") == side.encode("the farmer finds")
    assert side.encode("\u00ad \u200d\u202c") == [EOS] and "\u200c" in side.words(
        "\u0645\u06cc\u200c\u0631"
    )


@pytest.mark.parametrize(
    ("symbols", "expected"), [("&apos;s &quot; a", True), ("'s \" &amp; a", False), ("a b", None)]
)
def test_a_dictionary_shows_whether_its_text_was_escaped(symbols, expected):
    assert Dictionary([(symbol, 5) for symbol in symbols.split()]).is_escaped() is expected


def test_fastbpe_codes_segment_as_subword_nmts(tmp_path):
    vocabulary(tmp_path)
    merges = (tmp_path / "codes").read_text().splitlines()[1:]
    (tmp_path / "fast").write_bytes("".join(f"{merge} 7\r\n" for merge in merges).encode())
    words = "the well farmers greets".split()
    assert (
        BytePairs(tmp_path / "fast").split(words)
        == BytePairs(tmp_path / "codes").split(words)
        != words
    )
    (tmp_path / "fast").write_text("a b\nc\n")
    with pytest.raises(SpaError, match="line 2: not a BPE merge"):
        BytePairs(tmp_path / "fast")


def test_sentencepiece(tmp_path):
    with (tmp_path / "model").open("wb") as out:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(LINES), model_writer=out, vocab_size=70, minloglevel=2
        )
    pieces = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "model")).encode(
        LINES[0], out_type=str
    )
    (tmp_path / "dict").write_text(Dictionary.from_counts(Counter(pieces)).dumps())
    files = {"dict": [tmp_path / "dict"], "spm": [tmp_path / "model"]}
    side = import_tokenizer(tmp_path, ("en", "de"), TextSettings(tokenizer="none"), files).source
    assert (
        side.pieces(side.encode(LINES[0])) == pieces
        and side.decode(side.encode(LINES[0])) == LINES[0]
    )


def test_sentencepieces_bytes_come_back_as_text_and_chinese_gains_no_space(tmp_path):
    with (tmp_path / "model").open("wb") as out:
        options = {"vocab_size": 326, "byte_fallback": True, "minloglevel": 2}
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(LINES), model_writer=out, **options
        )
    model = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "model"))
    (tmp_path / "dict").write_text(
        Dictionary.from_counts(Counter(map(model.id_to_piece, range(326)))).dumps()
    )
    files = {"dict": [tmp_path / "dict"], "spm": [tmp_path / "model"]}
    side = import_tokenizer(tmp_path, ("zh", "en"), TextSettings(tokenizer="none"), files).source
    text = f"5 € the {'烤箱很热' * 60} dog"
    assert side.decode(ids := side.encode(text)) == text
    assert [
        side.decode(ids[start:stop]) for _, start, stop in side.word_spans(ids, text)
    ] == text.split()


def test_casing(tmp_path):
    MosesTruecaser().train([["I", "saw", "the", "Rhine"]] * 3, save_to=str(tmp_path / "case"))
    moses = Moses("en", TextSettings(case="truecase"), tmp_path / "case")
    assert (
        moses.words("The Rhine.") == ["the", "Rhine", "."]
        and moses.text(["the", "Rhine", "."]) == "The Rhine."
    )
    assert Moses("en", TextSettings(case="lower")).words("The Rhine") == ["the", "rhine"]


def test_each_filter_has_its_name():
    pairs = [("a", "b"), (" ", "b"), ("a\ufffd", "b"), ("a", "a"), ("a" * 20_000, "b")]
    assert [text_fault(*pair, True) for pair in pairs] == [
        None,
        "empty",
        "invalid_utf8",
        "copy",
        "too_long",
    ]
    lengths = [(2, 3), (0, 1), (11, 10), (2, 4)]
    assert [length_fault(*pair, 10, 1.5) for pair in lengths] == [
        None,
        "empty",
        "too_long",
        "length_ratio",
    ]


def test_no_near_duplicates_lie_in_different_groups():
    groups = near_duplicate_groups(
        source.rstrip(".").replace("-", "") for source, _ in toy.pairs(150)
    )
    placed = [
        (number, set(sentence.split())) for number, group in enumerate(groups) for sentence in group
    ]
    assert 1 < len(groups) < len(placed) == 150
    assert all(m == n for m, a in placed for n, b in placed if len(a & b) >= 0.7 * len(a | b))
