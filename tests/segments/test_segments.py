"""Taking strings apart and putting them together, around translations whose right result is known."""

import random
import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from spa_nmt import SpaError
from spa_nmt.segments.masking import MOST_MARKS, Masked, Segment
from spa_nmt.text.moses import Moses, TextSettings
from spa_nmt.translate.composing import shown_sentences, translated
from spa_nmt.translate.review import Summary, judge, within_budget
from spa_nmt.translate.rows import Row, Word

pytestmark = pytest.mark.engine

LANGUAGES = ("en", "de")
VALUES = [
    *"%s %d %r %i %5.2f %-10s %+d %lld %zu %1$s %2$*3$d %.*f %(name)s %(n)05d %@ %1$@ %1 %L2 %Y %% %{a} %NAME%".split(),
    *"{} {0} {count} {x!r:>{w}} {{user}} ${a.b} $name #{x} `code` &copy; <file> <x/>".split(),
    *"🎉 👩‍👩‍👧 🇩🇪 \ue001 \U000f0000".split(),
    *(
        "{{ a | b }}",
        "{n, number, integer}",
        "{% if x %}",
        "https://example.org/a_(b)?x=1&y=%20",
        "a.b+c@example.co.uk",
    ),
    *("<https://example.org/>", "<a@example.org>", "<<the name>>", r"C:\temp\new"),
    *(
        "<code>rm -r</code>",
        '<img src="a>b.png" alt="A. B">',
        '<span translate="no">Acme Cloud</span>',
    ),
]


def through(text, model=lambda text: text, **options):
    def decode(texts):
        outputs = list(map(model, texts))
        words = ([Word(word, -1.0, 1.0, None) for word in own.split()] for own in outputs)
        return [
            Row(0, a, b, b.split(), -1.0, error_score=len(a), words=c)
            for a, b, c in zip(texts, outputs, words, strict=True)
        ]

    (row,) = translated(
        [text if isinstance(text, Segment) else Segment(text)], decode, LANGUAGES, **options
    )
    assert [word.text for word in row.words] == row.translation.split()
    return row


def shown(text):
    return shown_sentences(Segment(text), LANGUAGES, True, True)


def guessed(row):
    return any("guessed" in warning for warning in row.warnings)


@pytest.mark.parametrize("value", VALUES)
def test_a_value_is_hidden_from_the_model_and_comes_back_exactly(value):
    (plain,) = shown(text := f"Open {value} and close it.")
    assert re.fullmatch(r"Open \w+ and close it\.", plain)
    row = through(text, lambda own: own.replace("Open", "Öffne"))
    assert row.translation == text.replace("Open", "Öffne") and not row.warnings
    lost = through(text, lambda own: "Öffne und schließe es.")
    assert lost.translation.count(value) == 1 and guessed(lost)


@pytest.mark.parametrize(
    "text",
    [
        "It is 50% off, or 20 % of it.",
        "AT&T and R&D & Co pay $5.",
        "If a < b and c > d.",
        "Use my_file now.",
    ],
)
def test_prose_is_not_taken_for_markup(text):
    assert shown(text) == [text] and through(text).translation == text


@pytest.mark.parametrize(
    "text", ["%s", " {a}: %d%% ", "https://example.org", "<b>12</b>", "🎉", "---", "3.14"]
)
def test_a_string_with_nothing_to_translate_is_copied(text):
    assert through(text, lambda _: "Unsinn").translation == text


def test_sentences_are_translated_alone_and_joined_with_their_own_spacing():
    row = through(
        "\tDr. Berg came.  He left!\n\n<p>Why? <b>Ask.</b> Now</p>\n", lambda own: f"[{own}]"
    )
    assert (
        row.translation == "\t[Dr. Berg came.]  [He left!]\n\n<p>[Why?] <b>[Ask.]</b> [Now]</p>\n"
    )
    assert [own.source for own in row.sentences] == [
        "Dr. Berg came.",
        "He left!",
        "Why?",
        "Ask.",
        "Now",
    ]
    assert (row.error_score, row.log_prob) == (len("Dr. Berg came."), -5)
    assert (
        through("He came. He left.", lambda own: f"[{own}]", split=False).translation
        == "[He came. He left.]"
    )
    assert (
        through(" Use %s. Go.", lambda own: f"[{own}]", split=False, markup=False).translation
        == "[ Use %s. Go.]"
    )


def test_tags_follow_their_words_and_a_guess_is_told():
    german = {
        "Click the red button now": "Klicke jetzt den roten Knopf",
        "the red button": "der rote Knopf",
        "now": "jetzt",
    }
    row = through(
        'Click <a href="x">the <i>red</i> button</a> <b>now</b>', (german | {"red": "roten"}).get
    )
    assert row.translation == 'Klicke <b>jetzt</b> <a href="x">den <i>roten</i> Knopf</a>'
    assert not guessed(through("Click the red button <b>now</b>", german.get))
    assert guessed(through("Click the red button <b>now</b>", (german | {"now": "sofort"}).get))


def test_arguments_that_are_filled_in_order_keep_it_and_named_ones_move():
    def backwards(text):
        return " ".join(text.split()[::-1])

    row = through("from %s to %r please", backwards)
    assert row.translation == "please %s to %r from" and guessed(row)
    row = through("from %1$s to {b} please", backwards)
    assert row.translation == "please {b} to %1$s from" and not row.warnings


def test_a_second_style_of_stand_in_is_tried_and_a_model_adds_no_syntax():
    row = through("Open %s now", lambda own: own.replace("X", "es").replace("now", "100% {jetzt}"))
    assert row.translation == "Open %s 100 jetzt" and not guessed(row)


