"""Where requests go, with what key and within what limits. All of it is read from the environment.

A bundle names its own server, and may come from anyone. So text goes only to an address that the
user has given. And the one key in the environment may be for any of those, so it goes only to the
address that it was first given with, unless the user names others.
"""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from spa_nmt.common.errors import SpaError, check_number
from spa_nmt.remote.accepted import AcceptedAddresses
from spa_nmt.remote.addresses import KEY_VARIABLE, base_url

URL_VARIABLE = "SPA_ENDPOINT_URL"
JUDGE_KEY_VARIABLE = "SPA_JUDGE_KEY"
KEY_FOR_VARIABLE = "SPA_ENDPOINT_KEY_FOR"
CONCURRENCY_VARIABLE = "SPA_ENDPOINT_CONCURRENCY"
TIMEOUT_VARIABLE = "SPA_ENDPOINT_TIMEOUT"
RETRIES_VARIABLE = "SPA_ENDPOINT_RETRIES"

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0")  # vLLM prints the last as its own
_SHORTEST_SECRET = 8  # A shorter key is a dummy such as "none", which any text may hold by chance.


@dataclass(frozen=True)
class Access:
    url: str
    key: str = field(repr=False)  # empty if none is sent
    why_no_key: str | None  # if the environment has one that is not sent
    concurrency: int
    timeout: float  # in seconds
    retries: int
    key_variable: str = KEY_VARIABLE

    @classmethod
    def for_bundle(cls, bundle_url: str) -> "Access":
        """Returns the access to a bundle's server, or to the one that the environment names."""
        override = os.environ.get(URL_VARIABLE, "").strip()
        if override:
            return cls.to(base_url(override, URL_VARIABLE), is_given=True)
        accepted = AcceptedAddresses()
        if bundle_url not in accepted:
            raise SpaError(
                f"This bundle sends your text to {bundle_url}, which you have not accepted.",
                f"If you trust that address, add it as a line to {accepted.path}. If it is your "
                f"own server, which may get your key too, you can set {URL_VARIABLE} to it "
                "instead.",
            )
        return cls.to(bundle_url, is_given=False)

    @classmethod
    def for_judge(cls, url: str) -> "Access":
        """Returns the access to the address that the user names as a judge, and never another.

        A judge may have a key of its own. The usual one belongs to a bundle's server if the
        environment names that beside it.
        """
        if _key(JUDGE_KEY_VARIABLE):
            return cls.to(url, is_given=True, key_variable=JUDGE_KEY_VARIABLE)
        other = os.environ.get(URL_VARIABLE, "").strip()
        return cls.to(url, is_given=not other or base_url(other, URL_VARIABLE) == url)

    @classmethod
    def to(cls, url: str, is_given: bool, key_variable: str = KEY_VARIABLE) -> "Access":
        """is_given: whether the user names the address now, and so together with the key."""
        key = _key(key_variable)
        refuse_key_in(url, key_variable)
        why_no_key = _objection(key, url, is_given) if key else None
        access = cls(
            url,
            "" if why_no_key else key,
            why_no_key,
            concurrency=int(_number(CONCURRENCY_VARIABLE, 16, 1, 1024, whole=True)),
            timeout=_number(TIMEOUT_VARIABLE, 300, 0.1, 86_400, whole=False),
            retries=int(_number(RETRIES_VARIABLE, 5, 0, 100, whole=True)),
            key_variable=key_variable,
        )
        if access.key:
            with suppress(OSError):  # A container may have no folder for settings.
                AcceptedAddresses().add(url, key)
        return access

    def without_key(self, message: str) -> str:
        """Blanks the key in a server's words. A short one is blanked only as a whole word."""
        if not self.key:
            return message
        pattern = re.escape(self.key)
        if len(self.key) < _SHORTEST_SECRET:
            pattern = rf"(?<!\w){pattern}(?!\w)"
        return re.sub(pattern, "[key]", message)

    @property
    def remedy_for_denial(self) -> str:
        if self.why_no_key:
            return (
                f"Your key was not sent, because {self.why_no_key}. To send it all the same, "
                f"set {KEY_FOR_VARIABLE}={self.url}"
            )
        if not self.key:
            return f"Set the environment variable {KEY_VARIABLE} to its key."
        return f"Check the key in {self.key_variable}."


def refuse_key_in(url: str, key_variable: str) -> None:
    key = _key(key_variable)
    if len(key) >= _SHORTEST_SECRET and key.lower() in url.lower():
        raise SpaError(
            "The server's address holds the key, which would be stored and shown with it.",
            f"Leave it out: it is sent from {key_variable}.",
        )


def is_on_this_machine(url: str) -> bool:
    return urlsplit(url).hostname in _THIS_MACHINE


def _objection(key: str, url: str, is_given: bool) -> str | None:
    """Returns the reason for which the key must not go to an address, if there is one."""
    named = os.environ.get(KEY_FOR_VARIABLE, "").replace(",", " ").split()
    if url in [base_url(address, KEY_FOR_VARIABLE) for address in named]:
        return None
    if url.startswith("http:") and not is_on_this_machine(url):
        return "over http it would travel to another machine unencrypted"
    if named:
        return f"{KEY_FOR_VARIABLE} names another address"
    accepted = AcceptedAddresses()
    if own_addresses := accepted.of_key(key):
        return None if url in own_addresses else f"it is the key of {own_addresses[0]}"
    if not is_given:
        return "it has never been given together with this address"
    if others := accepted.without_keys() - {url}:
        return f"it may be the key of {min(others)}"
    return None


def _key(variable: str) -> str:
    key = os.environ.get(variable, "").strip()
    if not re.fullmatch("[!-~]*", key):
        raise SpaError(
            f"{variable} holds a space or an unusual character.", "Set it to the key alone."
        )
    return key


def _number(variable: str, default: float, least: float, most: float, whole: bool) -> float:
    text = os.environ.get(variable, "").strip()
    if not text:
        return default
    value: float | str
    try:
        value = int(text) if whole else float(text)
    except ValueError:
        value = text
    check_number(variable, value, least, most, whole)
    return float(value)
