"""The reviewer as it ships, with the real LaBSE. A model wrote the translations."""

import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

from spa_nmt import Reviewer, SpaError
from spa_nmt.common.progress import log
from spa_nmt.documents.labels import Labels
from spa_nmt.review.head import SHIPPED
from spa_nmt.review.signals import ModelSignals
from spa_nmt.segments.segment import Segment

pytestmark = [pytest.mark.deployed, pytest.mark.slow]

MISSED = pytest.mark.xfail(strict=True, reason="docs/review.md lists it among the misses")
CANNOT = "You cannot delete this folder."
ENABLE = "Enable notifications for new messages"
SOUND_AND_WRONG = [
    ("de", CANNOT, "Sie können diesen Ordner nicht löschen.", "Sie können diesen Ordner löschen."),
    ("pl", CANNOT, "Nie możesz usunąć tego folderu.", "Możesz usunąć ten folder."),
    ("ja", CANNOT, "このフォルダーは削除できません。", "このフォルダーは削除できます。"),
    ("hi", CANNOT, "आप इस फ़ोल्डर को नहीं हटा सकते।", "आप इस फ़ोल्डर को हटा सकते हैं।"),
    ("ar", CANNOT, "لا يمكنك حذف هذا المجلد.", "يمكنك حذف هذا المجلد."),
    ("ja", ENABLE, "新着メッセージの通知を有効にする", "新着メッセージの通知を無効にする"),
    ("ar", ENABLE, "تفعيل الإشعارات للرسائل الجديدة", "تعطيل الإشعارات للرسائل الجديدة"),
    pytest.param("de", "Unpublish", "Veröffentlichung aufheben", "Veröffentlichen", marks=MISSED),
    ("de", "Save changes", "Änderungen speichern", "asdf"),
    (
        "de",
        "The order was cancelled.",
        "Die Bestellung wurde storniert.",
        "La commande a été annulée.",
    ),
]
STORY = [
    ("The train left the station at dawn.", "Der Zug verließ den Bahnhof im Morgengrauen."),
    ("Most of the passengers were asleep.", "Die meisten Fahrgäste schliefen."),
    ("A child looked out of the window.", "Ein Kind schaute aus dem Fenster."),
    ("The conductor checked the tickets.", "Der Schaffner kontrollierte die Fahrkarten."),
]


@pytest.fixture(scope="module")
def reviewer():
    return Reviewer(threads=1)


def verdict_of(reviewer, source, translation, language="de"):
    return reviewer.review([source], [translation], "en", language)[0]


def marked_texts(verdict):
    spans = [finding.span for finding in verdict.findings if finding.span]
    return [getattr(verdict, span.side)[span.start : span.stop] for span in spans]


@pytest.mark.parametrize(("language", "source", "sound", "wrong"), SOUND_AND_WRONG)
def test_the_wrong_translation_is_marked_and_the_sound_one_is_not(
    reviewer, language, source, sound, wrong
):
    first, second = reviewer.review([source] * 2, [sound, wrong], "en", language)
    assert (first.line, first.needs_review, first.findings) == (1, False, [])
    assert (second.line, second.needs_review) == (2, True)
    assert second.findings and 0 <= first.risk < second.risk <= 1


@pytest.mark.parametrize(
    ("source", "translation", "code", "words"),
    [
        (
            "Delete the <b>user</b> %(name)s",
            "Den <b>Ordner</b> %(name)s löschen",
            "words_changed",
            "Ordner",
        ),
        ("Open the file in a new window", "Die Datei öffnen", "words_left_out", "a new window"),
        pytest.param(
            "Show comments",
            "Gelöschte Kommentare anzeigen",
            "words_added",
            "Gelöschte",
            marks=MISSED,
        ),
        ("Show comments", "Kommentare anzeigen und Konto löschen", "words_added", "Konto löschen"),
    ],
)
def test_a_finding_points_at_the_words(reviewer, source, translation, code, words):
    verdict = verdict_of(reviewer, source, translation)
    assert [finding.code for finding in verdict.findings] == [code]
    assert words in marked_texts(verdict)[0] and len(marked_texts(verdict)[0]) < len(words) + 5


@pytest.mark.parametrize(
    ("source", "translation", "reasons"),
    [
        (
            "Do not close this window.",
            "Schließen Sie dieses Fenster.",
            ["“not” in the source seems to be left out"],
        ),
        (
            "The password is too short.",
            "Der Benutzername ist zu lang.",
            [
                "“password” in the source became “Benutzername”",
                "“short” in the source became “lang”",
            ],
        ),
    ],
)
def test_a_pair_of_words_is_named_only_if_they_are_aligned(reviewer, source, translation, reasons):
    assert verdict_of(reviewer, source, translation).review_reasons == reasons


