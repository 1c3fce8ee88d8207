"""Browsers and servers for the page. Each fixture imports its needs as it runs."""

import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture(scope="module")
def reviewing_server():
    """As `spa serve` starts it, with the real encoder."""
    from server.serving import running, service_with

    with running(service_with(characters=100_000, meaning=True)) as address:
        yield address


@pytest.fixture(scope="module")
def translating_server():
    from server.serving import TINY_BUNDLE, running, service_with
    from spa_nmt import Translator

    with running(service_with(Translator.load(TINY_BUNDLE, threads=1))) as address:
        yield address


@pytest.fixture
def endpoint(spa, tmp_path, monkeypatch):
    """Gives a model's server whose answers a test can choose, and its bundle: German to English."""
    from stand_in_server import standing_in

    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    with standing_in() as server:
        options = ["--model", "smol", "--source-lang", "de", "--target-lang", "en"]
        bundle = tmp_path / "bundle"
        status, _, messages = spa("export", "--endpoint", server.url, *options, "-o", bundle)
        assert status == 0, messages
        yield server, bundle


@pytest.fixture
def new_context(browser):
    """Gives browsers with empty storage. No script may fail, and none may call another host."""
    contexts, faults = [], []

    def check_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "blob:", "data:")):
            faults.append(request.url)

    def make(**options):
        contexts.append(browser.new_context(**options))
        contexts[-1].on("weberror", lambda error: faults.append(error.error))
        contexts[-1].on("request", check_request)
        return contexts[-1]

    yield make
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def tab(new_context, reviewing_server):
    from server.browsing import Reviewing

    return Reviewing(new_context(), reviewing_server)
