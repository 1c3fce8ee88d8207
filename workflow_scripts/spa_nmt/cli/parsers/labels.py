"""The options for a table of people's judgements."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path
from typing import Any

from spa_nmt.cli.parsers.files import add_table_options
from spa_nmt.cli.parsers.values import column


def add_label_options(parser: ArgumentParser, required: bool, acceptable_help: str) -> Any:
    """Adds the options that `calibrate` and `evaluate` share, and returns their group."""
    group = parser.add_argument_group("people's judgements")
    group.add_argument(
        "--labels", type=Path, required=required, metavar="F", help="TSV, CSV or XLSX"
    )
    group.add_argument(
        "--columns",
        type=_label_columns,
        metavar="SOURCE,TRANSLATION,LABEL",
        help="titles or numbers; default with --post-edits: source,translation,post_edit",
    )
    kind = group.add_mutually_exclusive_group()
    kind.add_argument(
        "--lower-is-better", action="store_true", default=None, help="the labels are penalties"
    )
    kind.add_argument(
        "--post-edits",
        action="store_true",
        default=None,
        help="the labels are corrected translations",
    )
    group.add_argument(
        "--word-tags",
        type=column,
        metavar="COLUMN",
        help="OK or BAD for each word of the translation",
    )
    add_table_options(group)
    group.add_argument("--acceptable", type=float, metavar="X", help=acceptable_help)
    return group


def _label_columns(text: str) -> list[int | str]:
    names = text.split(",")
    if len(names) != 3 or not all(name.strip() for name in names):
        raise ArgumentTypeError(f"'{text}' is not three titles or numbers, such as source,mt,score")
    return [column(name) for name in names]
