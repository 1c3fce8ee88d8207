"""`spa try`, `export`, `translate`, `score`, `calibrate` and `evaluate`."""

import argparse
import importlib.util
import os
import pkgutil
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from spa_nmt.common.errors import SpaError
from spa_nmt.common.imports import lasting

_TRANSLATE_EXTRA = (
    "torch",
    "numpy",
    "jinja2",
    "sacremoses",
    "safetensors",
    "sentencex",
    "subword_nmt",
    "tokenizers",
    "unicode_rbnf",
)
_PREFIX_HELP = "what goes before each source; by default it follows from the languages"


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def _portion(text: str) -> str:
    if not re.fullmatch(r"[1-9]\d*|\d+(\.\d+)?%", text) or (
        text.endswith("%") and not 0 < float(text[:-1]) <= 100
    ):
        raise argparse.ArgumentTypeError(
            f"'{text}' is neither a number of lines nor a share such as 10%"
        )
    return text


def _language(text: str) -> str:
    return text.lower().replace("_", "-")


def _search_options(one: argparse.ArgumentParser) -> None:
    one.add_argument("--beam", type=_positive, metavar="N")
    one.add_argument(
        "--lenpen", type=float, metavar="X", help="hypotheses are ranked by ln p / length^X"
    )
    one.add_argument(
        "--max-len-a", type=float, metavar="A", help="at most A * source tokens + B tokens"
    )
    one.add_argument("--max-len-b", type=_positive, metavar="B")


def _model_command(
    commands: Any, name: str, summary: str, models: str = "store"
) -> argparse.ArgumentParser:
    one = commands.add_parser(
        name, help=summary, description=f"{summary}. Decoding defaults are the bundle's."
    )
    one.set_defaults(command=_dispatch, handler=f"translating:{name}")
    one.add_argument("-m", "--model", type=Path, action=models, required=True, metavar="BUNDLE")
    one.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    one.add_argument("--precision", choices=["fp32", "bf16", "fp16", "int8"], default="fp32")
    one.add_argument(
        "--backend",
        choices=["auto", "native", "torch"],
        default="auto",
        help="auto: native where it can",
    )
    one.add_argument("--threads", type=_positive, metavar="N", help="default: all cores")
    one.add_argument(
        "--batch-tokens",
        type=_positive,
        metavar="N",
        help="source tokens in a batch; default: by memory",
    )
    one.add_argument(
        "--encoding", metavar="NAME", help="of the input, such as cp1252; Unicode needs none"
    )
    one.add_argument(
        "--no-split", dest="split", action="store_false", help="take each line as one sentence"
    )
    one.add_argument(
        "--no-markup",
        dest="markup",
        action="store_false",
        help="let the model read placeholders and tags",
    )
    one.add_argument(
        "--dropout-samples", type=int, metavar="N", help="Monte Carlo dropout, for a single model"
    )
    one.add_argument("--seed", type=int, help="of the dropout samples")
    one.add_argument(
        "--estimator", choices=["sampled", "second_order"], help="of a student's TU and KU"
    )
    one.add_argument(
        "--plugin",
        type=Path,
        action="append",
        default=[],
        metavar="F",
        help="defines a student or a measure",
    )
    return one


def _output_options(one: argparse.ArgumentParser, default: str) -> None:
    one.add_argument("-o", "--output", type=Path, metavar="F", help="default: standard output")
    formats = ["text", "jsonl", "json", "tsv", "csv", "html", "words", "shifts"]
    one.add_argument(
        "--format",
        choices=formats,
        help=f"default: the output's suffix if it is one, else tsv with --worst, else {default}",
    )
    one.add_argument(
        "--worst",
        type=_portion,
        metavar="N|P%",
        help="only the worst rows, by quality or else error_score",
    )
    one.add_argument(
        "--buffer",
        type=_positive,
        metavar="N",
        help="lines read ahead; 1 answers each line at once",
    )
    one.add_argument(
        "--review-budget", type=_budget, metavar="Nwords|P%", help="mark the worst rows that fit"
    )
    table = one.add_argument_group("an input in CSV, TSV or XLSX")
    table.add_argument(
        "--columns", type=_text_columns, metavar="SOURCE[,TRANSLATION]", help="titles or numbers"
    )
    _table_options(table)
    table.add_argument(
        "--lines", action="store_true", help="read it as plain lines, whatever its suffix"
    )


