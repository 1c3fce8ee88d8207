"""The options for files of strings: PO, XLIFF and tables."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any

from spa_nmt.cli.parsers.values import column
from spa_nmt.documents.registry import format_names


def add_file_options(parser: ArgumentParser) -> None:
    """Adds the options that `translate`, `score` and `review` share for a file of strings."""
    group = parser.add_argument_group("an input in CSV, TSV or XLSX")
    group.add_argument(
        "--columns", type=_text_columns, metavar="SOURCE[,TRANSLATION]", help="titles or numbers"
    )
    add_table_options(group)
    group.add_argument(
        "--lines", action="store_true", help="read it as plain lines, whatever its suffix"
    )

    group = parser.add_argument_group("people's work, and marks in a file of strings")
    group.add_argument(
        "--overwrite",
        action="store_true",
        help="replace what the output holds; `translate` also replaces the input's translations",
    )
    group.add_argument(
        "--mark-doubts",
        action="store_true",
        help="mark a finished PO or XLIFF unit for any finding, which takes it out of use",
    )
    group.add_argument(
        "--recheck-approved",
        action="store_true",
        help="mark, or with --overwrite replace, even what a person has approved or confirmed",
    )
    group.add_argument(
        "--marks",
        choices=["default", "weblate", "poedit"],
        default="default",
        help="write XLIFF's marks so that this editor shows them as needing work",
    )


def add_base_option(parser: ArgumentParser) -> None:
    """Adds --base, which gives the sources of a file that holds only translations."""
    parser.add_argument(
        "--base",
        type=Path,
        metavar="FILE",
        help=f"the source-language file, for an input in {format_names(needs_base=True)}",
    )


def add_table_options(group: Any) -> None:
    """Adds the options that say how a table is read, whether it holds strings or labels."""
    group.add_argument(
        "--header", action=BooleanOptionalAction, help="whether the first full row has titles"
    )
    group.add_argument(
        "--separator", choices=["tab", ",", ";", "|"], metavar="MARK", help="tab , ; or |"
    )
    group.add_argument(
        "--quoted", action=BooleanOptionalAction, help="whether quotes are a spreadsheet's"
    )
    group.add_argument("--sheet", metavar="NAME", help="the one sheet of a workbook to read")


def _text_columns(text: str) -> list[int | str]:
    names = text.split(",")
    if len(names) > 2 or not all(name.strip() for name in names):
        raise ArgumentTypeError(
            f"'{text}' is not one or two titles or numbers, such as English,German"
        )
    return [column(name) for name in names]
