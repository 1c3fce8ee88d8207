"""Files, typed text, keys and kept work, as they come into the page in Chromium and go out."""

import csv
import io
import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

from server.browsing import Reviewing
from server.catalogues import HEADER, catalogue, entries_of
from server.serving import running, service_with

pytestmark = [pytest.mark.deployed, pytest.mark.slow]

FORMATS = Path(__file__).parents[1] / "formats"
FILL_STORAGE = """stores => new Promise(resolve => {
  const opening = indexedDB.open("spa-nmt", 1);
  opening.onupgradeneeded = () => {
    for (const [name, records] of Object.entries(stores)) {
      const store = opening.result.createObjectStore(name);
      for (const [key, value] of records) store.put(value, key);
    }
  };
  opening.onsuccess = () => resolve(opening.result.close());
})"""
# Any other tab's reads wait for this write to end, as they would on a slow disk.
KEEP_STORAGE_BUSY = """milliseconds => new Promise(resolve => {
  indexedDB.open("spa-nmt").onsuccess = ({target}) => {
    const rows = target.result.transaction("rows", "readwrite").objectStore("rows");
    const end = Date.now() + milliseconds;
    const goOn = () => {
      if (Date.now() < end) rows.count().onsuccess = goOn;
    };
    rows.count().onsuccess = () => resolve(goOn());
  };
})"""
LEFT_EDGES = """(part, characters) => characters.map(character => {
  const walker = document.createTreeWalker(part, NodeFilter.SHOW_TEXT);
  while (!walker.nextNode().data.includes(character));
  const range = new Range();
  const place = walker.currentNode.data.indexOf(character);
  range.setStart(walker.currentNode, place);
  range.setEnd(walker.currentNode, place + 1);
  return range.getBoundingClientRect().left;
})"""


@pytest.fixture(scope="module")
def checking_server():
    with running(service_with()) as address:
        yield address


@pytest.fixture
def tab(new_context, checking_server):
    """What these tests look at needs no encoder."""
    return Reviewing(new_context(), checking_server)


@pytest.fixture
def translating_tab(new_context, translating_server):
    return Reviewing(new_context(), translating_server)


def cells_of(text, separator=";"):
    return list(csv.reader(io.StringIO(text.removeprefix("\ufeff")), delimiter=separator))


def test_a_download_reopens_with_the_columns_that_were_chosen(translating_tab):
    tab = translating_tab
    tab.choose("texts.csv", "id;English;Entwurf\n1;the dog sees 2 cats.;die Hund sieht 3 Katze.\n")
    tab.page.select_option("#source-column", "English")
    tab.page.select_option("#target-column", "Entwurf")
    tab.start()
    expect(tab.page.locator("#columns-read")).to_contain_text("Entwurf")
    tab.vouch_for(1, "Der Hund sieht 2 Katzen.")
    first = tab.download()

    tab.page.click("#home")
    tab.open("texts.csv", first)
    tab.show("all")
    expect(tab.box(1)).to_have_value("Der Hund sieht 2 Katzen.")
    tab.expect_status(1, "confirmed")
    assert tab.download() == first


def test_each_language_of_a_table_keeps_its_marks_and_confirmations(tab):
    def work_on(language, table):
        tab.choose("texts.csv", table)
        tab.page.select_option("#target", label=language)
        tab.start()
        tab.show("all")

    table = "id,English,Hindi,Japanese\n1,Wait 5 days,5 दिन रुकें,\n2,Add 2 rows,3 पंक्तियाँ जोड़ें,\n"
    work_on("Hindi", table)
    tab.button(1, "Confirm").click()
    table = tab.download()
    tab.page.click("#home")

    work_on("Japanese", table)
    expect(tab.row(2)).not_to_contain_text("already marked")
    tab.edit(1, "5日待つ")
    tab.correct(2, "2行を追加")
    table = tab.download()
    tab.page.click("#home")

    work_on("Hindi", table)
    tab.expect_status(1, "confirmed")
    expect(tab.row(2)).to_contain_text("already marked")


def test_semicolons_divide_columns_whose_titles_are_unknown(translating_tab):
    tab = translating_tab
    tab.choose(
        "texts.csv", "Nr;Wortlaut\n1;the dog sees the cat.\n2;the farmer greets the horse.\n"
    )
    expect(tab.page.locator("#source-column option")).to_have_text(["Automatic", "Nr", "Wortlaut"])
    tab.page.select_option("#source-column", "Wortlaut")
    tab.start()
    tab.show("all")
    expected = ["1", "the dog sees the cat.", tab.box(1).input_value()]
    assert cells_of(tab.download())[1][:3] == expected