def test_an_icu_message_keeps_its_skeleton():
    text = "You have {n, plural, offset:1 =0 {no file} one {# file} "
    text += "other {{g, select, a {# files} other {<b>files</b>}}}} left."
    assert through(
        text, lambda own: own.replace("file", "Datei").replace("one", "eins")
    ).translation == text.replace("file", "Datei")


@pytest.mark.parametrize(
    ("text", "expected", "guess"),
    [
        ("&Save file", "Datei &speichern", False),
        ("Save _File", "_Datei speichern", True),
        ("Sav&e file", "Dat&ei speichern", False),
    ],
)
def test_an_accelerator_goes_before_its_letter(text, expected, guess):
    row = through(text, lambda own: "Datei speichern" if own.lower() == "save file" else "")
    assert (row.translation, guessed(row)) == (expected, guess)


def test_capitals_are_translated_in_their_ordinary_form():
    assert through(
        "I SAVE {file}. AM I DONE?", {"I save X.": "Ich sichere X.", "Am I done?": "Fertig?"}.get
    ).translation == ("ICH SICHERE {file}. FERTIG?")
    assert shown("PDF") == ["PDF"]


def random_markup(rng, depth=0):
    parts = []
    for _ in range(rng.randint(1, 5)):
        if depth < 3 and rng.random() < 0.3:
            name = rng.choice("big")
            parts.append(
                f'<{name} id="{rng.randrange(99)}">{random_markup(rng, depth + 1)}</{name}>'
            )
        else:
            parts.append(
                rng.choice(
                    [
                        *"the dog sees a cat. Runs! &amp; &lt;u&gt; %s %d {n} `".split(),
                        '<x id="1"/>',
                        "<br/>",
                        "\n",
                    ]
                )
            )
    return rng.choice(["", " ", " ", " "]).join(parts)


@pytest.mark.parametrize("seed", range(300))
def test_whatever_the_model_says_markup_survives_and_nests(seed):
    rng = random.Random(seed)
    text = random_markup(rng)

    def erratic(own):
        words = [*own.split(), *rng.choices(["<", "&", "X", "23", "Hund", "</b>"], k=2)]
        return " ".join(rng.sample(words, rng.randint(0, len(words))))

    def structure(fragment):
        root = ElementTree.fromstring(f"<r>{fragment}</r>")
        nesting = Counter(
            (parent.tag, parent.get("id"), own.tag, own.get("id"))
            for parent in root.iter()
            for own in parent
            if own.tag != "x"
        )
        return (
            nesting,
            fragment.count("<x "),
            re.findall("%[sd]", fragment),
            fragment.count("{n}"),
            fragment.count("&lt;u&gt;"),
        )

    assert structure(through(Segment(text, xml=True), erratic).translation) == structure(text)


def test_too_much_markup_is_refused():
    with pytest.raises(SpaError, match="over 12,288 placeholders"):
        Masked(Segment("%s " * (MOST_MARKS + 1)))


@pytest.mark.parametrize(
    "text",
    [
        "Ab 9:05 Uhr ein/aus",
        "Das macht 12 € je Stück.",
        "So geht's gut",
        "Nr. 3: 7 Tage um 10:30:15",
    ],
)
def test_moses_gives_back_the_spacing(text):
    moses = Moses("de", TextSettings())
    assert moses.text(moses.words(text)) == text


def test_review_joins_flag_threshold_and_warnings_and_a_budget_takes_the_worst_that_fit():
    def rows():
        made = [Row(n + 1, "word " * 10, error_score=float(n)) for n in range(9)] + [Row(10, "")]
        made[0].warnings, made[1].flagged, made[2].accepted = (
            ["the translation is empty"],
            True,
            False,
        )
        return list(map(judge, made))

    def marked(found):
        return [row.line for row in found if row.needs_review]

    assert marked(rows()) == [1, 2, 3] and all(len(row.review_reasons) == 1 for row in rows()[:3])
    assert (
        marked(within_budget(rows(), "59words"))
        == marked(within_budget(rows(), "50%"))
        == [1, 2, 3, 8, 9]
    )
    assert marked(within_budget(rows(), "100%")) == [*range(1, 10)]
    summary = str(Summary.of(within_budget(rows(), "25words")))
    assert summary.startswith("10 segments, 90 words. 2 need review (20 words). 1 more have faults")


@pytest.mark.parametrize("nbest", [1, 2])
def test_a_plain_sentence_gets_the_row_that_it_gets_as_an_elements_content(nbest):
    """Only the second is taken apart and put together."""

    def decode(texts):
        figures = {"log_prob": -3.0, "total_uncertainty": 0.5, "knowledge_uncertainty": 0.1}
        hypotheses = [
            {"translation": own, "tokens": own.split(), **figures}
            for own in ("Ein Hund.", "Der Hund.")
        ]
        words = [Word("Ein", -1.0, 0.4, 0.1), Word("Hund.", -2.0, 0.6, 0.1)]
        rest = {
            "error_score": 1.0,
            "warnings": ["odd"],
            "words": words,
            "nbest": hypotheses * (nbest > 1),
        }
        return [Row(0, text, **hypotheses[0], **rest) for text in texts]

    plain, inside = translated(
        [Segment("A dog."), Segment("A dog.", xml=True)], decode, LANGUAGES, nbest=nbest
    )
    assert plain == inside and [own.translation for own in plain.sentences] == ["Ein Hund."]
