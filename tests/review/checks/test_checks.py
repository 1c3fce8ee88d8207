"""Each plain check, on sound translations and on faulty ones."""

import random
import re
from pathlib import Path

import pytest
from babel.numbers import format_decimal

from spa_nmt.review.checks import MOST_FINDINGS, count_mismatches, markup_penalty, run_checks
from spa_nmt.segments.segment import Segment

pytestmark = pytest.mark.engine

IN_USE = "The folder cannot be moved because it is open."


def findings(source, translation, language="de", **fields):
    languages = language if isinstance(language, tuple) else ("en", language)
    given = Segment(translation, xml=fields.get("xml", False))
    return run_checks(Segment(source, **fields), given, languages)


def codes(*arguments, **fields):
    return [finding.code for finding in findings(*arguments, **fields)]


SOUND = [
    ("It costs 1,250.50 at 10:30", "Es kostet 1.250,50 um 10.30", "de"),
    ("12,000 people", "12 000 Leute", "de"),
    ("Add 3 eggs and 21 nuts", "Gib drei Eier und einundzwanzig Nüsse dazu", "de"),
    ("Add twelve eggs", "Gib 12 Eier dazu", "de"),
    ("On the 3rd day, 4 times", "Am dritten Tag viermal", "de"),
    ("Keep at -18 degrees", "Bei minus 18 Grad lagern", "de"),
    ("Keep at -18", "Bei \u221218 lagern", "de"),
    ("At least 2 rows", "Au moins 2 lignes", "fr"),
    ("Bake 5-7 minutes, COVID-19", "5 bis 7 Minuten backen, COVID 19", "de"),
    ("On 12/24/2026", "Am 24.12.2026", "de"),
    ("100% sure", "100 % sicher", "de"),
    ("50% done", "%50 tamamlandı", "tr"),
    ("3 dogs", "有三只狗", "zh"),
    ("Two hundred and forty-six dogs ran", "246只狗跑了", "zh"),
    ("A thousand and five dogs ran", "1005 Hunde liefen", "de"),
    ("41 dogs", "Quarante-et-un chiens", "fr"),
    ("Covid-19 closed the school", "新冠使学校关闭", "zh"),
    ("コロナで休校になった", "The school closed for COVID-19", ("ja", "en")),
    ("Play the MP3", "شغّل الملف الصوتي", "ar"),
    ("Flights changed after 9/11", "Les vols ont changé après le 11 septembre 2001", "fr"),
    ("It opens on 3/14/2027", "Откроется 14 марта 2027 года", "ru"),
    ("我问她，火车到了吗？", "I asked her if the train had come.", ("zh", "en")),
    ("He asked me: is it far?", "Er fragte mich, ob es weit ist.", "de"),
    ("He asked me: is it far?", "遠いのかと彼は私に尋ねた。", "ja"),
    ("Check the network settings", "檢查網路設定", "zh-TW"),
    ("Check the network settings", "检查网络设置", "zh-Hans"),
    ("Check the network settings", "檢查網路設定", "zh"),
    ("Moved to [%s]", "[%s](으)로 이동함", "ko"),
    ("35 dogs", "٣٥ كلبًا", "ar"),
    ("2 days ago", "قبل يومين", "ar"),
    ("5 dogs", "पाँच कुत्ते", "hi"),
    ("2 dogs", "개 두 마리", "ko"),
    ("3 million users", "300万人のユーザー", "ja"),
    ("120,000,000 yen", "1億2000万円", "ja"),
    ("35,000 won", "3만 5천 원", "ko"),
    ("1.5 million users", "15 लाख उपयोगकर्ता", "hi"),
    ("3 million users", "3 Millionen Nutzer", "de"),
    ("Double-click once in March", "3月に1回、2度押す", "ja"),
    ("See https://example.org/a_1?x=%20.", "Siehe (https://example.org/a_1?x=%20)", "de"),
    ("Write to a@example.org", "请写信至a@example.org咨询", "zh"),
    ("Go to https://example.org", "https://example.org로 이동", "ko"),
    ("Like https://example.org", "(예:https://example.org)", "ko"),
    ("Deleted %d files", "已删除%d个文件", "zh"),
    ("Move %s to %s", "%2$sへ%1$sを移動", "ja"),
    ("%s has %d files", "%2$d Dateien hat %1$s", "de"),
    ("{} has {}", "{1} gehört {0}", "de"),
    ("%(a)s and %(b)d", "%(b)d und %(a)s, ja, %(a)s", "de"),
    ("{share}% of order #{id}", "{id} nolu siparişin %{share} kadarı", "tr"),
    ("Hello {{ name }}", "Hallo {{name}}", "de"),
    ("The :field is empty", ":Field ist leer", "de"),
    ("Error: bad value", "Erreur :valeur fausse", "fr"),
    ("%b %d, %Y", "%Y年%m月%d日", "ja"),
    ("Look&Feel", "Erscheinungsbild", "de"),
    ("Look&Feel", "外観", "ja"),
    ("Plug&play", "التوصيل والتشغيل", "ar"),
    ("Terms&Conditions", "नियम और शर्तें", "hi"),
    ("Run &JavaScript", "Java&Script ausführen", "de"),
    ("Tom &amp; Ann get 5 percent of %s", "Tom und Ann bekommen 5 %% von %s", "de"),
    ("<a href='x' title='Help'>Ask</a><br/>", '<a title="Hilfe" href="x">Frag</a><br>', "de"),
    ("Open <file> or <no name>", "<Datei> oder <namenlos> öffnen", "de"),
    ("Press <kbd>Ctrl</kbd>", "Drücke <kbd>Strg</kbd>", "de"),
    ("Run `make all`", "Führe „make all“ aus", "de"),
    ("Print\tCtrl+P", "Drucken\tStrg+P", "de"),
    ("_Print", "印刷(_P)", "ja"),
    ("{n, plural, one {# cat} other {# cats}}", "{n, plural, other {猫#匹}}", "ja"),
    ("No, no, no!", "Nein, nein, nein!", "de"),
    ("Those who", "Die, die", "de"),
    ("Accept the cookie", "कुकी को स्वीकार करें", "hi"),
    ("OK", "OK", "ja"),
    ("Status", "Status", "de"),
    ("Mail provider", "Mail-Provider", "de"),
    ("Date", "Date", "fr"),
    ("Google Cloud Storage", "Google Cloud Storage", "ru"),
    ("%(a)s - %(b)s", "%(a)s - %(b)s", "de"),
    ("Save the changes now", "Save the changes now", "en_GB"),
    ("Who sang it?", "Wer hat „Je ne suis pas un héros“ mit ihr gesungen?", "de"),
    ("Link", "URL", "ja"),
    ("Wifi", "Wi-Fi", "ru"),
    ("Save", "Sačuvaj", "sr"),
    ("Settings", "設定", "ja"),
    ("Value", "Wert", "de"),
    ("Date format", "tt.mm.jjjj", "de"),
    ("Quarter", "Čtvrt", "cs"),
    ("Page %d of %d", "%d / %d", "ja"),
    ("Sorry, I can't help with that.", "Tut mir leid, dabei kann ich nicht helfen.", "de"),
    ("Here is the translation: %s", "Hier ist die Übersetzung: %s", "de"),
    ("Sure, here is your key.", "Klar, hier ist dein Schlüssel.", "de"),
    ("It acts as an AI helper", "AIアシスタントとして働きます", "ja"),
    ("Where is it?", "どこにありますか。", "ja"),
    ("Is it open?", "هل هو مفتوح.", "ar"),
    ("Is it open?", "क्या यह खुला है।", "hi"),
    ("Is it open?", "Είναι ανοιχτό;", "el"),
    ("Is it open?", "เปิดอยู่ไหม", "th"),
    ("Will you sit down, please?", "Setz dich bitte.", "de"),
    ("Why not add one?", "Füge doch einen hinzu.", "de"),
    ("Wo steckt er wohl?", "I wonder where he is.", ("de", "en")),
    ("Soll ich warten?", "Would you like me to wait?", ("de", "en")),
    ("Ich muss einfach lachen.", "I can't help laughing.", ("de", "en")),
    ("Übersetze diesen Satz.", "Translate this sentence.", ("de", "en")),
    ("Das führt zu Stau.", "This translates into delays.", ("de", "en")),
    ("Ich helfe gern.", "I am happy to help.", ("de", "en")),
    ("'Come in.'", "「どうぞ」", "ja"),
    ("Go on, go on, go on!", "Mach schon, mach schon, mach schon!", "de"),
    ("少子高齢化対策会議", "Council on Measures for a Falling Birth Rate", ("ja", "en")),
    ("Use left, right or center", "Verwende left, right oder center als Wert", "de"),
    ("Run git rebase --onto main_branch", "Führe git rebase --onto main_branch aus", "de"),
    ("Non se pode abrir esta carpeta", "No se puede abrir esta carpeta", ("gl", "es")),
    ("Mappen kan ikke flyttes nu", "Mappen kan ikke flyttes nå", ("da", "nb")),
    ("Order chili con carne de luxe", "Chili con Carne de luxe zum Essen bestellen", "de"),
    ("Language: 日本語", "Sprache: 日本語", "de"),
    ("Ouvrir dans Visual Studio Code", "Visual Studio Code で開く", ("fr", "ja")),
    ("help_move", "Der Ordner kann nicht verschoben werden, solange er noch offen ist.", "de"),
]

