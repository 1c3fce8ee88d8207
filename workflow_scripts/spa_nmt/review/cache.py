"""Keeps what is known of each pair between runs, so that a review costs only what has changed.

Each entry is found and sealed by a hash of all that decides it, the two texts included. So the
file tells nothing to someone who lacks the texts, and an entry can never be out of date.
A cache that fails only makes the review slower.
"""

import hashlib
import json
import os
import re
import sqlite3
import sys
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from spa_nmt.common.locations import PACKAGE, cache_root
from spa_nmt.common.progress import log
from spa_nmt.segments.streams import windows

VERSION = 1
MOST_BYTES = 64_000_000
PATIENCE_SECONDS = 5.0  # for another run that is writing
# The code and the libraries that have a say in an entry.
PACKAGES = ("common", "documents", "kernels", "review", "segments")
LIBRARIES = (
    "babel",
    "lingua-language-detector",
    "numpy",
    "regex",
    "sentencex",
    "tokenizers",
    "torch",
    "unicode-rbnf",
)
_SOURCE_SUFFIXES = (".py", ".c", ".h", ".txt")
_NAME_BYTES = 16
_NAMES_AT_ONCE = 500  # in one query
_DAMAGE = (sqlite3.Error, UnicodeError)
_FAILURES = (*_DAMAGE, OSError, RuntimeError)  # The last is for a user with no home.
_NO_DAMAGE = re.compile("locked|disk is full|I/O error|unable to open")  # in SQLite's messages
_TABLE = "CREATE TABLE IF NOT EXISTS entries (name BLOB PRIMARY KEY, day INTEGER, sealed BLOB)"


def cache_file() -> Path:
    """Returns the user's own file, since several people may share the folder."""
    return cache_root() / f"reviews-v{VERSION}-{os.getuid()}.sqlite"


@cache
def _program_hash() -> bytes:
    """Changes with the code itself, as a version number does not between two commits.

    A process keeps running the code that it loaded, so it reads the files only once.
    """
    versions = [found.version for name in LIBRARIES for found in distributions(name=name)]
    digest = hashlib.sha256(repr((sys.version_info[:2], versions)).encode())
    for package in PACKAGES:
        for path in sorted((PACKAGE / package).rglob("*")):
            if path.suffix in _SOURCE_SUFFIXES:
                digest.update(path.read_bytes())
    return digest.digest()


def _name(secret: bytes) -> bytes:
    return hashlib.shake_256(secret).digest(_NAME_BYTES)


def _masked(content: bytes, secret: bytes) -> bytes:
    """Adds the bits that follow the name in the secret's SHAKE-256. Doing so again undoes it."""
    pad = hashlib.shake_256(secret).digest(_NAME_BYTES + len(content))[_NAME_BYTES:]
    masked = int.from_bytes(content, "big") ^ int.from_bytes(pad, "big")
    return masked.to_bytes(len(content), "big")


def _today() -> int:
    return int(time.time() // 86_400)


class PairCache:
    """JSON values by key, of which those unused for longest make room. Runs may share the file.

    `settings` is whatever decides every value, beside its key and the program.
    """

    def __init__(self, settings: str) -> None:
        self._context = _program_hash() + hashlib.sha256(os.fsencode(settings)).digest()
        self._reads = True
        self._writes = True

    def get(self, keys: Sequence[str]) -> dict[str, Any]:
        """Returns the values that it has."""
        keys_by_name = {_name(self._secret(key)): key for key in keys}
        values: dict[str, Any] = {}
        ageing = {}
        today = _today()
        for name, day, sealed in self._rows(list(keys_by_name)):
            with suppress(zlib.error, TypeError, KeyError):  # zlib's checksum shows damage.
                key = keys_by_name[name]
                content = zlib.decompress(_masked(sealed, self._secret(key)))
                values[key] = json.loads(content.decode())
                if day != today:
                    ageing[key] = values[key]
        self.put(ageing)
        return values

    def put(self, values: Mapping[str, Any]) -> None:
        """Keeps the values, as used today."""
        if not values or not self._writes:
            return
        rows = []
        for key, value in values.items():
            secret = self._secret(key)
            sealed = _masked(zlib.compress(json.dumps(value).encode()), secret)
            rows.append((_name(secret), _today(), sealed))
        try:
            with self._transaction("IMMEDIATE") as database:
                database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", rows)
                _make_room(database)
        except _FAILURES as error:
            self._recovers_from(error)

    def _rows(self, names: list[bytes]) -> list[tuple[bytes, int, bytes]]:
        rows: list[tuple[bytes, int, bytes]] = []
        if not self._reads:
            return rows
        try:
            with self._transaction("DEFERRED") as database:
                for some_names in windows(iter(names), _NAMES_AT_ONCE):
                    marks = ",".join("?" * len(some_names))
                    query = f"SELECT name, day, sealed FROM entries WHERE name IN ({marks})"
                    rows += database.execute(query, some_names)
        except _FAILURES as error:
            self._reads = self._recovers_from(error)
        return rows

    def _secret(self, key: str) -> bytes:
        return self._context + key.encode(errors="surrogatepass")

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[sqlite3.Connection]:
        """Opens the file anew each time, so any thread may call, and anyone may delete the file."""
        path = cache_file()
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch(0o600)
        if path.stat().st_uid != os.getuid():
            raise PermissionError(f"{path} belongs to someone else")
        with closing(sqlite3.connect(path, PATIENCE_SECONDS, isolation_level=None)) as database:
            database.execute("PRAGMA synchronous = OFF")  # A power cut may lose it all.
            database.execute(_TABLE)
            database.execute(f"BEGIN {kind}")
            yield database
            database.commit()

    def _recovers_from(self, error: Exception) -> bool:
        """Deletes a damaged file. After any other failure, it writes no more and says so once."""
        is_damage = isinstance(error, _DAMAGE) and not _NO_DAMAGE.search(str(error))
        if is_damage and os.access(cache_file(), os.W_OK):
            with suppress(OSError):
                cache_file().unlink(missing_ok=True)
                return True
        if self._writes:
            log.info(f"Results are not kept for the next run ({error}). SPA_CACHE moves the cache.")
        self._writes = False
        return False


def _make_room(database: sqlite3.Connection) -> None:
    """Drops the oldest quarter while the file is too full. SQLite uses their pages again."""

    def pragma(name: str) -> int:
        return database.execute(f"PRAGMA {name}").fetchone()[0]

    while (pragma("page_count") - pragma("freelist_count")) * pragma("page_size") > MOST_BYTES:
        dropped = database.execute(
            "DELETE FROM entries WHERE rowid IN (SELECT rowid FROM entries ORDER BY day, rowid "
            "LIMIT (SELECT count(*) / 4 + 1 FROM entries))"
        )
        if not dropped.rowcount:
            raise sqlite3.DatabaseError("the file is full, and has no entries")
