"""gettext catalogues, as gettext reads them."""

import gettext
import re
import struct
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polib

from spa_nmt.common.errors import SpaError
from spa_nmt.data.formats import Pair
from spa_nmt.data.reader import TextFile, one_line, open_bytes, read_lines

_MO_MAGIC = (b"\xde\x12\x04\x95", b"\x95\x04\x12\xde")
_ESCAPE = re.compile(r"((?:\\[0-7]{1,3}|\\x[0-9a-fA-F]{1,2})+)|\\.")


def _charset(content: bytes) -> str | None:
    """From the header entry, however long it is and however it is wrapped. None for Unicode."""
    header = re.search(rb'(?m)^msgid\s+""\s+msgstr((?:\s*"(?:[^"\\\n]|\\.)*")+)', content)
    declared = header and re.search(rb"charset=([\w-]+)", re.sub(rb'"\s*"', b"", header[1]))
    return (
        declared[1].decode()
        if declared and declared[1].upper() not in (b"UTF-8", b"CHARSET")
        else None
    )


def _with_bytes(text: str, encoding: str) -> str:
    """polib leaves octal and hexadecimal escapes as they are."""

    def decoded(match: re.Match[str]) -> str:
        codes = [
            int(code[1:], 16) if code[0] == "x" else int(code, 8)
            for code in (match[1] or "").split("\\")[1:]
        ]
        return polib.escape(bytes(codes).decode(encoding)) if codes else match[0]

    return "\n".join(
        line if line.startswith("#") else _ESCAPE.sub(decoded, line) for line in text.split("\n")
    )


def _catalogue(file: TextFile) -> Any:
    with open_bytes(file) as stream:
        content = stream.read()
    try:
        if content[:4] in _MO_MAGIC:
            return polib.mofile(content)
        encoding = file.encoding or _charset(content)
        text = _with_bytes(
            "\n".join(read_lines(replace(file, encoding=encoding))), encoding or "utf-8"
        )
        # polib splits at every Unicode line break, and takes a one-line text for a path.
        text = re.sub("[\r\v\f\x1c-\x1e\x85\u2028\u2029]", " ", text)
        return polib.pofile(unicodedata.normalize("NFC", text) + "\n\n")
    except (OSError, ValueError, LookupError, struct.error) as error:
        raise SpaError(
            f"{file} is not a gettext catalogue that can be read ({error}). Check it with msgfmt."
        ) from None


def gettext_entries(file: TextFile) -> list[Any]:
    """The finished entries of a .po or .mo catalogue."""
    return _catalogue(file).translated_entries()


def read_gettext(file: TextFile) -> Iterator[Pair]:
    """Messages and their translations; of a plural entry, the form for one."""
    catalogue = _catalogue(file)
    rule = re.search(r"\bplural\s*=([^;]*)", catalogue.metadata.get("Plural-Forms", ""))
    try:
        singular = gettext.c2py(rule[1].strip())(1) if rule and "EXPRESSION" not in rule[1] else 0
    except (ValueError, ArithmeticError) as error:
        raise SpaError(
            f"{file}: its Plural-Forms cannot be read ({error}). Check it with msgfmt."
        ) from None
    for entry in catalogue.translated_entries():
        yield one_line(entry.msgid), one_line(entry.msgstr or entry.msgstr_plural.get(singular, ""))
