"""Reads a glossary in TBX, of version 2 (`martif`) or 3 (`tbx`)."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import parse

from spa_nmt.common.errors import SpaError
from spa_nmt.data.reader import TextFile, open_bytes
from spa_nmt.review.glossary.terms import Concept

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_STATUS_TYPES = ("administrativestatus", "normativeauthorization", "status", "usagestatus")
_FORBIDDING_STATUSES = ("deprecated", "superseded", "forbidden", "obsolete", "notrecommended")
_NEED_TYPES = ("translationnote", "translationneeded")  # Weblate's, whose value may be "No"


def _named(parent: Element, *names: str) -> Iterator[Element]:
    return (element for element in parent.iter() if element.tag.rpartition("}")[2] in names)


def _notes(parent: Element, types: tuple[str, ...]) -> Iterator[str]:
    """Yields the values of some kinds of note, each in lower case and with no spaces.

    TBX 3 may name the element after the kind, in place of giving it a `type`.
    """
    for element in parent.iter():
        kind = element.get("type") or element.tag.rpartition("}")[2]
        if kind.lower().replace(" ", "") in types:
            yield "".join((element.text or "").lower().split())


def _concept(entry: Element) -> Concept:
    flags = entry.get("weblate-flags", "")
    untranslatable = "read-only" in flags or "no" in _notes(entry, _NEED_TYPES)
    concept = Concept(untranslatable=untranslatable)
    for index, section in enumerate(_named(entry, "langSet", "langSec")):
        language = section.get(_LANGUAGE) or section.get("lang") or ""
        for group in _named(section, "tig", "ntig", "termSec"):
            statuses = _notes(group, _STATUS_TYPES)
            forbidden = any(status.startswith(_FORBIDDING_STATUSES) for status in statuses)
            if "forbidden" in flags and index > 0:  # Weblate writes the source first
                forbidden = True
            for term in _named(group, "term"):
                concept.add(language, "".join(term.itertext()), forbidden)
    return concept


def read_tbx(file: TextFile) -> list[Concept]:
    try:
        with open_bytes(file) as stream:
            root = parse(stream).getroot()
    except (ParseError, DefusedXmlException, LookupError, ValueError) as error:
        raise SpaError(
            f"{file} is not XML that can be read ({error}). Repair it or export it again."
        ) from None
    return [_concept(entry) for entry in _named(root, "termEntry", "conceptEntry")]
