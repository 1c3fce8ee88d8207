"""The user's files: finding them, and knowing them by content, so that moving or touching one reruns nothing."""

import os
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import file_hash, read_json, value_hash, write_json
from spa_nmt.common.locations import cache_root
from spa_nmt.common.progress import log
from spa_nmt.data.demo import SOURCE_ONLY
from spa_nmt.data.demo import VERSION as DEMO_VERSION
from spa_nmt.data.sources import FILE_KEYS, READER_VERSION, SHEETS, read_source

KINDS = (
    "source",
    *SHEETS,
    "tmx",
    "gettext",
    "wmt_xml",
    "sacrebleu",
    "mtdata",
    "demo",
    "shuffle",
    "mix",
)
_BELONGS_TO = {
    **dict.fromkeys(("columns", "header", "separator", "quoted", "sheet"), SHEETS),
    "target": ("source",),
    "translator": ("wmt_xml", "source"),
    "encoding": ("source", "tsv", "csv", "gettext"),
    "pair": ("sacrebleu",),
}
_REMEMBER_FROM_BYTES = 1 << 22


def find(path: str, key: str, config_folder: Path) -> str:
    """A relative path starts at the working folder, or failing that at the config's."""
    for form in ("NFC", "NFD"):
        for folder in (Path.cwd(), config_folder):
            found = folder / os.path.expanduser(unicodedata.normalize(form, path))
            if found.exists():
                return os.path.abspath(found)
    raise SpaError(f"{key}: {path} does not exist (looked from {Path.cwd()}). Check the path.")


def _remembered(what: Any, paths: list[str], compute: Callable[[], Any]) -> Any:
    """Computed again only when one of the files has changed. Small files are simply read."""
    stats = [os.stat(path) for path in paths]
    if sum(stat.st_size for stat in stats) < _REMEMBER_FROM_BYTES:
        return compute()
    key = value_hash(
        [what, paths, [(stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for stat in stats]]
    )
    note = cache_root() / "inputs" / f"{key}.json"
    if not note.exists():
        log.info(f"Reading {', '.join(paths)} (once)")
        write_json(note, compute())
    return read_json(note)


def content_hash(path: str) -> str:
    if not os.path.isfile(path):
        raise SpaError(f"{path} is not a file. Name a file there.")
    return _remembered("sha256", [path], lambda: file_hash(Path(path)))


def count_pairs(source: dict[str, Any], languages: tuple[str, str]) -> int:
    """Reads a local source through, which also finds sides of unequal length."""
    paths = [source[key]["path"] for key in FILE_KEYS if key in source]
    return _remembered(
        [source, languages, READER_VERSION],
        paths,
        lambda: sum(1 for _ in read_source(source, languages, "replace")),
    )


def with_stand_ins(value: Any, folder: Path) -> Any:
    """Replaces each download whose `stand_in` is in the data folder by that file."""
    if isinstance(value, dict):
        if isinstance(value.get("stand_in"), str) and (folder / value["stand_in"]).is_file():
            return {"path": str(folder / value["stand_in"])}
        return {key: with_stand_ins(item, folder) for key, item in value.items()}
    return [with_stand_ins(item, folder) for item in value] if isinstance(value, list) else value


def checked_source(source: dict[str, Any], key: str, config_folder: Path) -> dict[str, Any]:
    """With each file as a mapping, and each local one found and hashed."""
    kinds = [kind for kind in KINDS if kind in source]
    if len(kinds) != 1:
        raise SpaError(
            f"{key} needs exactly one of {', '.join(KINDS[:-3])}; it has {kinds or 'none'}."
        )
    for option, own in _BELONGS_TO.items():
        if option in source and kinds[0] not in own:
            raise SpaError(
                f"{key}.{option} goes with `{own[0]}`, not with `{kinds[0]}`. Remove it."
            )
    if "lines" in source and source["lines"][0] > source["lines"][1]:
        raise SpaError(f"{key}.lines: give the first line, then the last.")
    files = {
        name: checked_file(source[name], f"{key}.{name}", config_folder)
        for name in FILE_KEYS
        if name in source
    }
    return source | files


def checked_file(file: str | dict[str, Any], key: str, config_folder: Path) -> dict[str, Any]:
    if isinstance(file, str):
        file = {"url" if file.startswith(("http://", "https://")) else "path": file}
    if ("path" in file) == ("url" in file):
        raise SpaError(f"{key} needs either `path` or `url`.")
    if "url" in file:
        return file
    path = find(file["path"], key, config_folder)
    found = {"sha256": content_hash(path)} | (
        {"md5": file_hash(Path(path), "md5")} if "md5" in file else {}
    )
    for kind, digest in found.items():
        if file.get(kind, digest).lower() != digest:
            raise SpaError(
                f"{key}: {path} has the {kind} {digest}, not {file[kind]}. Copy it again, or correct that."
            )
    return {**file, "path": path, **found}


def identity(source: dict[str, Any]) -> dict[str, Any]:
    """What decides a source's text: not where its files are."""
    known = {key: value for key, value in source.items() if key != "sentences"}
    for key in set(FILE_KEYS) & set(source):
        verified = "sha256" in source[key] or "md5" in source[key]
        known[key] = {
            name: value
            for name, value in source[key].items()
            if not (verified and name in ("path", "url"))
        }
    return known | ({"demo_version": DEMO_VERSION} if "demo" in source else {})


def has_references(source: dict[str, Any]) -> bool:
    if source.get("source_only") or "shuffle" in source or source.get("demo") in SOURCE_ONLY:
        return False
    return "target" in source if "source" in source else len(source.get("columns", "ab")) == 2
