"""The handlers that need torch: what `spa try`, `translate`, `score` and `calibrate` do."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from spa_nmt import __version__
from spa_nmt.cli.exporting import decoding_options
from spa_nmt.common.artefacts import CALIBRATION
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic, value_hash
from spa_nmt.common.locations import cache_root
from spa_nmt.common.plugins import load_plugin
from spa_nmt.common.progress import log
from spa_nmt.data.formats import aligned, read_side
from spa_nmt.data.hub import HubModel
from spa_nmt.data.reader import TextFile, split_lines
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.exporting import from_huggingface
from spa_nmt.translate.rows import Row
from spa_nmt.translate.translator import WINDOW, Translator
from spa_nmt.translate.writers import FORMATS, terminal, worst_first


def _translator(options: Namespace, calibration: bool = True) -> Translator:
    # oneDNN keeps code for each of the last 1,024 shapes, which a long stream would fill. A search needs few at once.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "24")
    if options.threads:
        torch.set_num_threads(options.threads)
    for path in options.plugin:
        load_plugin(path)
    return Translator(
        Bundle.load(options.model, calibration), options.device, options.precision, **decoding_options(options)
    )


def _lines(path: Path | None) -> Iterator[str]:
    if path is None or str(path) == "-":
        return split_lines(sys.stdin.buffer, "standard input", "warn")
    return read_side(TextFile(path), "warn")


def _with_bar(items: Iterator[Any], path: Path | None, shown: bool) -> Iterator[Any]:
    if not (shown and sys.stderr.isatty()):
        return items
    total = sum(1 for _ in read_side(TextFile(path), "replace")) if path and path.is_file() else None
    return iter(tqdm(items, total=total, unit=" lines", smoothing=0))


def _write(rows: Iterator[Row], options: Namespace, translator: Translator, source: Path | None, default: str) -> None:
    output = None if str(options.output) == "-" else options.output
    suffix = output.suffix[1:] if output else ""
    name = options.format or (suffix if suffix in FORMATS else "tsv" if options.worst else default)
    if name != "text" and not translator.calibration:
        log.info(f"ood_score and flagged are null until you run: spa calibrate -m {options.model} -i IN_DOMAIN")
    rows = _with_bar(rows, source, bool(output) or not sys.stdout.isatty())
    with ExitStack() as stack:
        out = stack.enter_context(stack.enter_context(atomic(output)).open("wb")) if output else sys.stdout.buffer
        writer = partial(terminal, colour=not output and _coloured()) if name == "words" else FORMATS[name]
        for piece in writer(worst_first(rows, options.worst) if options.worst else rows):
            out.write(piece.encode())
            if not output and name != "html":
                out.flush()


def _refuse_overwriting(output: Path | None, *inputs: Path | None) -> None:
    if output and output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise SpaError(f"{output} is also an input. Choose another name for the output.")


def translate(options: Namespace) -> None:
    _refuse_overwriting(options.output, options.input)
    translator = _translator(options)
    typed = options.input is None and sys.stdin.isatty()
    rows = translator.translate_stream(_lines(options.input), options.nbest, options.buffer or (1 if typed else WINDOW))
    _write(rows, options, translator, options.input, "text")


def score(options: Namespace) -> None:
    paths = (options.source, options.translation)
    _refuse_overwriting(options.output, *paths)
    if all(path.is_file() for path in paths):  # before any work; a pipe can be read only once
        sources, translations = (read_side(TextFile(path), "replace") for path in paths)
        for _ in aligned(sources, translations, paths):
            pass
    translator = _translator(options)
    rows = translator.score_stream(_lines(paths[0]), _lines(paths[1]), options.buffer or WINDOW, options.tokens)
    _write(rows, options, translator, options.source, "jsonl")


def calibrate(options: Namespace) -> None:
    translator = _translator(options, calibration=False)
    fitted = translator.calibrate(_with_bar(_lines(options.input), options.input, True), options.false_alarm_rate)
    log.info(
        f"Wrote {options.model / CALIBRATION}: ood_score combines {', '.join(fitted.features)}. "
        f"A line is flagged above {fitted.threshold:.3f}, which {fitted.sentences:,} sentences set "
        f"for a false-alarm rate of {fitted.false_alarm_rate:.1%}."
    )


def try_out(options: Namespace) -> None:
    """The bundle is made once, in the cache."""
    model, languages = HubModel.find(options.huggingface, prefer_cache=True), (options.source_lang, options.target_lang)
    changed = [] if model.revision else [path.stat().st_mtime_ns for path in (*model.small_files(), *model.weights())]
    key = value_hash([__version__, str(model.folder), changed, languages, options.prefix])[:12]
    if not (bundle := cache_root() / "bundles" / key).exists():
        log.info(f"Making a bundle of {model.name} in {bundle} (once)")
        from_huggingface(model, languages, options.prefix, bundle)
    rows = Translator.load(bundle).translate_stream(options.text or _lines(None), window=1)
    for piece in terminal(rows, colour=_coloured()):
        print(piece, end="", flush=True)


def _coloured() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")
