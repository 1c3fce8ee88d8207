"""What `spa try`, `translate` and `score` do."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from spa_nmt import __version__
from spa_nmt.cli.files import open_input, wants_rows, work_on, write_document
from spa_nmt.common.artefacts import MANIFEST
from spa_nmt.common.errors import SpaError, check_number
from spa_nmt.common.files import atomic, value_hash
from spa_nmt.common.locations import cache_root
from spa_nmt.common.plugins import load_plugin
from spa_nmt.common.progress import log
from spa_nmt.data.formats import aligned, read_side, sentences
from spa_nmt.data.reader import Invalid, TextFile, split_lines
from spa_nmt.evaluation.shifts import MOST_HYPOTHESES
from spa_nmt.models.bundle import Bundle, is_own_file
from spa_nmt.models.decoding import Decoding, decoding_options
from spa_nmt.translate.review import Summary, within_budget
from spa_nmt.translate.rows import Row
from spa_nmt.translate.translator import MOST_WINDOW, WINDOW, Translator
from spa_nmt.translate.writers import FORMATS, SUFFIXES, terminal, worst_first


def load_translator(options: Namespace, fitted: bool = True) -> Translator:
    """Without `fitted`, its calibration and its head are left unread, so that a damaged one can be replaced."""
    # oneDNN keeps code for each of the last 1,024 shapes, which a long stream would fill. A search needs few at once.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "24")
    Decoding(**decoding_options(options))  # refuses a bad value before the model is loaded
    if options.threads:
        check_number("--threads", options.threads, 1, 1024)
    for path in options.plugin:
        load_plugin(path)
    settings = {
        "device": options.device,
        "precision": options.precision,
        "batch_tokens": options.batch_tokens,
    }
    settings |= {
        "backend": options.backend,
        "threads": options.threads,
        "split": options.split,
        "markup": options.markup,
        **decoding_options(options),
    }
    return (
        Translator.load(options.model, **settings)
        if fitted
        else Translator(Bundle.load(options.model, False), **settings)
    )


def input_lines(
    path: Path | None, encoding: str | None = None, invalid: Invalid = "warn", target: bool = False
) -> Iterator[str]:
    if path is None or str(path) == "-":
        return sentences(
            split_lines(sys.stdin.buffer, "standard input", invalid, encoding),
            "standard input",
            target,
        )
    return read_side(TextFile(path, encoding=encoding), invalid, target)


def with_bar(
    items: Iterator[Any], path: Path | None, options: Namespace, shown: bool
) -> Iterator[Any]:
    if not (shown and sys.stderr.isatty()):
        return items
    total = (
        sum(1 for _ in input_lines(path, options.encoding, "replace"))
        if path and path.is_file()
        else None
    )
    return iter(tqdm(items, total=total, unit=" lines", smoothing=0))


def _format(options: Namespace, default: str) -> str:
    suffix = options.output.suffix.lower() if options.output else ""
    return options.format or SUFFIXES.get(suffix) or ("tsv" if options.worst else default)


def _write(rows: Iterator[Row], options: Namespace, translator: Translator, default: str) -> None:
    output, summary = None if str(options.output) == "-" else options.output, Summary()
    if (name := _format(options, default)) not in (
        "text",
        "words",
        "shifts",
    ) and not translator.calibration:
        log.info(
            f"ood_score and flagged are null until you run: spa calibrate -m {options.model} -i IN_DOMAIN"
        )
    rows = summary.watch(rows)
    rows = worst_first(rows, options.worst) if options.worst else rows
    writer = (
        partial(terminal, colour=not output and _coloured()) if name == "words" else FORMATS[name]
    )
    with ExitStack() as stack:
        out = (
            stack.enter_context(stack.enter_context(atomic(output)).open("wb"))
            if output
            else sys.stdout.buffer
        )
        for piece in writer(rows):
            out.write(piece.encode())
            if not output and name != "html":
                out.flush()
    if name == "text" and (told := list(summary.warnings())):
        log.warning("\n".join([*told, "`--format words` or `--format jsonl` shows the details."]))
    if output or options.review_budget:
        log.info(str(summary))


def _write_lines(
    rows: Iterator[Row],
    options: Namespace,
    translator: Translator,
    source: Path | None,
    default: str,
) -> None:
    rows = with_bar(
        rows, source, options, str(options.output or "-") != "-" or not sys.stdout.isatty()
    )
    _write(
        iter(within_budget(rows, options.review_budget)) if options.review_budget else rows,
        options,
        translator,
        default,
    )


def _did_file(options: Namespace, translator: Translator, scoring: bool) -> bool:
    """Whether the input is a file of strings, and so is done with."""
    source, target = translator.tokenizer.sides
    if not (document := open_input(options, (source.language, target.language), scoring)):
        return False
    report = wants_rows(options)
    rows = work_on(document, translator, options, scoring)
    if report:
        _write(iter(rows), options, translator, "jsonl")
    else:
        write_document(document, options)
        log.info(str(Summary.of(rows)))
    return True


def _check_paths(options: Namespace, *inputs: Path | None) -> None:
    """Before the model is loaded. Standard input may be a file too."""
    if options.buffer:
        check_number("--buffer", options.buffer, 1, MOST_WINDOW)
    if (output := options.output) is None or str(output) == "-":
        return
    if output.is_dir():
        raise SpaError(f"{output} is a folder. Name a file for the output.")
    if is_own_file(output.resolve().name) and (output.resolve().parent / MANIFEST).exists():
        raise SpaError(f"{output} is part of a bundle. Choose another name for the output.")
    paths = (
        Path("/dev/stdin") if path is None or str(path) == "-" else path
        for path in (*inputs, *options.plugin)
    )
    if output.is_file() and any(path.exists() and output.samefile(path) for path in paths):
        raise SpaError(f"{output} is also an input. Choose another name for the output.")


def translate(options: Namespace) -> None:
    _check_paths(options, options.input)
    if _did_file(options, translator := load_translator(options), False):
        return
    lines = input_lines(options.input, options.encoding)
    typed = options.input is None and sys.stdin.isatty()
    shifts, settings = _format(options, "text") == "shifts", translator.settings
    nbest = options.nbest or (
        min(settings["beam"], MOST_HYPOTHESES) if shifts and not settings["dropout_samples"] else 1
    )
    if shifts and nbest > MOST_HYPOTHESES:
        raise SpaError(
            f"A Shifts submission has at most {MOST_HYPOTHESES} hypotheses a line. Lower --nbest."
        )
    rows = translator.translate_stream(lines, nbest, options.buffer or (1 if typed else WINDOW))
    _write_lines(rows, options, translator, options.input, "text")


def score(options: Namespace) -> None:
    paths = (options.source, options.translation)
    if any(paths) if options.input else not all(paths):
        raise SpaError(
            "Give either -i with a PO, XLIFF, CSV, TSV or XLSX file, or both --source and --translation."
        )
    if options.input:
        _check_paths(options, options.input)
        _did_file(options, load_translator(options), True)
        return
    _check_paths(options, *paths)

    def sides(invalid: Invalid) -> tuple[Iterator[str], Iterator[str]]:
        return input_lines(paths[0], options.encoding, invalid), input_lines(
            paths[1], options.encoding, invalid, target=True
        )

    if all(path.is_file() for path in paths):  # before any work; a pipe can be read only once
        for _ in aligned(*sides("replace"), paths):
            pass
    translator = load_translator(options)
    rows = translator.score_stream(*sides("warn"), options.buffer or WINDOW, options.tokens)
    _write_lines(rows, options, translator, options.source, "jsonl")


def try_out(options: Namespace) -> None:
    """The bundle is made once, in the cache."""
    from spa_nmt.data.hub import HubModel
    from spa_nmt.models.exporting import from_huggingface

    model, languages = (
        HubModel.find(options.huggingface, prefer_cache=True),
        (options.source_lang, options.target_lang),
    )
    changed = (
        []
        if model.revision
        else [path.stat().st_mtime_ns for path in (*model.small_files(), *model.weights())]
    )
    key = value_hash([__version__, str(model.folder), changed, languages, options.prefix])[:12]
    if not (bundle := cache_root() / "bundles" / key).exists():
        log.info(f"Making a bundle of {model.name} in {bundle} (once)")
        from_huggingface(model, languages, options.prefix, bundle)
    rows = Translator.load(bundle).translate_stream(options.text or input_lines(None), window=1)
    for piece in terminal(rows, colour=_coloured()):
        print(piece, end="", flush=True)


def _coloured() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")
