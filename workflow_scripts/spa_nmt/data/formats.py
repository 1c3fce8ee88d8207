"""Parallel text in the formats that people keep it in. Each reader yields (source, target or None)."""

import csv
import html
import re
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.data.reader import Invalid, TextFile, one_line, open_bytes, read_lines

Pair = tuple[str, str | None]

_SEGMENT = re.compile(r"<seg\b[^>]{0,200}>(.*)</seg>", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos);")
_COLUMN_TITLES = {"source", "target", "src", "tgt", "trg", "ref", "reference", "translation", "text"}
_QUOTED = re.compile(r'"(?:[^"]|"")*"')
_TMX_CODES = {"bpt", "ept", "ph", "it", "ut"}


def aligned(sources: Iterable[str], targets: Iterable[str], names: tuple[object, object]) -> Iterator[tuple[str, str]]:
    """Pairs two sides, and refuses them if one is longer."""
    pairs = zip_longest(sources, targets)
    for count, (source, target) in enumerate(pairs):
        if source is None or target is None:
            longer = count + 1 + sum(1 for _ in pairs)
            left, right = (count, longer) if source is None else (longer, count)
            raise SpaError(
                f"{names[0]} has {left:,} lines but {names[1]} has {right:,}. "
                "The two sides need the same number of lines, one sentence each."
            )
        yield source, target


def read_side(file: TextFile, invalid: Invalid = "refuse") -> Iterator[str]:
    """One side of a corpus: plain lines, or the segments of a WMT SGML file."""
    lines = read_lines(file, invalid)
    first = next(lines, None)
    if first is None:
        return
    if not re.match(r"\s*<(srcset|refset|tstset)\b", first, re.IGNORECASE):
        yield from chain([first], lines)
        return
    for number, line in enumerate(lines, 2):
        if segment := _SEGMENT.search(line):
            yield one_line(_ENTITY.sub(lambda entity: html.unescape(entity[0]), segment[1]))
        elif "<seg" in line.lower():
            raise SpaError(f"{file}, line {number}: a <seg> must close on the line where it opens.")


def read_tsv(file: TextFile, languages: tuple[str, str], options: dict[str, Any], invalid: Invalid) -> Iterator[Pair]:
    """A table, a pair a row. `columns` are numbers from 1, or titles in the first row."""
    separator, columns = options.get("separator", "\t"), options.get("columns")
    quoting: Any = csv.QUOTE_NONE if separator == "\t" else csv.QUOTE_MINIMAL
    lines = (line.replace("\r", " ").replace("\0", " ") for line in read_lines(file, invalid))
    rows = csv.reader(lines, delimiter=separator, quoting=quoting)
    first = next(rows, [])
    titles = [cell.strip('" ').lower() for cell in first]
    columns = columns or (languages if set(languages) <= set(titles) else None)
    named = any(isinstance(column, str) for column in columns or ())
    header = options.get("header", named or set(titles[:2]) <= _COLUMN_TITLES)
    all_quoted = header and all(map(_QUOTED.fullmatch, first))
    if columns is None and (len(first) < 2 or any(first[2:])):
        raise SpaError(f"{file}, line 1: {len(first)} columns. Say which to read in `columns`, or set `separator`.")
    places = []
    for column in columns or ((2, 1) if header and titles[1] in ("source", "src") else (1, 2)):
        if isinstance(column, str) and column.lower() not in titles:
            raise SpaError(f"{file} has no column '{column}'. {nearest(column, titles)}")
        places.append(titles.index(column.lower()) if isinstance(column, str) else column - 1)
    for number, row in enumerate(rows if header else chain([first], rows), 2 if header else 1):
        if not "".join(row).strip() or (invalid != "refuse" and len(row) != len(first)):
            row = [""] * len(first)
        if len(row) != len(first) or max(places) >= len(row):
            needed = max(len(first), max(places) + 1)
            raise SpaError(f"{file}, line {number}: {len(row)} columns, not {needed}. Check its tabs and `columns`.")
        source, *target = (_unquoted(row[place], all_quoted) for place in places)
        yield source, target[0] if target else None


def _unquoted(cell: str, all_quoted: bool) -> str:
    """Undoes a spreadsheet's quoting, known by its doubled quotes or its quoted header. Other quotes are text."""
    return cell[1:-1].replace('""', '"') if (all_quoted or '""' in cell) and _QUOTED.fullmatch(cell) else cell


def _elements(file: TextFile, tag: str) -> Iterator[Element]:
    """Each element of one tag, dropped from the tree after use so that memory stays flat."""
    try:
        with open_bytes(file) as stream:
            open_elements: list[Element] = []
            for event, element in iterparse(stream, events=("start", "end")):
                if event == "start":
                    element.tag = element.tag.rpartition("}")[2]
                    open_elements.append(element)
                    continue
                open_elements.pop()
                if element.tag == tag:
                    yield element
                    if open_elements:
                        open_elements[-1].remove(element)
    except (ParseError, DefusedXmlException, LookupError, ValueError) as error:
        raise SpaError(f"{file} is not XML that can be read ({error}). Repair it or export it again.") from None


def _language(element: Element) -> str:
    code = element.get("{http://www.w3.org/XML/1998/namespace}lang") or element.get("lang") or ""
    return code.lower().replace("_", "-")


def _in_language(elements: Iterable[Element], language: str) -> Element | None:
    """The first element in exactly that language, else the first in any of its regions."""
    near = [element for element in elements if _language(element).split("-")[0] == language.split("-")[0]]
    return next((element for element in near if _language(element) == language), near[0] if near else None)


def _without_codes(element: Element) -> str:
    inner = (("" if child.tag in _TMX_CODES else _without_codes(child)) + (child.tail or "") for child in element)
    return (element.text or "") + "".join(inner)


def read_tmx(file: TextFile, languages: tuple[str, str]) -> Iterator[Pair]:
    """A translation memory. A unit that lacks a language gives an empty side."""
    seen: set[str] = set()
    whole = False
    for unit in _elements(file, "tu"):
        seen.update(map(_language, unit.findall("tuv")))
        sides = [_in_language(unit.findall("tuv"), language) for language in languages]
        segments = [None if side is None else side.find("seg") for side in sides]
        source, target = ("" if seg is None else one_line(_without_codes(seg)) for seg in segments)
        whole = whole or bool(source and target)
        yield source, target
    if not whole:
        raise SpaError(f"{file} pairs no {languages[0]} with {languages[1]}. Its languages: {sorted(seen)}.")


def read_wmt_xml(file: TextFile, languages: tuple[str, str]) -> Iterator[Pair]:
    """A WMT test set in XML, with the first reference in the target language. Test suites are no part of it."""
    found = False
    for document in _elements(file, "doc"):
        source = _in_language(document.findall("src"), languages[0])
        if source is None or document.get("testsuite"):
            continue
        found = True
        reference = _in_language(document.findall("ref"), languages[1])
        targets = {} if reference is None else {s.get("id"): one_line(s.text or "") for s in reference.iter("seg")}
        for segment in source.iter("seg"):
            yield one_line(segment.text or ""), targets.get(segment.get("id"))
    if not found:
        raise SpaError(f"{file} has no <src> in {languages[0]}. Check source_lang.")