@pytest.mark.parametrize(
    ("language", "translation"),
    [
        ("ja", "このフォルダのhidden filesを表示"),
        ("hi", "इस फ़ोल्डर में hidden files दिखाएँ"),
        ("ar", "إظهار hidden files في هذا المجلد"),
    ],
)
def test_words_of_the_source_are_called_untranslated_and_not_added(language, translation):
    source = "Show the hidden files in this folder"
    strict = Reviewer(threads=1, false_alarm_rate=0.2)
    verdict = verdict_of(strict, source, translation, language)
    (words,) = marked_texts(verdict)
    assert words in ("hidden", "hidden files")
    assert verdict.review_reasons == [f"“{words}” seems to be left untranslated"]


def test_an_error_at_the_end_of_a_long_text_is_found(reviewer):
    source, translation = (" ".join(side * 20) for side in zip(*STORY, strict=True))
    assert not verdict_of(reviewer, source, translation).needs_review
    ending = " The doors opened at the last stop.", " Am Abend gab es Kartoffelsuppe mit Speck."
    verdict = verdict_of(reviewer, source + ending[0], translation + ending[1])
    starts = {"source": len(source), "translation": len(translation)}
    assert verdict.needs_review
    assert all(finding.span.start >= starts[finding.span.side] for finding in verdict.findings)


def test_a_finding_covers_a_sentence_that_was_left_out(reviewer):
    """The reviewer finds about half of such sentences. This one has nothing to do with the rest."""
    omitted = "Parliament raised the tax on imported cheese."
    sources, translations = zip(*STORY, strict=True)
    source = " ".join([*sources, omitted, *sources])
    verdict = verdict_of(reviewer, source, " ".join(translations * 2))
    assert verdict.needs_review
    assert (verdict.findings[0].code, marked_texts(verdict)[0]) == ("words_left_out", omitted)


@pytest.mark.parametrize("text", ["OK", "GitHub", "%(count)d", "", "  ", "3.14", "🙂"])
def test_what_needs_no_translation_may_be_copied(reviewer, text):
    assert not verdict_of(reviewer, text, text).needs_review


def test_a_verdict_depends_on_neither_its_batch_nor_its_thread(reviewer):
    sources, translations = zip(*STORY, strict=True)
    together = [verdict.risk for verdict in Reviewer().review(sources, translations, "en", "de")]
    with ThreadPoolExecutor(4) as pool:
        alone = pool.map(lambda pair: verdict_of(reviewer, *pair).risk, STORY)
    assert list(alone) == together


def test_a_language_that_the_encoder_lacks_gets_the_checks_and_one_message(
    reviewer, caplog, monkeypatch
):
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    monkeypatch.setattr(log, "propagate", False)
    caplog.set_level(logging.WARNING)
    verdicts = [
        verdict_of(reviewer, "Wait 5 days", text, "qu")
        for text in ("5 p'unchaw suyay", "17 p'unchaw suyay")
    ]
    assert [verdict.needs_review for verdict in verdicts] == [False, True]
    assert [verdict.risk for verdict in verdicts] == [None, 1.0]
    assert [verdict.unjudged for verdict in verdicts] == ["the encoder does not know Quechua", None]
    assert caplog.text.count("does not know Quechua") == 1


@pytest.mark.parametrize(
    ("source", "translation", "language", "reason"),
    [
        ("%s", "%s ist gelöscht", "de", "only one side has words"),
        ("", "保存", "ja", "only one side has words"),
        ("<b>Save</b>", "<b></b>", "ar", "only one side has words"),
        ("Delete", "Delete", "", "it is a copy of the source"),
    ],
)
def test_what_nothing_could_compare_has_no_risk(reviewer, source, translation, language, reason):
    verdict = verdict_of(reviewer, source, translation, language)
    assert verdict.risk is None and verdict.unjudged.startswith(reason)


def test_the_checks_alone_judge_a_name_and_a_string_without_words(reviewer):
    verdicts = reviewer.review(["GitHub", "%s: %d"], ["GitHub", "%s : %d"], "en", "fr")
    assert [(verdict.risk, verdict.unjudged) for verdict in verdicts] == [(0.0, None)] * 2


def test_a_language_may_be_named_and_an_unknown_name_is_refused(reviewer):
    wrong = "Sie können diesen Ordner löschen."
    assert verdict_of(reviewer, CANNOT, wrong, "German") == verdict_of(reviewer, CANNOT, wrong)
    with pytest.raises(SpaError, match="Germish"):
        verdict_of(reviewer, CANNOT, wrong, "Germish")