def _budget(text: str) -> str:
    budget = re.sub(r"(?<=\d)[ ,_](?=\d{3})|\s", "", text.lower())
    if not re.fullmatch(r"\d+words|(100|\d\d?(\.\d+)?)%", budget):
        raise argparse.ArgumentTypeError(
            f"'{text}' is neither words, as in 2000words, nor a share of the rows such as 10%"
        )
    return budget


def _table_options(group: Any) -> None:
    group.add_argument(
        "--separator", choices=["tab", ",", ";", "|"], metavar="MARK", help="tab , ; or |"
    )
    group.add_argument(
        "--quoted", action=argparse.BooleanOptionalAction, help="whether quotes are a spreadsheet's"
    )
    group.add_argument("--sheet", metavar="NAME", help="of a workbook; default: the first")


def _text_columns(text: str) -> list[int | str]:
    if len(names := text.split(",")) > 2 or not all(map(str.strip, names)):
        raise argparse.ArgumentTypeError(
            f"'{text}' is not one or two titles or numbers, such as English,German"
        )
    return list(map(_column, names))


def _column(text: str) -> int | str:
    return _positive(text.strip()) if text.strip().isdecimal() else text.strip()


def _columns(text: str) -> list[int | str]:
    if len(names := text.split(",")) != 3 or not all(map(str.strip, names)):
        raise argparse.ArgumentTypeError(
            f"'{text}' is not three titles or numbers, such as source,mt,score"
        )
    return list(map(_column, names))


def _label_options(one: argparse.ArgumentParser, required: bool, acceptable: str) -> Any:
    group = one.add_argument_group("people's judgements")
    group.add_argument(
        "--labels", type=Path, required=required, metavar="F", help="TSV, CSV or XLSX"
    )
    group.add_argument(
        "--columns", type=_columns, required=required, metavar="SOURCE,TRANSLATION,LABEL"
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
        type=_column,
        metavar="COLUMN",
        help="OK or BAD for each word of the translation",
    )
    _table_options(group)
    group.add_argument("--acceptable", type=float, metavar="X", help=acceptable)
    return group