FAULTY = [
    ("3 dogs", "4 Hunde", "de", "number_changed"),
    ("3 dogs", "vier Hunde", "de", "number_missing"),
    ("Two hundred and forty-six dogs ran", "264只狗跑了", "zh", "number_added"),
    ("Covid-19 closed the school", "Covid-18 schloss die Schule", "de", "number_changed"),
    ("It opens on 3/14/2027", "Откроется 14 мая 2027 года", "ru", "number_missing"),
    ("Check the network settings", "检查网络设置", "zh-TW", "wrong_script"),
    ("Check the network settings", "檢查網路設定", "zh-CN", "wrong_script"),
    ("Is it far?", "Danke, dass du fragst.", "de", "chatbot_answer"),
    ("3 dogs", "dreizehn Hunde", "de", "number_missing"),
    ("3 dogs", "drei", "qq", "number_missing"),
    ("Dogs", "7 Hunde", "de", "number_added"),
    ("Add 2.5 l", "Gib 25 l dazu", "de", "number_changed"),
    ("Keep at -18", "Bei 18 lagern", "de", "number_changed"),
    ("2 and 2", "2 und so", "de", "number_missing"),
    ("Delete these 2 files", "이 파일이 삭제됩니다", "ko", "number_missing"),
    ("3 million users", "3万人のユーザー", "ja", "number_changed"),
    ("See www.example.org/soup", "Siehe www.example.org/Suppe", "de", "address_changed"),
    ("Ask cook@example.org", "Frag den Koch", "de", "address_missing"),
    ("Ask the cook", "Frag koch@example.org", "de", "address_added"),
    ("Hello %(name)s, {count}", "Hallo {count}", "de", "placeholder_missing"),
    ("Give %s %d apples", "%d個のりんご", "ja", "placeholder_missing"),
    ("Hello", "مرحبا %s", "ar", "placeholder_added"),
    ("In %weeks% weeks", "In %wochen% Wochen", "de", "placeholder_changed"),
    ("Enter :country", "Gib :Land ein", "de", "placeholder_changed"),
    ("%s has %d files", "%d Dateien hat %s", "de", "placeholder_order"),
    ("One<br>two", "Eins zwei", "de", "tag_missing"),
    ("One two", "Eins<br>zwei", "de", "tag_added"),
    ("[Help](help/start)", "[Hilfe](hilfe/start)", "de", "tag_changed"),
    ("<b><i>Stop</i></b>", "<b><i>Halt</b></i>", "de", "tag_order"),
    ('<b translate="no">Sky</b>', '<b translate="no">Himmel</b>', "de", "protected_text_changed"),
    ("Run `make`", "Führe `machen` aus", "de", "protected_text_missing"),
    ("One two", r"Eins\nzwei", "de", "protected_text_added"),
    ("Done 🎉", "Fertig", "de", "emoji_missing"),
    ("Done 🎉", "Fertig 😢", "de", "emoji_changed"),
    ("Done", "Fertig 🎉", "de", "emoji_added"),
    ("Print\tCtrl+P", "Drucken Strg+P", "de", "tab_missing"),
    ("&Print", "Drucken", "de", "accelerator_missing"),
    ("Book&marks", "Lesezeichen", "de", "accelerator_missing"),
    ("Look and &Feel", "Erscheinungsbild", "de", "accelerator_missing"),
    ("A dog runs.", " ", "de", "empty"),
    ("A dog runs.", "\u200b", "de", "empty"),
    ("A dog runs.", "Ein Hund, Hund hund läuft.", "de", "repeated_word"),
    ("A dog runs.", "कुत्ता कुत्ता कुत्ता दौड़ता है", "hi", "repeated_word"),
    ("Open the file", "打开文件文件文件", "zh", "repeated_word"),
    ("A dog runs.", "a dog runs.", "de", "untranslated"),
    ("Delete", "Delete", "de", "untranslated"),
    ("Status", "Status", "ja", "untranslated"),
    ("Save All Changes", "Save All Changes", "hi", "untranslated"),
    (IN_USE, "The folder cannot be moved because it is in use.", "de", "untranslated"),
    ("削除", "削除", ("ja", "en"), "untranslated"),
    *(
        (source, near_copy, (language, "de"), "untranslated")
        for language, source, near_copy in (
            ("nl", "Uw pakket wordt morgen bezorgd.", "Uw pakket wird morgen bezorgd."),
            ("nl", "Deze map kan niet worden geopend.", "Deze map kan niet geopend worden."),
            ("en", "Ripe quinces smell sweet indoors.", "Ripe quinces smell süß indoors."),
            ("hi", "यह फ़ोल्डर अभी खोला नहीं जा सकता", "Das फ़ोल्डर अभी खोला नहीं जा सकता"),
            ("ar", "لا يمكن فتح هذا المجلد الآن", "لا يمكن فتح هذا المجلد jetzt"),
            ("ja", "このフォルダーは今は開けません。", "Der このフォルダーは今は開けません。"),
        )
    ),
    *(
        (source, "Sehr freundliches Personal.", "de", "wrong_source_language")
        for source in (
            "Uw pakket wordt morgen bezorgd.",
            "Le dossier est ouvert dans une autre fenêtre.",
            "このフォルダーは今は開けません。",
            "यह फ़ोल्डर अभी खोला नहीं जा सकता",
            "لا يمكن فتح هذا المجلد الآن",
        )
    ),
    (
        "The folder is still open.",
        "Der Ordner ist noch offen.",
        ("ru", "de"),
        "wrong_source_language",
    ),
    ("Supprimer le fichier", "Delete the selected file", ("fr", "de"), "wrong_language"),
    (IN_USE, "フォルダーは開いているため移動できません。", "de", "wrong_script"),
    (IN_USE, "Le dossier ne peut pas bouger car il est ouvert.", "de", "wrong_language"),
    (IN_USE, "Der Ordner ist offen und kann nicht weg.", "es", "wrong_language"),
    (IN_USE, "Der Ordner ist offen.", "ar", "wrong_script"),
    (IN_USE, "无法移动该文件夹", "ja", "wrong_script"),
    (IN_USE, "フォルダーを移動できません", "zh", "wrong_script"),
    (IN_USE, "Папка открыта.", "hi", "wrong_script"),
    *(
        (IN_USE, text, "de", "nonsense")
        for text in ("asdf", "qwerqwer", "sdkjfh xxx", "???", "TODO")
    ),
    (IN_USE, "фыва", "ru", "nonsense"),
    (IN_USE, "Lorem ipsum dolor sit amet", "fr", "nonsense"),
    ("Size", "GrÃ¶ÃŸe", "de", "broken_characters"),
    (IN_USE, "Als KI-Sprachmodell übersetze ich das nicht.", "de", "chatbot_refusal"),
    (IN_USE, "Désolé, je ne peux pas traduire cela.", "fr", "chatbot_refusal"),
    (IN_USE, "申し訳ありませんが、この文章は翻訳できません。", "ja", "chatbot_refusal"),
    (IN_USE, "عذرًا، لا يمكنني ترجمة هذا النص.", "ar", "chatbot_refusal"),
    (IN_USE, "मैं इस पाठ का अनुवाद नहीं कर सकता।", "hi", "chatbot_refusal"),
    ("Open", "Sure! Here's the German: Öffnen", "de", "chatbot_remark"),
    ("Open", "Вот перевод: Открыть", "ru", "chatbot_remark"),
    ("Open", "翻译：打开", "zh", "chatbot_remark"),
    ("Open", "Öffnen. Ich hoffe, das hilft!", "de", "chatbot_remark"),
    ("Öffnen", "English: Open", ("de", "en"), "chatbot_remark"),
    ("Er schläft.", 'The text is translated as "He sleeps."', ("de", "en"), "chatbot_remark"),
    ("Wer bist du?", "How can I help you today?", ("de", "en"), "chatbot_remark"),
    ("Gibt es Tee?", "I'm sorry, I am not sure what you mean.", ("de", "en"), "chatbot_refusal"),
    ("Wer bist du?", "Yes, I am.", ("de", "en"), "chatbot_answer"),
    ("Wie heißt die Hauptstadt Perus?", "Lima", ("de", "en"), "chatbot_answer"),
    ("Where is the station?", "駅は北にあります。", "ja", "chatbot_answer"),
    ("Where is the station?", "स्टेशन उत्तर में है।", "hi", "chatbot_answer"),
    ("Where is the station?", "المحطة في الشمال.", "ar", "chatbot_answer"),
    ("駅はどこですか？", "It is in the north.", ("ja", "en"), "chatbot_answer"),
    (IN_USE, "Der Ordner in der Stadt in der Stadt in der Stadt in", "de", "runaway"),
    (IN_USE, "फ़ोल्डर खुला है और खुला है और खुला है और", "hi", "runaway"),
    (IN_USE, "المجلد مفتوح الآن مفتوح الآن مفتوح الآن", "ar", "runaway"),
    (IN_USE, "フォルダーは開いています。フォルダーは開いています。", "ja", "runaway"),
    (
        "Write a poem.",
        "Der Herbst ist da, die Blätter fallen leise, und Nebel zieht ins Tal.",
        "de",
        "runaway",
    ),
    ("A dog runs.", "„Ein Hund läuft.“", "de", "quotes_added"),
    ("A dog runs.", "「犬が走る。」", "ja", "quotes_added"),
]


