"""Which row of a table is its header, and which columns hold the two languages."""

import re
from collections.abc import Sequence
from typing import Any

from spa_nmt.common.errors import SpaError, nearest
from spa_nmt.common.languages import best_match, named_in, parse

Rows = Sequence[list[str]]
TITLE_ROWS = 10  # the most that may stand above a header
_SOURCE = re.compile(r"(source|src|original)([ _-]?(text|sentence|segment|string))?")
_TARGET = re.compile(
    r"(target|tgt|trg|ref|reference|translation)([ _-]?(text|sentence|segment|string))?"
)


def _titles(row: list[str]) -> list[str]:
    return [cell.strip('" ').lower() for cell in row]


def _named(row: list[str], languages: tuple[str, str]) -> list[str]:
    return [(len(title) < 60 and named_in(title, languages)) or "" for title in _titles(row)]


def _by_language(row: list[str], languages: tuple[str, str]) -> list[int] | None:
    if set(languages) <= set(titles := _titles(row)):
        return [titles.index(language) for language in languages]
    tags = _named(row, languages)
    found = [best_match(language, filter(None, tags)) for language in languages]
    return (
        [tags.index(tag) for tag in found if tag] if all(found) and found[0] != found[1] else None
    )


def _by_role(row: list[str]) -> list[int] | None:
    """One title such as "source" or "translation" will do, if the other column is called "text"."""
    titles = _titles(row)
    source, target = (
        [n for n, title in enumerate(titles) if kind.fullmatch(title)]
        for kind in (_SOURCE, _TARGET)
    )
    plain = [n for n, title in enumerate(titles) if title == "text"]
    return (
        [(source or plain)[0], (target or plain)[0]]
        if sum(map(bool, (source, target, plain))) > 1
        else None
    )


def _heads_numbers(rows: Rows) -> bool:
    """Whether the first row has a word above a column of ids or scores."""
    columns = (
        [bool(re.fullmatch(r"[-\d.,]+", cell.strip('" '))) for cell in cells]
        for cells in zip(*rows, strict=False)
    )
    return len(rows) > 1 and any(
        title and not own[0] and all(own[1:]) for title, own in zip(rows[0], columns, strict=False)
    )


def _header_row(rows: Rows, languages: tuple[str, str], options: dict[str, Any]) -> int | None:
    """Titles that we know mark it anywhere near the top. Otherwise only the first full row can be it."""
    if options.get("header") is False:
        return None
    columns = options.get("columns") or ()
    names = {column.lower() for column in columns if isinstance(column, str)}
    first = next((n for n, row in enumerate(rows) if sum(map(bool, row)) >= (len(columns) or 2)), 0)
    for n, row in enumerate(rows[:TITLE_ROWS]):
        if (
            names <= set(_titles(row))
            if names
            else _by_language(row, languages) or (n == first and _by_role(row))
        ):
            return n
    alone = [
        _titles(rows[first])[column - 1]
        for column in columns
        if isinstance(column, int) and column <= len(rows[first])
    ]
    titled = (
        len(columns) == 1 and alone and (_SOURCE.fullmatch(alone[0]) or alone[0] == languages[0])
    )
    numbered = len(rows[first]) > 2 and _heads_numbers([row for row in rows[first:] if any(row)])
    return first if options.get("header") or names or titled or numbered else None


def find_columns(
    name: object, rows: Rows, languages: tuple[str, str], options: dict[str, Any]
) -> tuple[int, list[int]]:
    """From a table's first rows: how many precede its text, and the places of the columns to read."""
    header = _header_row(rows, languages, options)
    start = 0 if header is None else header + 1
    top = next((row for row in rows if any(row)), []) if header is None else rows[header]
    if columns := options.get("columns"):
        titles = _titles(top)
        for column in (
            column for column in columns if isinstance(column, str) and column.lower() not in titles
        ):
            raise SpaError(f"{name} has no column '{column}'. {nearest(column, titles)}")
        return start, [
            titles.index(column.lower()) if isinstance(column, str) else column - 1
            for column in columns
        ]
    # `reverse` is said of the columns as they stand, unless the header has the very codes.
    by_title = header is not None and (
        not options.get("reverse") or set(languages) <= set(_titles(top))
    )
    if by_title and (places := _by_language(top, languages)):
        return start, places
    named = {parse(tag) for tag in _named(top, languages) if tag}
    ours = {parse(language).language for language in languages}
    if (
        options.get("header") is not False
        and len(named) > 1
        and ours & {tag.language for tag in named}
        and not _by_language(top, languages)
    ):
        raise SpaError(
            f"{name}: the header {top} does not name both {' and '.join(languages)}. Check the languages, "
            "say which to read in `columns`, or set `header: false` if that row is text."
        )
    if header is not None and (places := _by_role(top)):
        return start, places
    if any(top[2:]) or max(map(len, rows)) < 2:
        raise SpaError(
            f"{name}: {len(top)} columns. Say which to read, as in `columns: [1, 2]`, or set its `separator`."
        )
    return start, [0, 1]


def titled_columns(
    name: object, rows: Rows, languages: tuple[str, str], columns: list[int | str]
) -> tuple[int, int, int | None] | None:
    """For a table whose translations may be missing: its header's row, its source column, and any of translations."""

    def find(row: list[str], side: int) -> int | None:
        titles, tags = _titles(row), _named(row, languages)
        if wanted := columns[side : side + 1]:
            own = wanted[0]
            return (
                own - 1
                if isinstance(own, int)
                else titles.index(own.lower())
                if own.lower() in titles
                else None
            )
        tag, role = best_match(languages[side], filter(None, tags)), (_SOURCE, _TARGET)[side]
        return (
            tags.index(tag)
            if tag
            else next((n for n, title in enumerate(titles) if role.fullmatch(title)), None)
        )

    for number, row in enumerate(rows[:TITLE_ROWS]):
        if (source := find(row, 0)) is not None and "".join(row[source : source + 1]).strip():
            if source == (target := find(row, 1)):
                raise SpaError(
                    f"{name}: the translations would replace their sources. Name two different columns."
                )
            return number, source, target
    if columns:
        raise SpaError(
            f"{name} has no column '{columns[0]}'. {nearest(columns[0], _titles(next(filter(any, rows), [])))}"
        )
    return None
