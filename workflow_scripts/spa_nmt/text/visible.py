"""Characters that take no space on the page, and that a model has seldom seen."""

import re
import unicodedata

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u200b\ufeff\ud800-\udfff]")
# The soft hyphen, direction marks and word joiners. The zero-width joiners stay: some scripts spell with them.
_INVISIBLE = re.compile(
    "[\xad\u034f\u061c\u180e\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u206f]"
)
_LIGATURES = re.compile("[\ufb00-\ufb06]")


def cleaned(text: str) -> str:
    """Without them, with ligatures as letters, and with single spaces. Training and translating both start here."""
    text = _LIGATURES.sub(
        lambda found: unicodedata.normalize("NFKC", found[0]), _INVISIBLE.sub("", text)
    )
    text = " ".join(_CONTROLS.sub(" ", unicodedata.normalize("NFC", text)).split())
    return text if text.strip(" \u200c\u200d\ufe0e\ufe0f") else ""
