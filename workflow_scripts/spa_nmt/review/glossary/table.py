"""Reads a glossary from CSV, TSV or a workbook. docs/checks.md describes its columns."""

from dataclasses import dataclass, field
from itertools import islice

import regex

from spa_nmt.common.errors import SpaError
from spa_nmt.common.languages import named_in
from spa_nmt.data.reader import TextFile
from spa_nmt.data.sheets import table_rows
from spa_nmt.review.glossary.terms import SOURCE, TARGET, Concept

MOST_TITLE_ROWS = 20  # above the header

_ROLES = {
    **dict.fromkeys(("source", "term", "source term", "src"), SOURCE),
    **dict.fromkeys(("target", "translation", "target term", "tgt", "preferred"), TARGET),
}
_TITLE_LANGUAGES = "de fr es it pt nl pl ru uk tr ja zh ko ar hi".split()  # besides English
_STATUS_TITLES = ("status", "flags", "rule", "usage")
_OTHER_TITLES = ("id", "pos", "no", "key", "ref", "tag")  # some are language codes too
_FORBIDDEN = r"forbidden|deprecated|obsolete|banned|avoid|do not use|don't use"
_FORBIDDEN_TITLE = regex.compile(rf"\W*\b(?:{_FORBIDDEN})(?: terms?| translations?)?\b\W*")
_FORBIDDEN_STATUS = regex.compile(_FORBIDDEN)
_KEEP_STATUS = regex.compile(r"keep|dnt|do not translate|don't translate|untranslatable|read only")
_ORDINARY_STATUS = regex.compile(r"|required|preferred|approved|admitted|allowed|terminology")
_YES = ("yes", "y", "true", "1", "x")
_NO = ("", "no", "n", "false", "0")
_BETWEEN_TERMS = regex.compile(r"[|;；\n]")


def _simplified(cell: str) -> str:
    return " ".join(regex.sub("[_-]", " ", cell).casefold().split())


@dataclass
class _Columns:
    """The places of a table's columns. A language is a tag, `SOURCE` or `TARGET`."""

    terms: dict[int, str] = field(default_factory=dict)  # the language of each
    forbidden: dict[int, str] = field(default_factory=dict)  # empty for the last language
    keep: int | None = None
    status: int | None = None

    @classmethod
    def titled(cls, header: list[str]) -> "_Columns":
        columns = cls()
        for place, cell in enumerate(header):
            title = _simplified(cell)
            if title in _ROLES:
                columns.terms[place] = _ROLES[title]
            elif title in _STATUS_TITLES:
                columns.status = place
            elif _KEEP_STATUS.fullmatch(title):
                columns.keep = place
            elif _FORBIDDEN_TITLE.search(title):
                language = _FORBIDDEN_TITLE.sub("", cell.casefold().replace("_", " ")).strip()
                columns.forbidden[place] = (
                    named_in(language.replace(" ", "-"), _TITLE_LANGUAGES) or ""
                )
            elif title not in _OTHER_TITLES and (tag := named_in(cell.strip(), _TITLE_LANGUAGES)):
                columns.terms[place] = tag
        return columns

    @property
    def is_header(self) -> bool:
        has_rule = bool(self.forbidden) or self.keep is not None or self.status is not None
        return len(self.terms) > 1 or (len(self.terms) == 1 and has_rule)


def _concept(cells: dict[int, str], columns: _Columns, place: str) -> Concept:
    """Reads one row. `place` names it in messages."""
    status = _simplified(cells.get(columns.status, "")) if columns.status is not None else ""
    statuses = [part.strip() for part in status.split(",")]
    is_forbidden = any(map(_FORBIDDEN_STATUS.fullmatch, statuses))
    is_kept = any(map(_KEEP_STATUS.fullmatch, statuses))
    if not (is_forbidden or is_kept or any(map(_ORDINARY_STATUS.fullmatch, statuses))):
        raise SpaError(
            f"{place}: the status {status!r} is not known. "
            "Use required, forbidden or keep, or leave it empty."
        )
    if columns.keep is not None and _simplified(cells.get(columns.keep, "")) not in _NO:
        is_kept = True
    concept = Concept(untranslatable=is_kept)
    first_language, *translated = columns.terms.values()
    if SOURCE in translated:
        first_language = SOURCE
    for column, language in columns.forbidden.items():
        cell = cells.get(column, "")
        if _simplified(cell) in _YES:
            is_forbidden = True
        elif _simplified(cell) not in _NO:
            for text in _BETWEEN_TERMS.split(cell):
                concept.add(language or _only_target(columns, place), text, forbidden=True)
    for column, language in columns.terms.items():
        for text in _BETWEEN_TERMS.split(cells.get(column, "")):
            concept.add(language, text, is_forbidden and language != first_language)
    return concept


def _only_target(columns: _Columns, place: str) -> str:
    languages = list(dict.fromkeys(columns.terms.values()))
    if len(languages) > 2:
        raise SpaError(
            f"{place}: the forbidden term's language is not clear. "
            f"Give its column a title such as 'forbidden {languages[-1]}'."
        )
    return TARGET if TARGET in languages or len(languages) == 1 else languages[-1]


def read_table(file: TextFile) -> list[Concept]:
    rows = (row for row in table_rows(file, {}) if any(cell.strip() for cell in row[1]))
    for _, header in islice(rows, MOST_TITLE_ROWS + 1):
        columns = _Columns.titled(header)
        if columns.is_header:
            return [
                _concept(dict(enumerate(cells)), columns, f"{file}, line {line}")
                for line, cells in rows
            ]
    raise SpaError(
        f"{file} has no header that a glossary needs. Title its columns by their languages, "
        "such as en and de, or source and target."
    )
