"""What a repair keeps of a language model's answer."""

import pytest

from spa_nmt.translate.trimming import trimmed

pytestmark = pytest.mark.engine


@pytest.mark.parametrize(
    ("answer", "language", "expected"),
    [
        (
            'Sure! Here is the translation:\n\n"Der Hund läuft."\n\nI hope this helps!',
            "de",
            "Der Hund läuft.",
        ),
        ("German: Der Hund läuft.", "de", "Der Hund läuft."),
        ('This text translates to "Der Hund läuft".', "de", "Der Hund läuft."),
        ("Der Hund läuft.\nEnglish: The cat sleeps.", "de", "Der Hund läuft."),
        ("翻訳：「犬が走る。」", "ja", "犬が走る。"),
        ("यह रहा हिंदी अनुवाद: कुत्ता दौड़ता है।", "hi", "कुत्ता दौड़ता है।"),
        ("إليك الترجمة:\nالكلب يركض.", "ar", "الكلب يركض."),
        ("Der Hund läuft. (Anmerkung: Das ist wörtlich.)", "de", "Der Hund läuft."),
        ("German: Der Hund läuft.\nHinweis: Das ist wörtlich.", "de", "Der Hund läuft."),
        ("犬が走る。（注：直訳です。）", "ja", "犬が走る。"),
        ("कुत्ता दौड़ता है। (नोट: यह शाब्दिक है।)", "hi", "कुत्ता दौड़ता है।"),
        ("الكلب يركض. (ملاحظة: هذا حرفي.)", "ar", "الكلب يركض."),
        ("Der Hund läuft.\nI hope this helps! One more: Die Katze.", "de", "Der Hund läuft."),
        ("Der Hund läuft. I hope this helps! One more: Die Katze.", "de", None),
        ("Der Hund läuft.", "de", None),
        ("Achtung: Der Hund läuft.", "de", None),
        ("Here is the translation:", "de", None),
        ("I'm sorry, I can't translate that.\nAsk me something else.", "de", None),
    ],
)
def test_only_chatter_is_taken_away(answer, language, expected):
    assert trimmed("The dog runs.", answer, ("en", language), is_cut_off=False) == expected


def test_a_line_that_was_cut_off_is_not_kept():
    languages = ("en", "de")
    assert trimmed("The dog runs.", "Translation: Der Hu", languages, is_cut_off=True) is None
    assert trimmed("The dog runs.", "Er läuft.\nDas hei", languages, is_cut_off=True) == "Er läuft."


def test_what_the_source_has_stays():
    assert trimmed('"Go."', "„Geh.“", ("en", "de"), is_cut_off=False) is None
    assert trimmed("Translation: %s", "Übersetzung: %s", ("en", "de"), is_cut_off=False) is None
    assert trimmed("Go.\nStop.", "Geh.\nHalt.", ("en", "de"), is_cut_off=False) is None
