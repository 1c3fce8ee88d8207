"""The options of `spa serve`."""

import argparse
from typing import Any

from spa_nmt.cli.dispatch import TRANSLATE_MODULES, dispatch, installed
from spa_nmt.cli.parsers.model import (
    add_model_command,
    add_search_options,
)
from spa_nmt.cli.parsers.reviewer import add_reviewer_options
from spa_nmt.cli.parsers.values import positive
from spa_nmt.common.errors import SpaError

_SERVER_MODULES = ("fastapi", "python_multipart", "uvicorn")


def add_to(commands: Any) -> None:
    """Adds `spa serve`."""
    parser = add_model_command(
        commands,
        "serve",
        "answer LibreTranslate's requests, and show a review page",
        "serving:serve",
        model_action="append",
    )
    parser.set_defaults(command=_serve)
    parser.add_argument("--host", default="127.0.0.1", metavar="H", help="default: %(default)s")
    parser.add_argument(
        "--port",
        type=int,
        default=5000,
        metavar="N",
        help="default: %(default)s; 0 takes a free one",
    )
    parser.add_argument(
        "--max-characters",
        type=positive,
        default=100_000,
        metavar="N",
        help="of a request's text; default: %(default)s",
    )
    parser.add_argument(
        "--max-queue",
        type=positive,
        default=64,
        metavar="N",
        help="requests in hand; default: %(default)s",
    )
    add_search_options(parser)
    add_reviewer_options(parser)


def _serve(options: argparse.Namespace) -> None:
    if not installed((*TRANSLATE_MODULES, *_SERVER_MODULES)):
        raise SpaError(
            'The server is an extra: pip install "spa-nmt[serve]", or "spa-nmt-translate[serve]".'
        )
    dispatch(options)
