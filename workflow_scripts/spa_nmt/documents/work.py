"""Opens a file by its name, and translates or reviews it."""

from collections import defaultdict
from pathlib import PurePath
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.common.languages import best_match
from spa_nmt.common.progress import log
from spa_nmt.documents.base import Document, Review, Unit
from spa_nmt.documents.spreadsheets import Lines, TextTable, Workbook
from spa_nmt.translate.rows import Row

MOST_BYTES = 200_000_000
KINDS = {
    **dict.fromkeys((".po", ".pot"), "gettext"),
    **dict.fromkeys((".xlf", ".xliff", ".xlf2", ".xliff2"), "XLIFF"),
    **dict.fromkeys((".tsv", ".tab"), "TSV"),
    **dict.fromkeys((".xlsx", ".xlsm"), "workbook"),
    ".csv": "CSV",
}


def kind_of(name: object) -> str | None:
    return KINDS.get(PurePath(str(name)).suffix.lower())


def open_document(
    name: str, content: bytes, languages: tuple[str, str], options: dict[str, Any]
) -> Document:
    """Of a table, the options are columns, separator, quoted, sheet and encoding."""
    if (kind := kind_of(name)) == "gettext":
        from spa_nmt.documents.gettext import Catalogue

        return Catalogue(name, content, languages[1])
    if kind == "XLIFF":
        from spa_nmt.documents.xliff import open_xliff

        return open_xliff(name, content)
    if kind is None:
        return Lines(name, content, options.get("encoding"))
    return (Workbook if kind == "workbook" else TextTable)(name, content, languages, options)


def _differs(declared: str | None, language: str) -> bool:
    return declared is not None and not best_match(
        language, [declared.partition("@")[0]], any_region=True
    )


def chosen_units(
    name: str, document: Document, languages: tuple[str, str], scoring: bool, overwrite: bool
) -> list[Unit]:
    """Those with a translation to review, or those to translate. Two target languages are never mixed."""
    for side, declared, language in zip(
        ("source", "target"), document.declared, languages, strict=True
    ):
        if _differs(declared, language):
            log.warning(
                f"Warning: the {side} language of {name} is {declared}, but the model's is {language}."
            )
    units = [
        unit
        for unit in document.units
        if (unit.translation if scoring else overwrite or not unit.translation)
    ]
    if (
        not scoring
        and _differs(document.declared[1], languages[1])
        and 0 < len(units) < len(document.units)
    ):
        raise SpaError(
            f"{name} has translations into {document.declared[1]}, and the model translates into {languages[1]}. "
            "Choose another model, or add --overwrite to replace them all."
        )
    return units


def reviewed(document: Document, units: list[Unit], rows: list[Row], language: str | None) -> None:
    """Marks the units by their rows. With the `language` that the rows were translated into, it fills them too."""
    places, groups = (
        {id(unit): number for number, unit in enumerate(document.units, 1)},
        defaultdict(list),
    )
    for unit, row in zip(units, rows, strict=True):
        row.line, row.id = places[id(unit)], unit.id
        groups[unit.group].append(row)
        if language:
            document.fill(unit, row.translation or unit.source.text * (not row.sentences))
    chosen = set(map(id, units))
    kept = {
        unit.group for unit in document.units if id(unit) not in chosen
    }  # some of their forms are not ours
    for unit in {unit.group: unit for unit in units}.values():
        document.mark(
            unit, Review.of(groups[unit.group]), bool(language) and unit.group not in kept
        )
    if language and units:
        document.declare(language)


def corrected(
    name: str, document: Document, corrections: dict[str, Any], pending: list[Any]
) -> None:
    """Fills in a person's translations, by the `line` of their rows. Marks go, unless another form is `pending`."""
    units = {str(number): unit for number, unit in enumerate(document.units, 1)}
    for line, text in corrections.items():
        if line not in units or not isinstance(text, str) or not text.strip():
            raise SpaError(
                f"{name}: the correction of segment {line} is empty, or there is no such segment."
            )
        document.fill(units[line], text)
    open_groups = {units[str(line)].group for line in pending if str(line) in units}
    for unit in (units[line] for line in corrections if units[line].group not in open_groups):
        document.clear(unit)
