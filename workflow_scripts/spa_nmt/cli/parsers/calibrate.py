"""The options of `spa calibrate`."""

from pathlib import Path
from typing import Any

from spa_nmt.cli.parsers.labels import add_label_options
from spa_nmt.cli.parsers.model import add_model_command, add_sampling_options, add_search_options
from spa_nmt.cli.parsers.reviewer import (
    add_encoder_option,
    add_head_option,
    add_judge_options,
    add_language_options,
)


def add_to(commands: Any) -> None:
    """Adds `spa calibrate`."""
    parser = add_model_command(
        commands,
        "calibrate",
        "fit `flagged` to in-domain text, or `risk` and `quality` to people's judgements",
        "calibrating:calibrate",
        model_required=False,
    )
    parser.add_argument("-i", "--input", type=Path, metavar="IN_DOMAIN", help="not training text")
    parser.add_argument(
        "--false-alarm-rate",
        type=float,
        default=0.05,
        metavar="R",
        help="of `flagged`; default: %(default)s",
    )
    parser.add_argument(
        "--recipe",
        choices=["leverage", "combined", "encoder", "two_encoders"],
        help="of ood_score; default: leverage for a Hugging Face model",
    )
    add_search_options(parser)
    add_sampling_options(parser)

    labels = add_label_options(
        parser, required=False, acceptable_help="adds `accepted`; the worst label that will do"
    )
    labels.add_argument(
        "--max-risk",
        type=float,
        metavar="R",
        help="the share of accepted rows that may be worse; default: 0.1",
    )

    head = parser.add_argument_group("the reviewer's head, which --labels adapts")
    head.add_argument(
        "-o", "--output", type=Path, metavar="F", help="for `--head`; default: in the bundle"
    )
    head.add_argument(
        "--reviewer", action="store_true", help="with a bundle: adapt it for --reviewer too"
    )
    add_encoder_option(head)
    add_head_option(head)
    add_language_options(head, default_help="the bundle's")
    add_judge_options(parser, has_share=False)
