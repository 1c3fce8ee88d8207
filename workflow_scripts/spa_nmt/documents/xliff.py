"""XLIFF 1.2 and 2.x. A unit's text is the XML inside its element."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

from lxml import etree

from spa_nmt.common.errors import SpaError
from spa_nmt.common.languages import best_match
from spa_nmt.documents.base import TOOL, Document, Review, Unit
from spa_nmt.segments.masking import Segment

_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
SUB_STATE = "spa:needs-review"


def _parsed(content: bytes | str, strip_cdata: bool = True) -> Any:
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, load_dtd=False, strip_cdata=strip_cdata
    )
    return etree.fromstring(content, parser)


def _content(element: Any) -> str:
    whole = etree.tostring(_parsed(etree.tostring(element, with_tail=False)), encoding="unicode")
    return whole[whole.index(">") + 1 : whole.rindex("<")]  # nothing, of an empty element


def _add_after(before: Any, element: Any) -> None:
    """Indented like it."""
    earlier = before.getprevious()
    indent, element.tail = before.getparent().text if earlier is None else earlier.tail, before.tail
    before.tail = None
    before.addnext(element)
    before.tail = indent if indent and indent.isspace() else None


def _remove(element: Any) -> None:
    if (before := element.getprevious()) is not None:
        before.tail = element.tail
    element.getparent().remove(element)


class _Xliff(Document):
    def __init__(self, name: str, root: Any) -> None:
        self._name, self._root, self._space = name, root, root.tag.removesuffix("xliff")
        self.units = []
        for label, holder, source in self._holders():
            target, text = self._child(holder, "target"), _content(source)
            given = "" if target is None else _content(target)
            state = None if target is None else target.get("state", holder.get("state"))
            copied = given == text and state in ("new", "needs-translation", "initial")
            blank = not re.sub(r"</?(\w+:)?mrk\b[^>]*>|\s", "", given)
            self.units.append(
                Unit(
                    label,
                    Segment(text, xml=True),
                    "" if copied or blank else given,
                    holder,
                    len(self.units),
                )
            )

    @abstractmethod
    def _holders(self) -> Iterator[tuple[str, Any, Any]]:
        """Each translatable element's id, that element, and its source."""

    def _child(self, element: Any, name: str) -> Any:
        return element.find(self._space + name)

    def _translatable(self, name: str) -> Iterator[Any]:
        for element in self._root.iter(self._space + name):
            wishes = (own.get("translate") for own in (element, *element.iterancestors()))
            if (
                next(filter(None, wishes), "yes") != "no"
                and self._child(element, "source") is not None
            ):
                yield element

    def fill(self, unit: Unit, translation: str) -> None:
        holder = unit.place
        sources = [
            own
            for name in ("source", "seg-source")
            if (own := self._child(holder, name)) is not None
        ]
        spaces = "".join(
            f' xmlns{f":{prefix}" if prefix else ""}="{uri}"'
            for prefix, uri in sources[-1].nsmap.items()
        )
        try:
            new = _parsed(f"<target{spaces}>{_ILLEGAL.sub('', translation)}</target>")
        except etree.XMLSyntaxError as error:
            raise SpaError(
                f"{self._name}, unit {unit.id}: its translation is not XML ({error.msg}). Check its tags."
            ) from None
        if (target := self._child(holder, "target")) is None:
            _add_after(sources[-1], target := holder.makeelement(f"{self._space}target"))
        target.text, target[:] = new.text, list(new)

    def _relabel(self, holder: Any, attribute: str, language: str) -> None:
        if not best_match(language, [holder.get(attribute) or "und"], any_region=True):
            holder.set(attribute, language)
            for target in holder.iter(f"{self._space}target"):
                if target.get(_LANGUAGE) and not target.getparent().tag.endswith("alt-trans"):
                    target.set(_LANGUAGE, language)

    def to_bytes(self) -> bytes:
        tree = self._root.getroottree()
        standalone = tree.docinfo.standalone or None
        return etree.tostring(
            tree, encoding=tree.docinfo.encoding, xml_declaration=True, standalone=standalone
        )


