"""`spa review`: its inputs, its reports, and its use in CI."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import toy
from spa_nmt.cli import reviewing
from spa_nmt.common import extras
from spa_nmt.review.reviewer import Reviewer
from spa_nmt.review.signals import ModelSignals

pytestmark = pytest.mark.deployed

GERMAN = """\
msgid ""
msgstr ""
"Language: de\\n"
"Content-Type: text/plain; charset=UTF-8\\n"

msgid "Save the page"
msgstr "Seite speichern"

msgid "Delete 5 pages"
msgstr "17 Seiten löschen"

msgid "Not translated yet"
msgstr ""
"""
JAPANESE = (
    GERMAN.replace(": de", ": ja")
    .replace("Seite speichern", "ページを保存")
    .replace("17 Seiten löschen", "5ページを削除")
)
QUECHUA = GERMAN.replace(": de", ": qu").replace("17 Seiten löschen", "5 p'anqakunata qulluy")
SURE = ModelSignals(-0.5, 5, [-0.1] * 4, 0.2, None, 0.1)


class Spy(Reviewer):
    """The plain checks, which need no download. It notes what it was asked.

    In the place of the encoder it has a model that is sure of everything but Quechua.
    """

    def __init__(self):
        super().__init__(meaning=False)
        self.calls = []

    def rank(self, pairs, languages, signals=None, checked=None):
        self.calls.append((languages, signals))
        if not signals and languages[1] != "qu":
            signals = [SURE] * len(pairs)
        return super().rank(pairs, languages, signals, checked)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("de.po", GERMAN)
    write("ja.po", JAPANESE)
    return tmp_path


@pytest.fixture
def reviewer(monkeypatch):
    spy = Spy()
    monkeypatch.setattr(reviewing, "reviewer_from", lambda options: spy)
    return spy


@pytest.fixture
def review(spa, folder, reviewer):
    return lambda arguments: spa("review", *arguments.split())


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text, encoding="utf-8")


def rows_of(result):
    status, output, messages = result
    assert status == 0, messages
    return [json.loads(line) for line in output.splitlines()]


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)


def commit():
    git("init")
    git("add", ".")
    git("commit", "-m", "Add the strings")


def test_several_files_give_their_own_languages_and_real_lines(review, reviewer, folder):
    rows = rows_of(review("-i de.po ja.po --format jsonl"))
    assert [(row["file"], row["line"], row["needs_review"]) for row in rows] == [
        ("de.po", 6, False),
        ("de.po", 9, True),
        ("ja.po", 6, False),
        ("ja.po", 9, False),
    ]
    assert list(rows[1])[:6] == [
        "line",
        "source",
        "translation",
        "risk",
        "needs_review",
        "findings",
    ]
    assert [finding["code"] for finding in rows[1]["findings"]] == ["number_changed"]
    assert [languages for languages, _ in reviewer.calls] == [("en", "de"), ("en", "ja")]
    assert (folder / "de.po").read_text() == GERMAN and len(list(folder.iterdir())) == 2


def test_the_default_report_shows_only_what_needs_review(review):
    status, output, messages = review("-i de.po")
    assert status == 0 and output.startswith("de.po:9: risk ")
    assert "17 Seiten löschen" in output and "Seite speichern" not in output
    assert "2 segments, 6 words. 1 need review (3 words)." in messages
    assert "1 segments have no translation" in messages


def test_strict_exits_3_only_if_something_needs_review(review):
    assert (review("-i de.po ja.po --strict")[0], review("-i ja.po --strict")[0]) == (3, 0)


def test_strict_fails_what_was_not_judged_unless_that_is_allowed(review):
    write("qu.po", QUECHUA)
    status, output, messages = review("-i qu.po --strict")
    assert status == 3 and output.startswith("qu.po:6: not judged")
    assert "0 need review (0 words). 2 could not be judged." in messages
    assert "--allow-unjudged" in messages
    assert review("-i qu.po --strict --allow-unjudged")[0] == 0
    assert review("-i qu.po de.po --strict --allow-unjudged")[0] == 3
    for row in rows_of(review("-i qu.po --format jsonl")):
        assert row["risk"] is None and row["unjudged"]
    assert review("-i qu.po --format github")[1].startswith("::notice file=qu.po,line=6,")


def test_strict_takes_a_persons_word_for_what_was_not_judged(review):
    unit = '<trans-unit id="a" approved="yes"><source>Wait</source><target>Suyay</target>'
    content = (
        '<xliff version="1.2"><file source-language="en" target-language="qu" original="a">'
        f"<body>{unit}</trans-unit></body></file></xliff>"
    )
    write("qu.xlf", content)
    assert review("-i qu.xlf --strict")[0] == 0
    assert review("-i qu.xlf --strict --recheck-approved")[0] == 3


def test_a_budget_hides_no_fault_from_strict(review):
    status, _, messages = review("-i de.po --strict --review-budget 10%")
    assert status == 3 and "0 need review" in messages


@pytest.mark.parametrize(
    "arguments",
    [
        "-i new.po",
        "-i new.po --since new.po",
        "-i locale/en.json --base locale/en.json",
        "--source blank --translation blank",
    ],
)
def test_a_review_that_reads_no_string_is_an_error(review, arguments):
    write("new.po", GERMAN.replace("Seite speichern", "").replace("17 Seiten löschen", ""))
    write("locale/en.json", '{"save": "Save"}')
    write("blank", "\n\n")
    status, output, messages = review(arguments)
    assert (status, output) == (1, "") and "nothing was reviewed" in messages


PROSE = [
    ("The folder cannot be moved while it is open.", "Der Ordner bleibt, solange er offen ist."),
    ("Please try again in a few minutes.", "Bitte versuche es in einigen Minuten noch einmal."),
    (
        "We could not find what you were looking for.",
        "Wir konnten leider nicht finden, was du suchst.",
    ),
    ("Nobody has written anything here yet.", "Hier hat bisher noch niemand etwas geschrieben."),
]


def test_strings_are_held_to_the_language_that_most_of_them_have(review, reviewer):
    toy.write_lines("s", [*(source for source, _ in PROSE), "Delete"])
    toy.write_lines("t", [*(translation for _, translation in PROSE), "Delete"])
    rows = rows_of(review("--source s --translation t --format jsonl"))
    assert reviewer.calls[0][0] == ("en", "de")
    assert [row["needs_review"] for row in rows] == [False] * 4 + [True]
    assert review("--source s --translation s --strict")[0] == 3


def test_a_catalogue_need_not_have_english_sources(review):
    entries = "".join(f'\nmsgid "{german}"\nmsgstr "{english}"\n' for english, german in PROSE)
    write("en.po", GERMAN.partition("\n\n")[0].replace(": de", ": en") + "\n" + entries)
    status, _, messages = review("-i en.po --strict")
    assert status == 0 and "The sources in en.po read as German" in messages
    assert review("-i en.po --strict --source-lang fr")[0] == 3


def test_another_files_translations_and_a_read_only_file_are_not_replaced(review):
    status, _, messages = review("-i de.po -o ja.po")
    assert status == 1 and "would lose" in messages and Path("ja.po").read_text() == JAPANESE
    write("notes.txt", "Ask Mei about line 9\n")
    assert review("-i de.po -o notes.txt")[0] == 1
    Path("de.po").chmod(0o444)
    assert "read-only" in review("-i de.po -o de.po")[2]


def test_an_edit_made_during_the_review_is_not_erased(review, reviewer, monkeypatch):
    edited = GERMAN + '\nmsgid "Close"\nmsgstr "Schließen"\n'

    def judge_during_an_edit(*arguments):
        write("de.po", edited)
        return Spy.rank(reviewer, *arguments)

    monkeypatch.setattr(reviewer, "rank", judge_during_an_edit)
    status, _, messages = review("-i de.po -o de.po")
    assert status == 1 and "changed during" in messages and Path("de.po").read_text() == edited


def test_an_annotation_is_one_line_whatever_the_text_and_the_name_hold(review):
    write("a,b:c.po", GERMAN.replace("17 Seiten", "17 %\\n::error::Seiten"))
    (line,) = review("-i a,b:c.po --format github")[1].splitlines()
    assert line.startswith("::warning file=a%2Cb%3Ac.po,line=9,title=")
    assert "%0ASource: Delete 5 pages%0ATranslation: 17 %25 ::error::Seiten löschen" in line
    assert review("-i de.po --format github --strict")[1].startswith("::error file=de.po,line=9,")


def test_plain_lines_take_their_languages_from_the_options(review, reviewer):
    write("s.en", "Save the page\n\nDelete 5 pages\n")
    write("t.hi", "पृष्ठ सहेजें\n\n7 पृष्ठ हटाएँ\n")
    command = "--source s.en --translation t.hi --format jsonl"
    rows = rows_of(review(f"{command} --source-lang en --target-lang hi"))
    assert [(row["line"], row["needs_review"]) for row in rows] == [(1, 0), (2, 0), (3, 1)]
    assert reviewer.calls[0][0] == ("en", "hi")
    assert "Give --target-lang" in review(command)[2]


def test_an_output_of_the_inputs_kind_gets_the_marks_and_a_second_run_changes_nothing(review):
    status, output, _ = review("-i de.po -o marked.po")
    marked = Path("marked.po").read_text()
    assert status == 0 and output.startswith("de.po:9:")
    assert marked.index("became 17") > marked.index("Seite speichern") and "fuzzy" not in marked
    assert review("-i marked.po -o marked.po")[0] == 0
    assert Path("marked.po").read_text() == marked


def test_a_table_gets_the_marks_unless_a_report_of_its_kind_is_asked_for(review):
    write(
        "in.csv", "key,English,Arabic\na,Save the page,احفظ الصفحة\nb,Delete 5 pages,احذف 7 صفحات\n"
    )
    assert review("-i in.csv -o marked.csv")[0] == review("-i in.csv -o r.csv --format csv")[0] == 0
    marked, report = (
        list(csv.DictReader(Path(name).read_text("utf-8-sig").splitlines()))
        for name in ("marked.csv", "r.csv")
    )
    assert [row["key"] for row in marked] == ["a", "b"]
    assert [(row["line"], row["needs_review"]) for row in report] == [("2", "false"), ("3", "true")]
    assert report[1]["findings"].startswith("number_changed: ")


def test_one_budget_serves_all_the_files(review):
    write("fr.po", GERMAN.replace(": de", ": fr"))
    rows = rows_of(review("-i de.po fr.po --review-budget 3words --format jsonl"))
    assert sum(row["needs_review"] for row in rows) == 1


def write_json_strings(english, german):
    write("locale/en.json", json.dumps(english, indent=1))
    write("locale/de.json", json.dumps(german, indent=1))


def test_files_of_keys_are_read_with_their_base(review):
    write_json_strings(
        {"save": "Save the page", "delete": "Delete 5 pages"},
        {"delete": "17 Seiten löschen", "save": "Seite speichern"},
    )
    rows = rows_of(review("-i locale/de.json locale/en.json --base locale/en.json --format jsonl"))
    assert sorted((row["line"], row["source"], row["needs_review"]) for row in rows) == [
        (2, "Delete 5 pages", True),
        (3, "Save the page", False),
    ]


def test_since_a_file_reviews_what_is_new_or_edited_and_not_what_moved(review):
    new_entry = 'msgid "Open 2 pages"\nmsgstr "3 Seiten öffnen"\n\nmsgid "Save'
    write("new.po", GERMAN.replace('msgid "Save', new_entry).replace("speichern", "sichern"))
    result = review("-i new.po --since de.po --format jsonl")
    assert [row["translation"] for row in rows_of(result)] == ["3 Seiten öffnen", "Seite sichern"]
    assert "1 segments have not changed" in result[2]


def test_since_a_revision_sees_new_files_and_changed_sources(review):
    german = {"save": "Seite speichern", "delete": "5 Seiten löschen"}
    write_json_strings({"save": "Save the page", "delete": "Delete 5 pages"}, german)
    commit()
    assert review("-i de.po ja.po --since HEAD --strict")[:2] == (0, "")

    write("fr.po", GERMAN.replace(": de", ": fr"))
    assert len(rows_of(review("-i de.po fr.po --since HEAD --format jsonl"))) == 2
    write_json_strings({"save": "Save the page", "delete": "Delete 6 pages"}, german)
    (row,) = rows_of(review("-i locale/de.json --base locale/en.json --since HEAD --format jsonl"))
    assert (row["source"], row["needs_review"]) == ("Delete 6 pages", True)


def test_since_works_on_plain_lines(review):
    write("s", "One page\nTwo pages\n")
    write("t", "Eine Seite\nZwei Seiten\n")
    write("old", "Eine Seite\nZwei Seiten\n")
    commit()
    write("t", "Eine Seite\nDrei Seiten\n")
    for earlier in ("HEAD", "old"):
        (row,) = rows_of(review(f"--source s --translation t --since {earlier} --format jsonl"))
        assert (row["line"], row["translation"]) == (2, "Drei Seiten")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Give either -i"),
        ("-i de.po --source s --translation t", "Give either -i"),
        ("-i missing.po", "missing.po"),
        ("-i notes.txt", "give --source and --translation"),
        ("-i locale/de.json", "--base"),
        ("-i de.po --since nowhere", "no such file, and no such git revision"),
        ("-i de.po ja.po --since de.po", "goes with one input"),
        ("-i de.po -o de.xlf", "named as a file of strings"),
        ("-i de.po ja.po -o out.po", "named as a file of strings"),
        ("-i de.po -o de.json", "de.json"),
        ("-i locale/de.json --base locale/en.json -o locale/de.json", "also an input"),
    ],
)
def test_a_bad_request_is_refused_and_writes_nothing(review, folder, arguments, message):
    write("notes.txt", "Save\n")
    write_json_strings({"save": "Save"}, {"save": "Speichern"})
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    status, output, messages = review(arguments)
    assert (status, output) == (1, "") and message in messages
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


def test_without_the_extra_the_message_names_it(folder, spa, monkeypatch):
    monkeypatch.setitem(extras.EXTRAS, "review", ("a_module_that_is_not_installed",))
    for status, _, messages in (spa("review", "de.po"), spa("translate", "-m", "x", "--reviewer")):
        assert status == 1 and 'pip install "spa-nmt-translate[review]"' in messages


def test_a_bundle_adds_its_signals_where_its_languages_are_the_files(review, reviewer, models):
    messages = review(f"-i de.po ja.po -m {models / 'marian.bundle'}")[2]
    (_, german_signals), (_, japanese_signals) = reviewer.calls
    assert [signals.log_prob < 0 for signals in german_signals] == [True, True]
    assert japanese_signals is None and "its signals are left out where ja.po" in messages


@pytest.mark.slow
def test_the_real_reviewer_catches_a_wrong_meaning_and_imports_no_torch(folder):
    write("de.po", GERMAN.replace("17 Seiten löschen", "Heute scheint in 5 Städten die Sonne"))
    command = [sys.executable, "-X", "importtime", "-m", "spa_nmt", "review", "-i", "de.po"]
    done = subprocess.run([*command, "--strict"], capture_output=True, text=True)
    assert done.returncode == 3, done.stderr[-2000:]
    assert done.stdout.startswith("de.po:9: risk") and "de.po:6" not in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported and "torch" not in imported
    assert not imported & {"spa_nmt.translate", "spa_nmt.models", "spa_nmt.backends"}


@pytest.mark.slow
def test_labels_without_a_bundle_give_a_head_that_review_uses(spa, folder):
    judged = toy.write_judged("labels.tsv", 60, 1)
    languages = ("--source-lang", "en", "--target-lang", "de")
    labels = ("--labels", "labels.tsv", "--columns", "1,2,3", *languages)
    assert "or else -o" in spa("calibrate", *labels)[2]
    assert spa("calibrate", *labels, "-o", "ours.safetensors")[0] == 0

    toy.write_lines("s", [row[0] for row in judged])
    toy.write_lines("t", [row[1] for row in judged])
    command = ("review", "--source", "s", "--translation", "t", *languages, "--format", "jsonl")
    badness = np.array([100 - float(row[2]) for row in judged])

    def squared_error(*options):
        risks = np.array([row["risk"] for row in rows_of(spa(*command, *options))])
        return np.square(risks - badness / badness.max()).mean()

    assert squared_error("--head", "ours.safetensors") < squared_error()


UNIT = '<trans-unit id="{0}"><source>{0}</source><target>{1}</target></trans-unit>'
SOUND_AND_WRONG = [("Save the page", "Seite speichern"), ("Delete 5 pages", "17 Seiten löschen")]
FILES_TO_MARK = {
    "de.po": GERMAN,
    "de.xlf": '<xliff version="1.2"><file original="a" source-language="en" target-language="de">'
    f"<body>{''.join(UNIT.format(*pair) for pair in SOUND_AND_WRONG)}</body></file></xliff>",
    "de.csv": "\n".join(map(",".join, [("en", "de"), *SOUND_AND_WRONG])),
    "untitled.csv": "\n".join(map(",".join, SOUND_AND_WRONG)),
    "sound.csv": ",".join(SOUND_AND_WRONG[0]),
}


@pytest.mark.parametrize("name", FILES_TO_MARK)
def test_no_meaning_notes_only_findings_unless_the_gate_wants_a_judgement(spa, folder, name):
    def marked(*options):
        columns = ("--columns", "1,2") if name in ("untitled.csv", "sound.csv") else ()
        languages = ("--source-lang", "en", "--target-lang", "de")
        spa("review", name, "--no-meaning", "-o", name, *languages, *columns, *options)
        return Path(name).read_text()

    write(name, FILES_TO_MARK[name])
    checked = marked()
    assert "not judged" not in checked and "false" not in checked
    assert ("became 17" in checked) == (name != "sound.csv")
    assert marked() == checked
    assert marked("--strict").count("not judged") == 1
    assert "not judged" not in marked()