def test_a_source_in_a_language_that_the_plain_checks_lack_is_a_finding(reviewer):
    source = "Tätä kansiota ei voi poistaa, koska se on edelleen käytössä."
    verdict = verdict_of(reviewer, source, "Dieser Ordner ist in Gebrauch und nicht löschbar.")
    assert "wrong_source_language" in [finding.code for finding in verdict.findings]


def test_labels_in_a_language_that_the_encoder_lacks_adapt_nothing(reviewer, tmp_path):
    labels = Labels(["Wait here"] * 40, ["Kaypi suyay"] * 40, [float(n) for n in range(40)])
    with pytest.raises(SpaError, match="no risk to adapt, since the encoder does not know Quechua"):
        reviewer.adapt(labels, ("en", "qu"), tmp_path / "head")


def test_without_the_encoder_a_models_surprise_marks_a_translation():
    pair = Segment("Save the changes"), Segment("Gestern regnete es")
    confident = ModelSignals(-1.0, 5, [-0.3, -0.3, -0.2], 0.5, None, 0.2)
    doubting = confident._replace(knowledge_uncertainty=0.3)
    surprised = ModelSignals(-45.0, 5, [-16.0, -15.0, -12.0], 2.0, None, 9.0)
    verdicts = Reviewer(meaning=False).judge(
        [pair] * 3, ("en", "de"), [confident, doubting, surprised]
    )
    assert [verdict.needs_review for verdict in verdicts] == [False, False, True]
    assert verdicts[0].risk < verdicts[1].risk < verdicts[2].risk
    assert [finding.code for finding in verdicts[2].findings] == ["model_doubts"]


def test_a_higher_false_alarm_rate_marks_more():
    pair = Segment("Save the changes"), Segment("Die Änderungen sichern")
    signals = [
        ModelSignals(-5.0 * step, 5, [-2.0 * step] * 2, 1.0, None, step) for step in range(1, 15)
    ]
    counts = []
    for rate in (0.001, 0.05, 0.5):
        reviewer = Reviewer(meaning=False, false_alarm_rate=rate)
        verdicts = reviewer.judge([pair] * len(signals), ("en", "de"), signals)
        counts.append(sum(verdict.needs_review for verdict in verdicts))
    assert counts[0] < counts[1] < counts[2]


def test_labels_teach_it_a_house_style(tmp_path):
    """These labels reject the familiar form of address, which means the same."""
    verbs = {
        "open": "öffnen",
        "delete": "löschen",
        "copy": "kopieren",
        "print": "drucken",
        "share": "teilen",
    }
    things = {
        "file": "Datei",
        "page": "Seite",
        "list": "Liste",
        "message": "Nachricht",
        "table": "Tabelle",
        "invoice": "Rechnung",
    }
    rows = [
        (f"You can {verb} the {thing}.", f"{address} die {noun} {german}.", rating)
        for verb, german in verbs.items()
        for thing, noun in things.items()
        for address, rating in (("Sie können", 100.0), ("Du kannst", 0.0))
    ]
    before, after = Reviewer().adapt(
        Labels(*map(list, zip(*rows, strict=True))), ("en", "de"), tmp_path / "head", 50
    )
    assert before < 0.1 and after > 0.5
    translations = ["Sie können die Notiz speichern.", "Du kannst die Notiz speichern."]
    verdicts = Reviewer(head=tmp_path / "head").review(
        ["You can save the note."] * 2, translations, "en", "de"
    )
    assert verdicts[1].needs_review and verdicts[1].risk > verdicts[0].risk + 0.3


def test_bad_input_is_refused_with_its_cause(reviewer, tmp_path):
    (tmp_path / "cut").write_bytes(SHIPPED.read_bytes()[:5000])
    refusals = {
        "false-alarm rate must be": lambda: Reviewer(false_alarm_rate=5),
        "is not a folder": lambda: Reviewer(encoder=tmp_path / "nowhere"),
        "cut is damaged": lambda: Reviewer(head=tmp_path / "cut"),
        "Divide it": lambda: verdict_of(reviewer, "word " * 50_000, "Wort"),
        "the source": lambda: reviewer.review(["One", "Two"], ["Eins"], "en", "de"),
    }
    for message, action in refusals.items():
        with pytest.raises(SpaError, match=message):
            action()


def test_the_shipped_head_is_under_ten_megabytes():
    assert SHIPPED.stat().st_size < 10_000_000


@pytest.mark.parametrize("repeats", [1, 20])
def test_half_an_emoji_does_not_hide_an_error(reviewer, repeats):
    _, source, _, wrong = SOUND_AND_WRONG[0]
    verdict = verdict_of(reviewer, f"{source} \ud83d " * repeats, f"{wrong} \ud83d " * repeats)
    assert "words_changed" in [finding.code for finding in verdict.findings]
