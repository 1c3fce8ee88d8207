"""What every file format offers: its units, and ways to fill and to mark them."""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from spa_nmt.common.errors import Notice, SpaError
from spa_nmt.documents.languages import is_other_language
from spa_nmt.documents.notes import Review, fingerprint, read_note
from spa_nmt.segments.segment import Flaw, Segment

Declared = tuple[str | None, str | None]  # the source and target languages that a file names


@dataclass(frozen=True)
class InputFile:
    """A file to open, with the languages and the options that the user gave."""

    name: str
    content: bytes
    languages: tuple[str, str] = ("", "")  # an unknown one is empty
    options: dict[str, Any] = field(default_factory=dict)

    def decoded(self) -> tuple[str, str]:
        """Returns the file's text and its encoding. Unicode needs no `encoding` option."""
        encoding = self.options.get("encoding") or json.detect_encoding(self.content)
        try:
            return self.content.decode(encoding), encoding
        except (UnicodeError, LookupError) as error:
            raise ChoiceError(
                f"{self.name} cannot be read ({error}).",
                "Save it as UTF-8, or name its --encoding, such as cp1252.",
                "encoding",
            ) from None


@dataclass
class Unit:
    """A string to translate. Each form of a plural is a unit of its own."""

    id: str  # as rows show it
    source: Segment
    translation: str  # empty if it has none
    line: int  # in the file, or the row of a sheet
    key: str = ""  # unique in the file, and the same in its next version
    place: Any = field(default=None, repr=False)  # whatever its document needs to find it again
    group: int = -1  # the forms of one plural share it
    languages: Declared = (None, None)
    context: str = ""
    comments: tuple[str, ...] = ()  # other people's, and not our notes
    plural_form: str | None = None  # CLDR's name for it, such as "few"
    approved: bool = False  # by a person, in another tool
    confirmed: bool = False  # by a person, on our page, with this very source and translation
    marked: bool = False  # as needing review
    mark_reasons: tuple[str, ...] = ()
    begun: str = ""  # a translation of only some of its parts; `translation` is then empty
    previous_source: str = ""  # the source that a fuzzy translation was made for
    shows_nothing: bool = False  # it is empty, and its program does not fall back on the source
    flaws: tuple[Flaw, ...] = ()  # in how the file holds the translation

    @property
    def given_text(self) -> str:
        """The translation, even if it is only begun."""
        return self.translation or self.begun

    @property
    def given(self) -> Segment:
        """That text as a segment like the source."""
        return replace(self.source, text=self.given_text, flaws=self.flaws)

    @property
    def fingerprint(self) -> str:
        """What a confirmation records, so that it is void once the source or the text changes."""
        return fingerprint(self.source.text, self.translation)

    def take_note(self, note: str) -> None:
        """Reads what an earlier review wrote. A mark that was set since voids a confirmation."""
        earlier = read_note(note)
        if self.marked:
            self.mark_reasons = earlier.reasons
        else:
            self.confirmed = bool(earlier.confirmation) and earlier.confirmation == self.fingerprint


@dataclass(frozen=True)
class Policy:
    """What the user allows us to change in a file."""

    overwrite: bool = False
    recheck_approved: bool = False
    marks: str = "default"  # or the editor that must recognise them: "weblate" or "poedit"
    mark_doubts: bool = False  # whether a mere doubt may take a finished unit out of use
    only_checks: bool = False  # whether the user wants no judgement, and so no note of its lack

    def protects(self, unit: Unit) -> bool:
        """Returns whether a person's decision keeps us from marking or replacing a unit."""
        return (unit.approved or unit.confirmed) and not self.recheck_approved


class ChoiceError(SpaError):
    """A file cannot be read until the user sets an option, such as `columns` or `encoding`.

    The `remedy` is for the command line. The page has a field for the option, and its own words.
    """

    def __init__(self, cause: str, remedy: str, option: str, choices: Iterable[str] = ()) -> None:
        super().__init__(cause, remedy)
        self.option = option
        self.choices = list(choices)
        self.sheets: list[str] = []  # of a workbook


class UnitError(SpaError):
    """A translation cannot be written into the unit with this `key`."""

    def __init__(self, cause: str, remedy: str, *, key: str) -> None:
        super().__init__(cause, remedy)
        self.key = key


