"""`spa serve` as a process: its options, and how it stops."""

import json
import shutil
import signal
import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit
from urllib.request import Request

import pytest

from server.serving import PAIR, TINY_BUNDLE, answer, get, post, send, spa_serve
from spa_nmt import Translator

pytestmark = pytest.mark.deployed


def test_sigterm_answers_what_is_in_hand_and_waits_for_no_stalled_client():
    options = ["-m", TINY_BUNDLE, "--threads", 1, "--allow-origin", "HTTPS://App.Example:443/"]
    with spa_serve(*options, SPA_API_KEY="sésame") as (process, address):
        _, headers, _ = send(Request(f"{address}/health", None, {"Origin": "https://app.example"}))
        assert headers["Access-Control-Allow-Origin"] == "https://app.example"
        assert post(f"{address}/translate", {**PAIR, "q": "a"})[0] == 403

        location = urlsplit(address)
        with socket.create_connection((location.hostname, location.port)) as stalled:
            stalled.sendall(b"POST /translate HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\nq=")
            patient = HTTPConnection(location.netloc)
            texts = [f"the dog sees {count} cats." for count in range(200)]
            body = json.dumps({**PAIR, "q": texts, "api_key": "sésame"})
            patient.request("POST", "/translate", body, {"Content-Type": "application/json"})
            get(f"{address}/health")  # by now the server has both of those
            process.send_signal(signal.SIGTERM)
            assert len(json.load(patient.getresponse())["translatedText"]) == 200
            assert process.wait(60) == 0
        assert "Traceback" not in process.stderr.read()


def test_a_bundle_is_served_with_the_risk_that_was_adapted_to_it(spa, tmp_path):
    bundle = shutil.copytree(TINY_BUNDLE, tmp_path / "bundle")
    rows = ["source,translation,post_edit"]
    for count in range(60):
        sound = f"die Hund sieht {count} Katze."
        translation = sound if count % 4 else f"die Frau hört {count} Pferd."
        rows.append(f"the dog sees {count} cats.,{translation},{sound}")
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    assert (
        spa("calibrate", "-m", bundle, "--labels", tmp_path / "labels.csv", "--post-edits")[0] == 0
    )

    source, translation = "the dog sees 3 cats.", "die Frau hört 3 Pferd."
    adapted, shipped = (
        Translator.load(folder).score([source], [translation])[0].risk
        for folder in (bundle, TINY_BUNDLE)
    )
    with spa_serve("-m", bundle, "--threads", 1) as (_, address):
        reply = answer(f"{address}/score", {**PAIR, "q": source, "translation": translation})
    assert reply["rows"][0]["risk"] == pytest.approx(adapted)
    assert adapted != pytest.approx(shipped)


@pytest.mark.parametrize("origin", ["app.example", "https://app.example/page", "https://*.example"])
def test_what_no_browser_would_send_as_an_origin_is_refused(spa, capsys, origin):
    with pytest.raises(SystemExit):
        spa("serve", "--allow-origin", origin)
    assert "is no origin" in capsys.readouterr().err


def test_a_port_that_is_taken_is_named(spa):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        status, _, messages = spa("serve", "-m", TINY_BUNDLE, "--port", port)
    assert status == 1
    assert f"Cannot listen on 127.0.0.1, port {port}" in messages
