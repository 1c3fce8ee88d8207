"""The options of `spa evaluate`."""

from argparse import ArgumentTypeError
from pathlib import Path
from typing import Any

from spa_nmt.cli.parsers.labels import add_label_options
from spa_nmt.cli.parsers.model import add_model_command
from spa_nmt.cli.parsers.reviewer import add_language_options, add_reviewer_options
from spa_nmt.cli.parsers.values import column


def add_to(commands: Any) -> None:
    """Adds `spa evaluate`."""
    parser = add_model_command(
        commands,
        "evaluate",
        "measure how well each score agrees with people's judgements",
        "evaluating:evaluate",
        model_required=False,
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    labels = add_label_options(
        parser,
        required=True,
        acceptable_help="a worse label counts as bad; default: the worst fifth do",
    )
    labels.add_argument(
        "--scores",
        type=_score_columns,
        metavar="COLUMN[,COLUMN]",
        help="another tool's scores to compare with, in which higher is better",
    )
    add_language_options(labels, default_help="the bundle's")
    add_reviewer_options(parser)


def _score_columns(text: str) -> list[int | str]:
    names = text.split(",")
    if not all(name.strip() for name in names):
        raise ArgumentTypeError(f"'{text}' is not titles or numbers, such as comet,bleurt")
    return [column(name) for name in names]