class Document(ABC):
    """An open file. The methods that change it do nothing where its format has no place for them.

    A format only stores what it is told. `spa_nmt.review.marking` decides what that is.
    """

    read_only = False
    holds_line_breaks = True  # inside a translation
    withholds_marked = False  # whether programs are built without its marked translations

    def __init__(self, name: str) -> None:
        self.name = name
        self.units: list[Unit] = []
        self.declared: Declared = (None, None)
        self.warnings: list[Notice] = []
        self.sheets: list[str] = []  # the titles, in a workbook
        self.columns: list[str] = []  # the titles, in a table
        self.columns_read: list[str] = []  # in a table, a sentence on each grid's columns
        self._key_counts = Counter[str]()
        self._positions: dict[str, int] = {}

    def add(self, unit: Unit) -> None:
        """Appends a unit. Its key is its id unless it has one, and is numbered if it is taken."""
        wanted_key = unit.key or unit.id
        unit.key = wanted_key
        while unit.key in self._positions:
            self._key_counts[wanted_key] += 1
            unit.key = f"{wanted_key}#{self._key_counts[wanted_key] + 1}"
        if unit.group < 0:
            unit.group = len(self.units)
        has_own_name = self.read_only and unit.id != unit.source.text
        notes = (f"key: {unit.id}" if has_own_name else "", unit.context, *unit.comments)
        unit.source = replace(unit.source, notes=tuple(filter(None, notes)))
        self._positions[unit.key] = len(self.units)
        self.units.append(unit)

    def position_of(self, key: str) -> int | None:
        """Returns the index in `units` of the unit with this key, if there is one."""
        return self._positions.get(key)

    def warn(self, text: str, flag_advice: str = "") -> None:
        """Adds a warning about the file, once."""
        notice = Notice(text, flag_advice)
        if notice not in self.warnings:
            self.warnings.append(notice)

    @abstractmethod
    def fill(self, unit: Unit, translation: str) -> None:
        """Writes a translation, and sets `unit.translation` to what the file now holds."""

    @abstractmethod
    def to_bytes(self) -> bytes:
        """Returns the file with all changes so far."""

    def completed(self, unit: Unit, translation: str) -> str:
        """Returns our translation with any parts that a person has translated already."""
        return translation

    def set_origin(self, unit: Unit, by_machine: bool) -> None:
        """Records whether a translation is ours or a person's."""
        return

    def mark(self, unit: Unit, policy: Policy) -> None:
        """Marks a unit as needing review, and sets `unit.marked` if that could be done."""
        return

    def unmark(self, unit: Unit) -> None:
        """Makes a unit simply translated, without a mark, an approval or a note of ours."""
        return

    def annotate(self, unit: Unit, review: Review) -> None:
        """Replaces our note on a unit."""
        return

    def declare(self, units: list[Unit], language: str) -> None:
        """Names the language that these units were translated into."""
        return

    def leave_untranslated(self, unit: Unit) -> None:
        """Records that a unit which had no translation got none."""
        return

    def is_finished(self, unit: Unit) -> bool:
        """Returns whether other tools take a translation as done now, but not once it is marked."""
        return False

    def merged_with(self, earlier: Any) -> bytes:
        """Returns the file with the work in an `earlier` version of it, which is of the same class.

        Where both have a translation, this one's stands. Neither may be used afterwards.
        """
        for unit in self.units:
            position = earlier.position_of(unit.key)
            if position is not None and _has_more_work(earlier.units[position], unit):
                self.take_over(unit, earlier, earlier.units[position])
        return self.to_bytes()

    def take_over(self, unit: Unit, earlier: Any, earlier_unit: Unit) -> None:
        """Copies a unit's translation, with its state and its notes, from an earlier version."""
        return

    def other_texts(self) -> Iterator[tuple[int, str]]:
        """Yields the line and the text of what people may have written outside of the units."""
        return iter(())


def _has_more_work(earlier: Unit, unit: Unit) -> bool:
    """Returns whether an earlier unit of the same source has work that would not displace any."""
    if earlier.source.text != unit.source.text or not earlier.given.text:
        return False
    if is_other_language(earlier.languages[1], unit.languages[1] or ""):
        return False
    if earlier.given.text == unit.given.text:
        return earlier.confirmed or earlier.approved
    return not unit.given.text or bool(unit.begun and earlier.translation)
