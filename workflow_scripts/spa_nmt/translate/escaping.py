"""Makes the signs that a model writes safe in a string that a program reads.

"50 percent" may come back as "50 %". Beside a printf placeholder, that has to be written `%%`.
A sign is never deleted: where the format has no escape that we know of, it is reported.
"""

import html
import re

from spa_nmt.segments.masking import Masked

_HTML_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_BRACE_ESCAPES = {"{": "{{", "}": "}}"}
_PRINTF_FLAGS = {"c-format", "objc-format", "python-format", "php-format", "javascript-format"}
_DOUBLED_BRACE_FLAGS = {"python-brace-format", "csharp-format"}
_PLACEHOLDER_SIGNS = "%{}$\\`"

_ELEMENT = re.compile(r"<[^<>]*>")
_SIGN_OF_HTML = re.compile(
    r"""
      </\w              # a closing tag
    | <\w[^<>]*/>       # an empty element
    | <(?:br|hr|img)\b  # HTML's empty elements need no slash
    | &\#?\w+;          # an entity
    """,
    re.VERBOSE,
)
_NOT_PRINTF = re.compile(
    r"""
      %L?\d+            # Qt's %1
    | %\{.*             # Ruby's %{name}
    | %.+%              # %NAME%
    """,
    re.VERBOSE,
)


class Escaper:
    """Knows, for one string, which signs are syntax and how each is written as plain text."""

    def __init__(self, masked: Masked) -> None:
        segment = masked.segment
        markup = [mark.text for mark in masked.marks.values()]
        # The attributes of a tag may hold any sign, and say nothing of the text around it.
        placeholders = [text for text in markup if not text.startswith(("<", "&", "http", "www."))]
        self._syntax = {sign for sign in _PLACEHOLDER_SIGNS if sign in "".join(placeholders)}

        self._escapes: dict[str, str] = {}
        if _PRINTF_FLAGS & set(segment.flags) or any(_is_printf(text) for text in placeholders):
            self._escapes["%"] = "%%"
        if _DOUBLED_BRACE_FLAGS & set(segment.flags):
            self._escapes |= _BRACE_ESCAPES
        if markup and _holds_html(segment.text, segment.xml):
            self._escapes |= _HTML_ESCAPES
        elif masked.accelerator.startswith("&"):
            self._escapes["&"] = "&&"

    def escaped(self, translation: str, source: str) -> tuple[str, list[str]]:
        """Returns a masked translation with its signs escaped, and the signs that could not be.

        A sign that the masked source has as plain text is known to be harmless, and stays as it is.
        """
        escapes = {ord(sign): text for sign, text in self._escapes.items() if sign not in source}
        unsafe = [
            sign
            for sign in sorted(self._syntax - self._escapes.keys())
            if sign in translation and sign not in source
        ]
        return translation.translate(escapes), unsafe


def _is_printf(placeholder: str) -> bool:
    return placeholder.startswith("%") and not _NOT_PRINTF.fullmatch(placeholder)


def _holds_html(text: str, is_xml: bool) -> bool:
    """Says whether the program reads HTML. An XML file's own elements do not count."""
    if is_xml:
        text = html.unescape(_ELEMENT.sub("", text))
    return bool(_SIGN_OF_HTML.search(text))