def test_a_leading_sign_that_the_source_has_gets_no_apostrophe(tab):
    tab.open("texts.csv", "id;English;Japanese\n1;+ New folder;\n")
    tab.correct(1, "+ 新しいフォルダー")
    assert cells_of(tab.download())[1][2] == "+ 新しいフォルダー"

    tab.page.click("#home")
    tab.page.fill("#text", "- New folder")
    tab.page.fill("#translation", "- 新しいフォルダー")
    tab.page.select_option("#source", label="English")
    tab.start()
    assert cells_of(tab.download(), ",")[1][:2] == ["- New folder", "- 新しいフォルダー"]


def test_choices_for_one_file_do_not_carry_to_the_next(translating_tab):
    tab = translating_tab
    drafts = catalogue([("the dog sees the cat.", "Mein Entwurf.")])
    tab.choose("first.po", drafts)
    tab.page.select_option("#task", "overwrite")
    tab.page.select_option("#target", "de")
    tab.start()
    tab.page.click("#home")
    expect(tab.page.locator("#target")).to_have_value("")

    tab.choose("mistaken.po", drafts)
    expect(tab.page.locator("#task")).to_have_value("translate")
    tab.page.select_option("#task", "overwrite")
    tab.page.select_option("#target", label="French")
    tab.open("second.po", drafts)
    tab.show("all")
    expect(tab.page.locator("#pair")).to_have_text("English → German")
    expect(tab.box(1)).to_have_value("Mein Entwurf.")


def test_typed_text_outlasts_a_reload_and_is_kept_under_its_first_words(tab):
    for text in ("Good morning", "Good night"):
        tab.page.fill("#text", text)
        tab.page.fill("#translation", "こんにちは")
        tab.page.reload()
        expect(tab.page.locator("#text")).to_have_value(text)
        expect(tab.page.locator("#translation")).to_have_value("こんにちは")
        tab.page.select_option("#source", label="English")
        tab.start()
        tab.page.click("#home")
    expect(tab.page.locator("#kept strong")).to_have_text(["Good night", "Good morning"])
    assert tab.page.evaluate("localStorage.length") == 0  # or Forget would leave a copy


def test_a_line_of_plain_text_is_downloaded_as_it_is_on_screen(translating_tab):
    tab = translating_tab
    tab.page.fill("#text", "the dog sees the cat.")
    tab.start()
    tab.box(1).fill("Der Hund")
    tab.box(1).press("Shift+Enter")
    expect(tab.row(1).locator(".hint")).to_contain_text("cannot hold a line break")
    tab.page.keyboard.insert_text(" sieht\ndie Katze.")
    expect(tab.box(1)).to_have_value("Der Hund sieht die Katze.")
    assert tab.download() == "Der Hund sieht die Katze.\n"


@pytest.mark.parametrize("target", ["", "de"])
def test_text_that_seems_to_be_in_another_language_leads_to_from(translating_tab, target):
    tab = translating_tab
    lines = [
        "The shop is closed.",
        "Wij hebben vandaag geen verse broodjes meer in de winkel liggen.",
        "Morgenochtend zijn wij weer geopend voor al onze klanten uit de buurt.",
    ]
    tab.page.fill("#text", "\n".join(lines))
    tab.page.select_option("#target", target)
    tab.page.click("#go")
    expect(tab.message).to_contain_text("seems to be in Dutch")
    expect(tab.page.locator("#source")).to_be_focused()
    tab.page.select_option("#source", "en")
    expect(tab.message).to_be_hidden()
    tab.start()


def test_a_pasted_key_is_trimmed_and_enter_goes_on_with_what_was_refused(new_context):
    with running(service_with(key="sesame")) as address:
        tab = Reviewing(new_context(), address)
        tab.choose("de.po", catalogue([("Open", "Öffnen")]))
        tab.page.click("#go")
        expect(tab.message).to_contain_text("needs an API key")
        tab.page.fill("#key", "barley")
        tab.page.keyboard.press("Enter")
        expect(tab.message).to_contain_text("does not accept this API key")
        tab.page.fill("#key", "sesame ")
        tab.page.keyboard.press("Enter")
        expect(tab.box(1)).to_have_value("Öffnen")


