"""The options of `spa review`."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from spa_nmt.cli.dispatch import run_here
from spa_nmt.cli.extras import require_review_extra
from spa_nmt.cli.parsers.files import add_base_option, add_file_options
from spa_nmt.cli.parsers.model import add_input_options, add_loading_options
from spa_nmt.cli.parsers.output import add_budget_option
from spa_nmt.cli.parsers.reviewer import add_language_options, add_reviewer_options

_SUMMARY = "say which translations are wrong, in any language pair"


def add_to(commands: Any) -> None:
    """Adds `spa review`."""
    parser = commands.add_parser(
        "review", help=_SUMMARY, description=f"{_SUMMARY}. It needs no bundle and no labels."
    )
    parser.set_defaults(command=_review, handler="reviewing:review")
    parser.add_argument(
        "-i",
        "--input",
        type=Path,
        nargs="+",
        action="extend",
        metavar="F",
        help="files of strings, with their translations",
    )
    add_base_option(parser)
    parser.add_argument("--source", type=Path, metavar="F", help="plain text, with --translation")
    parser.add_argument("--translation", type=Path, metavar="F")
    add_language_options(parser, default_help="the file's own")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="F",
        help="a file of the input's kind, which gets the marks, or else one for the report",
    )
    parser.add_argument(
        "--format",
        choices=["text", "jsonl", "json", "tsv", "csv", "github"],
        help="of the report; default: the output's suffix if it is one, else text",
    )
    parser.add_argument(
        "--since", metavar="OLD_FILE|GIT_REF", help="review only the strings that have changed"
    )
    parser.add_argument(
        "--strict", action="store_true", help="exit 3 if anything needs review, or was not judged"
    )
    parser.add_argument(
        "--allow-unjudged",
        action="store_true",
        help="with --strict, accept strings that only the plain checks could read",
    )
    add_budget_option(parser)
    add_input_options(parser)
    add_file_options(parser)

    add_reviewer_options(parser, optional=False).add_argument(
        "--precision",
        choices=["int8", "fp32"],
        default="int8",
        help="of the encoder, and of a bundle that can run in it; default: %(default)s",
    )
    model = parser.add_argument_group("a translation model, whose signals are added")
    model.add_argument("-m", "--model", type=Path, metavar="BUNDLE")
    add_loading_options(model)


def _review(options: Namespace) -> int | None:
    require_review_extra()
    options.reviewer_precision = options.precision
    return run_here(options)
