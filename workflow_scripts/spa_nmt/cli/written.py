"""Remembers the outputs that hold nobody's work, so that running a command again may replace them.

The records are in the user's cache. Losing one only makes the next run more careful.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from spa_nmt.common.files import value_hash, write_json
from spa_nmt.common.locations import cache_root

VERSION = 1


@dataclass(frozen=True)
class Written:
    """An output as we left it."""

    sha256: str
    origin: str  # of a file of strings: a hash of its input's path and languages
    untranslated_lines: list[int]


def _record_of(output: Path) -> Path:
    return cache_root() / "outputs" / f"{value_hash(str(output.resolve()))}.json"


def last_written(output: Path) -> Written | None:
    """Returns what we last wrote under this name, if that is known."""
    with suppress(OSError, ValueError, TypeError, LookupError):
        record = json.loads(_record_of(output).read_bytes())
        if record["version"] == VERSION:
            return Written(**record["written"])
    return None


def remember(output: Path, written: Written | None) -> None:
    """Records what an output now holds. None says that a person's work is in it."""
    with suppress(OSError):
        if written:
            write_json(_record_of(output), {"version": VERSION, "written": asdict(written)})
        else:
            _record_of(output).unlink()
