"""The options that say which rows are written, where and how."""

from argparse import ArgumentParser
from pathlib import Path

from spa_nmt.cli.parsers.values import budget, portion, positive

_FORMATS = ("text", "jsonl", "json", "tsv", "csv", "html", "words", "shifts")


def add_output_options(parser: ArgumentParser, default_format: str) -> None:
    """Adds the output options of `translate` and `score`."""
    parser.add_argument("-o", "--output", type=Path, metavar="F", help="default: standard output")
    parser.add_argument(
        "--format",
        choices=_FORMATS,
        help="default: the output's suffix if it is one, else tsv with --worst, "
        f"else {default_format}",
    )
    parser.add_argument(
        "--worst",
        type=portion,
        metavar="N|Nwords|P%",
        help="only the worst rows, by quality, or risk with --reviewer, or else error_score",
    )
    parser.add_argument(
        "--by", metavar="MEASURE", help="rank --worst by this instead, such as KU, TU or ood_score"
    )
    parser.add_argument(
        "--buffer",
        type=positive,
        metavar="N",
        help="lines read ahead; 1 answers each line at once",
    )
    add_budget_option(parser)


def add_budget_option(parser: ArgumentParser) -> None:
    """Adds --review-budget."""
    parser.add_argument(
        "--review-budget", type=budget, metavar="Nwords|P%", help="mark the worst rows that fit"
    )
