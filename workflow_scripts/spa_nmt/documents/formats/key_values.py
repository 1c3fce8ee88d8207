"""Files of keys and values, which hold one language each. They are read, and never written.

A unit pairs a value with the one under the same key in the base, the source-language file.
"""

import re
from collections.abc import Callable

from spa_nmt.common.errors import SpaError
from spa_nmt.documents.base import Document, InputFile, Unit
from spa_nmt.documents.formats import key_value_readers as readers
from spa_nmt.documents.formats.key_value_readers import Strings, Value
from spa_nmt.documents.languages import language_in_path
from spa_nmt.documents.registry import format_of
from spa_nmt.segments.segment import Segment

Reader = Callable[[InputFile], Strings]

# `files.one` in Android's and Rails's files, and `files_one` in i18next's.
_PLURAL_KEY = re.compile(r"(?P<stem>.+[._])(?P<form>zero|one|two|few|many|other)")
_COUNTS_BY_FORM = {"zero": 0, "one": 1, "two": 2, "few": 3, "many": 25, "other": 23}
_MOST_KEYS_NAMED = 5


class KeyValues(Document):
    """A translated file together with its base."""

    read_only = True

    def __init__(self, file: InputFile, read: Reader) -> None:
        super().__init__(file.name)
        base_name, base_content = file.options["base"]
        if format_of(base_name) != format_of(file.name):
            raise SpaError(f"{file.name} and its base {base_name} must be of the same format.")
        base = read(InputFile(base_name, base_content, options=file.options))
        translated = read(file)
        self.declared = (
            base.language or language_in_path(base_name, partner=file.name),
            translated.language or language_in_path(file.name, partner=base_name),
        )

        unknown_keys = []
        for key, value in translated.values.items():
            if not self._add_value(key, value, base):
                unknown_keys.append(key)
        if unknown_keys and not self.units:
            raise SpaError(f"{file.name} has no key in common with {base_name}. Check --base.")
        if unknown_keys:
            listed = ", ".join(unknown_keys[:_MOST_KEYS_NAMED])
            self.warn(
                f"Keys of {file.name} that {base_name} lacks are not reviewed: "
                f"{len(unknown_keys):,}, such as {listed}."
            )
        for key, source in base.values.items():
            is_unused_form = _other_form_key(key, base) in translated.values
            if key not in translated.values and not is_unused_form:
                self._add_value(key, Value("", line=1, comment=source.comment), base)

    def _add_value(self, key: str, value: Value, base: Strings) -> bool:
        """Adds a unit if the base has a source for the key, and returns whether it has."""
        other_key = _other_form_key(key, base)
        source = base.values.get(key) or base.values.get(other_key)
        if source is None:
            return False
        if not source.is_translatable or not source.text.strip():
            return True

        unit = Unit(key, Segment(source.text), value.text, value.line, languages=self.declared)
        unit.comments = tuple(filter(None, [source.comment]))
        plural = _PLURAL_KEY.fullmatch(key)
        if plural and other_key:
            unit.plural_form = plural["form"]
            counterpart = base.values.get(f"{plural['stem']}one")
            if counterpart is source or plural["form"] in ("zero", "two"):
                counterpart = base.values[other_key]
            unit.source = Segment(
                source.text,
                number=_COUNTS_BY_FORM[plural["form"]],
                other_form=counterpart.text if counterpart else None,
                may_omit_count=plural["form"] in ("zero", "one", "two"),
            )
        self.add(unit)
        return True

    def fill(self, unit: Unit, translation: str) -> None:
        raise self._read_only_error()

    def to_bytes(self) -> bytes:
        raise self._read_only_error()

    def _read_only_error(self) -> SpaError:
        return SpaError(
            f"{self.name} has no place for marks, and is only read. "
            "Write a report instead, such as -o review.jsonl."
        )


def _other_form_key(key: str, base: Strings) -> str:
    """Returns the key of a plural's form `other` in the base, or nothing if it is no plural."""
    plural = _PLURAL_KEY.fullmatch(key)
    if plural and f"{plural['stem']}other" in base.values:
        return f"{plural['stem']}other"
    return ""


def open_json(file: InputFile) -> Document:
    """Opens flat or nested JSON, as i18next and browser extensions use it."""
    return KeyValues(file, readers.read_json)


def open_arb(file: InputFile) -> Document:
    """Opens Flutter's Application Resource Bundle."""
    return KeyValues(file, readers.read_arb)


def open_android(file: InputFile) -> Document:
    """Opens Android's strings.xml."""
    return KeyValues(file, readers.read_android)


def open_apple(file: InputFile) -> Document:
    """Opens Apple's .strings."""
    return KeyValues(file, readers.read_apple)


def open_properties(file: InputFile) -> Document:
    """Opens Java's .properties."""
    return KeyValues(file, readers.read_properties)


def open_yaml(file: InputFile) -> Document:
    """Opens YAML, with or without Rails's language at its root."""
    return KeyValues(file, readers.read_yaml)
