"""PO and POT. The Translate Toolkit writes back the lines that it does not change as they were."""

import gettext
import re
from typing import Any

from babel import Locale, UnknownLocaleError
from babel.messages.plurals import get_plural
from translate.storage.pypo import pofile

from spa_nmt.common.errors import SpaError
from spa_nmt.common.languages import best_match
from spa_nmt.documents.base import TOOL, Document, Review, Unit
from spa_nmt.segments.masking import Segment

_SAMPLES = (
    1,
    *range(23, 120),
    *range(2, 23),
    0,
    1_000_000,
)  # a small number would be written as a word
_PRINTF_FLAG = re.compile(
    r"(?<!no-)\b(c|objc|python|php|perl|javascript|ruby|java-printf|awk|lua|tcl)-format"
)


def _locale(language: str) -> str:
    first, *rest = language.split("-")
    return "_".join([first, *(part.upper() if len(part) == 2 else part.title() for part in rest)])


def _usual_rule(language: str) -> str:
    try:
        return get_plural(Locale.parse(_locale(language).split("_")[0])).plural_forms
    except (UnknownLocaleError, ValueError):
        raise SpaError(
            f"The plural forms of '{language}' are not known. Give Plural-Forms in the file's header."
        ) from None


class Catalogue(Document):
    def __init__(self, name: str, content: bytes, target: str) -> None:
        try:
            self._file: Any = pofile(content.removeprefix(b"\xef\xbb\xbf"))
        except (ValueError, LookupError) as error:
            raise SpaError(
                f"{name} is not a gettext catalogue that can be read ({error}). Check it with msgfmt."
            ) from None
        header = self._file.parseheader()
        self.declared = None, header.get("Language") or None
        stated = re.fullmatch(
            r"\s*nplurals\s*=\s*\d\s*;\s*plural\s*=.+", header.get("Plural-Forms", "")
        )
        ours = not self.declared[1] or best_match(
            target, [self.declared[1].partition("@")[0]], any_region=True
        )
        entries = [
            entry for entry in self._file.units if entry.istranslatable() and not entry.isobsolete()
        ]
        plural = any(entry.hasplural() for entry in entries)
        self._rule = stated[0] if stated and ours else _usual_rule(target) if plural else None
        self._numbers, self.units = self._form_numbers(name) if plural else [], []
        for group, entry in enumerate(entries):
            sources, targets = (
                list(map(str, getattr(own, "strings", [own])))
                for own in (entry.source, entry.target)
            )
            label = "|".join(filter(None, (entry.getcontext(), sources[0])))
            for form, number in enumerate(self._numbers if entry.hasplural() else [None]):
                singular = number == 1 and (
                    "%" in sources[0] or "{" in sources[0] or not self._serves_many(form)
                )
                source = Segment(sources[0 if singular else -1], number=number)
                self.units.append(
                    Unit(label, source, "".join(targets[form : form + 1]), (entry, form), group)
                )

    def _form_numbers(self, name: str) -> list[Any]:
        """For each plural form, a number that takes it."""
        count, rule = (part.partition("=")[2] for part in (self._rule or "").split(";")[:2])
        try:
            self._form_of = gettext.c2py(rule.strip())
            numbers = {self._form_of(number): number for number in reversed(_SAMPLES)}
        except (ValueError, ArithmeticError) as error:
            raise SpaError(
                f"{name}: its Plural-Forms cannot be read ({error}). Check it with msgfmt."
            ) from None
        return [
            _SAMPLES[1] if count.strip() == "1" else numbers.get(form, _SAMPLES[1])
            for form in range(int(count))
        ]

    def _serves_many(self, form: int) -> bool:
        """As Russian's first form does 21, so that it needs the number, which an English singular may lack."""
        return any(self._form_of(number) == form for number in _SAMPLES[1:] if number)

    def fill(self, unit: Unit, translation: str) -> None:
        entry, form = unit.place
        source = str(entry.source)
        if _PRINTF_FLAG.search("".join(entry.typecomments)) and "%" not in unit.source.text:
            translation = re.sub("%%?", "%%", translation)
        if source.endswith("\n") != translation.endswith("\n") or source.startswith(
            "\n"
        ) != translation.startswith("\n"):
            translation = (
                "\n" * source.startswith("\n")
                + translation.strip("\n")
                + "\n" * source.endswith("\n")
            )
        if entry.hasplural():
            forms = [*map(str, getattr(entry.target, "strings", [])), *[""] * len(self._numbers)][
                : len(self._numbers)
            ]
            entry.target = [*forms[:form], translation, *forms[form + 1 :]]
        else:
            entry.target = translation

    def mark(self, unit: Unit, review: Review, machine: bool) -> None:
        entry = unit.place[0]
        entry.othercomments = [
            line for line in entry.othercomments if not line.startswith(f"# {TOOL}:")
        ]
        entry.addnote(review.note and f"{TOOL}: {review.note}", "translator")
        if machine or review.needed:
            entry.markfuzzy(review.needed)
        if machine:
            entry.prev_msgctxt, entry.prev_msgid, entry.prev_msgid_plural = [], [], []

    def declare(self, language: str) -> None:
        """Also fills in what msgfmt needs of a template's header."""
        header = self._file.parseheader()
        fields = {"Language": _locale(language), "Plural-Forms": self._rule}
        if self.declared[1] and best_match(language, [self.declared[1]], any_region=True):
            del fields["Language"]
        if "charset=" not in header.get("Content-Type", "").replace("charset=CHARSET", ""):
            fields["Content-Type"] = "text/plain; charset=UTF-8"
        if changed := {
            key.replace("-", "_"): own
            for key, own in fields.items()
            if own and header.get(key) != own
        }:
            self._file.updateheader(add=True, **changed)

    def to_bytes(self) -> bytes:
        return bytes(self._file)
