"""`spa translate` and `spa score` on files of strings, with a small stored model."""

import json
import re
from pathlib import Path

import pytest
from lxml import etree

from reviewing import compiled, opened
from samples import PO, XLIFF1, XLIFF2
from spa_nmt.common.errors import SpaError
from spa_nmt.documents.registry import FORMATS

pytestmark = pytest.mark.engine

BUNDLE = Path(__file__).parents[1] / "formats" / "v1" / "bundle"


@pytest.fixture
def run(spa, tmp_path):
    """Runs a command on a file. Returns the output's content, if there is any, and the messages."""

    def run(name, content, *options, command="translate", output=None, status=0):
        source = tmp_path / name
        source.write_bytes(content if isinstance(content, bytes) else content.encode())
        result = tmp_path / (output or f"out{source.suffix}")
        result.unlink(missing_ok=True)
        actual_status, _, messages = spa(
            command, "-m", BUNDLE, "-i", source, "-o", result, *options
        )
        assert actual_status == status, messages
        assert result.exists() == (status == 0)
        return result.read_bytes() if status == 0 else None, messages

    return run


def rows_in(content):
    return [json.loads(line) for line in content.splitlines()]


def test_a_template_is_filled_and_has_a_note_for_each_row_with_findings(run):
    content, messages = run("in.POT", PO.replace("\n", "\r\n").encode("utf-8-sig"), output="de.po")
    compiled(content.decode("utf-8-sig").encode(), "--check-header", "--use-fuzzy")
    assert "1 translations are kept" in messages
    assert re.search(r"4 segments, \d+ words", messages)

    rows = rows_in(run("again.po", content, "--overwrite", output="rows.jsonl")[0])
    again, _ = run("again.po", content, "--overwrite")
    units = opened("a.po", again).units
    assert [unit.translation for unit in units] == [row["translation"] for row in rows]
    assert [unit.marked for unit in units] == [row["needs_review"] for row in rows]
    assert again.count(b"# spa-nmt:") == sum(bool(row["findings"]) for row in rows) > 0


def test_scoring_reports_earlier_marks_and_what_will_drop_out(run):
    source = 'msgid "the dog sees %s"\nmsgstr "der Hund sieht"\n\n'
    source += '#, fuzzy\nmsgid "the dog"\nmsgstr "der Hund"\n\nmsgid "a"\nmsgstr ""\n'
    content, messages = run("in.po", source, command="score")
    assert [(unit.translation, unit.marked) for unit in opened("a.po", content).units] == [
        ("der Hund sieht", True),
        ("der Hund", True),
        ("", False),
    ]
    assert "now fuzzy: 1. They will drop out of the .mo" in messages
    assert "2 need review" in messages
    assert run("in.po", content, command="score")[0] == content


def inline_elements(element):
    return sorted((child.tag, sorted(child.attrib.items())) for child in element.iterdescendants())


@pytest.mark.parametrize("sample", [XLIFF1, XLIFF2], ids=["1.2", "2.1"])
def test_every_target_has_its_sources_inline_elements(run, sample):
    root = etree.fromstring(run("in.xlf", sample)[0])
    pairs = [(target.getprevious(), target) for target in root.iter("{*}target")]
    assert len(pairs) == (4 if sample is XLIFF1 else 2)
    for source, target in pairs:
        assert inline_elements(target) == inline_elements(source)


def test_a_budget_is_spent_on_units_that_may_be_marked(run):
    units = "".join(
        f'<trans-unit id="{number}" approved="{approved}"><source>the dog %s</source>'
        "<target>der Hund</target></trans-unit>"
        for number, approved in enumerate(["yes", "yes", "no", "no"])
    )
    source = f'<xliff version="1.2"><file><body>{units}</body></file></xliff>'
    options = ["--review-budget", "50 %", "--marks", "weblate"]
    content, messages = run("a.xlf", source, *options, command="score")
    targets = etree.fromstring(content).iter("target")
    assert [target.get("state") for target in targets] == [None, None, "needs-l10n", None]
    assert "Approved by a person, but with findings: 2." in messages

    content, _ = run("a.xlf", source, "--recheck-approved", command="score")
    assert content.count(b'approved="no"') == 4


def test_a_table_without_a_header_is_lines_unless_it_has_columns(run):
    source = "the dog\nthe cat, the dog\n"
    content, messages = run("a.tsv", source, output="out.txt")
    assert len(content.splitlines()) == 2
    assert "each line is translated whole" in messages

    content, messages = run("a.tsv", source, "--columns", "1,2")
    assert [line.split(b"\t")[0] for line in content.splitlines()] == source.encode().splitlines()
    assert messages.count("seems to have no header") == 1


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("en.json", "spa review -i .*en.json --base"),
        ("en.YML", "yaml2po"),
        ("en.properties.gz", "prop2po"),
        ("guide.md", "md2po"),
        ("film.srt", "sub2po"),
        ("job.sdlxliff", "standard XLIFF"),
        ("menu.ods", "Save it as .xlsx"),
        ("strings.xml", "android2po"),
    ],
)
def test_a_structured_file_is_refused_by_the_command_and_by_the_registry_alike(run, name, remedy):
    content = "<resources>\n</resources>\n"
    assert re.search(remedy, run(name, content, output="out.txt", status=1)[1])
    with pytest.raises(SpaError, match=remedy):
        opened(name, content)


def test_a_table_of_unknown_columns_is_not_translated_as_lines(run):
    messages = run("a.csv", "nr;Wording\n1;the dog\n", status=1)[1]
    assert "--columns" in messages and "--lines" in messages


@pytest.mark.parametrize(
    ("command", "languages", "message"),
    [
        ("translate", 'source-language="hi"', "its sources are in hi"),
        ("score", 'source-language="en" target-language="ar"', "its translations are in ar"),
    ],
)
def test_a_file_in_languages_that_the_model_lacks_is_refused(run, command, languages, message):
    units = "<trans-unit><source>a</source></trans-unit>"
    units += "<trans-unit><source>b</source><target>c</target></trans-unit>"
    source = f'<xliff version="1.2"><file {languages}><body>{units}</body></file></xliff>'
    assert message in run("a.xlf", source, command=command, status=1)[1]


def test_lines_overrides_a_suffix(run):
    assert len(run("a.md", "the dog\nthe cat\n", "--lines")[0].splitlines()) == 2


@pytest.mark.parametrize(
    ("name", "options", "output", "message"),
    [
        ("a.po", [], "de.json", "looks like a program's strings"),
        ("a.txt", [], "pt-BR.json", "looks like a program's strings"),
        ("a.json", ["--lines"], "app_de.json", "looks like a program's strings"),
        ("a.po", [], "de.yml", "cannot be written as .yml"),
        ("a.po", [], "de.xlf", "cannot be written as .xlf"),
        ("a.po", ["--sheet", "x"], "de.po", "--sheet is for an input that ends in"),
    ],
)
def test_an_output_of_another_kind_is_refused(run, name, options, output, message):
    assert message in run(name, PO, *options, output=output, status=1)[1]


def test_a_report_may_still_be_json(run):
    assert len(json.loads(run("a.po", PO, output="rows.json")[0])) == 4
    assert len(json.loads(run("a.po", PO, "--format", "json", output="de.json")[0])) == 4


def test_the_manual_lists_every_suffix():
    docs = Path(__file__).parents[2] / "docs"
    manual = (docs / "files.md").read_text() + (docs / "key-values.md").read_text()
    suffixes = [suffix for file_format in FORMATS for suffix in file_format.suffixes]
    assert [suffix for suffix in suffixes if f"`{suffix}`" not in manual] == []
