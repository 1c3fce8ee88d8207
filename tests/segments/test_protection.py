"""What is protected is hidden from a model, and comes back byte for byte."""

import re
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spa_nmt import SpaError
from spa_nmt.review.checks import run_checks
from spa_nmt.segments.masking import MOST_MARKS, Masked
from spa_nmt.segments.segment import Segment
from spa_nmt.translate.composing import shown_sentences, translated
from spa_nmt.translate.rows import Row, Word

pytestmark = pytest.mark.engine

LANGUAGES = ("en", "de")
PLACEHOLDERS = [
    *"%s %d %r %i %5.2f %-10s %+d %lld %zu %1$s %2$*3$d %.*f %(name)s %(n)05d %@ %1$@".split(),
    *"%1 %L2 %Y %{a} %<a>s %NAME% %email% %order_id% %#@tickets@ %2$#@seats@".split(),
    *"{} {0} {count} {x!r:>{w}} {{user}} ${a.b} $name #{x} :name :max_size $t(menu.open)".split(),
    *"[X6X] [hero_name] [user:mail]".split(),
    "{{ a | b }}",
    "{n, number, integer}",
    "{% if x %}",
    '$t(cats, {"count": 2})',
]
OTHER_VALUES = [
    *"`code` <x/> 🎉 👩‍👩‍👧 🇩🇪 \ue001 \U000f0000".split(),
    "https://example.org/a_(b)?x=1&y=%20",
    "a.b+c@example.co.uk",
    "<https://example.org/>",
    "<a@example.org>",
    r"C:\temp\new",
    '[gallery ids="4,5"]',
    '<img src="a>b.png" alt="A. B">',
    '<span translate="no">Acme Cloud</span>',
    "<em class='big notranslate'>Acme <em>Big</em> Cloud</em>",
]
FREE_FOR_TRANSLATORS = ["%%", "&copy;", "<file>", "<<the name>>", "<code>rm -r</code>"]
PAIRS = [
    ("<b>", "</b>"),
    ("<color=#00ff00>", "</color>"),
    ('[quote by="Ann"]', "[/quote]"),
    ("[b]", "[/b]"),
    ("[", "](help/start_(new))"),
]


def through(text, model=lambda text: text):
    """Translates with a function in the place of a model."""

    def row_of(source):
        output = model(source)
        words = [Word(word, -1.0, 1.0, None) for word in output.split()]
        return Row.of(
            source, output, tokens=output.split(), log_prob=-1.0, error_score=1.0, words=words
        )

    segment = text if isinstance(text, Segment) else Segment(text)
    (row,) = translated([segment], lambda texts: list(map(row_of, texts)), LANGUAGES)
    return row


def shown(text, **fields):
    return shown_sentences(Segment(text, **fields), LANGUAGES, True, True)


def codes(row):
    return [finding.code for finding in row.findings]


def in_german(text):
    return text.replace("Open", "Öffne").replace("and close it", "und schließe es")


@pytest.mark.parametrize("value", PLACEHOLDERS + OTHER_VALUES + FREE_FOR_TRANSLATORS)
def test_a_value_is_hidden_from_the_model_and_comes_back_exactly(value):
    text = f"Open {value} and close it."
    (sentence,) = shown(text)
    assert re.fullmatch(r"Open \w+ and close it\.", sentence)
    row = through(text, in_german)
    assert (row.translation, row.findings) == (in_german(text), [])
    lost = through(text, lambda _: "Öffne und schließe es.")
    assert lost.translation.count(value) == 1
    assert codes(lost) == ["position_guessed"]


@pytest.mark.parametrize("value", PLACEHOLDERS + OTHER_VALUES)
def test_a_given_translation_that_loses_a_value_has_a_finding(value):
    source = Segment(f"Open {value} now")
    assert run_checks(source, Segment("Jetzt öffnen"), LANGUAGES)
    assert not run_checks(source, Segment(f"今すぐ{value}を開く"), ("en", "ja"))


@pytest.mark.parametrize(("opening", "closing"), PAIRS)
def test_the_words_in_a_pair_are_translated_and_the_pair_is_not(opening, closing):
    text = f"Take the {opening}red box{closing} home."
    assert shown(text) == ["Take the red box home.", "red box"]
    row = through(text, lambda words: words.replace("red box", "rote Kiste"))
    assert row.translation == f"Take the {opening}rote Kiste{closing} home."


@pytest.mark.parametrize(
    "text",
    [
        "It is 50% off, or 20 % of it.",
        "Die 5%-Hürde und die 20%ige Lösung.",
        "AT&T and R&D & Co pay $5.",
        "Change the Look&Feel now.",
        "Use drag&drop here.",
        "Read the Q&as.",
        "Repeat steps 1&2.",
        "設定&ヘルプ",
        "If a < b and c > d.",
        "Use my_file now.",
        "He said [sic] that a ratio of 3:2 is fine:really.",
    ],
)
def test_prose_is_not_taken_for_markup(text):
    assert shown(text) == [text]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Print it\tCtrl+Shift+P", "PRINT IT\tCtrl+Shift+P"),
        ("Help\tF1", "HELP\tF1"),
        (r"Close\tAlt+F4", r"CLOSE\tAlt+F4"),
        ("Kind\tOwner\t\tAge", "KIND\tOWNER\t\tAGE"),
        ('<p translate="no">Keep. It.</p><p>Go</p>', '<p translate="no">Keep. It.</p><p>GO</p>'),
        (
            "<div class=notranslate><div>a</div>keep</div>go",
            "<div class=notranslate><div>a</div>keep</div>GO",
        ),
        ('<p>go <q translate="no">keep</q></p>', '<p>GO <q translate="no">keep</q></p>'),
        ('<li translate="no">never closed', '<li translate="no">never closed'),
    ],
)
def test_only_what_is_meant_for_translation_changes(text, expected):
    assert through(text, str.upper).translation == expected


