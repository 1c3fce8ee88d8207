"""What `spa translate` and `spa score` do with a file of strings."""

import sys
from argparse import Namespace

from tqdm import tqdm

from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic
from spa_nmt.common.progress import log
from spa_nmt.documents.base import Document
from spa_nmt.documents.spreadsheets import NoHeaderError
from spa_nmt.documents.work import MOST_BYTES, chosen_units, kind_of, open_document, reviewed
from spa_nmt.translate.review import within_budget
from spa_nmt.translate.rows import Row
from spa_nmt.translate.translator import WINDOW, Translator
from spa_nmt.translate.writers import SUFFIXES

TABLE_OPTIONS = ("columns", "separator", "quoted", "sheet")


def open_input(options: Namespace, languages: tuple[str, str], needed: bool) -> Document | None:
    """Nothing for plain lines, as a CSV or TSV without a header is unless a file of strings is `needed`."""
    path, given = (
        options.input,
        {name: own for name in TABLE_OPTIONS if (own := getattr(options, name)) is not None},
    )
    kind = None if options.lines else kind_of(path)
    if given and kind not in ("CSV", "TSV", "workbook"):
        raise SpaError(
            f"--{next(iter(given))} is for an input that ends in .csv, .tsv or .xlsx. Remove it."
        )
    if not kind:
        if needed:
            raise SpaError(
                f"{path} is not PO, XLIFF, CSV, TSV or XLSX. For plain text, give --source and --translation."
            )
        return None
    if path.stat().st_size > MOST_BYTES:
        raise SpaError(
            f"{path} has over {MOST_BYTES:,} bytes. Divide it, or add --lines if it is plain text."
        )
    try:
        return open_document(
            str(path), path.read_bytes(), languages, given | {"encoding": options.encoding}
        )
    except NoHeaderError as error:
        if needed or given or kind == "workbook":
            raise
        log.warning(
            f"Warning: {error} Meanwhile each line is translated whole, as --lines asks for."
        )
        return None


def wants_rows(options: Namespace) -> bool:
    """Whether the output is a report on the file, and not the file."""
    own, output = kind_of(options.input), options.output
    if (
        options.format
        or options.worst
        or (output and kind_of(output) != own and output.suffix.lower() in SUFFIXES)
    ):
        return True
    if output and kind_of(output) not in (None, own):
        raise SpaError(
            f"{options.input} cannot be written as {output.suffix}. Give the output the input's suffix."
        )
    if own == "workbook" and not output and sys.stdout.isatty():
        raise SpaError("A workbook cannot be shown. Name a file with -o.")
    return False


def work_on(
    document: Document, translator: Translator, options: Namespace, scoring: bool
) -> list[Row]:
    window, (source, target) = options.buffer or WINDOW, translator.tokenizer.sides
    languages, overwrite = (source.language, target.language), not scoring and options.overwrite
    units = chosen_units(str(options.input), document, languages, scoring, overwrite)
    if left := len(document.units) - len(units):
        log.info(
            f"{left:,} segments have no translation to review."
            if scoring
            else f"{left:,} translations are kept; --overwrite replaces them."
        )
    sources = [unit.source for unit in units]
    if scoring:
        found = translator.score_stream(sources, [unit.given for unit in units], window)
    else:
        found = translator.translate_stream(sources, options.nbest or 1, window)
    rows = list(tqdm(found, total=len(units), unit=" segments", smoothing=0, disable=None))
    rows = within_budget(rows, options.review_budget) if options.review_budget else rows
    reviewed(document, units, rows, None if scoring else target.language)
    return rows


def write_document(document: Document, options: Namespace) -> None:
    content = document.to_bytes()
    if options.output and str(options.output) != "-":
        with atomic(options.output) as partial:
            partial.write_bytes(content)
    else:
        sys.stdout.buffer.write(content)
