"""The errors that are made for the reviewer's head out of sound translations."""

import os
import random
import subprocess
import sys
from itertools import product

import pytest

from spa_nmt.training.reviewer import word_lists
from spa_nmt.training.reviewer.examples import SOUND, ExampleMaker
from spa_nmt.training.reviewer.lexicon import Dictionary, Lexicon
from spa_nmt.training.reviewer.machine_errors import MACHINE, labelled
from spa_nmt.training.reviewer.mistranslations import Mistranslator

pytestmark = pytest.mark.deployed

# Each language's order of words, and its verbs, modifiers and nouns.
WORDS = {
    "en": ("{0} {1} {2}", "Delete Remove Print", "hidden external", "table folder photo file"),
    "de": (
        "{1} {2} {0}",
        "löschen entfernen drucken",
        "Versteckte Fremde",
        "Tabelle Mappe Bild Datei",
    ),
    "ja": ("{1}の{2}を{0}", "削除 除去 印刷", "秘密 外部", "テーブル フォルダ 写真 ファイル"),
    "hi": ("{1} {2} {0}", "मिटाएँ हटाएँ छापें", "छिपी बाहरी", "तालिका फ़ोल्डर तस्वीर संचिका"),
    "ar": ("{0} {2} {1}", "احذف أزل اطبع", "مخفي خارجي", "جدول مجلد صورة ملف"),
}
LANGUAGES = ["de", "ja", "hi", "ar"]


def messages(language):
    order, *slots = WORDS[language]
    return [order.format(*words) for words in product(*map(str.split, slots))]


CATALOGUE = {
    language: dict(zip(messages("en"), messages(language), strict=True)) for language in LANGUAGES
}
LEXICON = Lexicon([CATALOGUE])


def spoilt(kind, english, language, foreign=None):
    """Returns all that a kind makes of a pair over many seeds."""
    foreign = foreign or CATALOGUE[language][english]
    makers = [
        Mistranslator(english, foreign, language, LEXICON, random.Random(seed))
        for seed in range(60)
    ]
    return {getattr(maker, kind)() for maker in makers} - {None}


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_wrong_term_is_the_translation_of_another_message_and_never_of_a_synonym(language):
    made = spoilt("wrong_term", "Delete hidden table", language)
    pairs = CATALOGUE[language]
    for source, wrong, (suiting, right) in made:
        assert (pairs[suiting], pairs[source]) == (wrong, right)
    assert {suiting for _, _, (suiting, _) in made} == {
        "Print hidden table",
        "Delete external table",
        "Delete hidden folder",
        "Delete hidden photo",
        "Delete hidden file",
    }


def test_words_that_any_language_translates_alike_are_not_relatives():
    assert "folder" in LEXICON.relatives("table")
    conflating = {"xx": {"Table": "Lista", "Folders": "lista"}}
    assert "folder" not in Lexicon([CATALOGUE, conflating]).relatives("table")


@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("de", "Versteckte Tisch löschen"),
        ("ja", "秘密の食卓を削除"),
        ("hi", "छिपी मेज़ मिटाएँ"),
        ("ar", "احذف طاولة مخفي"),
    ],
)
def test_a_word_takes_its_everyday_sense(language, expected):
    ((_, wrong, (suiting, _)),) = spoilt("wrong_sense", "Delete hidden table", language)
    assert (wrong, suiting) == (expected, "Delete hidden desk")


def test_every_sense_is_listed_in_every_language():
    assert {len(senses) for senses in word_lists.OTHER_SENSES.values()} == {12}
    assert all(all(senses.values()) for senses in word_lists.OTHER_SENSES.values())


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_word_gives_way_to_a_more_general_one(language):
    ((_, wrong, _),) = spoilt("hypernym", "Print hidden photo", language)
    assert wrong == CATALOGUE[language]["Print hidden file"]


@pytest.mark.parametrize(
    ("language", "cut"),
    [("de", "Bild drucken"), ("ja", "写真を印刷"), ("hi", "तस्वीर छापें"), ("ar", "اطبع صورة")],
)
def test_a_modifier_is_dropped_from_either_side(language, cut):
    english = "Print hidden photo"
    right = CATALOGUE[language][english]
    assert spoilt("dropped_modifier", english, language) == {
        (english, cut, ("Print photo", right)),
        ("Print photo", right, (english, cut)),
    }


