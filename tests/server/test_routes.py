"""The public routes, through LibreTranslate's client library and plain requests."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from threading import Event
from urllib.parse import urlencode, urlsplit
from urllib.request import Request

import pytest
from libretranslatepy import LibreTranslateAPI

from server.catalogues import PO, XLIFF, catalogue, entries_of
from server.serving import (
    PAIR,
    TINY_BUNDLE,
    answer,
    file_fields,
    get,
    post,
    running,
    send,
    service_with,
    text_of,
    wait_until,
)
from spa_nmt import SpaError, Translator
from spa_nmt.common.files import file_hash
from spa_nmt.segments.segment import Segment
from spa_nmt.server.handover import Handover
from stand_in_server import copied, error

pytestmark = pytest.mark.deployed

ORIGIN = "https://app.example"
ENGLISH = "The farmer greets the tired horse every morning."
JAPANESE = "農家は毎朝、疲れた馬に挨拶します。"
LONG_TRANSLATION = file_fields("a.po", catalogue([("Open", "auf " * 5000)]))


@pytest.fixture(scope="module")
def translator():
    return Translator.load(TINY_BUNDLE, threads=1)


@pytest.fixture(scope="module")
def relabelled(tmp_path_factory):
    """Gives the tiny model under other languages."""

    def load(source, target):
        folder = shutil.copytree(TINY_BUNDLE, tmp_path_factory.mktemp("bundle") / "copy")
        settings = json.loads((folder / "text.json").read_text())
        (folder / "text.json").write_text(
            json.dumps(settings | {"source": source, "target": target})
        )
        manifest = (folder / "bundle.json").read_text()
        checksums = file_hash(TINY_BUNDLE / "text.json"), file_hash(folder / "text.json")
        (folder / "bundle.json").write_text(manifest.replace(*checksums))
        return Translator.load(folder, threads=1)

    return load


@pytest.fixture(scope="module")
def address(translator, relabelled):
    service = service_with(translator, relabelled("en", "pt-br"), relabelled("ja", "de"))
    with running(service, [ORIGIN]) as url:
        yield url


def multipart(url, name, content, **fields):
    parts = [f'name="{field}"\r\n\r\n{value}' for field, value in fields.items()]
    parts.append(f'name="file"; filename="{name}"\r\n\r\n{content}')
    body = "".join(f"--edge\r\nContent-Disposition: form-data; {part}\r\n" for part in parts)
    content_type = {"Content-Type": "multipart/form-data; boundary=edge"}
    return post(url, f"{body}--edge--\r\n".encode(), **content_type)


def test_libretranslates_client_works_unchanged(address, translator):
    client = LibreTranslateAPI(address)
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["de", "pt-BR"]},
        {"code": "de", "name": "German", "targets": []},
        {"code": "pt-BR", "name": "Portuguese (Brazil)", "targets": []},
        {"code": "ja", "name": "Japanese", "targets": ["de"]},
    ]
    expected = translator.translate([ENGLISH])[0].translation
    assert client.translate(ENGLISH, "en", "de") == expected
    assert client.translate(ENGLISH, "auto", "pt-BR") == expected
    assert client.detect(JAPANESE)[0] == {"language": "ja", "confidence": 100}
    assert client.detect("يحيي المزارع الحصان المتعب كل صباح.")[0]["language"] == "ar"
    assert client.detect("123") == [{"language": "en", "confidence": 0}]
    assert get(f"{address}/health") == {"status": "ok"}


def test_auto_chooses_a_model_for_each_text(address):
    reply = answer(f"{address}/translate", {"q": [ENGLISH, JAPANESE, ENGLISH], "target": "de"})
    assert [entry["language"] for entry in reply["detectedLanguage"]] == ["en", "ja", "en"]
    assert all(10 < entry["confidence"] <= 100 for entry in reply["detectedLanguage"])
    assert [(row["line"], row["source"]) for row in reply["rows"]] == [
        (1, ENGLISH),
        (2, JAPANESE),
        (3, ENGLISH),
    ]


def test_a_list_of_html_with_alternatives_gives_the_translators_rows(address, translator):
    texts = ["<p>the <b>dog</b> sees the cat &amp; the bird.</p>", ""]
    fields = {**PAIR, "q": texts, "format": "HTML", "alternatives": 2}
    reply = answer(f"{address}/translate", fields)
    rows = translator.translate([Segment(text, xml=True) for text in texts], nbest=3)
    assert reply["rows"] == [row.to_dict() for row in rows]
    assert reply["translatedText"] == [row.translation for row in rows]
    assert reply["needsReview"] == [row.needs_review for row in rows]
    assert reply["alternatives"] == [[entry["translation"] for entry in rows[0].nbest[1:]], []]
    assert "detectedLanguage" not in reply


def test_a_form_with_one_long_text_is_read(address):
    body = urlencode({**PAIR, "q": "the dog.", "alternatives": "", "extra": "x" * 2_000_000})
    status, _, reply = send(Request(f"{address}/translate", body.encode()))
    assert status == 200
    assert list(json.loads(reply)) == ["translatedText", "rows", "needsReview", "unjudged"]


def test_scores_have_a_risk_and_findings(address):
    fields = {"q": ["the %s sees the dog."] * 2}
    fields["translation"] = ["die %s sieht die Hund.", "die sieht die Hund."]
    reply = answer(f"{address}/score", {**PAIR, **fields})
    sound, broken = reply["rows"]
    assert sound["risk"] < broken["risk"]
    assert "placeholder_missing" in [finding["code"] for finding in broken["findings"]]
    assert reply["needsReview"] == [sound["needs_review"], True]


@pytest.mark.parametrize(
    ("route", "fields", "status", "message"),
    [
        ("translate", PAIR, 400, "Invalid request: missing q parameter"),
        ("translate", {"q": "a", "target": None}, 400, "missing target parameter"),
        ("translate", {**PAIR, "q": "a", "target": "ru"}, 400, "There are: en to de, en to pt-BR"),
        ("translate", {**PAIR, "q": [1]}, 400, "q must be a text, or a list of texts"),
        ("translate", {**PAIR, "q": "a", "alternatives": "x"}, 400, "a small whole number"),
        ("translate", {**PAIR, "q": "a", "format": "pdf"}, 400, "pdf format is not supported"),
        ("translate", {**PAIR, "q": "\ud800"}, 400, "not JSON"),
        ("translate", b"[", 400, "not JSON"),
        ("translate", b"[]", 400, "must be a JSON object"),
        ("translate", {**PAIR, "q": ["a" * 1001] * 2}, 413, "limit is 2,000"),
        ("detect", {"q": "a" * 2001}, 413, "limit is 2,000"),
        ("score", {**PAIR, "q": ["a", "b"], "translation": "c"}, 400, "2 texts in q, but 1"),
        ("score", {"q": "a", "translation": "b", "target": "ru"}, 400, "not supported"),
        ("translate_file", {**PAIR, "file": "a"}, 400, "a file of a multipart form"),
        ("files/review", {**PAIR, "name": "a.po", "file": "?"}, 400, "file must be in base64"),
        ("files/review", {**PAIR, **file_fields("a.txt", "a" * 20_001)}, 413, "limit is 20,000"),
        ("files/review", {**PAIR, **file_fields("a.po", PO), "task": "x"}, 400, "task must be"),
        ("page/open-text", {**PAIR, "text": "a" * 2001}, 413, "limit is 2,000"),
        ("page/open", {**PAIR, **LONG_TRANSLATION}, 413, "limit is 20,000"),
        ("files/review", {**PAIR, **LONG_TRANSLATION, "task": "score"}, 413, "limit is 20,000"),
        ("files/review", {**PAIR, **LONG_TRANSLATION, "task": "overwrite"}, 413, "limit is 20,000"),
        (
            "files/correct",
            {**PAIR, **file_fields("a.po", PO), "corrections": {"1": "a" * 20_001}},
            413,
            "limit is 20,000",
        ),
        (
            "files/review",
            {**PAIR, **file_fields("a.po", catalogue([("Open", "")])), "task": "score"},
            400,
            "no translation into de to review",
        ),
    ],
)
def test_a_bad_request_is_told_why(address, route, fields, status, message):
    given_status, reply = post(f"{address}/{route}", fields)
    assert given_status == status
    assert message in reply["error"]


@pytest.mark.parametrize(
    "name", ["de.json", "de.yml", "a.properties", "a.md", "a.srt", "a.sdlxliff"]
)
def test_a_format_that_would_be_damaged_is_refused_by_name(address, name):
    replies = [
        post(f"{address}/files/review", {**PAIR, **file_fields(name, "the dog")}),
        post(f"{address}/page/open", {**PAIR, **file_fields(name, "the dog")}),
        multipart(f"{address}/translate_file", name, "the dog", **PAIR),
    ]
    for status, reply in replies:
        assert status == 400
        assert name in reply["error"]


def test_clients_at_once_get_the_answers_that_they_get_alone(address, translator):
    lines = [
        f"the {one} sees the {other}." for one in ("dog", "cat") for other in ("bird", "child")
    ]
    lines.append(" ".join(f"the farmer greets the horse {count} times." for count in range(30)))
    with ThreadPoolExecutor(len(lines)) as pool:
        replies = pool.map(lambda line: answer(f"{address}/translate", {**PAIR, "q": line}), lines)
        rows = [reply["rows"][0] for reply in replies]
    assert rows == [translator.translate([line])[0].to_dict() for line in lines]


def test_weblates_probe_is_answered_without_a_model_for_it(relabelled):
    with running(service_with(relabelled("en", "zh-hant"))) as url:
        probe = answer(f"{url}/translate", {**PAIR, "q": ["test"], "api_key": ""})
        assert (probe["translatedText"], probe["needsReview"]) == (["test"], [True])
        assert post(f"{url}/translate", {**PAIR, "q": ["the dog"]})[0] == 400
        assert [language["code"] for language in get(f"{url}/languages")] == ["en", "zh-Hant"]


def test_two_bundles_of_one_pair_are_refused(translator):
    with pytest.raises(SpaError, match="same languages"):
        service_with(translator, translator)


def test_a_translated_file_can_be_fetched_once(address, translator):
    template = catalogue([("the dog sees the cat.", "")])
    status, reply = multipart(f"{address}/translate_file", "ä b.pot", template, **PAIR)
    assert status == 200
    url = reply["translatedFileUrl"]
    assert url.startswith(f"{address}/download_file/")
    status, headers, content = send(url)
    assert (status, headers.get_filename()) == (200, "ä b.po")
    translation, _ = entries_of(content.decode())["the dog sees the cat."]
    assert translation == translator.translate(["the dog sees the cat."])[0].translation
    assert send(url)[0] == 404


def test_a_translated_file_that_nobody_fetches_is_forgotten():
    handover = Handover(kept_seconds=0.01)
    ticket = handover.put("a.txt", b"secret")
    wait_until(lambda: not handover._waiting)
    assert handover.take(ticket) is None


def test_a_file_is_reviewed_corrected_and_not_marked_again():
    with running(service_with()) as url:
        fields = {**PAIR, **file_fields("de.po", PO), "task": "score"}
        reviewed = answer(f"{url}/files/review", fields)
        assert {row["line"] for row in reviewed["rows"][:3]} == {1, 2, 3}
        assert [row["needs_review"] for row in reviewed["rows"]] == [True] * 3 + [False] * 3
        assert "6 segments" in reviewed["summary"]

        corrections = {
            "corrections": {"1": "%s jetzt öffnen", "2": "Warte 17 Minuten"},
            "pending": [3],
        }
        corrected = answer(
            f"{url}/files/correct", {**fields, "file": reviewed["file"], **corrections}
        )
        again = answer(f"{url}/files/review", {**fields, "file": corrected["file"]})
        assert [row["line"] for row in again["rows"] if row["needs_review"]] == [3]
        entries = entries_of(text_of(again))
        assert entries["Open %s now"] == ("%s jetzt öffnen", False)
        assert entries["Wait 5 minutes"] == ("Warte 17 Minuten", False)
        assert entries["The house is small"] == ("Das Haus ist klein", True)

        for line, text in (("2", " "), ("7", "Text"), ("2", 5)):
            status, reply = post(f"{url}/files/correct", {**fields, "corrections": {line: text}})
            assert status == 400
            assert f"segment {line}" in reply["error"]


def test_an_approval_is_kept_and_a_files_warnings_reach_the_client(address):
    fields = {**file_fields("a.xlf", XLIFF), "source": "ja", "target": "de", "task": "score"}
    reply = answer(f"{address}/files/review", fields)
    assert 'approved="yes"' in text_of(reply)
    assert '<target state="final">' in text_of(reply)
    assert "approved" in reply["summary"]
    assert any("source language" in warning for warning in reply["warnings"])


def test_a_server_with_no_bundle_scores_any_pair_and_says_how_to_translate():
    with running(service_with()) as url:
        fields = {"source": "ar", "target": "hi", "q": "افتح %s", "translation": "खोलें"}
        reply = answer(f"{url}/score", fields)
        assert reply["needsReview"] is True
        assert reply["rows"][0]["findings"][0]["span"] == {"side": "source", "start": 5, "stop": 7}
        status, reply = post(f"{url}/translate", {**PAIR, "q": "test"})
        assert status == 400
        assert "-m BUNDLE" in reply["error"]
        assert get(f"{url}/languages") == []


def test_only_the_named_origins_may_call_from_a_browser(address):
    def allowed_origin(origin):
        headers = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "authorization,content-type",
        }
        _, reply_headers, _ = send(Request(f"{address}/translate", None, headers, method="OPTIONS"))
        return reply_headers["Access-Control-Allow-Origin"]

    assert allowed_origin(ORIGIN) == ORIGIN
    assert allowed_origin("https://other.example") is None
    status, headers, _ = send(Request(f"{address}/translate", b"", {"Origin": ORIGIN}))
    assert (status, headers["Access-Control-Allow-Origin"]) == (400, ORIGIN)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Origin": ORIGIN, "Sec-Fetch-Site": "cross-site"}, 200),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:1", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://mt.example:5000", "Host": "mt.example:5000"}, 200),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://proxy.example", "X-Spa-Page": "1"}, 200),
    ],
)
def test_a_form_from_another_origin_is_refused(address, headers, status):
    form = urlencode({**PAIR, "q": "the dog."}).encode()
    given_status, _, reply = send(Request(f"{address}/translate", form, headers))
    assert given_status == status
    assert (b"--allow-origin" in reply) == (status == 403)


def test_a_language_may_be_named_and_an_unknown_one_is_refused(address):
    fields = {"q": "the dog sees 3 cats.", "translation": "die Hund sieht 4 Katze."}
    by_name = answer(f"{address}/score", {**fields, "source": "english", "target": "German"})
    assert by_name == answer(f"{address}/score", {**fields, **PAIR})
    with running(service_with()) as url:
        for field, language in [("target", "Elvish"), ("target", "auto"), ("source", "Elvish")]:
            status, reply = post(f"{url}/score", {**fields, **PAIR, field: language})
            assert (status, reply["option"]) == (400, field)


def test_rows_that_were_not_judged_are_counted_and_ranked_before_those_that_passed():
    pairs = [("%s", "%s"), ("Open the door", "Öffne die Tür"), ("Wait 5 days", "Warte 6 Tage")]
    sources, translations = zip(*pairs, strict=True)
    with running(service_with()) as url:
        scored = answer(f"{url}/score", {**PAIR, "q": sources, "translation": translations})
        fields = {**PAIR, **file_fields("de.po", catalogue(pairs)), "task": "score"}
        reviewed = answer(f"{url}/files/review", fields)
    assert [row["risk"] for row in scored["rows"]] == [0, None, 1]
    assert scored["unjudged"] == reviewed["unjudged"] == 1
    assert [row["line"] for row in reviewed["rows"]] == [3, 2, 1]


def test_a_models_server_that_rejects_a_sentence_erases_nothing(endpoint):
    server, bundle = endpoint
    pair = {"source": "de", "target": "en"}
    file = file_fields("en.po", catalogue([("Hund", "Dog"), ("Katze", "Cat")], "en"))
    fields = {**pair, **file, "task": "overwrite"}
    with running(service_with(Translator.load(bundle))) as url:
        server.answer = lambda request: (
            error(400, "too long") if request.source == "Katze" else copied(request)
        )
        entries = entries_of(text_of(answer(f"{url}/files/review", fields)))
        assert [text for text, _ in entries.values()] == ["HUND", "Cat"]
        replies = [
            post(f"{url}/translate", {**pair, "q": "Katze"}),
            post(f"{url}/files/review", {**pair, **file_fields("a.txt", "Katze\n\n")}),
            multipart(f"{url}/translate_file", "a.txt", "Katze", **pair),
        ]
    assert [status for status, _ in replies] == [502] * 3


def test_settings_and_the_schema_are_published(address):
    settings = get(f"{address}/frontend/settings")
    assert (settings["charLimit"], settings["keyRequired"]) == (2000, False)
    assert settings["language"]["target"] == {"code": "de", "name": "German"}
    assert {".po", ".txt", ".xlsx"} <= set(settings["supportedFilesFormat"])
    assert ".json" not in settings["supportedFilesFormat"]

    schema = get(f"{address}/openapi.json")
    assert get(f"{address}/spec") == schema
    public = "health languages frontend/settings detect translate translate_file score"
    public += " download_file/{ticket} files/review files/correct"
    assert set(schema["paths"]) == {f"/{path}" for path in public.split()}
    request = schema["paths"]["/translate"]["post"]["requestBody"]["content"]["application/json"]
    assert set(request["schema"]["required"]) == {"q", "target"}
    assert "#/$defs" not in json.dumps(schema)  # which would point at nothing


def test_a_key_is_needed_as_a_field_or_a_bearer_token(translator):
    with running(service_with(translator, key="sesame")) as url:
        fields = {**PAIR, "q": "the dog."}
        for route in ("translate", "detect", "files/review", "page/open", "page/write"):
            assert post(f"{url}/{route}", fields) == (403, {"error": "Invalid API key"})
        assert post(f"{url}/translate", {**fields, "api_key": "sésame"})[0] == 403
        assert post(f"{url}/translate", {**fields, "api_key": "sesame"})[0] == 200
        assert post(f"{url}/translate", fields, Authorization="Bearer sesame")[0] == 200


def test_a_full_queue_is_refused_and_work_for_a_client_that_has_gone_is_dropped(monkeypatch):
    translator = Translator.load(TINY_BUNDLE, threads=1)
    batches, may_go_on = [], Event()
    search = translator.decoder.translate

    def held_search(sources, *arguments, **options):
        batches.append(sources)
        assert may_go_on.wait(60)
        return search(sources, *arguments, **options)

    monkeypatch.setattr(translator.decoder, "translate", held_search)
    service = service_with(translator, characters=100_000, queue=1)
    with running(service) as url:
        client = HTTPConnection(urlsplit(url).netloc)
        text = " ".join(f"The dog sees {count} cats." for count in range(300))
        client.request(
            "POST", "/translate", json.dumps({**PAIR, "q": text}), {"Content-Type": "json"}
        )
        wait_until(lambda: batches)
        client.close()
        assert post(f"{url}/translate", {**PAIR, "q": "the dog."})[0] == 429
        may_go_on.set()
        wait_until(lambda: not service.jobs.in_hand)
    assert len(batches) == 1
