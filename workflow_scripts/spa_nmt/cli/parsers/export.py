"""The options of `spa export`."""

import argparse
from pathlib import Path
from typing import Any

from spa_nmt.cli.dispatch import dispatch
from spa_nmt.cli.parsers.model import PREFIX_HELP, add_plugin_option, add_search_options
from spa_nmt.cli.parsers.values import model_language


def add_to(commands: Any) -> None:
    """Adds `spa export`."""
    parser = commands.add_parser(
        "export", help="turn a Hugging Face, fairseq or served model into a bundle, or one back"
    )
    parser.set_defaults(command=dispatch, handler="exporting:export")
    origin = parser.add_mutually_exclusive_group(required=True)
    origin.add_argument(
        "--huggingface", metavar="NAME_OR_FOLDER", help="a model on the Hub, or one saved here"
    )
    origin.add_argument(
        "--endpoint",
        metavar="URL",
        help="an OpenAI-compatible server, such as http://localhost:8000/v1, with --model",
    )
    origin.add_argument(
        "--checkpoint",
        type=Path,
        nargs="+",
        metavar="F",
        help="a fairseq checkpoint; several make an ensemble",
    )
    origin.add_argument(
        "--bundle", type=Path, metavar="BUNDLE", help="a bundle to write back, with --to"
    )
    parser.add_argument(
        "--to", choices=["huggingface"], help="write the bundle's translation weights back"
    )
    parser.add_argument("--model", metavar="NAME", help="the server's name for its model")
    parser.add_argument("--revision", metavar="R", help="a branch, tag or commit on the Hub")
    parser.add_argument("--prefix", metavar="TEXT", help=PREFIX_HELP)
    parser.add_argument(
        "--dictionaries", type=Path, metavar="DIR", help="holds fairseq's dict.<language>.txt"
    )
    parser.add_argument("--source-lang", type=model_language, metavar="L")
    parser.add_argument("--target-lang", type=model_language, metavar="L")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="BUNDLE")
    parser.add_argument("--force", action="store_true", help="replace a bundle that is there")
    add_plugin_option(parser)
    _add_prompt_options(parser)
    _add_text_options(parser)
    add_search_options(parser)


def _add_prompt_options(parser: argparse.ArgumentParser) -> None:
    prompt = parser.add_argument_group("what a language model is told")
    prompt.add_argument(
        "--prompt",
        metavar="TEXT",
        help=r"such as 'German: {source}\nEnglish:'; default: an instruction in its chat template",
    )
    prompt.add_argument(
        "--examples",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="pairs to show first: a table, TMX, PO or XLIFF, or two plain files",
    )


def _add_text_options(parser: argparse.ArgumentParser) -> None:
    """Each is None unless it is given, so that the handler can refuse it for other inputs."""
    text = parser.add_argument_group(
        "how a fairseq model's text was processed; one file for both languages, or one each"
    )
    subwords = text.add_mutually_exclusive_group()
    subwords.add_argument(
        "--bpe-codes", type=Path, nargs="+", metavar="F", help="subword-nmt's or fastBPE's"
    )
    subwords.add_argument("--sentencepiece", type=Path, nargs="+", metavar="F")
    text.add_argument(
        "--tokenizer",
        choices=["moses", "none"],
        help="default: moses, but none with --sentencepiece",
    )
    for flag in ("--normalize-punctuation", "--escape", "--split-hyphens"):
        text.add_argument(flag, action=argparse.BooleanOptionalAction)
    case = text.add_mutually_exclusive_group()
    case.add_argument("--lowercase", action="store_true", default=None)
    case.add_argument("--truecase-model", type=Path, nargs="+", metavar="F")