class _Xliff1(_Xliff):
    def _holders(self) -> Iterator[tuple[str, Any, Any]]:
        for unit in self._translatable("trans-unit"):
            file, segmented = (
                next(unit.iterancestors(f"{self._space}file"), self._root),
                self._child(unit, "seg-source"),
            )
            self.declared = file.get("source-language"), file.get("target-language")
            yield (
                unit.get("id", ""),
                unit,
                self._child(unit, "source") if segmented is None else segmented,
            )

    def mark(self, unit: Unit, review: Review, machine: bool) -> None:
        target = self._child(unit.place, "target")
        for note in unit.place.findall(f"{self._space}note[@from='{TOOL}']"):
            _remove(note)
        if review.note:
            _add_after(target, note := target.makeelement(f"{self._space}note", {"from": TOOL}))
            note.text = review.note
        if machine or review.needed:
            target.set("state", "needs-review-translation" if review.needed else "translated")
            if unit.place.get("approved"):
                unit.place.set("approved", "no")
        if machine:
            target.set("state-qualifier", "mt-suggestion")

    def clear(self, unit: Unit) -> None:
        super().clear(unit)
        del self._child(unit.place, "target").attrib["state-qualifier"]

    def declare(self, language: str) -> None:
        for file in self._root.iter(f"{self._space}file"):
            self._relabel(file, "target-language", language)


class _Xliff2(_Xliff):
    def _holders(self) -> Iterator[tuple[str, Any, Any]]:
        self.declared = self._root.get("srcLang"), self._root.get("trgLang")
        for segment in self._translatable("segment"):
            unit = segment.getparent()
            place = unit.findall(segment.tag).index(segment) + 1
            yield (
                f"{unit.get('id')}/{segment.get('id', place)}",
                segment,
                self._child(segment, "source"),
            )

    def mark(self, unit: Unit, review: Review, machine: bool) -> None:
        segment, parent, label = (
            unit.place,
            unit.place.getparent(),
            f"Segment {unit.id.rpartition('/')[2]}: ",
        )
        notes = self._child(parent, "notes")
        for note in parent.findall(f"{self._space}notes/{self._space}note[@category='{TOOL}']"):
            if (note.text or "").startswith(label):
                _remove(note)
        if review.note:
            if notes is None:  # after the modules' elements, and before the rest
                first = next(parent.iterchildren(f"{self._space}*"))
                first.addprevious(notes := parent.makeelement(f"{self._space}notes"))
                notes.tail = parent.text
            etree.SubElement(
                notes, f"{self._space}note", category=TOOL, appliesTo="target"
            ).text = label + review.note
        elif notes is not None and not len(notes):
            _remove(notes)
        if machine or review.needed:
            segment.attrib.pop("subState", None)
            segment.attrib.update(
                {"state": "translated", **({"subState": SUB_STATE} if review.needed else {})}
            )

    def declare(self, language: str) -> None:
        self._relabel(self._root, "trgLang", language)


def open_xliff(name: str, content: bytes) -> Document:
    try:
        root = _parsed(content, strip_cdata=False)
    except etree.XMLSyntaxError as error:
        raise SpaError(
            f"{name} is not XML that can be read ({error.msg}). Repair it, or export it again."
        ) from None
    declared = root.getroottree().docinfo.internalDTD
    if (declared is not None and declared.entities()) or next(
        root.iter(etree.Entity), None
    ) is not None:
        raise SpaError(
            f"{name} has XML entities of its own, which are never expanded. Write out their text."
        )
    kind, major = etree.QName(root).localname, root.get("version", "")[:2]
    if kind != "xliff" or major not in ("1.", "2."):
        raise SpaError(
            f"{name} is not XLIFF 1.2 or 2.x: it starts with <{kind}>, of version {root.get('version')}."
        )
    return (_Xliff1 if major == "1." else _Xliff2)(name, root)
