"""`spa serve` with t5-small, through LibreTranslate's client library, plain requests and a browser."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from libretranslatepy import LibreTranslateAPI
from playwright.sync_api import expect, sync_playwright

import spa_nmt
from samples import PO
from spa_nmt import Translator

pytestmark = pytest.mark.deployed

PAIR = {"source": "en", "target": "de"}


@pytest.fixture(scope="module")
def bundle(export_huggingface, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served") / "de"
    assert export_huggingface("google-t5/t5-small", folder) == 0
    return folder


@contextmanager
def serving(*options, **variables):
    command = [
        sys.executable,
        "-m",
        "spa_nmt",
        "serve",
        "--port",
        "0",
        "--precision",
        "int8",
        *map(str, options),
    ]
    variables = {**os.environ, "PYTHONPATH": str(Path(spa_nmt.__file__).parents[1]), **variables}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=variables) as process:
        try:
            yield (
                process,
                re.fullmatch(
                    r"Listening on (http://127\.0\.0\.1:\d+)\n", process.stderr.readline()
                )[1],
            )
        finally:
            process.kill()


@pytest.fixture(scope="module")
def address(bundle, export_huggingface):
    assert (
        export_huggingface("google-t5/t5-small", bundle.with_name("fr"), languages=("en", "fr"))
        == 0
    )
    with serving("-m", bundle, "-m", bundle.with_name("fr"), "--max-characters", 2000) as (
        _,
        found,
    ):
        yield found


def post(address, fields, route="/translate"):
    body = fields if isinstance(fields, bytes) else json.dumps(fields).encode()
    try:
        reply = urlopen(Request(address + route, body, {"Content-Type": "application/json"}))
    except HTTPError as error:
        reply = error
    with reply:
        return reply.status, json.load(reply)


def test_libretranslates_client_works_unchanged(address):
    client = LibreTranslateAPI(address)
    assert client.languages()[0] == {"code": "en", "name": "English", "targets": ["de", "fr"]}
    assert client.translate("The house is small.", "en", "de") == "Das Haus ist klein."
    assert client.translate("The house is small.", "auto", "fr") == "La maison est petite."
    assert json.load(urlopen(f"{address}/health")) == {"status": "ok"}


def test_lists_html_alternatives_and_scores(address):
    _, reply = post(
        address,
        {
            **PAIR,
            "q": ["<p>The <b>house</b> is small &amp; old.</p>", ""],
            "format": "html",
            "alternatives": 2,
        },
    )
    assert re.fullmatch(
        r"<p>Das <b>Haus</b> ist klein (&amp;|und) alt\.</p>", reply["translatedText"][0]
    )
    assert [len(own) for own in reply["alternatives"]] == [2, 0] and reply["rows"][0][
        "total_uncertainty"
    ] > 0
    _, reply = post(
        address,
        {**PAIR, "q": ["Open %s now."] * 2, "translation": ["Öffne jetzt %s.", "Öffne jetzt."]},
        "/score",
    )
    assert (
        reply["needsReview"] == [False, True]
        and reply["rows"][0]["error_score"] < reply["rows"][1]["error_score"]
    )


@pytest.mark.parametrize(
    ("fields", "status", "message"),
    [
        (PAIR, 400, "missing q"),
        (
            {"q": "a", "source": "en", "target": "ru"},
            400,
            "not supported. There are: en to de, en to fr",
        ),
        ({**PAIR, "q": [1]}, 400, "a list of texts"),
        ({**PAIR, "q": "a", "alternatives": "x"}, 400, "alternatives"),
        ({**PAIR, "q": "\ud800"}, 400, "not JSON"),
        (b"[", 400, "not JSON"),
        ({**PAIR, "q": ["a" * 1001] * 2}, 413, "limit is 2,000"),
    ],
)
def test_a_bad_request_is_told_why(address, fields, status, message):
    found, reply = post(address, fields)
    assert found == status and message in reply["error"]


def test_clients_at_once_get_the_answers_that_they_get_alone(address, bundle):
    lines = [
        f"The {thing} is {how}."
        for thing in ("dog", "city", "river", "book")
        for how in ("old", "not here", "very large")
    ]
    with ThreadPoolExecutor(len(lines)) as pool:
        rows = [
            reply["rows"][0]
            for _, reply in pool.map(lambda line: post(address, {**PAIR, "q": line}), lines)
        ]
    translator = Translator.load(bundle, precision="int8")
    assert rows == [translator.translate([line])[0].to_dict() for line in lines]


def test_a_key_a_full_queue_and_sigterm(bundle):
    with (
        serving("-m", bundle, "--max-queue", 1, SPA_API_KEY="sésame") as (process, address),
        ThreadPoolExecutor(2) as pool,
    ):
        assert (
            post(address, {**PAIR, "q": "a", "api_key": "wrong"})[0]
            == post(address, {**PAIR, "q": "a"})[0]
            == 403
        )
        assert LibreTranslateAPI(address, "sésame").translate("Yes.", "en", "de") == "Ja."
        long = {
            **PAIR,
            "api_key": "sésame",
            "q": [f"The house number {n} is small." for n in range(130)],
        }
        replies = as_completed([pool.submit(post, address, long) for _ in range(2)])
        assert next(replies).result()[0] == 429
        process.send_signal(signal.SIGTERM)
        status, reply = next(replies).result()
        assert (status, len(reply["translatedText"]), process.wait(60)) == (200, 130, 0)


def test_the_page_translates_takes_corrections_and_gives_the_file_back(address, tmp_path):
    (tmp_path / "app.pot").write_text(PO)
    with sync_playwright() as driver:
        page, asked = (
            driver.chromium.launch(executable_path=shutil.which("chromium")).new_page(),
            [],
        )
        page.on("request", lambda request: asked.append(request.url))
        page.goto(address)
        page.fill(
            "#text",
            "The house is small.\nSee <img src=x onerror=alert(1)> the zorblax's quibbling frumps.",
        )
        page.click("#go")
        expect(sources := page.locator("#rows .source")).to_have_count(2, timeout=120_000)
        assert (
            sources.first.inner_text().startswith("See <img")
            and not page.locator("#rows img").count()
        )
        assert (
            len(
                set(
                    page.locator(".word").evaluate_all(
                        "words => words.map(word => word.style.background)"
                    )
                )
            )
            > 2
        )
        page.set_input_files("#file", tmp_path / "app.pot")
        page.click("#go")
        expect(sources).to_have_count(4, timeout=120_000)
        page.locator("#rows li", has_text="The dog sees").locator("textarea").fill(
            "Der Hund sieht %s, die Katze %d.\n"
        )
        with page.expect_download() as download:
            page.click("#download")
        text = Path(download.value.path()).read_text()
        assert download.value.suggested_filename == "app.po"
    assert (
        '#, c-format\nmsgctxt "menu"' in text
        and 'msgstr "Der Hund sieht %s, die Katze %d.\\n"' in text
        and "Köter" in text
    )
    assert all(url.startswith((address, "blob:", "data:")) for url in asked)
