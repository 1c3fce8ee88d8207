"""The options that set up the reviewer. `cli.reviewers.reviewer_from` reads them."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from spa_nmt.cli.parsers.values import language


def add_reviewer_options(parser: ArgumentParser, optional: bool = True) -> Any:
    """Adds the reviewer's options, and returns their group.

    If the encoder is `optional`, it is used only with --reviewer or --encoder.
    """
    group = parser.add_argument_group("the reviewer, which gives `risk` and `needs_review`")
    parser.set_defaults(reviewer=not optional, reviewer_precision="int8")
    if optional:
        group.add_argument(
            "--reviewer",
            action="store_true",
            help="also check the meaning and the language; downloads an encoder once",
        )
    add_encoder_option(group)
    group.add_argument(
        "--glossary", type=Path, metavar="F", help="terms to use or to avoid: a table or TBX"
    )
    group.add_argument(
        "--false-alarm-rate",
        type=float,
        default=0.05,
        metavar="R",
        help="the share of sound translations that may be marked; default: %(default)s",
    )
    add_head_option(group)
    add_judge_options(parser)
    return group


def add_judge_options(parser: ArgumentParser, has_share: bool = True) -> None:
    """Adds --judge and its settings. Only the command line can name a judge."""
    group = parser.add_argument_group("a judge, which reads the translations that we doubt most")
    group.add_argument(
        "--judge",
        metavar="MODEL|URL",
        help="a MetricX-24 model, or an OpenAI-compatible server, to which their text is sent",
    )
    group.add_argument("--judge-model", metavar="NAME", help="the model on that server")
    if has_share:
        group.add_argument(
            "--judge-share",
            type=float,
            metavar="S",
            help="it reads at most this share of the rows, and 1 is all; default: about 30%% of "
            "the sound ones, and at most half of all",
        )
    group.add_argument(
        "--judge-precision", choices=["fp32", "bf16", "int8"], help="of MetricX; default: fp32"
    )


def add_encoder_option(group: Any) -> None:
    """Adds --encoder, for a machine that cannot download the default one."""
    group.add_argument(
        "--encoder", type=Path, metavar="DIR", help="a folder with LaBSE; default: download it"
    )


def add_head_option(group: Any) -> None:
    """Adds --head, which replaces the head that comes with the package."""
    group.add_argument(
        "--head", type=Path, metavar="F", help="a head that `spa calibrate --labels` adapted"
    )


def add_repair_option(parser: ArgumentParser, default: bool = False) -> None:
    """Adds --repair, or --no-repair where repairing is the default."""
    if default:
        parser.add_argument(
            "--no-repair",
            dest="repair",
            action="store_false",
            help="keep the model's first choice, even if it has a finding",
        )
    else:
        parser.add_argument(
            "--repair",
            action="store_true",
            help="replace a translation that has a finding by one without it",
        )


def add_language_options(parser: Any, default_help: str) -> None:
    """Adds the languages of the texts, for a command that has no bundle to tell it them."""
    for flag in ("--source-lang", "--target-lang"):
        parser.add_argument(flag, type=language, metavar="L", help=f"default: {default_help}")
