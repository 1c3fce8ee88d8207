"""The page in a tab of Chromium."""

from pathlib import Path

from playwright.sync_api import expect

from server.catalogues import PO

WAIT = 30_000  # milliseconds; it only ends a test that would hang
expect.set_options(timeout=WAIT)
PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}


class Reviewing:
    """A tab with the page in it.

    While work loads, the page still holds the last work's screen, hidden. So only what is visible
    is looked at.
    """

    def __init__(self, context, address):
        self.page = context.new_page()
        self.page.set_default_timeout(WAIT)
        self.page.goto(address)
        self.message = self.page.locator("#message-text")
        self.left = self.page.locator("#left:visible")
        self.rows = self.page.locator(".row:visible")

    def choose(self, name, content):
        expect(self.page.locator("#abilities")).not_to_be_empty()
        content = content.encode() if isinstance(content, str) else content
        file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
        self.page.set_input_files("#file", file)

    def start(self):
        self.page.click("#go")
        expect(self.page.locator("#bar")).to_be_visible()
        expect(self.page.locator("#progress")).to_be_hidden()

    def open(self, name="de.po", content=PO):
        self.choose(name, content)
        self.start()

    def show(self, rows):
        self.page.check(f"#filter:visible [value={rows}]")

    def row(self, line):
        return self.page.locator(f'.row[data-line="{line}"]:visible')

    def box(self, line):
        return self.row(line).locator("textarea")

    def button(self, line, name):
        return self.row(line).get_by_role("button", name=name, exact=True)

    def expect_status(self, line, status):
        expect(self.row(line)).to_have_attribute("data-status", status)

    def edit(self, line, text, status="edited"):
        self.box(line).fill(text)
        self.expect_status(line, status)

    def correct(self, line, text):
        self.box(line).fill(text)
        self.button(line, "Confirm").click()
        self.expect_status(line, "corrected")

    def vouch_for(self, line, text):
        """Confirms an edit, whatever the tiny model makes of it."""
        self.box(line).fill(text)
        expect(self.row(line).locator(".risk")).to_be_visible()
        self.row(line).locator(".confirm, .overrule:visible").last.click()
        self.expect_status(line, "corrected")

    def download(self, button="#download"):
        """Returns the downloaded file's text."""
        with self.page.expect_download() as download:
            self.page.click(button)
        self.downloaded = download.value
        return Path(download.value.path()).read_bytes().decode(errors="replace")

    def hold(self, route):
        """Keeps the next request to a route from the server, and returns what will hold it."""
        held = []
        self.page.route(f"**/page/{route}", lambda request: held.append(request), times=1)
        return held

    def wait_for(self, held):
        for _ in range(3000):
            if held:
                return held[0]
            self.page.wait_for_timeout(20)
        raise AssertionError("The page sent no such request.")
