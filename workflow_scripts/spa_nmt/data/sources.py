"""A source, as the config describes it, read as pairs. Downloads have become local paths by now."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.data.catalogues import read_gettext
from spa_nmt.data.formats import Pair, aligned, read_side
from spa_nmt.data.labels import Labels, read_labels
from spa_nmt.data.reader import Invalid, TextFile, open_bytes
from spa_nmt.data.sheets import read_sheet
from spa_nmt.data.xml_corpora import read_tmx, read_wmt_xml

READER_VERSION = 2  # in a job's result, and not in its key, so that older results stay in use
SHEETS = ("tsv", "csv", "xlsx")
FILE_KEYS = ("source", "target", *SHEETS, "tmx", "gettext", "wmt_xml", "labels")


def _file(source: dict[str, Any], key: str) -> TextFile:
    file = source[key]
    return TextFile(
        Path(file["path"]), file.get("member"), file.get("encoding", source.get("encoding"))
    )


def _all_pairs(
    source: dict[str, Any], languages: tuple[str, str], invalid: Invalid
) -> Iterator[Pair]:
    kind = next(key for key in FILE_KEYS if key in source)
    file, translator = _file(source, kind), source.get("translator")
    if kind in SHEETS:
        yield from read_sheet(file, languages, source, invalid)
    elif kind == "gettext":
        yield from read_gettext(file)
    elif kind in ("tmx", "wmt_xml"):
        with open_bytes(file) as stream:
            yield from (
                read_tmx(file, stream, languages)
                if kind == "tmx"
                else read_wmt_xml(file, stream, languages, translator)
            )
    elif "target" in source:
        other, language = _file(source, "target"), None if source.get("reverse") else languages[1]
        yield from aligned(
            read_side(file, invalid),
            read_side(other, invalid, True, language, translator),
            (file, other),
        )
    else:
        yield from ((line, None) for line in read_side(file, invalid))


def read_rated(source: dict[str, Any]) -> Labels:
    return read_labels(_file(source, "labels"), source)


def source_name(source: dict[str, Any]) -> str:
    return " and ".join(str(_file(source, key)) for key in FILE_KEYS if key in source)


def read_source(
    source: dict[str, Any], languages: tuple[str, str], invalid: Invalid = "refuse"
) -> Iterator[Pair]:
    reverse = source.get("reverse", False)
    pairs = _all_pairs(source, languages, invalid)
    if "lines" in source:
        pairs = islice(pairs, source["lines"][0] - 1, source["lines"][1])
    if any(
        key in source for key in SHEETS
    ):  # a table's blank rows are no sentences, though `lines` counts them
        pairs = (pair for pair in pairs if pair[0].strip() or (pair[1] or "").strip())
    for left, right in pairs:
        if reverse:
            if right is None and invalid == "refuse":
                raise SpaError("`reverse` needs a source with two sides. Remove it.")
            left, right = (left, None) if right is None else (right, left)
        yield left, None if source.get("source_only") else right


def read_set(
    name: str, source: dict[str, Any], languages: tuple[str, str]
) -> tuple[list[str], list[str] | None]:
    """An evaluation set, whole: its sentences, and its references if it has them."""
    pairs = list(read_source(source, languages))
    if not any(left.strip() for left, _ in pairs):
        raise SpaError(f"The set '{name}' holds no text. Check its files.")
    references = [right for _, right in pairs if right is not None]
    if 0 < len(references) < len(pairs):
        raise SpaError(
            f"The set '{name}' has references for only some sentences. Set `translator`, or `source_only: true`."
        )
    return [left for left, _ in pairs], references or None
