"""A source, as the config describes it, read as pairs. Downloads have become local paths by now."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.data import formats
from spa_nmt.data.catalogues import read_gettext
from spa_nmt.data.formats import Pair
from spa_nmt.data.reader import Invalid, TextFile

FILE_KEYS = ("source", "target", "tsv", "tmx", "gettext", "wmt_xml")


def _file(source: dict[str, Any], key: str) -> TextFile:
    file = source[key]
    return TextFile(Path(file["path"]), file.get("member"), file.get("encoding", source.get("encoding")))


def _all_pairs(source: dict[str, Any], languages: tuple[str, str], invalid: Invalid) -> Iterator[Pair]:
    if "tsv" in source:
        return formats.read_tsv(_file(source, "tsv"), languages, source, invalid)
    if "tmx" in source:
        return formats.read_tmx(_file(source, "tmx"), languages)
    if "wmt_xml" in source:
        return formats.read_wmt_xml(_file(source, "wmt_xml"), languages)
    if "gettext" in source:
        return read_gettext(_file(source, "gettext"))
    left = _file(source, "source")
    if "target" not in source:
        return ((line, None) for line in formats.read_side(left, invalid))
    right = _file(source, "target")
    return formats.aligned(formats.read_side(left, invalid), formats.read_side(right, invalid), (left, right))


def read_source(source: dict[str, Any], languages: tuple[str, str], invalid: Invalid = "refuse") -> Iterator[Pair]:
    reverse = source.get("reverse", False)
    pairs = _all_pairs(source, languages, invalid)
    if "lines" in source:
        pairs = islice(pairs, source["lines"][0] - 1, source["lines"][1])
    for left, right in pairs:
        if reverse:
            if right is None:
                raise SpaError("`reverse` needs a source with two sides. Remove it.")
            left, right = right, left
        yield left, None if source.get("source_only") else right


def read_set(name: str, source: dict[str, Any], languages: tuple[str, str]) -> tuple[list[str], list[str] | None]:
    """An evaluation set, whole: its sentences, and its references if it has them."""
    pairs = list(read_source(source, languages))
    if not any(left.strip() for left, _ in pairs):
        raise SpaError(f"The set '{name}' holds no text. Check its files.")
    references = [right for _, right in pairs if right is not None]
    if 0 < len(references) < len(pairs):
        raise SpaError(f"The set '{name}' has references for only some sentences. Add `source_only: true`.")
    return [left for left, _ in pairs], references or None
