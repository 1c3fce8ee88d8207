"""What the page counts as done, and what its downloads say, in Chromium."""

import subprocess

import pytest
from playwright.sync_api import expect

from server.browsing import PHONE, Reviewing
from server.catalogues import HEADER, catalogue, entries_of
from server.serving import running, service_with
from spa_nmt import Translator
from stand_in_server import copied, error

pytestmark = [pytest.mark.deployed, pytest.mark.slow]

TRAIN = "The train leaves in 5 minutes."
HINDI = catalogue([(TRAIN, "ट्रेन 9 मिनट में रवाना होगी।")], "hi")
MENDED = "ट्रेन 5 मिनट में रवाना होगी।"
PLURALS = (
    HEADER
    + """
#, c-format
msgid "%d chair"
msgid_plural "%d chairs"
msgstr[0] ""
msgstr[1] ""
"""
)


def waits(count):
    """Returns rows that are each wrong by a number."""
    return [(f"Wait {days} days", f"Warte {days + 1} Tage") for days in range(100, 100 + count)]


def start_and_hold_the_second_piece(tab):
    first = tab.hold("judge")
    tab.page.click("#go")
    request = tab.wait_for(first)
    second = tab.hold("judge")
    request.continue_()
    return tab.wait_for(second)


@pytest.mark.parametrize("slip", [" ", "ट्"])
def test_typing_confirms_nothing(tab, slip):
    tab.open("hi.po", HINDI)
    tab.box(1).fill(MENDED + slip)
    expect(tab.row(1).locator(".risk")).to_be_visible()  # so the edit has been judged
    expect(tab.left).to_have_text("1 left")
    written = tab.download()
    assert entries_of(written)[TRAIN] == (MENDED + slip, True)
    assert "confirmed by a person" not in written
    expect(tab.message).to_contain_text("1 edited but not confirmed")
    tab.page.click("#labels")
    expect(tab.message).to_contain_text("There are no labels yet")


def test_the_meaning_of_an_edit_is_judged(tab):
    tab.open("hi.po", HINDI)
    tab.edit(1, "मेरी बिल्ली को 5 मछलियाँ पसंद हैं।", "pending")
    tab.box(1).press("Enter")
    expect(tab.row(1).locator(".hint")).to_contain_text("Confirm anyway")
    tab.edit(1, MENDED)
    expect(tab.row(1).locator(".risk")).to_have_text("Low risk")


@pytest.mark.parametrize("screen", [{}, PHONE], ids=["desktop", "phone"])
def test_confirm_keeps_its_place_and_its_meaning(new_context, reviewing_server, screen):
    tab = Reviewing(new_context(**screen), reviewing_server)
    tab.open("hi.po", HINDI)
    place = tab.button(1, "Confirm").bounding_box()
    middle = place["x"] + place["width"] / 2, place["y"] + place["height"] / 2

    tab.box(1).fill("ट्रेन 7 मिनट में रवाना होगी।")
    expect(tab.button(1, "Confirm anyway")).to_be_visible()
    tab.page.mouse.dblclick(*middle)
    expect(tab.row(1).locator(".hint")).to_contain_text("Mend it")
    tab.page.mouse.click(*middle)
    tab.expect_status(1, "pending")

    tab.edit(1, MENDED)
    tab.page.mouse.dblclick(*middle)
    tab.expect_status(1, "corrected")
    tab.page.mouse.click(*middle)
    assert entries_of(tab.download())[TRAIN] == (MENDED, False)


def test_rows_that_were_not_reached_are_left(tab):
    pairs = [(f"Wait {days} days", f"Warte {days} Tage") for days in range(100, 111)]
    tab.choose("de.po", catalogue(pairs))
    start_and_hold_the_second_piece(tab)
    tab.page.click("#cancel")
    expect(tab.left).to_have_text("3 left")
    expect(tab.page.locator("#nothing")).to_contain_text("Still to be worked on: 3 rows")
    tab.download()
    expect(tab.message).to_contain_text("3 left to review. Among them: 3 not worked on yet.")
    tab.page.click("#home")
    expect(tab.page.locator("#kept")).to_contain_text("3 left of 11 rows")


def test_rows_that_could_not_be_judged_are_left_and_come_after_the_doubtful(tab):
    pairs = [("Open the door", "Digor an nor"), ("%s", "%s"), ("Wait 5 days", "Gortoz 6 devezh")]
    tab.open("br.po", catalogue(pairs, "br"))
    expect(tab.left).to_have_text("2 left")
    expect(tab.row(1).locator(".status")).to_have_text("Not judged")
    expect(tab.row(1).locator(".risk")).to_contain_text("Risk unknown: the encoder does not know")
    tab.show("all")
    expect(tab.page.locator(".row .number")).to_have_text(["#3", "#1", "#2"])
    assert entries_of(tab.download())["Open the door"] == ("Digor an nor", False)
    expect(tab.message).to_contain_text("1 not judged")
    tab.button(1, "Confirm").click()
    expect(tab.left).to_have_text("1 left")


