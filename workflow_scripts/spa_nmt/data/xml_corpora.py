"""Parallel text in XML and SGML: translation memories, and the test sets of WMT and IWSLT."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.common.languages import best_match, normalised
from spa_nmt.data.reader import one_line

_SGML = re.compile(
    r"<(srcset|refset|tstset|doc)\b([^<>]*)>|<seg\b[^<>]*?(?:/>|>((?:(?!</?seg\b).)*)(</seg>)?)",
    re.I | re.S,
)
_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos);")
_PAIRED_CODES, _LONE_CODES = {"bpt", "ept"}, {"ph", "it", "ut"}


def _elements(name: object, stream: Any, tag: str) -> Iterator[Element]:
    """Each element of one tag, dropped from the tree after use so that memory stays flat."""
    try:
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
        raise SpaError(
            f"{name} is not XML that can be read ({error}). Repair it or export it again."
        ) from None


def _language(element: Element) -> str:
    return normalised(
        element.get("{http://www.w3.org/XML/1998/namespace}lang") or element.get("lang") or ""
    )


def _in_language(elements: Iterable[Element], language: str) -> list[Element]:
    elements = list(elements)
    tag = best_match(language, filter(None, map(_language, elements)))
    return [element for element in elements if _language(element) == tag]


def _without_codes(element: Element) -> str:
    """A code that stands alone, such as a line break, still divides the words on either side."""
    parts = [element.text or ""]
    for child in element:
        inner = (
            "\0"
            if child.tag in _LONE_CODES
            else ""
            if child.tag in _PAIRED_CODES
            else _without_codes(child)
        )
        parts += [inner, child.tail or ""]
    return "".join(parts)


def read_tmx(name: object, stream: Any, languages: tuple[str, str]) -> Iterator[tuple[str, str]]:
    """A unit that lacks a language gives an empty side. One variant never serves as both."""
    seen: set[str] = set()
    paired = whole = False
    for unit in _elements(name, stream, "tu"):
        variants = unit.findall("tuv")
        seen.update(tags := list(map(_language, variants)))
        sides = dict.fromkeys(languages, "")
        for language in sorted(
            languages, key=lambda language: language not in tags
        ):  # exact matches first
            for variant in _in_language(variants, language)[:1]:
                variants = [other for other in variants if _language(other) != _language(variant)]
                text = "" if (segment := variant.find("seg")) is None else _without_codes(segment)
                sides[language] = (
                    one_line(re.sub(r"\0+(?=\w)", " ", text).replace("\0", "")) or "\0"
                )
        source, target = (sides[language].strip("\0") for language in languages)
        paired, whole = paired or all(sides.values()), whole or bool(source and target)
        yield source, target
    if paired and not whole:
        raise SpaError(
            f"{name} has both languages, but no text in a <seg> of each <tuv>. Export it again, as TMX 1.4."
        )
    if not whole:
        raise SpaError(
            f"{name} pairs no {languages[0]} with {languages[1]}. Its languages: {sorted(seen)}."
        )


def read_wmt_xml(
    name: object,
    stream: Any,
    languages: tuple[str | None, str | None],
    translator: str | None = None,
) -> Iterator[tuple[str, str | None]]:
    """A test set without its test suites. The references are one translator's: by default, the one with the most."""

    def chosen(document: Element, tag: str, language: str | None) -> list[Element]:
        return _in_language(document.findall(tag), language) if language else document.findall(tag)

    every = (
        document for document in _elements(name, stream, "doc") if not document.get("testsuite")
    )
    documents = [
        (own[0], chosen(one, "ref", languages[1]))
        for one in every
        if (own := chosen(one, "src", languages[0]))
    ]
    if not documents:
        raise SpaError(
            f"{name} has no <src> in {languages[0] or 'any language'}. Check source_lang."
        )
    translators = Counter(
        reference.get("translator", "") for _, references in documents for reference in references
    )
    if translator is not None and translator not in translators:
        raise SpaError(
            f"{name} has no translator '{translator}'. {nearest(translator, translators)}"
        )
    alternatives = translator is not None or any(references[1:] for _, references in documents)
    translator = translator or max(translators, key=lambda own: translators[own], default="")
    for source, references in documents:
        own = [
            one for one in references if not alternatives or one.get("translator", "") == translator
        ][:1]
        targets = {
            segment.get("id"): one_line(segment.text or "")
            for one in own
            for segment in one.iter("seg")
        }
        yield from (
            (one_line(segment.text or ""), targets.get(segment.get("id")))
            for segment in source.iter("seg")
        )


def read_sgml(name: object, text: str, target: bool, translator: str | None = None) -> list[str]:
    """One side of an mteval file, which is seldom well-formed XML. Of several translations of a document, one."""
    sets: dict[str, list[tuple[str, str, str]]] = {}
    kind, attributes = "srcset", dict[str, str]()
    for match in _SGML.finditer(text):
        if match[1]:
            kind, attributes = (
                (kind, attributes) if match[1].lower() == "doc" else (match[1].lower(), {})
            )
            attributes = attributes | {
                key.lower(): value
                for key, value in re.findall(r"""(\w+)=["']?([^"'\s]*)""", match[2])
            }
        elif match[3] is not None and not match[4]:
            raise SpaError(
                f"{name}, line {text.count(chr(10), 0, match.start()) + 1}: this <seg> is never closed."
            )
        else:
            author = attributes.get("refid") or attributes.get("sysid", "")
            segment = one_line(_ENTITY.sub(lambda entity: html.unescape(entity[0]), match[3] or ""))
            sets.setdefault(kind, []).append((author, attributes.get("docid", ""), segment))
    found = next(
        (
            sets[kind]
            for kind in ("refset", "tstset", "srcset")[:: 1 if target else -1]
            if kind in sets
        ),
        [],
    )
    authors, versions = list(dict.fromkeys(one[0] for one in found)), {one[:2] for one in found}
    if target and translator is not None and translator not in authors:
        raise SpaError(f"{name} has no translator '{translator}'. {nearest(translator, authors)}")
    if len(versions) > len({document for _, document in versions}):
        found = [one for one in found if one[0] == ((target and translator) or authors[0])]
    return [segment for _, _, segment in found]
