"""Which servers get a user's text and key. All of them are this test's own, on this machine."""

from pathlib import Path

import pytest

from spa_nmt import SpaError, Translator
from stand_in_server import copied, error, standing_in

pytestmark = pytest.mark.deployed

KEY = "sk-0123456789abcdef"
OTHER_KEY = "sk-fedcba9876543210"
LIST = Path("config/spa-nmt/endpoints.txt")


def keys_sent_to(server):
    return {request.headers.get("Authorization", "")[7:] for request in server.requests}


def locked(request):
    return copied(request) if "Authorization" in request.headers else error(401, "no key")


def translate(bundle):
    return Translator.load(bundle).translate(["Hund"])[0].translation


def test_someone_elses_bundle_sends_nothing_until_its_address_is_accepted(
    spa, server, bundle, monkeypatch
):
    LIST.write_text("")
    monkeypatch.setenv("SPA_ENDPOINT_KEY", KEY)
    Path("in.txt").write_text("Hund\n")
    status, _, messages = spa("translate", "-m", bundle, "-i", "in.txt")
    assert (status, server.requests) == (1, [])
    assert f"{server.url}, which you have not accepted" in messages and str(LIST) in messages

    LIST.write_text(f"{server.url}/", encoding="utf-8-sig")
    assert translate(bundle) == "HUND"
    assert keys_sent_to(server) == {""}


def test_a_deployment_needs_only_the_address_and_the_key(server, bundle, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(bundle / "bundle.json"))  # where no folder can be
    monkeypatch.setenv("SPA_ENDPOINT_KEY", KEY)
    monkeypatch.setenv("SPA_ENDPOINT_URL", server.url)
    assert translate(bundle) == "HUND"
    assert keys_sent_to(server) == {KEY}


def test_each_key_stays_with_the_address_that_it_was_first_given_with(server, export, monkeypatch):
    monkeypatch.setenv("SPA_ENDPOINT_KEY", KEY)
    first = export(server.url).rename("first")
    with standing_in(locked) as other:
        second = export(other.url)
        with monkeypatch.context() as patch:
            patch.setenv("SPA_ENDPOINT_URL", other.url)
            with pytest.raises(SpaError, match=f"it is the key of {server.url}"):
                translate(first)
        assert translate(first) == "HUND"
        assert keys_sent_to(other) == {""}

        monkeypatch.setenv("SPA_ENDPOINT_KEY", OTHER_KEY)
        assert translate(export(other.url)) == translate(first) == translate(second) == "HUND"
    assert (keys_sent_to(server), keys_sent_to(other)) == ({KEY, ""}, {OTHER_KEY, ""})


def test_a_key_that_may_be_another_servers_waits_to_be_told_its_address(
    server, bundle, export, monkeypatch
):
    """The list is as earlier releases wrote it, with addresses alone."""
    assert LIST.read_text() == f"{server.url}\n"
    bundle = bundle.rename("first")
    server.answer = locked
    monkeypatch.setenv("SPA_ENDPOINT_KEY", KEY)
    with standing_in() as other:
        translate(export(other.url))
    assert keys_sent_to(other) == {""}
    with pytest.raises(SpaError, match=f"set SPA_ENDPOINT_KEY_FOR={server.url}"):
        translate(bundle)

    with monkeypatch.context() as patch:
        patch.setenv("SPA_ENDPOINT_KEY_FOR", server.url.removesuffix("/v1"))
        assert translate(bundle) == "HUND"
    assert translate(bundle) == "HUND"  # Once is enough.
    assert KEY not in LIST.read_text()


def test_a_key_leaves_the_machine_unencrypted_only_on_request(export, monkeypatch):
    """Any host but localhost's own counts as another machine, since a proxy may take it there."""
    monkeypatch.setenv("SPA_ENDPOINT_KEY", KEY)
    with standing_in(locked, host="127.0.0.2") as remote:
        monkeypatch.setenv("SPA_ENDPOINT_URL", remote.url)
        bundle = export(remote.url)
        with pytest.raises(SpaError, match="unencrypted"):
            translate(bundle)
        assert keys_sent_to(remote) == {""}
        monkeypatch.setenv("SPA_ENDPOINT_KEY_FOR", remote.url)
        assert translate(bundle) == "HUND"
