"""The options of `spa evaluate`."""

from pathlib import Path
from typing import Any

from spa_nmt.cli.parsers.labels import add_label_options
from spa_nmt.cli.parsers.model import add_model_command


def add_to(commands: Any) -> None:
    """Adds `spa evaluate`."""
    parser = add_model_command(
        commands,
        "evaluate",
        "measure how well each score agrees with people's judgements",
        "judgements:evaluate",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    add_label_options(parser, True, "a worse label counts as bad; default: the worst fifth do")
