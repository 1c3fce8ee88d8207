"""The page in Firefox: what depends on the browser, which is storage, keys, layout and downloads.

Playwright drives only its own build of Firefox, so this uses Selenium and geckodriver.
"""

import shutil

import pytest

from server.catalogues import PO, XLIFF, entries_of
from server.serving import running, service_with, wait_until

webdriver = pytest.importorskip("selenium.webdriver")

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
GECKODRIVER = shutil.which("geckodriver")

pytestmark = [
    pytest.mark.deployed,
    pytest.mark.slow,
    pytest.mark.skipif(not (FIREFOX and GECKODRIVER), reason="needs Firefox and geckodriver"),
]


class Firefox:
    def __init__(self, driver, folder):
        self.driver = driver
        self.folder = folder

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def box(self, line):
        return self.find(f'.row[data-line="{line}"] textarea')

    def wait_for(self, selector, text):
        """Waits until an element is shown with this text in it."""
        script = """const found = document.querySelector(arguments[0]);
            return found?.checkVisibility() && found.textContent.includes(arguments[1])"""
        wait_until(lambda: self.driver.execute_script(script, selector, text))

    def open(self, address, name, content, left):
        self.driver.get(address)
        self.wait_for("#abilities", "reviews")
        (self.folder / name).write_text(content)
        self.find("#file").send_keys(str(self.folder / name))
        self.find("#go").click()
        self.wait_for("#left", f"{left} left")
        wait_until(lambda: not self.find("#progress").is_displayed())

    def replace(self, line, *keys):
        self.box(line).send_keys(webdriver.Keys.CONTROL, "a")
        self.box(line).send_keys(*keys)

    def download(self, name):
        path = self.folder / "downloads" / name
        self.find("#download").click()
        wait_until(lambda: path.exists() and path.stat().st_size)
        text = path.read_text()
        path.unlink()
        return text


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    folder = tmp_path_factory.mktemp("firefox")
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)  # the folder below
    options.set_preference("browser.download.dir", str(folder / "downloads"))
    options.set_preference("browser.download.alwaysOpenPanel", False)
    with webdriver.Firefox(options, webdriver.FirefoxService(GECKODRIVER)) as driver:
        yield Firefox(driver, folder)


def test_no_work_is_lost_over_two_sittings(firefox):
    with running(service_with(meaning=True)) as address:
        firefox.open(address, "de.po", PO, left=3)
        firefox.replace(1, "Öffnen", webdriver.Keys.ENTER)
        firefox.wait_for('[data-line="1"] .hint', "Confirm anyway")
        firefox.replace(1, "%s jetzt öffnen", webdriver.Keys.ENTER)
        firefox.wait_for("#left", "2 left")
        firefox.replace(2, "Warte 5 Minuten")
        firefox.wait_for('[data-line="2"] .status', "Edited, not confirmed")

        firefox.driver.refresh()
        firefox.wait_for("#left", "2 left")
        firefox.driver.back()
        firefox.wait_for("#kept", "2 left of 6 rows")
        firefox.find("#kept a").click()
        firefox.wait_for("#left", "2 left")
        yesterday = firefox.download("de.po")
        assert entries_of(yesterday)["Open %s now"] == ("%s jetzt öffnen", False)
        assert entries_of(yesterday)["Wait 5 minutes"] == ("Warte 5 Minuten", True)

        firefox.open(address, "again.po", yesterday, left=2)
        firefox.wait_for('[data-line="2"] .findings', "already marked in the file")
    firefox.find("#download").click()
    firefox.wait_for("#message", "The server cannot be reached")


def test_an_empty_box_leads_to_its_row_and_a_box_grows_with_its_text(firefox):
    with running(service_with()) as address:
        firefox.open(address, "shop.xlf", XLIFF, left=1)
        firefox.replace(1, webdriver.Keys.DELETE)
        firefox.find("#download").click()
        firefox.wait_for("#message", "is empty")
        assert firefox.driver.switch_to.active_element == firefox.box(1)

        height = firefox.box(1).size["height"]
        firefox.replace(1, '<g id="1">3 Q&A</g>', webdriver.Keys.SHIFT, webdriver.Keys.ENTER)
        assert firefox.box(1).size["height"] > height
        assert '<g id="1">3 Q&amp;A</g>' in firefox.download("shop.xlf")
