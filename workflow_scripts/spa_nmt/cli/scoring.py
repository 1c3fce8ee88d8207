"""The handler of `spa score`: a review in which the model judges, and gives all its figures."""

from argparse import Namespace
from collections.abc import Iterable, Iterator

from spa_nmt.cli.document_outputs import DocumentOutput
from spa_nmt.cli.files import is_bilingual
from spa_nmt.cli.inputs import line_count
from spa_nmt.cli.judging import Batch, Recorder, judged, log_file_warnings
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
from spa_nmt.cli.resuming import keeping_work
from spa_nmt.cli.review_inputs import Material, document_material, plain_units, reads_plain_lines
from spa_nmt.cli.reviewers import say_what_is_off
from spa_nmt.common.errors import SpaError
from spa_nmt.common.progress import log
from spa_nmt.documents.base import Unit
from spa_nmt.documents.languages import is_other_language
from spa_nmt.documents.registry import format_names
from spa_nmt.review.findings import Languages
from spa_nmt.segments.streams import WINDOW, windows
from spa_nmt.translate.rejections import refuse_if_none_scored
from spa_nmt.translate.rows import Row
from spa_nmt.translate.translator import Translator


def score(options: Namespace) -> None:
    """Scores the translations in two plain files, or in a file of strings."""
    if reads_plain_lines(options):
        _score_lines(options, checked_output(options, options.source, options.translation))
    else:
        _score_document(options, checked_output(options, options.input))


class _Scorer:
    """The model, as the judge of a review."""

    def __init__(self, options: Namespace, tokens: bool) -> None:
        self.translator = translator_for_rows(options)
        self.recorder = Recorder(options)
        self.window: int = options.buffer or WINDOW
        self._tokens = tokens

    def rows(self, materials: Iterable[Material], total: int | None) -> Iterator[Row]:
        """Fails after the last row, and so before the output is replaced, if a server took none."""
        batches = judged(materials, self._batch, self.window, total)
        for batch in self.recorder.recorded(batches):
            yield from batch.rows
        refuse_if_none_scored(self.translator.decoder)

    def _batch(self, material: Material, units: list[Unit], languages: Languages) -> Batch:
        sources = [unit.source for unit in units]
        translations = [unit.given for unit in units]
        rows = list(self.translator.score_stream(sources, translations, self.window, self._tokens))
        return Batch(material, units, [row.verdict for row in rows], rows)


def _score_lines(options: Namespace, output: DocumentOutput) -> None:
    """Holds one window of lines at a time, so that their number is not limited by memory."""
    output.refuse_to_replace_text()
    units = plain_units(options)
    scorer = _Scorer(options, tokens=options.tokens)
    translator = scorer.translator
    refuse_overlong_lines(options, translator, options.source, options.translation)
    name = str(options.translation)
    languages = model_languages(translator)
    materials = (
        Material(name, some_units, languages) for some_units in windows(units, scorer.window)
    )
    rows = scorer.rows(materials, line_count(options.source, options.encoding))
    with keeping_work(translator, options, options.output):
        write_rows(rows, options, translator, output, row_format(options), unit="line")


def _score_document(options: Namespace, output: DocumentOutput) -> None:
    if options.lines or not is_bilingual(options.input):
        raise SpaError(
            f"{options.input} is not {format_names()}.",
            "For plain text, give --source and --translation. "
            "For Android's strings, use `spa review --base`.",
        )
    scorer = _Scorer(options, tokens=False)
    translator = scorer.translator
    languages = model_languages(translator)
    material = document_material(options.input, options, languages)
    assert material.document
    if count := material.untranslated_count:
        log.info(f"{material.name}: {count:,} segments have no translation to review.")
    writes_document = not wants_rows(options)
    if writes_document:
        output.refuse_losses(material.document, languages)
    else:
        output.refuse_to_replace_text()
    refuse_unreadable(material.name, material.units, translator)
    _refuse_other_targets(material, translator)
    log_file_warnings([material])

    with keeping_work(translator, options, options.output):
        rows = list(scorer.rows([material], len(material.units)))
        log_file_warnings([material])
        for line in scorer.recorder.outcome.lines(is_written=writes_document):
            log.info(line)
        if writes_document:
            output.write_document(material.document)
            say_what_is_off(translator.reviewer)
            log.info(str(scorer.recorder.summary))
            say_change_in_document(rows, translator)
        else:
            write_rows(rows, options, translator, output, row_format(options), unit="segment")


def _refuse_other_targets(material: Material, translator: Translator) -> None:
    language = translator.tokenizer.target.language
    for target in dict.fromkeys(unit.languages[1] for unit in material.units):
        if is_other_language(target, language):
            raise SpaError(
                f"{material.name} says that its translations are in {target}, and the model writes "
                f"{language}.",
                "Choose another model, or use `spa review`, which needs none.",
            )
