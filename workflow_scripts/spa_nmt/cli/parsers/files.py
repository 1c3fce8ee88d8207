"""The options for files of strings: PO, XLIFF and tables."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from typing import Any

from spa_nmt.cli.parsers.values import column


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


def add_table_options(group: Any) -> None:
    """Adds the options that say how a table is read, whether it holds strings or labels."""
    group.add_argument(
        "--separator", choices=["tab", ",", ";", "|"], metavar="MARK", help="tab , ; or |"
    )
    group.add_argument(
        "--quoted", action=BooleanOptionalAction, help="whether quotes are a spreadsheet's"
    )
    group.add_argument("--sheet", metavar="NAME", help="of a workbook; default: the first")


def _text_columns(text: str) -> list[int | str]:
    names = text.split(",")
    if len(names) > 2 or not all(name.strip() for name in names):
        raise ArgumentTypeError(
            f"'{text}' is not one or two titles or numbers, such as English,German"
        )
    return [column(name) for name in names]