@pytest.mark.parametrize(
    ("language", "mixed"),
    [
        ("de", "Versteckte Folder drucken"),
        ("ja", "秘密のfolderを印刷"),
        ("hi", "छिपी folder छापें"),
        ("ar", "اطبع folder مخفي"),
    ],
)
def test_a_part_but_not_the_whole_is_left_in_english(language, mixed):
    made = {wrong for _, wrong, _ in spoilt("left_english", "Print hidden folder", language)}
    assert mixed in made
    assert "Print hidden folder" not in made


def test_a_word_that_translators_borrow_does_not_need_translating():
    borrowing = Lexicon([CATALOGUE, {"de": {"Folder": "Folder", "A folder": "Ein Folder"}}])
    dictionary = borrowing.dictionary("de")
    links = dictionary.links("Print hidden folder", "Versteckte Mappe drucken")
    needs = {link.english.form: dictionary.needs_translating(link) for link in links}
    assert needs == {"print": True, "hidden": True, "folder": False}


@pytest.mark.parametrize(
    ("english", "expected"),
    [
        ("It has been deleted.", {"It will be deleted."}),
        ("You must log in.", {"You may log in."}),
        ("You can't log in.", set()),
        ("Ask when it has been deleted.", set()),
    ],
)
def test_the_tense_changes_outside_conditions(english, expected):
    assert {edited for edited, _, _ in spoilt("tense", english, "de", "Text")} == expected


def all_groups(lexicon):
    maker = ExampleMaker("toy", CATALOGUE, lexicon)
    return [group for language in LANGUAGES * 5 for group in maker.groups(language, 1.0, True)]


def test_no_wrong_example_is_a_sound_pair():
    groups = all_groups(LEXICON)
    for group in groups:
        sound = set(zip(*map(messages, group.languages), strict=True))
        for kind, source, translation, _ in group.examples:
            assert ((source, translation) in sound) == (kind == SOUND)
            if kind == "untranslated":  # a source in two languages would be no error
                assert source == group.examples[0].source


def test_only_software_has_wrong_senses():
    def kinds(lexicon):
        return {example.kind for group in all_groups(lexicon) for example in group.examples}

    assert kinds(LEXICON) - kinds(None) == {"wrong_sense"}


def test_the_groups_do_not_depend_on_the_order_of_sets():
    script = f"""
from spa_nmt.training.reviewer.examples import ExampleMaker, Lexicon
catalogue = {CATALOGUE!a}
maker = ExampleMaker("toy", catalogue, Lexicon([catalogue]))
print(ascii([list(maker.groups(language, 1.0, True)) for language in catalogue]))
"""
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(outputs) == 1


def sparse_dictionary(language):
    """In `CATALOGUE` every word meets most others, which real words do not."""
    english, foreign = (" ".join(WORDS[side][1:]).split() for side in ("en", language))
    pairs = {
        f"{word} {number}": f"{translation} {number}"
        for word, translation in zip(english, foreign, strict=True)
        for number in range(3)
    }
    return Dictionary(pairs)


@pytest.mark.parametrize(
    ("machine", "kinds", "suiting"),
    [
        ("Versteckten Tisch drucken", [SOUND, MACHINE], "Print hidden"),
        ("Tabelle drucken", [SOUND, MACHINE], "Print table"),
        ("Versteckte Mappe löschen", [SOUND, MACHINE], "hidden"),
        ("Print hidden Tabelle", [SOUND, MACHINE], "table"),
        ("Drucken Sie die versteckte Tabelle", [SOUND], ""),
        ("Verborgene Tabelle drucken", [], None),  # perhaps a paraphrase
        ("Versteckte Tabelle nicht drucken", [], None),
        ("Print hidden table", [], None),
        ("", [], None),
    ],
)
def test_a_models_translation_is_labelled_only_where_that_is_sure(machine, kinds, suiting):
    human = "Versteckte Tabelle drucken"
    examples = labelled("Print hidden table", human, machine, ("en", "de"), sparse_dictionary("de"))
    assert [example.kind for example in examples] == kinds
    if examples:
        assert (examples[-1].translation, examples[-1].mended[0]) == (machine, suiting)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_models_english_is_wrong_for_other_words_and_not_for_synonyms(language):
    def kinds(machine):
        human = "Delete hidden table"
        source = CATALOGUE[language][human]
        examples = labelled(source, human, machine, (language, "en"), sparse_dictionary(language))
        return [example.kind for example in examples]

    assert kinds("Print the hidden photo") == [SOUND, MACHINE]
    assert kinds("Remove the hidden tables") == []
