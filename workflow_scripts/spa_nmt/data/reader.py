"""The one reader for all text. Only LF ends a line. Archives are read in place, and never unpacked."""

import errno
import io
import json
import tarfile
import unicodedata
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from xopen import xopen

from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.common.progress import log

MAX_LINE = 1_000_000  # characters
MAX_EXPANSION = 200  # text compresses 3 to 10 times
FREE_EXPANSION_BYTES = 64_000_000
REPLACEMENT = "\ufffd"
Invalid = Literal["refuse", "replace", "warn"]


@dataclass(frozen=True)
class TextFile:
    """A file, or one member of an archive."""

    path: Path
    member: str | None = None
    encoding: str | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.member}" if self.member else str(self.path)


class _Guarded(io.RawIOBase):
    """A stream that may not expand without bound, and whose damage is told in the user's terms."""

    def __init__(self, stream: Any, file: TextFile) -> None:
        self._stream, self._file = stream, file
        self._left = max(FREE_EXPANSION_BYTES, MAX_EXPANSION * file.path.stat().st_size)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _damage_named(self._file):
            self._left -= (size := self._stream.readinto1(buffer))
        if self._left < 0 and self._file.path.is_file():
            raise SpaError(
                f"{self._file} expands to over {MAX_EXPANSION} times its size. If it is text, unpack it."
            )
        return size


@contextmanager
def _damage_named(file: TextFile) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each decompressor has errors of its own
        if isinstance(error, SpaError) or getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise
        raise SpaError(
            f"{file} is damaged or cut short ({error}). Copy or download it again."
        ) from None


def _member(file: TextFile, stream: Any) -> Any:
    head, names = stream.peek(512), []
    if head.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(file.path)
        names = [
            n
            for n in archive.namelist()
            if not n.endswith(("/", ".DS_Store")) and "__MACOSX/" not in n
        ]
        if file.member in names or (file.member is None and len(names) == 1):
            return archive.open(file.member or names[0])
    elif head[257:263] in (b"ustar\0", b"ustar "):
        members = tarfile.open(fileobj=stream, mode="r|")  # noqa: SIM115
        for entry in filter(tarfile.TarInfo.isfile, members):
            names.append(entry.name.removeprefix("./"))
            if names[-1] == (file.member or "").removeprefix("./"):
                return members.extractfile(entry)
    elif file.member is None:
        return None
    if "xl/workbook.xml" in names:
        raise SpaError(
            f"{file} is a workbook. In a config, give it under `xlsx`; otherwise save it as text."
        )
    if file.member is None:
        raise SpaError(
            f"{file} is an archive. Write {{path: ..., member: ...}} with one of {names[:20]}."
        )
    raise SpaError(
        f"{file.path} has no member '{file.member}'. {nearest(file.member, names[:2000])}"
    )


@contextmanager
def open_bytes(file: TextFile) -> Iterator[Any]:
    """The file's content, whatever its compression and its name."""
    if not file.path.exists():
        raise SpaError(f"{file.path} does not exist. Check the path.")
    with ExitStack() as stack:

        def unpacked(stream: Any) -> Any:
            nameless = io.BufferedReader(_Guarded(stack.enter_context(stream), file), 1 << 16)
            return io.BufferedReader(_Guarded(xopen(nameless, "rb", threads=0), file), 1 << 16)

        with _damage_named(file):
            stream = unpacked(file.path.open("rb"))
            stream = unpacked(member) if (member := _member(file, stream)) else stream
        yield stream


def _lines(text: io.TextIOWrapper, name: str) -> Iterator[str]:
    """CR ends a line only in a file that has no LF at all."""
    first = text.readline(MAX_LINE + 2)
    if "\r" in first and not first.endswith("\n"):
        if len(first) > MAX_LINE:
            raise SpaError(
                f"{name} ends its lines with CR alone. Save it with LF or CRLF line ends."
            )
        return iter(first.removesuffix("\r").split("\r"))
    return chain([first] * bool(first), iter(lambda: text.readline(MAX_LINE + 2), ""))


def split_lines(
    stream: Any, name: str, invalid: Invalid = "refuse", encoding: str | None = None
) -> Iterator[str]:
    """The lines of a buffered binary stream, in NFC, without their LF or CRLF. Unicode needs no `encoding`."""
    encoding = encoding or json.detect_encoding(stream.peek(4)[:4])
    try:
        text = io.TextIOWrapper(stream, encoding, "surrogateescape", newline="\n")
    except LookupError:
        raise SpaError(
            f"{name}: there is no encoding '{encoding}'. Name one such as utf-8 or cp1252."
        ) from None
    remedy = f"not {encoding.upper().removesuffix('-SIG')}. Save it as UTF-8, or name its `encoding`, such as cp1252."
    try:
        for number, line in enumerate(_lines(text, name), 1):
            if len(line) > MAX_LINE + 1:
                raise SpaError(
                    f"{name}, line {number}: over {MAX_LINE:,} characters. Put one sentence on a line."
                )
            line = line.removeprefix("\ufeff").removesuffix("\n").removesuffix("\r")
            try:
                line.encode()
            except UnicodeEncodeError as error:
                message = f"{name}, line {number}: character {error.start + 1} is {remedy}"
                if invalid == "refuse":
                    raise SpaError(message) from None
                if invalid == "warn":
                    log.warning(message)
                line = line.encode(errors="surrogateescape").decode(errors="replace")
            yield unicodedata.normalize("NFC", line)
    except UnicodeError:
        raise SpaError(f"{name} is {remedy}") from None


def read_lines(file: TextFile | Path, invalid: Invalid = "refuse") -> Iterator[str]:
    file = file if isinstance(file, TextFile) else TextFile(file)
    with open_bytes(file) as stream:
        yield from split_lines(stream, str(file), invalid, file.encoding)


def one_line(text: str) -> str:
    """Text from a structured format, with every run of white space as one space."""
    return unicodedata.normalize("NFC", " ".join(text.split()))
