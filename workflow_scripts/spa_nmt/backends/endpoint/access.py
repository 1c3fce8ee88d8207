"""Where requests go, with what key and within what limits. All of it is read from the environment.

A bundle names its own server, and may come from anyone. So the key goes only to an address that
the user has given: to `spa export`, which notes it, or in the environment.
"""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_config_path

from spa_nmt.common.errors import SpaError, check_number
from spa_nmt.common.progress import log
from spa_nmt.models.endpoint import KEY_VARIABLE, base_url

URL_VARIABLE = "SPA_ENDPOINT_URL"
CONCURRENCY_VARIABLE = "SPA_ENDPOINT_CONCURRENCY"
TIMEOUT_VARIABLE = "SPA_ENDPOINT_TIMEOUT"
RETRIES_VARIABLE = "SPA_ENDPOINT_RETRIES"

_SHORTEST_SECRET = 8  # A shorter key is a dummy such as "none", which any text may hold by chance.


@dataclass(frozen=True)
class Access:
    url: str
    key: str = field(repr=False)  # empty if none is sent
    is_given: bool  # whether the user gave this address, and not only a bundle
    concurrency: int
    timeout: float  # in seconds
    retries: int

    @classmethod
    def for_bundle(cls, bundle_url: str) -> "Access":
        """Returns the access to a bundle's server, or to the one that the environment names."""
        override = os.environ.get(URL_VARIABLE, "").strip()
        if override:
            return cls.to(base_url(override, URL_VARIABLE), is_given=True)
        access = cls.to(bundle_url, is_given=bundle_url in _given_addresses())
        if not access.is_given:
            log.warning(
                f"Warning: the bundle sends your text to {bundle_url}, without a key. "
                f"To confirm that address, or to choose another, set {URL_VARIABLE}."
            )
        return access

    @classmethod
    def to(cls, url: str, is_given: bool) -> "Access":
        key = _key()
        if len(key) >= _SHORTEST_SECRET and key.lower() in url.lower():
            raise SpaError(
                "The server's address holds the key, which would be stored and shown with it. "
                f"Leave it out: it is sent from {KEY_VARIABLE}."
            )
        return cls(
            url,
            key if is_given else "",
            is_given,
            concurrency=int(_number(CONCURRENCY_VARIABLE, 16, 1, 1024, whole=True)),
            timeout=_number(TIMEOUT_VARIABLE, 300, 0.1, 86_400, whole=False),
            retries=int(_number(RETRIES_VARIABLE, 5, 0, 100, whole=True)),
        )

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
        if not self.is_given:
            return (
                "No key is sent to an address that only a bundle names. If you trust it, set "
                f"{URL_VARIABLE} to it, and {KEY_VARIABLE} to its key."
            )
        if not self.key:
            return f"Set the environment variable {KEY_VARIABLE} to its key."
        return f"Check the key in {KEY_VARIABLE}."


def note_given_address(url: str) -> None:
    """Remembers that the user gave this address, so that the key may go there from now on."""
    if url in _given_addresses():
        return
    path = _list_of_addresses()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8") as stream:
            stream.write(f"{url}\n")
    except OSError as error:
        log.warning(
            f"Warning: the address could not be noted in {path}: {error.strerror}. "
            f"It gets your key only while {URL_VARIABLE} names it."
        )


def _list_of_addresses() -> Path:
    return user_config_path("spa-nmt") / "endpoints.txt"


def _given_addresses() -> list[str]:
    path = _list_of_addresses()
    return path.read_text("utf-8", errors="replace").split() if path.is_file() else []


def _key() -> str:
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if not re.fullmatch("[!-~]*", key):
        raise SpaError(
            f"{KEY_VARIABLE} holds a space or an unusual character. Set it to the key alone."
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