def add_to(commands: Any) -> None:
    first = commands.add_parser(
        "try", help="translate with a Hugging Face model, and show the doubtful words"
    )
    first.set_defaults(command=_dispatch, handler="translating:try_out")
    first.add_argument("text", nargs="*", metavar="SENTENCE", help="default: standard input")
    first.add_argument(
        "--huggingface", default="google-t5/t5-small", metavar="NAME", help="default: %(default)s"
    )
    first.add_argument(
        "--source-lang", type=_language, default="en", metavar="L", help="default: en"
    )
    first.add_argument(
        "--target-lang", type=_language, default="de", metavar="L", help="default: de"
    )
    first.add_argument("--prefix", metavar="TEXT", help=_PREFIX_HELP)

    export = commands.add_parser(
        "export", help="turn a Hugging Face or fairseq model into a bundle, or one back"
    )
    export.set_defaults(command=_dispatch, handler="exporting:export")
    origin = export.add_mutually_exclusive_group(required=True)
    origin.add_argument("--huggingface", metavar="NAME_OR_FOLDER")
    origin.add_argument(
        "--checkpoint",
        type=Path,
        nargs="+",
        metavar="F",
        help="fairseq's; several make an ensemble",
    )
    origin.add_argument("--bundle", type=Path, metavar="BUNDLE", help="with --to")
    export.add_argument(
        "--to", choices=["huggingface"], help="write the bundle's translation weights back"
    )
    export.add_argument("--revision", metavar="R", help="a branch, tag or commit on the Hub")
    export.add_argument("--prefix", metavar="TEXT", help=_PREFIX_HELP)
    export.add_argument(
        "--dictionaries", type=Path, metavar="DIR", help="holds fairseq's dict.<language>.txt"
    )
    export.add_argument("--source-lang", type=_language, metavar="L")
    export.add_argument("--target-lang", type=_language, metavar="L")
    export.add_argument("-o", "--output", type=Path, required=True, metavar="BUNDLE")
    export.add_argument("--force", action="store_true", help="replace a bundle that is there")
    export.add_argument(
        "--plugin",
        type=Path,
        action="append",
        default=[],
        metavar="F",
        help="defines a student or a measure",
    )
    text = export.add_argument_group(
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
    _search_options(export)

    translate = _model_command(
        commands, "translate", "translate lines or a file of strings, with their uncertainty"
    )
    translate.add_argument(
        "-i",
        "--input",
        type=Path,
        metavar="F",
        help="text, PO, XLIFF, CSV, TSV or XLSX; default: standard input",
    )
    translate.add_argument(
        "--overwrite", action="store_true", help="replace the translations that a file has"
    )
    _output_options(translate, "text")
    _search_options(translate)
    translate.add_argument(
        "--nbest",
        type=_positive,
        metavar="N",
        help="list N hypotheses; default: 1, or the beam for shifts",
    )

    score = _model_command(
        commands, "score", "give the same uncertainty for translations made by anyone"
    )
    score.add_argument(
        "-i",
        "--input",
        type=Path,
        metavar="F",
        help="PO, XLIFF, CSV, TSV or XLSX with translations",
    )
    score.add_argument("--source", type=Path, metavar="F", help="plain text, with --translation")
    score.add_argument("--translation", type=Path, metavar="F")
    score.add_argument(
        "--tokens", action="store_true", help="the translations are the model's subwords"
    )
    _output_options(score, "jsonl")

    calibrate = _model_command(
        commands,
        "calibrate",
        "fit `flagged` to in-domain text, or `quality` to people's judgements",
    )
    calibrate.set_defaults(handler="judgements:calibrate")
    calibrate.add_argument(
        "-i", "--input", type=Path, metavar="IN_DOMAIN", help="not training text"
    )
    calibrate.add_argument(
        "--false-alarm-rate", type=float, default=0.05, metavar="R", help="default: 0.05"
    )
    calibrate.add_argument(
        "--recipe",
        choices=["encoder", "combined"],
        help="of ood_score; default: encoder for a Hugging Face model",
    )
    _search_options(calibrate)
    _label_options(calibrate, False, "adds `accepted`; the worst label that will do").add_argument(
        "--max-risk",
        type=float,
        metavar="R",
        help="the share of accepted rows that may be worse; default: 0.1",
    )

    evaluate = _model_command(
        commands, "evaluate", "measure how well each score agrees with people's judgements"
    )
    evaluate.set_defaults(handler="judgements:evaluate")
    evaluate.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    _label_options(evaluate, True, "a worse label counts as bad; default: the worst fifth do")

    serve = _model_command(
        commands, "serve", "answer LibreTranslate's requests, and show a review page", "append"
    )
    serve.set_defaults(command=_serve)
    serve.add_argument("--host", default="127.0.0.1", metavar="H", help="default: %(default)s")
    serve.add_argument(
        "--port",
        type=int,
        default=5000,
        metavar="N",
        help="default: %(default)s; 0 takes a free one",
    )
    serve.add_argument(
        "--max-characters",
        type=_positive,
        default=100_000,
        metavar="N",
        help="of a request's text; default: %(default)s",
    )
    serve.add_argument(
        "--max-queue",
        type=_positive,
        default=64,
        metavar="N",
        help="requests in hand; default: %(default)s",
    )
    _search_options(serve)


def _serve(options: argparse.Namespace) -> None:
    if not all(
        map(importlib.util.find_spec, (*_TRANSLATE_EXTRA, "fastapi", "python_multipart", "uvicorn"))
    ):
        raise SpaError(
            'The server is an extra: pip install "spa-nmt[serve]", or "spa-nmt-translate[serve]".'
        )
    options.handler = "serving:serve"
    _dispatch(options)


def engine_for(device: str, precision: str) -> str:
    """Without torch, the driver's own tool says whether there is a GPU. int8 runs only on a CPU."""
    if (
        device == "auto"
        and precision != "int8"
        and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
    ):
        listed = (
            shutil.which("nvidia-smi")
            and subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout
        )
        device = "cuda" if listed and listed.startswith(b"GPU") else "cpu"
    return "cuda" if device.startswith("cuda") else "cpu"


def _dispatch(options: argparse.Namespace) -> None:
    if threads := getattr(options, "threads", None):  # for numpy, which reads it as it is imported
        os.environ["OMP_NUM_THREADS"] = str(min(threads, 1024))
    if all(map(importlib.util.find_spec, _TRANSLATE_EXTRA)):
        with lasting():
            handler = pkgutil.resolve_name(f"spa_nmt.cli.{options.handler}")
        handler(options)
        return
    from spa_nmt.common.locations import cache_root
    from spa_nmt.pipeline.run.engine import engine_python, engine_variables, package_copy

    python = engine_python(
        engine_for(getattr(options, "device", "cpu"), getattr(options, "precision", ""))
    )
    variables = {**os.environ, **engine_variables(package_copy(cache_root() / "code"))}
    # Unlike -m, this keeps the working folder off the path.
    start = "import sys; del sys.path[0]; from spa_nmt.cli.main import main; sys.exit(main())"
    os.execve(python, [str(python), "-c", start, *options.arguments], variables)