@pytest.mark.parametrize(("source", "translation", "language"), SOUND)
def test_a_sound_translation_has_no_finding(source, translation, language):
    assert findings(source, translation, language) == []


@pytest.mark.parametrize(("source", "translation", "language", "code"), FAULTY)
def test_a_fault_has_its_code_and_no_other(source, translation, language, code):
    assert codes(source, translation, language) == [code]


def test_the_manual_lists_every_code():
    manual = Path(__file__).parents[3].joinpath("docs/checks.md").read_text()
    assert {case[-1] for case in FAULTY} <= set(re.findall(r"`(\w+)`", manual))


@pytest.mark.parametrize(
    ("source", "translation", "message", "marked"),
    [
        ("<b>5</b> cats", "<b>17</b> Katzen", "5 in the source became 17", ("translation", "17")),
        (
            "Hi %(name)s",
            "Hallo",
            "the placeholder %(name)s is missing from the translation",
            ("source", "%(name)s"),
        ),
        (
            "A cat",
            "Die &Katze Katze katze da",
            "“Katze” is said three times or more",
            ("translation", "Katze Katze katze"),
        ),
    ],
)
def test_a_finding_speaks_to_a_translator_and_has_its_place(source, translation, message, marked):
    (finding,) = findings(source, translation)
    side, start, stop = finding.span
    text = source if side == "source" else translation
    assert (finding.message, (side, text[start:stop])) == (message, marked)


