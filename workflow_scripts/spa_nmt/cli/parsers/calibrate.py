"""The options of `spa calibrate`."""

from pathlib import Path
from typing import Any

from spa_nmt.cli.parsers.labels import add_label_options
from spa_nmt.cli.parsers.model import add_model_command, add_search_options


def add_to(commands: Any) -> None:
    """Adds `spa calibrate`."""
    parser = add_model_command(
        commands,
        "calibrate",
        "fit `flagged` to in-domain text, or `quality` to people's judgements",
        "judgements:calibrate",
    )
    parser.add_argument("-i", "--input", type=Path, metavar="IN_DOMAIN", help="not training text")
    parser.add_argument(
        "--false-alarm-rate", type=float, default=0.05, metavar="R", help="default: 0.05"
    )
    parser.add_argument(
        "--recipe",
        choices=["encoder", "combined"],
        help="of ood_score; default: encoder for a Hugging Face model",
    )
    add_search_options(parser)
    add_label_options(parser, False, "adds `accepted`; the worst label that will do").add_argument(
        "--max-risk",
        type=float,
        metavar="R",
        help="the share of accepted rows that may be worse; default: 0.1",
    )