def test_a_server_that_never_answers_can_be_left_and_is_given_up(tab):
    tab.page.clock.install()
    tab.choose("de.po", catalogue([("Open", "Öffnen")]))
    for seconds in (10, 120):
        held = tab.hold("open")
        tab.page.click("#go")
        tab.wait_for(held)
        tab.page.clock.fast_forward(1000 * seconds)
        if seconds == 10:
            tab.page.click("#stop-waiting")
        expect(tab.message).to_contain_text("The server does not answer")
        expect(tab.page.locator("#go")).to_be_enabled()
        expect(tab.page.locator("#slow")).to_be_hidden()


def test_a_fuzzy_entry_shows_the_source_that_it_was_translated_from(tab):
    entry = '\n#, fuzzy\n#| msgid "Open the file"\nmsgid "Open the folder"\nmsgstr "Datei öffnen"\n'
    tab.open(content=HEADER + entry)
    expect(tab.row(1).locator(".comments")).to_contain_text("source was: Open the file")


def test_placeholders_read_from_left_to_right_in_arabic(tab):
    text = "افتح %s الآن"
    tab.open("ar.po", catalogue([("Open %s now", text)], "ar"))
    shown = tab.row(1).locator(".editor.isolating .backdrop")
    percent, letter = shown.evaluate(LEFT_EDGES, ["%", "s"])
    assert percent < letter
    expect(shown).not_to_have_css("color", "rgba(0, 0, 0, 0)")
    expect(tab.box(1)).to_have_css("color", "rgba(0, 0, 0, 0)")
    expect(tab.box(1)).to_have_value(text)  # with no marks of direction

    tab.box(1).focus()
    tab.box(1).evaluate("box => box.setSelectionRange(6, 6)")
    tab.box(1).press("Shift")
    expect(shown).to_have_count(0)  # so that the caret is where the text is


def test_errors_come_before_doubts_of_the_same_risk(tab):
    pairs = [("Wait 5 minutes", "Warte 17 Minuten"), ("Close %(name)s now", "Jetzt schließen")]
    tab.open("de.po", catalogue(pairs).replace('msgid "Close', '#, python-format\nmsgid "Close'))
    expect(tab.rows.first).to_have_attribute("data-line", "2")
    expect(tab.row(2).locator(".findings")).to_contain_text("Error:")
    expect(tab.row(1).locator(".findings")).not_to_contain_text("Error:")


def test_a_kept_finding_that_broke_the_program_is_an_error_and_downloads(
    new_context, checking_server
):
    stores = json.loads((FORMATS / "page_v2" / "kept_work.json").read_text())
    last_row = next(row for _, row in stores["rows"] if row["source"] == "Print 4 pages")
    last_row["verdict"]["findings"][0]["severity"] = "breaking"
    context = new_context()
    earlier = context.new_page()
    earlier.goto(f"{checking_server}/health")
    earlier.evaluate(FILL_STORAGE, stores)

    tab = Reviewing(context, checking_server)
    tab.page.locator("#kept li", has_text="ja.po").get_by_role("link").click()
    expect(tab.rows.first).to_have_attribute("data-line", "5")
    assert entries_of(tab.download())["Print 4 pages"] == ("8ページを印刷", True)


@pytest.mark.parametrize("version", ["page_v1", "page_v2", "page_v3"])
def test_work_that_a_released_page_kept_opens_whole(new_context, translating_server, version):
    context = new_context()
    earlier = context.new_page()
    earlier.goto(f"{translating_server}/health")
    earlier.evaluate(FILL_STORAGE, json.loads((FORMATS / version / "kept_work.json").read_text()))

    tab = Reviewing(context, translating_server)
    typed, file = (tab.page.locator("#kept li").nth(place) for place in (0, 1))
    expect(typed).to_contain_text("the dog sees the cat.")
    expect(file).to_contain_text("3 left of 5 rows")
    file.get_by_role("link").click()
    tab.show("all")
    for line, status in enumerate(["corrected", "edited", "confirmed", "unjudged", "pending"], 1):
        tab.expect_status(line, status)
    entries = entries_of(tab.download())
    assert entries["Wait 5 minutes"] == ("5分待ってください", False)
    assert entries["Delete 2 files"] == ("2個のファイルを削除", True)
    assert entries["Close the window"] == ("窓を閉める", False)
    assert "17分待ってください" in tab.download("#labels")

    tab.page.click("#home")
    earlier.evaluate(KEEP_STORAGE_BUSY, 1000)
    tab.page.locator("#kept li", has_text="the dog").get_by_role("link").click()
    tab.show("all")
    lines = [tab.box(line).input_value() for line in (1, 2)]
    assert lines[0] == "Der Hund sieht die Katze."
    assert tab.download().splitlines() == lines