def test_the_bar_says_when_arrivals_have_spoilt_the_order(tab):
    blank = [(f"Row {number}", "") for number in range(2)]
    tab.choose("de.po", catalogue([*waits(8), ("Send %s to 3 people", "Guten Morgen"), *blank]))
    second = start_and_hold_the_second_piece(tab)
    tab.box(1).click()
    second.continue_()
    expect(tab.page.locator("#progress")).to_be_hidden()
    expect(tab.page.locator("#order")).to_have_value("arrival")
    expect(tab.rows.last).to_have_attribute("data-line", "9")
    tab.page.click("#sort")
    expect(tab.page.locator("#order")).to_have_value("risk")
    expect(tab.page.locator("#sort")).to_be_hidden()
    expect(tab.rows.first).to_have_attribute("data-line", "9")


def test_a_download_names_each_row_that_would_break_the_program_until_it_is_mended(tab):
    pairs = [("Open %s", "%s öffnen"), ("Hello {name}", "Hallo"), ("Close", "Schließen")]
    tab.open(content=catalogue(pairs))
    tab.button(2, "Confirm anyway").click()
    tab.show("all")
    tab.box(1).fill("Öffnen")
    tab.download()
    expect(tab.page.locator("#message")).to_have_class("line warning")
    for words in ("2 rows would break the program", "Row #1: ", "%s", "Row #2: ", "{name}"):
        expect(tab.message).to_contain_text(words)
    tab.edit(2, "Hallo {name}")
    expect(tab.message).to_be_visible()
    tab.box(1).fill("%s öffnen")
    expect(tab.message).to_be_hidden()


def test_an_error_goes_when_its_row_is_mended(tab):
    tab.open("hi.po", HINDI)
    tab.box(1).fill("")
    tab.page.click("#download")
    expect(tab.message).to_contain_text("Row #1: the translation is empty")
    tab.box(1).fill(MENDED)
    expect(tab.message).to_be_hidden()


def test_a_plural_with_an_empty_form_stays_fuzzy_and_reopens_as_it_was_left(tab):
    tab.open(content=PLURALS)
    tab.correct(1, "%d Stuhl")
    written = tab.download()
    assert entries_of(written)["%d chair"][1]
    assert subprocess.run(["msgfmt", "--check", "-o", "-", tab.downloaded.path()]).returncode == 0
    tab.page.click("#home")
    tab.open(content=written)
    tab.show("all")
    tab.expect_status(1, "confirmed")
    tab.correct(2, "%d Stühle")
    assert not entries_of(tab.download())["%d chair"][1]


def test_a_plural_that_was_cancelled_in_the_middle_stays_fuzzy(new_context, translating_server):
    tab = Reviewing(new_context(), translating_server)
    singles = catalogue([(f"the dog sees {count} cats.", "") for count in range(7)])
    tab.choose("app.pot", singles + PLURALS.removeprefix(HEADER))
    start_and_hold_the_second_piece(tab)
    tab.page.click("#cancel")
    tab.show("all")
    tab.vouch_for(8, "%d Stuhl")
    assert entries_of(tab.download())["%d chair"][1]


def test_labels_are_not_lost_unannounced(tab):
    tab.open("hi.po", HINDI)
    tab.correct(1, MENDED)
    written = tab.download()
    questions = []

    def decline(dialog):
        questions.append(dialog.message)
        dialog.dismiss()

    tab.page.on("dialog", decline)
    tab.page.click("#forget")
    tab.download("#labels")
    tab.page.click("#forget")
    assert ["1 label would be lost" in question for question in questions] == [True, False]

    tab.page.click("#home")
    tab.open("hi.po", written)
    tab.page.click("#labels")
    expect(tab.message).to_contain_text("The file came with 1 confirmed row. Those give no labels")


def test_a_models_server_that_fails_replaces_nothing(new_context, endpoint):
    server, bundle = endpoint
    pairs = [("Hund", "Dog"), ("Katze", "Cat")]
    with running(service_with(Translator.load(bundle))) as address:
        tab = Reviewing(new_context(), address)
        tab.choose("en.po", catalogue(pairs, "en"))
        tab.page.select_option("#source", "de")
        tab.page.select_option("#task", "overwrite")
        server.answer = lambda _: error(401, "no credit")
        tab.page.click("#go")
        expect(tab.message).to_contain_text("no credit")
        expect(tab.left).to_have_text("2 left")

        server.answer = lambda request: (
            error(400, "too long") if request.source == "Katze" else copied(request)
        )
        tab.page.click("#resume")
        expect(tab.row(2).locator(".findings")).to_contain_text("400: too long")
        expect(tab.box(2)).to_have_value("Cat")
        entries = entries_of(tab.download())
    assert (entries["Hund"][0], entries["Katze"]) == ("HUND", ("Cat", False))
