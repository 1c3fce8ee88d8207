"""The one reader for all text: any compression, UTF-8 or UTF-16, and only LF ends a line.

Archives are read in place and never unpacked, so no member can be written anywhere.
"""

import bz2
import codecs
import errno
import gzip
import io
import lzma
import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import zstandard

from spa_nmt.errors import SpaError, nearest
from spa_nmt.progress import log

MAX_LINE_BYTES = 1_000_000
MAX_EXPANSION = 200  # text compresses 3 to 10 times
FREE_EXPANSION_BYTES = 64_000_000
REPLACEMENT = "\ufffd"

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": lambda stream: gzip.GzipFile(fileobj=stream),
    b"\xfd7zXZ\x00": lzma.LZMAFile,
    b"\x28\xb5\x2f\xfd": lambda stream: _Chunks(_unzstd(stream)),
    **{b"BZh%d1AY&SY" % level: bz2.BZ2File for level in range(1, 10)},
}
_DAMAGE = (
    EOFError,
    NotImplementedError,
    RuntimeError,
    UnicodeError,
    zlib.error,
    lzma.LZMAError,
    zstandard.ZstdError,
    tarfile.TarError,
    zipfile.BadZipFile,
)


@dataclass(frozen=True)
class TextFile:
    """A file, or one member of an archive."""

    path: Path
    member: str | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.member}" if self.member else str(self.path)


class _Chunks(io.RawIOBase):
    """An iterator of byte strings as a stream."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._rest:
            chunk = next(self._chunks, None)
            if chunk is None:
                return 0
            self._rest = memoryview(chunk)
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def _unzstd(stream: Any) -> Iterator[bytes]:
    # zstandard's stream reader takes a truncated file for a whole one.
    frame = zstandard.ZstdDecompressor().decompressobj()
    while block := (frame.unused_data if frame.eof else b"") or stream.read(4096):
        if frame.eof:
            frame = zstandard.ZstdDecompressor().decompressobj()
        yield frame.decompress(block)
    if not frame.eof:
        raise EOFError("it ends in the middle of a frame")


def _limited(stream: Any, limit: int, name: str) -> Iterator[bytes]:
    total = 0
    while block := stream.read(1 << 16):
        total += len(block)
        if total > limit:
            raise SpaError(f"{name} expands to over {MAX_EXPANSION} times its size. If it is real text, unpack it.")
        yield block


def _decompressed(stream: Any, limit: int, name: str) -> Any:
    for magic, wrap in _DECOMPRESSORS.items():
        if stream.peek(16).startswith(magic):
            return io.BufferedReader(_Chunks(_limited(wrap(stream), limit, name)), 1 << 16)
    return stream


def _no_member(file: TextFile, names: list[str]) -> SpaError:
    if file.member is None:
        return SpaError(f"{file} is an archive. Write {{path: ..., member: ...}} with one of {names[:20]}.")
    return SpaError(f"{file.path} has no member '{file.member}'. {nearest(file.member, names[:2000])}")


def _zip_member(file: TextFile, stack: ExitStack) -> Any:
    archive = stack.enter_context(zipfile.ZipFile(file.path))
    names = [n for n in archive.namelist() if not n.endswith(("/", ".DS_Store")) and "__MACOSX/" not in n]
    member = names[0] if file.member is None and len(names) == 1 else file.member
    if member not in names:
        raise _no_member(file, names)
    return stack.enter_context(archive.open(member))


def _tar_member(file: TextFile, stream: Any, stack: ExitStack) -> Any:
    archive = stack.enter_context(tarfile.TarFile.open(fileobj=stream, mode="r|"))
    names = []
    for entry in archive:
        if entry.isfile():
            names.append(entry.name.removeprefix("./"))
            if file.member and names[-1] == file.member.removeprefix("./"):
                return archive.extractfile(entry)
    raise _no_member(file, names)


@contextmanager
def open_bytes(file: TextFile) -> Iterator[Any]:
    """The file's content, recognised by its first bytes rather than its name."""
    if not file.path.exists():
        raise SpaError(f"{file.path} does not exist. Check the path.")
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(file.path.open("rb"))
            limit = max(FREE_EXPANSION_BYTES, MAX_EXPANSION * file.path.stat().st_size)
            stream = _decompressed(stream, limit, str(file))
            head, inner = stream.peek(512), None
            if head.startswith(b"PK\x03\x04"):
                inner = _zip_member(file, stack)
            elif head[257:263] in (b"ustar\0", b"ustar "):
                inner = _tar_member(file, stream, stack)
            elif file.member:
                raise SpaError(f"{file.path} is not a zip or tar archive, so it has no member '{file.member}'.")
            if inner is not None:
                stream = io.BufferedReader(_Chunks(_limited(inner, limit, str(file))), 1 << 16)
                stream = _decompressed(stream, limit, str(file))
            yield stream
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise SpaError(f"{file} is damaged or cut short ({error}). Copy or download it again.") from None


def _as_utf8(stream: Any, name: str) -> Any:
    head = stream.peek(64)[:64]
    for mark, encoding in (
        (codecs.BOM_UTF32_LE, "utf-32"),
        (codecs.BOM_UTF16_LE, "utf-16"),
        (codecs.BOM_UTF16_BE, "utf-16"),
    ):
        if head.startswith(mark):
            return io.BufferedReader(_Chunks(_transcoded(stream, encoding, name)))
    if head.count(0) >= max(2, len(head) // 4):
        raise SpaError(f"{name} is binary, or UTF-16 without a byte order mark. Save it as UTF-8.")
    return stream


def _transcoded(stream: Any, encoding: str, name: str) -> Iterator[bytes]:
    try:
        for text in codecs.iterdecode(iter(lambda: stream.read(1 << 16), b""), encoding):
            yield text.encode()
    except UnicodeError:
        raise SpaError(f"{name} starts as {encoding.upper()} but is not. Save it as UTF-8.") from None


Invalid = Literal["refuse", "replace", "warn"]


def split_lines(stream: Any, name: str, invalid: Invalid = "refuse") -> Iterator[str]:
    """The lines of a buffered binary stream, in NFC, without their LF or CRLF."""
    stream = _as_utf8(stream, name)
    for number, raw in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 2), b""), 1):
        if number == 1 and not raw.endswith(b"\n") and raw.count(b"\r") > 2:
            raise SpaError(f"{name} ends its lines with CR alone. Save it with LF or CRLF line ends.")
        if len(raw) > MAX_LINE_BYTES + 1:
            raise SpaError(f"{name}, line {number}: over {MAX_LINE_BYTES:,} bytes. Put one sentence on a line.")
        if raw == codecs.BOM_UTF8:
            return
        raw = raw.removeprefix(codecs.BOM_UTF8).removesuffix(b"\n").removesuffix(b"\r")
        try:
            line = raw.decode()
        except UnicodeDecodeError as error:
            message = f"{name}, line {number}: byte {error.start + 1} is not UTF-8. Save the file as UTF-8."
            if invalid == "refuse":
                raise SpaError(message) from None
            if invalid == "warn":
                log.warning(message)
            line = raw.decode(errors="replace")
        yield unicodedata.normalize("NFC", line)


def read_lines(file: TextFile | Path, invalid: Invalid = "refuse") -> Iterator[str]:
    file = file if isinstance(file, TextFile) else TextFile(file)
    with open_bytes(file) as stream:
        yield from split_lines(stream, str(file), invalid)


def one_line(text: str) -> str:
    """Text from a structured format, with every run of white space as one space."""
    return unicodedata.normalize("NFC", " ".join(text.split()))
