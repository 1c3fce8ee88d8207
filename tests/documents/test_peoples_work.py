"""The rules that hold in every format: marks, approvals and confirmations."""

import csv
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reviewing import FAULT, opened, reopened, review, texts, translate
from spa_nmt.documents.base import UnitError
from spa_nmt.documents.work import confirm_units, leave_unfinished

pytestmark = pytest.mark.engine


def po(rows):
    return "".join(
        f'{"#, fuzzy" if marked else ""}\nmsgid "{source}"\nmsgstr "{target}"\n'
        for source, target, marked in rows
    )


def xliff1(rows):
    units = "".join(
        f'<trans-unit id="{index}"><source>{source}</source>'
        f'<target state="{"needs-review-l10n" if marked else "translated"}">{target}</target>'
        "</trans-unit>\n"
        for index, (source, target, marked) in enumerate(rows)
    )
    return f'<xliff version="1.2"><file><body>\n{units}</body></file></xliff>'


def xliff2(rows):
    mark = 'state="initial" subState="poedit:fuzzy"'
    segments = "".join(
        f"<segment {mark if marked else ''}><source>{source}</source><target>{target}</target>"
        "</segment>\n"
        for source, target, marked in rows
    )
    return f'<xliff version="2.0"><file><unit id="u">\n{segments}</unit></file></xliff>'


def table(rows):
    text = io.StringIO()
    csv.writer(text).writerows([("source", "target", "needs_review"), *rows])
    return text.getvalue()


def workbook(rows):
    book = openpyxl.Workbook()
    for row in [("source", "target", "needs_review"), *rows]:
        book.active.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


WRITERS = {"a.po": po, "1.xlf": xliff1, "2.xlf": xliff2, "a.csv": table, "a.xlsx": workbook}
SOUND = ("Open", "開く", False)
FAULTY = ("Close", "wrong बंद", False)
MARKED = ("Save", "حفظ", True)


@pytest.fixture(params=WRITERS)
def document_of(request):
    return lambda *rows: opened(request.param, WRITERS[request.param](rows))


def marks(document):
    return [unit.marked for unit in document.units]


def test_a_fault_is_marked_with_its_reason_and_an_earlier_mark_is_kept_and_reported(document_of):
    document = document_of(SOUND, FAULTY, MARKED)
    verdicts, _ = review(document)
    assert [(verdict.line, verdict.needs_review) for verdict in verdicts] == [
        (1, False),
        (2, True),
        (3, True),
    ]
    assert [finding.code for finding in verdicts[2].findings] == ["already_marked"]
    saved = reopened(document)
    assert marks(saved) == [False, True, True]
    assert [unit.mark_reasons for unit in saved.units] == [(), (FAULT,), ()]
    assert texts(saved) == [row[:2] for row in (SOUND, FAULTY, MARKED)]


@pytest.mark.parametrize("rows", [[SOUND], [SOUND, FAULTY, MARKED]], ids=["sound", "faulty"])
def test_a_second_review_changes_nothing(document_of, rows):
    first = document_of(*rows)
    review(first)
    second = reopened(first)
    review(second)
    assert second.to_bytes() == first.to_bytes()


@pytest.mark.parametrize("name", ["a.po", "1.xlf", "2.xlf"])
def test_a_sound_file_comes_back_byte_for_byte(name):
    content = WRITERS[name]([SOUND, MARKED])
    document = opened(name, content)
    review(document)
    assert document.to_bytes() == content.encode()


def test_the_reason_for_a_mark_outlasts_a_review_that_finds_nothing(document_of):
    document = document_of(SOUND)
    leave_unfinished(document, {document.units[0].key: ("開ける", ["too formal"])})
    document = reopened(document)
    (verdict,), _ = review(document)
    assert verdict.review_reasons == ["already marked for review: too formal"]
    assert reopened(document).units[0].mark_reasons == ("too formal",)


def test_a_confirmed_translation_is_not_marked_again(document_of):
    document = document_of(FAULTY)
    review(document)
    confirm_units(document, {document.units[0].key: FAULTY[1]})
    confirmed = reopened(document)
    (verdict,), outcome = review(confirmed)
    assert (verdict.needs_review, verdict.findings, outcome.confirmed) == (False, [], 1)
    assert confirmed.to_bytes() == document.to_bytes()
    assert translate(confirmed, overwrite=True) == []

    review(confirmed, recheck_approved=True)
    (unit,) = reopened(confirmed).units
    assert (unit.marked, unit.confirmed) == (True, False)


@pytest.mark.parametrize("name", ["a.po", "1.xlf", "2.xlf", "a.csv"])
@pytest.mark.parametrize("change", [("Close", "Shut"), ("बंद", "खुला")], ids=["source", "text"])
def test_a_confirmation_is_void_once_the_source_or_the_text_changes(name, change):
    document = opened(name, WRITERS[name]([FAULTY]))
    confirm_units(document, {document.units[0].key: FAULTY[1]})
    changed = opened(name, document.to_bytes().decode().replace(*change))
    assert not changed.units[0].confirmed
    review(changed)
    assert marks(reopened(changed)) == [True]
    assert b"v1-" not in changed.to_bytes()


def test_reopening_a_confirmed_unit_marks_it_again(document_of):
    document = document_of(SOUND)
    key = document.units[0].key
    confirm_units(document, {key: SOUND[1]})
    document = reopened(document)
    confirm_units(document, {}, pending=[key])
    (unit,) = reopened(document).units
    assert (unit.marked, unit.confirmed) == (True, False)


def test_a_mark_goes_with_the_translation_that_is_overwritten(document_of):
    document = document_of(MARKED, ("Print", "", True))
    translate(document, overwrite=True)
    assert marks(reopened(document)) == [False, True]


def test_an_empty_correction_names_its_unit(document_of):
    document = document_of(SOUND, FAULTY)
    key = document.units[1].key
    with pytest.raises(UnitError, match="the translation is empty") as refusal:
        confirm_units(document, {key: " "})
    assert refusal.value.key == key


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.text(" \t\n\"'\\,;&=-#_aä語क\u200dع\u2028😀", min_size=1, max_size=12))
def test_whatever_a_person_types_is_read_back_and_stays_confirmed(name, typed):
    text = f"{typed}x".lstrip("\n'")
    document = opened(name, WRITERS[name]([SOUND, MARKED]))
    confirm_units(document, {document.units[1].key: text})
    sound, edited = reopened(document).units
    assert edited.translation == (text.replace("&", "&amp;") if edited.source.xml else text)
    assert (edited.confirmed, edited.marked, sound.translation) == (True, False, SOUND[1])
