"""gettext catalogues."""

import re
import struct
from collections.abc import Iterator
from typing import Any

import polib

from spa_nmt.common.errors import SpaError
from spa_nmt.data.formats import Pair
from spa_nmt.data.reader import TextFile, one_line, open_bytes, read_lines

_MO_MAGIC = (b"\xde\x12\x04\x95", b"\x95\x04\x12\xde")


def gettext_entries(file: TextFile) -> list[Any]:
    """The finished entries of a .po or .mo catalogue."""
    with open_bytes(file) as stream:
        content = stream.read()
    try:
        if content[:4] in _MO_MAGIC:
            return list(polib.mofile(content))
        declared = re.search(rb"charset=([\w-]+)", content[:4000])
        if declared and declared[1].upper() not in (b"UTF-8", b"CHARSET"):
            text = content.decode(declared[1].decode())
        else:
            text = "\n".join(read_lines(file))
        # polib splits at every Unicode line break, and takes a one-line text for a path.
        return polib.pofile(re.sub("[\v\f\x1c-\x1e\x85\u2028\u2029]", " ", text) + "\n\n").translated_entries()
    except (OSError, ValueError, LookupError, struct.error) as error:
        raise SpaError(f"{file} is not a gettext catalogue that can be read ({error}). Check it with msgfmt.") from None


def read_gettext(file: TextFile) -> Iterator[Pair]:
    """Messages and their translations; of a plural entry, the singular."""
    for entry in gettext_entries(file):
        yield one_line(entry.msgid), one_line(entry.msgstr or entry.msgstr_plural.get(0, ""))