@pytest.mark.parametrize(
    ("source", "translation", "mismatches", "markup"),
    [
        ("3 or 4", "5 oder 6", 1, 0),
        ("<a href='https://a.org'>Go</a>", "<a href='https://b.org'>Los</a>", 1, 0),
        ("{a} <b>eats</b> %s 🎉", "{a} isst", 1, 0),
        ("%s has %d", "%d hat %s", 1, 0),
        ("Hi $a", "Hallo $b", 0, 1),
        ("A dog runs", "A dog runs", 1, 0),
        ("A dog", "Wau wau wau", 0, 0),
        ("A dog", "", 0, 0),
        ("Delete", "Delete", 0, 0),
        ("A dog", "asdf", 0, 0),
    ],
)
def test_penalties_are_those_that_stored_calibrations_were_fitted_to(
    source, translation, mismatches, markup
):
    assert findings(source, translation)
    assert count_mismatches(source, translation, ("en", "de")) == mismatches
    assert markup_penalty(findings(source, translation)) == markup


@pytest.mark.parametrize(
    ("flag", "source", "translation", "expected"),
    [
        ("c-format", "Say {yes} to %s", "Sag {ja} zu %s", []),
        ("c-format", "%d%% done", "%d% fertig", ["placeholder_added"]),
        ("python-format", "%(n)d%% done", "完了 %(n)d%。", ["placeholder_invalid"]),
        ("python-brace-format", "Use %s in {file}", "Nimm %t in {file}", []),
        ("python-brace-format", "In {file}", "In {file} } drin", ["placeholder_invalid"]),
        ("python-brace-format", "In {file}", "In {{file}} drin", ["placeholder_missing"]),
        ("no-c-format", "Type %s here", "Tippe hier", []),
        ("qt-format", "%1s left", "Noch %1 Sek.", []),
        ("fuzzy", "Type %s here", "Tippe hier", ["placeholder_missing"]),
    ],
)
def test_a_flag_chooses_the_syntax(flag, source, translation, expected):
    assert codes(source, translation, ("", ""), flags=(flag,)) == expected


