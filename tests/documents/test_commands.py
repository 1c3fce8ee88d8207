"""`spa translate` and `spa score` on files of strings. The toy model knows no markup, and few of these words."""

import csv
import gettext
import io
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import polib
import pytest
from lxml import etree

import toy
from samples import PO, XLIFF1, XLIFF2
from spa_nmt import Translator
from spa_nmt.documents.work import open_document

pytestmark = pytest.mark.engine


@pytest.fixture
def run(spa, bundles, tmp_path):
    def run(name, content, *options, command="translate", output=None, status=0):
        (source := tmp_path / name).write_bytes(
            content if isinstance(content, bytes) else content.encode()
        )
        output = tmp_path / (output or f"out{source.suffix}")
        found, _, run.messages = spa(
            command, "-m", bundles / "pre", "-i", source, "-o", output, *options
        )
        assert found == status and output.exists() == (not status), run.messages
        return output

    return run


def check_with_msgfmt(path):
    done = subprocess.run(
        ["msgfmt", "--check", "--use-fuzzy", "-o", f"{path}.mo", path],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "spelling", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")]
)
def test_a_catalogue_is_filled_and_marked_and_the_rest_is_kept(run, spelling):
    check_with_msgfmt(output := run("in.POT", spelling(PO), output="de.po"))
    first, kept, plural, _, old = catalogue = polib.pofile(str(output))
    assert re.findall("%.|\n", first.msgstr) == ["%s", "%d", "\n"] and first.fuzzy
    assert re.fullmatch(
        r"From the translator\nspa-nmt: .*a position was guessed: %s.*error_score \S+",
        first.tcomment,
    )
    assert (kept.msgstr, kept.fuzzy, old.obsolete) == ("der Köter", False, True)
    assert (
        all("%d" in plural.msgstr_plural[form] for form in (0, 1))
        and catalogue.metadata["Language"] == "de"
    )
    gone = set(PO.splitlines()) - set(output.read_text().splitlines())
    assert all(
        re.match(r'#,|msgstr(\[.\])? ""|"(Language|Content-Type|Plural-Forms):', line)
        for line in gone
    )
    assert re.search(
        r"4 segments, \d+ words\. \d need review.*a position was guessed", run.messages, re.DOTALL
    )
    again = run("again.po", output.read_bytes(), "--overwrite").read_text()
    assert "Köter" not in again and again.count("# spa-nmt:") <= 4


@pytest.mark.parametrize(
    ("language", "forms"), [("ja", 1), ("fr", 2), ("ru", 3), ("pt-br", 2), ("ar", 6)]
)
def test_plural_forms_follow_the_target_language(language, forms, tmp_path):
    document = open_document("a.pot", PO.encode(), ("en", language), {})
    units = [unit for unit in document.units if unit.id == "%d cat"]
    for unit in units:
        document.fill(unit, f"%d: {unit.source.number}")
    document.declare(language)
    (path := tmp_path / "a.po").write_bytes(document.to_bytes())
    check_with_msgfmt(path)
    with open(f"{path}.mo", "rb") as compiled:
        found = gettext.GNUTranslations(compiled)
    assert len(units) == forms and units[-1].source.text == "%d cats"
    assert all(
        found.ngettext("%d cat", "%d cats", unit.source.number) == f"%d: {unit.source.number}"
        for unit in units
    )


def test_scoring_a_catalogue_marks_its_faults_and_changes_no_translation(run):
    source = 'msgid "the dog sees %s"\nmsgstr "der Hund sieht"\n\n'
    source += '#, fuzzy\nmsgid "the dog"\nmsgstr "der Hund"\n\nmsgid "a"\nmsgstr ""\n'
    entries = polib.pofile(str(run("in.po", source, command="score")))
    assert [(entry.msgstr, entry.fuzzy) for entry in entries] == [
        ("der Hund sieht", True),
        ("der Hund", True),
        ("", False),
    ]
    rows = run("in.po", source, command="score", output="rows.jsonl").read_text().splitlines()
    assert [(row["id"], row["needs_review"]) for row in map(json.loads, rows)] == [
        ("the dog sees %s", True),
        ("the dog", False),
    ]


def inline(element):
    return sorted((own.tag, sorted(own.attrib.items())) for own in element.iterdescendants())


def names(element):
    return [etree.QName(own).localname for own in element]


