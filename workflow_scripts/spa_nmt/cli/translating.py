"""The handler of `spa translate`."""

import sys
from argparse import Namespace
from collections.abc import Iterable

from tqdm import tqdm

from spa_nmt.cli.document_outputs import DocumentOutput
from spa_nmt.cli.files import (
    document_options,
    is_bilingual,
    log_warnings,
    policy_of,
    read_content,
    table_options,
)
from spa_nmt.cli.inputs import input_lines, with_bar
from spa_nmt.cli.model_runs import (
    checked_output,
    model_languages,
    refuse_overlong_lines,
    refuse_unreadable,
    row_format,
    say_change_in_document,
    translator_for_rows,
    wants_rows,
    write_rows,
)
from spa_nmt.cli.outputs import Output
from spa_nmt.cli.resuming import keeping_work
from spa_nmt.cli.reviewers import say_what_is_off
from spa_nmt.common.errors import SpaError
from spa_nmt.common.progress import log
from spa_nmt.documents.base import Document
from spa_nmt.documents.registry import open_document
from spa_nmt.documents.sheets.headers import MissingColumnError
from spa_nmt.evaluation.shifts_challenge import MOST_HYPOTHESES
from spa_nmt.review.budget import within_budget
from spa_nmt.review.findings import Languages
from spa_nmt.review.summary import Summary
from spa_nmt.segments.streams import WINDOW
from spa_nmt.translate.filling import record_translations, units_to_translate
from spa_nmt.translate.rejections import unless_all_rejected
from spa_nmt.translate.rows import Row
from spa_nmt.translate.translator import Translator


def translate(options: Namespace) -> None:
    """Translates plain lines, or a file of strings."""
    output = checked_output(options, options.input)
    translator = translator_for_rows(options)
    translator.repair = options.repair
    with keeping_work(translator, options, options.output):
        document = _open_input(options, model_languages(translator))
        if document:
            _translate_document(document, options, translator, output)
        else:
            _translate_lines(options, translator, output)


def _open_input(options: Namespace, languages: Languages) -> Document | None:
    """Returns None for plain lines. A CSV or TSV of one column and no header counts as those."""
    path = options.input
    reading = document_options(path, options) | {"reviewing": False}
    if options.lines or not is_bilingual(path):
        return None
    try:
        return open_document(str(path), read_content(path), languages, reading)
    except MissingColumnError as error:
        if table_options(options) or error.sheets:
            raise
        if len(error.choices) > 1:
            raise SpaError(str(error), "If each line is one text, add --lines.") from None
        log.info(f"{path} has one column and no header, so each line is translated whole.")
        return None


def _translate_lines(options: Namespace, translator: Translator, output: Output) -> None:
    format_name = row_format(options, default="text")
    nbest = _hypothesis_count(options, translator, format_name)
    refuse_overlong_lines(options, translator, options.input)
    is_typed = options.input is None and sys.stdin.isatty()
    window = options.buffer or (1 if is_typed else WINDOW)
    rows = translator.translate_stream(input_lines(options.input, options.encoding), nbest, window)
    rows = unless_all_rejected(rows)
    if output.path or not sys.stdout.isatty():  # or a bar would mix with the rows
        rows = with_bar(rows, options.input, options.encoding)
    write_rows(_budgeted(rows, options), options, translator, output, format_name, unit="line")


def _hypothesis_count(options: Namespace, translator: Translator, format_name: str) -> int:
    if format_name != "shifts":
        return options.nbest or 1
    if not options.nbest:
        return min(translator.most_hypotheses, MOST_HYPOTHESES)
    if options.nbest > MOST_HYPOTHESES:
        raise SpaError(
            f"A Shifts submission has at most {MOST_HYPOTHESES} hypotheses a line.",
            "Lower --nbest.",
        )
    return options.nbest


def _budgeted(rows: Iterable[Row], options: Namespace) -> Iterable[Row]:
    """Passes the rows on, as they come unless a budget has to see them all."""
    if options.review_budget:
        rows = list(rows)
        within_budget([row.verdict for row in rows], options.review_budget)
    return rows


def _translate_document(
    document: Document, options: Namespace, translator: Translator, output: DocumentOutput
) -> None:
    if wants_rows(options):
        output.refuse_to_replace_text()
        rows = _fill(document, translator, options)
        write_rows(rows, options, translator, output, row_format(options), unit="segment")
        return

    document = output.merged(document, model_languages(translator))
    rows = _fill(document, translator, options)
    summary = Summary.of(row.verdict for row in output.watch(rows))
    output.write_document(document)
    say_what_is_off(translator.reviewer)
    log.info(str(summary))
    say_change_in_document(rows, translator)


def _fill(document: Document, translator: Translator, options: Namespace) -> list[Row]:
    """Translates a document's units, records the results in it, and returns the rows."""
    languages = model_languages(translator)
    policy = policy_of(options)
    units = units_to_translate(document, languages, policy)
    refuse_unreadable(document.name, units, translator)
    log_warnings(document)
    if not options.overwrite:
        _log_kept_translations(document)

    sources = [unit.source for unit in units]
    stream = translator.translate_stream(sources, options.nbest or 1, options.buffer or WINDOW)
    stream = unless_all_rejected(stream)
    shown = tqdm(stream, total=len(units), unit=" segments", smoothing=0, disable=None)
    rows = list(_budgeted(shown, options))

    outcome = record_translations(document, units, rows, policy, languages[1])
    log_warnings(document)
    for line in outcome.lines(is_written=not wants_rows(options)):
        log.info(line)
    return rows


def _log_kept_translations(document: Document) -> None:
    translated = [unit for unit in document.units if unit.translation]
    if translated:
        log.info(f"{len(translated):,} translations are kept; --overwrite replaces them.")
    marked = sum(unit.marked for unit in translated)
    if marked:
        log.info(f"{marked:,} of those were already marked for review, and stay so.")