@pytest.mark.parametrize(
    ("translation", "is_rare", "expected"),
    [
        ("%(count)s كتاب في %(shelf)s", True, []),
        ("%(count)s كتاب في %(shelf)s", False, []),
        ("كتابان في %(shelf)s", True, []),
        ("كتب في %(shelf)s", False, ["placeholder_missing"]),
        ("%(count)s كتاب", True, ["placeholder_missing"]),
        ("%(count)s كتاب في %(shelf)s %(room)s", True, ["placeholder_added"]),
    ],
)
def test_a_plural_form_is_checked_against_both_source_forms(translation, is_rare, expected):
    forms = "1 book on %(shelf)s", "%(count)s books on %(shelf)s"
    for text, other_form in (forms, forms[::-1]):
        fields = {"other_form": other_form, "may_omit_count": is_rare, "flags": ("python-format",)}
        assert codes(text, translation, "ar", **fields) == expected


def test_a_width_counts_characters_or_bytes_and_no_elements():
    translation = '<g id="1">Gr&#246;&#223;e</g><ph id="2">&lt;br&gt;</ph>'
    source = '<g id="1">Size</g><ph id="2">&lt;br&gt;</ph>'
    assert codes(source, translation, xml=True, max_width=5) == []
    assert codes(source, translation, xml=True, max_width=4) == ["too_long"]
    (finding,) = findings(source, translation, xml=True, max_width=6, width_unit="byte")
    assert finding.message == "the translation has 7 bytes, and there is room for 6"


def test_a_long_text_is_checked_to_its_end_and_its_findings_are_limited():
    assert codes("Go on. " * 4000 + "5", "Nur zu. " * 4000 + "6") == ["number_changed"]
    assert len(findings(" x ".join(map(str, range(200, 700))), "Nichts")) == MOST_FINDINGS


@pytest.mark.parametrize("language", ["de", "fr", "de_CH", "hi", "ru"])
def test_a_value_matches_itself_as_cldr_writes_it_and_not_ten_times_itself(language):
    rng = random.Random(0)
    for _ in range(60):
        value = round(rng.uniform(-1, 1) * 10 ** rng.randrange(1, 8), rng.randrange(3)) or 1
        source = format_decimal(value, locale="en")
        assert codes(source, format_decimal(value, locale=language), language) == []
        tenfold = format_decimal(10 * value, locale=language)
        assert codes(source, tenfold, language) == ["number_changed"]


@pytest.mark.parametrize(("text", "codes"), [("Save changes", ["untranslated"]), ("GitHub", [])])
def test_a_short_english_copy_is_found_where_the_file_names_no_source_language(text, codes):
    findings = run_checks(Segment(text), Segment(text), ("", "de"))
    assert [finding.code for finding in findings] == codes