def test_xliff_1(run):
    text = run("in.xlf", XLIFF1).read_text()
    a, b, c, d, e = (root := etree.fromstring(text.encode())).iter("{*}trans-unit")
    assert (names(a), names(c), names(d)[:3]) == (
        ["source", "target", "note", "note"],
        ["source"],
        ["source", "seg-source", "target"],
    )
    assert dict(a[1].attrib) == {
        "state": "needs-review-translation",
        "state-qualifier": "mt-suggestion",
    }
    assert (
        a[2].get("from") == "spa-nmt"
        and "guessed" in a[2].text
        and re.search("<b>.*</b>", "".join(a[1].itertext()))
    )
    assert (inline(a[1]), inline(d[2]), inline(e[1])) == (inline(a[0]), inline(d[1]), inline(e[0]))
    assert (
        sorted(own.text for own in e[1]) == ["%s", "</i>", "<i>"]
        and root[0].get("target-language") == "de"
    )
    assert (
        all(
            line in text for line in XLIFF1.splitlines() if re.search('CDATA|kept|id="[abc]"', line)
        )
        and len(b) == 2
    )


def test_xliff_2_is_translated_and_then_reviewed(run):
    root = etree.parse(output := run("in.xliff", XLIFF2)).getroot()
    unit, (first, second) = root[0][0], root.iter("{*}segment")
    assert (
        names(unit) == ["notes", "originalData", "segment", "ignorable", "segment"]
        and root.get("trgLang") == "de"
    )
    assert (first.get("state"), first.get("subState"), dict(second.attrib)) == (
        "translated",
        "spa:needs-review",
        {},
    )
    assert inline(first[1]) == inline(first[0]) and names(first[1]).index("sc") < names(
        first[1]
    ).index("ec")
    unit = etree.parse(run("again.xliff", output.read_bytes(), command="score")).getroot()[0][0]
    assert unit[-1].get("subState") and unit[-1][1].text == "der Köter 8"
    assert sum(note.text.startswith("Segment 2: numbers differ") for note in unit[0]) == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.xlf",
            '<!DOCTYPE xliff [<!ENTITY e SYSTEM "secret">]><xliff version="1.2">&e;</xliff>',
            "entities",
        ),
        (
            "a.xlf",
            '<!DOCTYPE xliff [<!ENTITY e "a"><!ENTITY f "&e;&e;">]><xliff version="1.2" a="&f;"/>',
            "entities",
        ),
        ("a.xlf", "<xliff version='1.2'>\n<file></xliff>", "line 2"),
        ("a.xlf", "<tmx version='1.4'/>", "starts with <tmx>"),
        (
            "a.xlf",
            XLIFF1.replace('source-language="en-US"', 'target-language="it"'),
            "translations into it.*--overwrite",
        ),
        ("a.po", 'msgid "a"\nmsgstr "b"\nnonsense\n', "line 3"),
        ("a.csv", "source,x\nwell, the dog,1\n", "row 2: more cells"),
        ("a.csv", "source,x\nGrüße,1\n".encode("cp1252"), "--encoding"),
        ("a.xlsx", "text", "not a workbook"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_refused_with_its_cause(run, name, content, message):
    run(name, content, status=1)
    assert re.search(message, run.messages) and name in run.messages


TABLE = [
    ["key", "English", "note"],
    ["1", 'the dog sees\nthe "cat"', "a, b; ü"],
    [],
    ["2", "=1+%s", ""],
    ["3", "", "x"],
]


@pytest.mark.parametrize(
    ("name", "mark", "encoding"),
    [("a.csv", ",", "utf-8"), ("a.CSV", ";", "utf-8-sig"), ("a.tsv", "\t", "utf-16")],
)
def test_a_table_gains_columns_and_keeps_its_spelling(run, name, mark, encoding):
    csv.writer(text := io.StringIO(), delimiter=mark).writerows([["Strings"], *TABLE])
    content = run(name, text.getvalue().encode(encoding)).read_bytes()
    title, *rows = csv.reader(io.StringIO(content.decode(encoding), newline=""), delimiter=mark)
    assert (
        [row[:3] for row in rows] == TABLE
        and title[0] == "Strings"
        and content[:3] == text.getvalue().encode(encoding)[:3]
    )
    assert rows[0][3:] == ["de", "needs_review", "review_reasons", "error_score"]
    assert "\n" in rows[1][3] and rows[3][3:5] == ["'=1+%s", "false"] and rows[4][3] == ""


def test_a_workbook_keeps_its_other_sheets_and_gets_no_formula(run):
    book = openpyxl.Workbook()
    for row in [
        ["Text", "Deutsch", "Size"],
        ["the dog", None, "=LEN(A2)"],
        ["the cat", "Mieze"],
        ["x", None],
    ]:
        book.active.append(row)
    book.active["A4"], book.create_sheet("other")["B2"] = "=1+%s", 5
    book.active["A4"].data_type = "s"
    book.save(content := io.BytesIO())
    run("a.xlsx", content.getvalue(), status=1)
    assert "--columns" in run.messages
    page, other = openpyxl.load_workbook(
        run("a.xlsx", content.getvalue(), "--columns", "text,Deutsch")
    ).worksheets
    assert page["B2"].value and [page[cell].value for cell in ("C2", "B3", "D1", "B4")] == [
        "=LEN(A2)",
        "Mieze",
        "needs_review",
        "=1+%s",
    ]
    assert page["B4"].data_type == "s" and other["B2"].value == 5


def test_a_table_without_a_header_is_lines_as_ever(run):
    assert (
        len(run("a.tsv", "the dog\nthe cat, the dog\n", output="out.txt").read_text().splitlines())
        == 2
    )
    assert "Warning" in run.messages


def test_a_budget_marks_the_worst_rows(run):
    lines = "".join(f"{source}\n" for source, _ in toy.pairs(20, seed=2))
    rows = list(
        map(
            json.loads,
            run("a.txt", lines, "--review-budget", "25 %", output="a.jsonl")
            .read_text()
            .splitlines(),
        )
    )
    ranked = sorted(rows, key=lambda row: (bool(row["warnings"]), row["error_score"]), reverse=True)
    assert [row["needs_review"] for row in ranked] == [True] * 5 + [
        False
    ] * 15 and "5 need review" in run.messages


KEPT = [
    ("the dog sees %s", "der Hund sieht %s", "der Hund sieht"),
    ("the <b>dog</b> sees", "der <b>Hund</b> sieht", "der Hund sieht"),
    ('the <a href="x">cat</a>', 'die <a href="x">Katze</a>', "die Katze"),
    ("{count} sees $name 🎉", "{count} sieht $name 🎉", "{count} sieht $name"),
    ("see https://example.org/a", "sieht https://example.org/a", "sieht"),
    ("the &dog", "der &Hund", "der Hund"),
]


@pytest.mark.parametrize("name", ["pre", "pre+post+learned"])
def test_keeping_markup_scores_better_than_dropping_it(bundles, name):
    translator, (sources, *sides) = Translator.load(bundles / name), zip(*KEPT, strict=True)
    for kept, dropped in zip(*(translator.score(sources, side) for side in sides), strict=True):
        assert kept.error_score <= dropped.error_score - 0.999 and dropped.needs_review
        assert not any("differ" in warning for warning in kept.warnings)
        assert [word.text for word in kept.words] == kept.translation.split()


def test_a_line_of_sentences_is_its_sentences_alone(bundles):
    translator, sources = (
        Translator.load(bundles / "pre"),
        [source for source, _ in toy.pairs(3, seed=5)],
    )
    alone, (row,) = (
        translator.translate(sources),
        translator.translate(["  ".join(sources)], nbest=2),
    )
    assert (
        row.translation
        == "  ".join(own.translation for own in alone)
        == row.nbest[0]["translation"]
        != row.nbest[1]["translation"]
    )
    assert [own.error_score for own in row.sentences] == [own.error_score for own in alone]
    assert row.error_score == max(own.error_score for own in alone)
    assert (
        len(Translator.load(bundles / "pre", split=False).translate([row.source])[0].sentences) == 1
    )


@pytest.mark.parametrize("backend", ["native", "torch"])
def test_threads_share_a_fresh_translator(bundles, backend):
    lines, shared = (
        [[source] for source, _ in toy.pairs(16, seed=4)],
        Translator.load(bundles / "pre", backend=backend),
    )
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(shared.translate, lines)) == list(
            map(Translator.load(bundles / "pre", backend=backend).translate, lines)
        )
