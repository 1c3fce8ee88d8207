import random

import pytest
from babel.numbers import format_decimal

from spa_nmt.review.checks.mistakes import defects, mismatches

pytestmark = pytest.mark.engine


def kinds(source, translation, languages=("en", "de")):
    return [
        warning.split(":")[0]
        for warning in mismatches(source, translation, languages) + defects(source, translation)
    ]


@pytest.mark.parametrize(
    ("source", "translation"),
    [
        ("It costs 1,250.50 at 10:30", "Es kostet 1.250,50 um 10.30"),
        ("12,000 people", "12 000 Leute"),
        ("Add 2.5 l", "Gib 2,5 l dazu"),
        ("Add 3 eggs and 21 nuts", "Gib drei Eier und einundzwanzig Nüsse dazu"),
        ("Add twelve eggs", "Gib 12 Eier dazu"),
        ("On the 3rd day, 4 times", "Am dritten Tag viermal"),
        ("Keep at -18 degrees", "Bei minus 18 Grad lagern"),
        ("Keep at -18", "Bei \u221218 lagern"),
        ("Bake 5-7 minutes, COVID-19", "5 bis 7 Minuten backen, COVID 19"),
        ("On 12/24/2026", "Am 24.12.2026"),
        ("100% sure", "100 % sicher"),
        ("See https://example.org/a_1?x=%20.", "Siehe (https://example.org/a_1?x=%20)"),
        ("%s has %d files", "%2$d Dateien hat %1$s"),
        ("%(a)s and %(b)d", "%(b)d und %(a)s"),
        ("No, no, no!", "Nein, nein, nein!"),
        ("Those who", "Die, die"),
    ],
)
def test_what_is_no_mistake(source, translation):
    assert kinds(source, translation) == []


@pytest.mark.parametrize(
    ("source", "translation", "kind"),
    [
        ("3 dogs", "4 Hunde", "numbers differ"),
        ("3 dogs", "vier Hunde", "numbers differ"),
        ("3 dogs", "dreizehn Hunde", "numbers differ"),
        ("Add 2.5 l", "Gib 25 l dazu", "numbers differ"),
        ("Keep at -18", "Bei 18 lagern", "numbers differ"),
        ("2 and 2", "2", "numbers differ"),
        ("See www.example.org/soup", "Siehe www.example.org/Suppe", "addresses differ"),
        ("Ask cook@example.org", "Frag koch@example.org", "addresses differ"),
        ("Hello %(name)s, {count}", "Hallo {count}", "placeholders differ"),
        ("%s has %d files", "%d Dateien hat %s", "placeholders swap places"),
        ("A dog runs.", "a dog runs.", "the translation is a copy of the source"),
        ("A dog runs.", " ", "the translation is empty"),
        ("A dog runs.", "Ein Hund, Hund hund läuft.", "a word is said three times or more"),
    ],
)
def test_what_is_one(source, translation, kind):
    assert kinds(source, translation) == [kind]


def test_other_scripts():
    assert kinds("3 dogs", "有三只狗", ("en", "zh")) == kinds("35 dogs", "٣٥", ("en", "ar")) == []
    assert kinds("3 dogs", "drei", ("en", "qq")) == ["numbers differ"]


@pytest.mark.parametrize("language", ["de", "fr", "de_CH", "hi", "ru"])
def test_a_value_matches_itself_as_cldr_writes_it_and_not_ten_times_itself(language):
    rng = random.Random(0)
    for value in (
        round(rng.uniform(-1, 1) * 10 ** rng.randrange(1, 8), rng.randrange(3)) or 1
        for _ in range(60)
    ):
        written = [
            f"x {format_decimal(own, locale=code)}"
            for own, code in ((value, "en"), (value, language), (10 * value, language))
        ]
        assert not kinds(written[0], written[1], ("en", language)) and kinds(
            written[0], written[2], ("en", language)
        )