@pytest.mark.parametrize(
    "kept",
    [
        '<sm id="a" translate="no"/>Blue <sm id="b"/>Moon<em startRef="b"/> Inn<em startRef="a"/>',
        '<mrk id="a" translate="no">Blue <mrk id="b">Moon</mrk> Inn</mrk>',
        '<mrk mtype="protected">Blue &#77;oon &quot;Inn&quot;</mrk>',
        "&lt;i translate=&quot;no&quot;&gt;Blue Moon&lt;/i&gt;",
    ],
)
def test_xliff_keeps_what_is_not_to_translate(kept):
    row = through(Segment(f"visit {kept} today", xml=True), str.upper)
    assert row.translation == f"VISIT {kept} TODAY"


def test_a_protected_span_that_holds_half_an_element_stays_well_formed():
    text = 'a <sm id="m" translate="no"/>b <pc id="1">c<em startRef="m"/> d</pc> e f'
    row = through(Segment(text, xml=True), lambda words: " ".join(words.upper().split()[::-1]))
    assert '<sm id="m" translate="no"/>b <pc id="1">c<em startRef="m"/>' in row.translation
    ElementTree.fromstring(f"<r>{row.translation}</r>")


@pytest.mark.parametrize(
    ("flag", "placeholder"),
    [
        ("c-format", "% 5x"),
        ("c-format", "%<PRIu64>"),
        ("python-format", "%(full name)s"),
        ("lisp-format", "~:d"),
        ("boost-format", "%1%"),
        ("qt-plural-format", "%Ln"),
    ],
)
def test_what_a_flag_declares_is_protected(flag, placeholder):
    masked = Masked(Segment(f"Open {placeholder} now", flags=(flag,)))
    assert [mark.text for mark in masked.marks.values()] == [placeholder]


def test_tags_follow_their_words_and_a_guess_is_told():
    german = {
        "Click the red button now": "Klicke jetzt den roten Knopf",
        "the red button": "der rote Knopf",
        "red": "roten",
        "now": "jetzt",
    }
    row = through('Click <a href="x">the <i>red</i> button</a> <b>now</b>', german.get)
    assert row.translation == 'Klicke <b>jetzt</b> <a href="x">den <i>roten</i> Knopf</a>'
    text = "Click the red button <b>now</b>"
    assert codes(through(text, german.get)) == []
    assert codes(through(text, (german | {"now": "sofort"}).get)) == ["position_guessed"]


def test_arguments_that_are_filled_in_order_keep_it_and_named_ones_move():
    def backwards(text):
        return " ".join(text.split()[::-1]).replace("from", "von").replace("please", "bitte")

    row = through("from %s to %r please", backwards)
    assert (row.translation, codes(row)) == ("bitte %s to %r von", ["position_guessed"])
    row = through("from %1$s to {b} please", backwards)
    assert (row.translation, codes(row)) == ("bitte {b} to %1$s von", [])


def test_too_much_markup_is_refused():
    with pytest.raises(SpaError, match="over 12,288 placeholders"):
        Masked(Segment("%s " * (MOST_MARKS + 1)))


WORDS = st.sampled_from(["the", "dog", "sleeps.", "Why?", "犬", "कुत्ता", "كلب"])
PROTECTED = st.sampled_from(PLACEHOLDERS + OTHER_VALUES)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.one_of(WORDS, PROTECTED, st.sampled_from(PAIRS)), max_size=8), st.data())
def test_whatever_is_protected_comes_back_byte_for_byte_or_the_row_has_a_finding(items, data):
    """The model drops, repeats and shuffles words, and adds signs of its own."""
    parts = [f"{item[0]}big cat{item[1]}" if item in PAIRS else item for item in items]
    protected = [item for item in items if item in PLACEHOLDERS + OTHER_VALUES]
    protected += [half for item in items if item in PAIRS for half in item]
    is_xml = data.draw(st.booleans())
    written = escape if is_xml else str
    randomness = data.draw(st.randoms(use_true_random=True))
    is_careful = data.draw(st.booleans())

    def model(sentence):
        words = [word if word.isupper() else word[::-1] for word in sentence.split()]
        if is_careful:
            return sentence.replace("the", "der").replace("dog", "Hund").replace("big", "große")
        words += randomness.choices(["X", "23", "%", "{", "<", "&", "Hund"], k=2)
        return " ".join(randomness.sample(words, randomness.randint(0, len(words))))

    row = through(Segment(written(" ".join(parts)), xml=is_xml), model)
    for text in protected:
        assert row.translation.count(written(text)) >= protected.count(text)
    if not row.findings:
        in_translation = Masked(Segment(row.translation, xml=is_xml)).inventory()
        for text in protected:
            assert written(text) in in_translation
