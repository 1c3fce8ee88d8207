"""What `spa translate` and `spa score` share: their refusals, and the writing of a model's rows."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from pathlib import Path

from spa_nmt.cli.document_outputs import DocumentOutput
from spa_nmt.cli.files import check_file_names, is_bilingual
from spa_nmt.cli.inputs import input_lines
from spa_nmt.cli.loading import load_translator
from spa_nmt.cli.outputs import Output, check_output, terminal_has_colour
from spa_nmt.cli.reviewers import say_what_is_off
from spa_nmt.common.errors import SpaError, check_number
from spa_nmt.common.progress import log
from spa_nmt.documents.base import Unit
from spa_nmt.documents.languages import is_other_language
from spa_nmt.documents.registry import format_of, refuse_unsupported
from spa_nmt.review.findings import Languages
from spa_nmt.review.marking import refuse_overlong
from spa_nmt.review.summary import Summary
from spa_nmt.segments.segment import Segment
from spa_nmt.segments.streams import MOST_WINDOW
from spa_nmt.translate.change import RowWatch, described
from spa_nmt.translate.ranking import Ranking, worst_first
from spa_nmt.translate.rows import Row
from spa_nmt.translate.translator import Translator
from spa_nmt.translate.writers import FORMATS, SUFFIXES, ranked_page, terminal
from spa_nmt.uncertainty.change import TextChange
from spa_nmt.uncertainty.sequences import Context

_FORMATS_WITHOUT_SCORES = ("text", "words", "shifts")


def checked_output(options: Namespace, *inputs: Path | None) -> DocumentOutput:
    """Returns the output, after refusing what can be refused before the model is loaded."""
    if options.buffer:
        check_number("--buffer", options.buffer, 1, MOST_WINDOW)
    if options.by and not options.worst:
        raise SpaError("--by needs --worst.", "To rank all the rows, add --worst 100%.")
    other_inputs = [path for path in (*options.plugin, options.glossary, options.head) if path]
    check_output(options.output, [*inputs, *other_inputs])
    check_file_names(options)
    return DocumentOutput(options.output, options.input or Path("-"), options)


def translator_for_rows(options: Namespace) -> Translator:
    """Loads the model, and has it give each row the measure that --by names."""
    translator = load_translator(options)
    if options.by:
        calibration = translator.calibration
        text = translator.training_text or (calibration.text if calibration else None)
        context = Context(
            text=text,
            unigrams=text.unigrams if text else None,
            unknown=translator.tokenizer.special.unknown,
        )
        translator.further_measures |= Ranking.by(options.by).further_measures(context)
    return translator


def model_languages(translator: Translator) -> Languages:
    """Returns the model's languages as its bundle names them, with any region or script."""
    source, target = translator.tokenizer.sides
    return source.language, target.language


def refuse_unreadable(name: str, units: list[Unit], translator: Translator) -> None:
    """Refuses sources in another language than the model's, and texts too long to be judged."""
    language = translator.tokenizer.source.language
    for source in dict.fromkeys(unit.languages[0] for unit in units):
        if is_other_language(source, language):
            raise SpaError(
                f"{name} says that its sources are in {source}, and the model reads {language}.",
                "Choose another model, or correct the file's source language.",
            )
    if translator.reviewer.meaning:
        refuse_overlong(name, units)


def refuse_overlong_lines(options: Namespace, translator: Translator, *paths: Path | None) -> None:
    """Refuses a line of plain text that the reviewer's encoder would, before any work is done."""
    if not translator.reviewer.meaning:
        return
    for path in paths:
        if path and path.is_file():  # a pipe can be read only once
            lines = enumerate(input_lines(path, options.encoding, "replace"), 1)
            units = (Unit("", Segment(line), "", number) for number, line in lines)
            refuse_overlong(str(path), units)


def wants_rows(options: Namespace) -> bool:
    """Returns whether the output is a report on the input file, and not that file itself."""
    if options.format or options.worst:
        return True
    input_format = format_of(options.input)
    output = options.output
    if not output:
        if input_format and input_format.name == "XLSX" and sys.stdout.isatty():
            raise SpaError("A workbook cannot be shown.", "Name a file with -o.")
        return False
    if format_of(output) == input_format:
        return False
    if output.suffix.lower() in SUFFIXES:
        return True
    if _is_another_format(output):
        raise SpaError(
            f"{options.input} cannot be written as {output.suffix}.",
            "Give the output the input's suffix.",
        )
    return False


def _is_another_format(path: Path) -> bool:
    try:
        refuse_unsupported(path)
    except SpaError:
        return True
    return is_bilingual(path)


def row_format(options: Namespace, default: str = "jsonl") -> str:
    """Returns the name of the format in which rows are written."""
    if options.format:
        return options.format
    if options.output and options.output.suffix.lower() in SUFFIXES:
        return SUFFIXES[options.output.suffix.lower()]
    return "tsv" if options.worst else default


def write_rows(
    rows: Iterable[Row],
    options: Namespace,
    translator: Translator,
    output: Output,
    format_name: str,
    unit: str,
) -> None:
    """Writes rows as they come, and then says what a person should know of them.

    unit: what a row's `line` counts, as a message names it.
    """
    shows_scores = format_name not in _FORMATS_WITHOUT_SCORES
    shows_summary = bool(output.path or options.review_budget)
    if shows_scores and not translator.calibration and not translator.decoder.is_remote:
        log.info(
            "ood_score and flagged are null until you run: "
            f"spa calibrate -m {options.model} -i IN_DOMAIN"
        )

    summary = Summary()
    watch = RowWatch(translator.calibration) if translator.calibration else None
    rows = _counted(output.watch(rows), summary, watch)
    ranking = Ranking.by(options.by) if options.by else None
    if options.worst:
        rows = worst_first(rows, options.worst, ranking)
    if ranking and format_name == "html":
        pieces = ranked_page(rows, ranking.name)
    elif format_name == "words":
        pieces = terminal(rows, colour=not output.path and terminal_has_colour())
    else:
        pieces = FORMATS[format_name](rows)
    output.write(pieces, prompt=format_name != "html")

    warnings = list(summary.warnings())
    if shows_scores or shows_summary or warnings or format_name == "words":
        say_what_is_off(translator.reviewer)
    if format_name == "text" and warnings:
        hint = "`--format words` or `--format jsonl` shows the details."
        log.warning("\n".join([*warnings, hint]))
    if shows_summary:
        log.info(str(summary))
    if watch:
        _say_change(watch.result(), unit, shows_summary)


def say_change_in_document(rows: list[Row], translator: Translator) -> None:
    """Ends the summary of a file of strings with how it compares with the calibration's text."""
    if translator.calibration:
        _say_change(translator.change_in(rows), "segment", shows_summary=True)


def _say_change(change: TextChange, unit: str, shows_summary: bool) -> None:
    if change.is_noticed:
        log.warning(f"Warning: {described(change, unit)}")
    elif shows_summary:
        log.info(described(change, unit))


def _counted(rows: Iterable[Row], summary: Summary, watch: RowWatch | None) -> Iterator[Row]:
    for row in rows:
        summary.add(row.verdict)
        if watch:
            watch.add_row(row)
        yield row
