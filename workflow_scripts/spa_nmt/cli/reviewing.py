"""The handler of `spa review`. Without -m it loads no translation model, and so no torch."""

import re
from argparse import Namespace
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from spa_nmt.cli.document_outputs import DocumentOutput
from spa_nmt.cli.files import refuse_rows_in_a_catalogue
from spa_nmt.cli.gating import GatedRecorder
from spa_nmt.cli.judging import Batch, judged, log_file_warnings
from spa_nmt.cli.outputs import Output, check_output, output_file
from spa_nmt.cli.resuming import keeping_rulings, keeping_work
from spa_nmt.cli.review_inputs import Material, read_materials
from spa_nmt.cli.review_languages import settle_languages
from spa_nmt.cli.reviewers import reviewer_from
from spa_nmt.common.errors import MOST_THREADS, SpaError, check_number
from spa_nmt.common.imports import lasting
from spa_nmt.common.progress import log
from spa_nmt.documents.base import Unit
from spa_nmt.documents.languages import is_other_language
from spa_nmt.documents.registry import format_of
from spa_nmt.review.baseline import Baseline
from spa_nmt.review.findings import Finding, Languages
from spa_nmt.review.gate import MISSING, Gate
from spa_nmt.review.judges.cascade import Referral
from spa_nmt.review.reports import REPORT_SUFFIXES, REPORTS
from spa_nmt.review.reports.rows import Located
from spa_nmt.review.reviewer import Reviewer
from spa_nmt.review.signals import ModelSignals
from spa_nmt.review.verdict import Verdict

if TYPE_CHECKING:
    from spa_nmt.translate.translator import Translator

REFUSED_STATUS = 1
FAILED_STATUS = 3
_WINDOW = 256  # units that are judged together


def review(options: Namespace) -> int:
    """Judges the translations, and writes a report and, if asked, the file with its marks."""
    if options.threads:
        check_number("--threads", options.threads, 1, MOST_THREADS)
    gate = Gate(options.fail_on, options.allow_unjudged)
    baseline = _baseline(options)
    marked_file, report_file = _outputs(options)
    marked = DocumentOutput(marked_file, options.input[0], options) if marked_file else None
    report = Output(report_file, options.overwrite)
    report.refuse_to_replace_text()
    suffix = report_file.suffix.lower() if report_file else ""
    format_name = options.format or REPORT_SUFFIXES.get(suffix, "text")

    with lasting():
        materials = read_materials(options)
    refused = [material for material in materials if material.refusal]
    refusal_rows = list(map(_refusal_row, refused)) if format_name == "github" else []
    if not any(_has_work(material, gate) for material in materials):
        if refused:
            if refusal_rows:
                report.write(REPORTS[format_name](refusal_rows))
            return _log_refusals(refused)
        if not options.project_only:
            _refuse_nothing_to_review(materials)
    document = materials[0].document
    if marked and document:
        marked.refuse_losses(document, materials[0].given_languages)
    for material in materials:
        settle_languages(material, only_english=not options.reviewer)

    judge = _Judge(options)
    _excuse_glossary(judge.reviewer, materials, is_required=options.needs_glossary)
    recorder = GatedRecorder(options, judge.reviewer, gate, baseline)
    output = marked_file or report_file
    with keeping_rulings(judge.reviewer, output), keeping_work(judge.translator, options, output):
        total = sum(len(material.units) for material in materials)
        batches = judge.with_rulings(judged(materials, judge.batch, _WINDOW, total))
        rows = recorder.rows(batches, materials)
        if options.failing_only:
            rows = filter(recorder.fails, rows)
        report.write(REPORTS[format_name](chain(refusal_rows, rows)))
        if marked and document:
            marked.write_document(document)

    _sum_up(materials, recorder, is_written=bool(marked_file))
    if baseline and options.update_baseline:
        for material in materials:
            baseline.keep_only(material.name, material.all_units)
        log.info(baseline.save())
    if refused:
        return _log_refusals(refused)
    return FAILED_STATUS if recorder.has_failed else 0


def _baseline(options: Namespace) -> Baseline | None:
    if options.baseline:
        if not options.baseline.exists() and not options.update_baseline:
            log.warning(
                f"Warning: there is no {options.baseline}, so nothing is accepted. "
                "--update-baseline starts it."
            )
        return Baseline(options.baseline)
    if options.update_baseline:
        raise SpaError(
            "--update-baseline has no file to write.",
            "Name one with --baseline, or with `baseline` in spa.toml.",
        )
    return None


def _has_work(material: Material, gate: Gate) -> bool:
    """Says whether an input has anything to review, or had before --since left it out."""
    has_text = any((unit.source.text + unit.translation).strip() for unit in material.units)
    fails_as_missing = bool(material.missing) and gate.fails(MISSING)
    return has_text or fails_as_missing or material.unchanged_count > 0


def _refusal_row(material: Material) -> Located:
    """Lets a file that could not be read have an annotation, at the line that its refusal names."""
    line = re.search(r"\bline (\d+)", material.refusal)
    finding = Finding("unreadable_file", material.refusal, severity="error")
    return Located(material.name, Verdict(int(line[1]) if line else 1, "", "", findings=[finding]))


def _log_refusals(refused: list[Material]) -> int:
    """Files that share a bad base share a message. Returns the exit status."""
    for message in dict.fromkeys(material.refusal for material in refused):
        log.error(f"Error: {message}")
    return REFUSED_STATUS


def _excuse_glossary(reviewer: Reviewer, materials: list[Material], is_required: bool) -> None:
    """A glossary may lack some languages. One that `is_required` and serves none is a mistake."""
    if not reviewer.glossary:
        return
    pairs = dict.fromkeys(
        material.languages_of(unit)
        for material in materials
        for unit in material.all_units or material.units  # not only what --since has left
    )
    gaps = [gap for gap in map(reviewer.glossary.excuse, pairs) if gap]
    if is_required and gaps and len(gaps) == len(pairs):
        raise SpaError(gaps[0], "Add that language, or review without it.")
    for gap in dict.fromkeys(gaps):
        log.warning(f"Warning: {gap} That language's terms are not checked.")


def _refuse_nothing_to_review(materials: list[Material]) -> None:
    """Such a run would pass whatever the files hold."""
    log_file_warnings(materials)
    names = ", ".join(material.name for material in materials)
    raise SpaError(
        f"No translation was found in {names}, so nothing was reviewed.",
        "Name a file that has some, and for a table check --columns, or for a file of keys --base.",
    )


def _outputs(options: Namespace) -> tuple[Path | None, Path | None]:
    """Returns the file that gets the marks, and the one that gets the report. -o is one of them."""
    output = output_file(options.output)
    if output is None:
        return None, None
    inputs = options.input or [options.source, options.translation]
    bases = [options.base, *(file.settings.get("base") for file in options.files)]
    settings = [options.glossary, options.head, options.baseline, options.project, *options.plugin]
    others = [path for path in (*bases, *settings) if path]
    if options.baseline and output.resolve() == options.baseline.resolve():
        raise SpaError(f"{output} is the baseline.", "Choose another name for the output.")
    if options.since:
        others.append(Path(options.since))

    if _is_marked_file(output, options):
        check_output(output, others)  # it may be the input itself, which then gains the marks
        return output, None
    check_output(output, [*inputs, *others])
    if format_of(output) and output.suffix.lower() not in REPORT_SUFFIXES:
        raise SpaError(
            f"{output} would get a report, but is named as a file of strings. Marks go into a PO, "
            "XLIFF or table file of the one input's own kind.",
            "For a report, use .jsonl or .tsv.",
        )
    if not options.format:
        refuse_rows_in_a_catalogue(output, inputs)
    return None, output


def _is_marked_file(output: Path, options: Namespace) -> bool:
    """Says whether -o is of the input's kind. `--format csv -o x.csv` asks for a report, though."""
    if not options.input or len(options.input) > 1:
        return False
    kind = format_of(output)
    if not kind or kind.is_read_only or kind != format_of(options.input[0]):
        return False
    return not options.format or options.format != REPORT_SUFFIXES.get(output.suffix.lower())


class _Judge:
    """The reviewer, and the translation model that -m adds to it."""

    def __init__(self, options: Namespace) -> None:
        self.reviewer = reviewer_from(options)
        self.translator: Translator | None = None
        self._referrals: list[Referral] = []
        self._said: set[str] = set()
        if options.model:
            from spa_nmt.cli.loading import load_translator
            from spa_nmt.cli.model_kinds import is_run_by_others

            if options.precision == "int8" and is_run_by_others(options.model):
                options = Namespace(**{**vars(options), "precision": "auto"})
            # Only its signals are wanted, so it is not given the encoder to judge with.
            self.translator = load_translator(options, reviewer=Reviewer(meaning=False))

    def batch(self, material: Material, units: list[Unit], languages: Languages) -> Batch:
        """Returns the verdicts on some units that have the same languages."""
        signals = None
        if self.translator:
            model_source, model_target = (side.language for side in self.translator.tokenizer.sides)
            if any(map(is_other_language, languages, (model_source, model_target))):
                self._warn_once(
                    f"the model translates {model_source} to {model_target}, so its signals are "
                    f"left out where {material.name} has other languages."
                )
            else:
                languages = (languages[0] or model_source, languages[1] or model_target)
                signals = _model_signals(self.translator, units)
        if not languages[1]:
            self._warn_once(
                f"{material.name} does not say what language its translations are in, and "
                "they do not show it, so their language is not checked. Give --target-lang."
            )
        pairs = [(unit.source, unit.given) for unit in units]
        verdicts, referrals = self.reviewer.rank(pairs, languages, signals)
        self._referrals += referrals
        return Batch(material, units, verdicts)

    def with_rulings(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """A judge is asked once all is ranked, so that its whole cost is told beforehand."""
        if self.reviewer.cascade:
            batches = list(batches)
            row_count = sum(len(batch.units) for batch in batches)
            self.reviewer.cascade.decide(self._referrals, row_count)
        yield from batches

    def _warn_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.warning(f"Warning: {message}")


def _model_signals(translator: "Translator", units: list[Unit]) -> list[ModelSignals | None]:
    """Returns the model's signals for each unit, but none for one that it could not read whole."""
    from spa_nmt.translate.judging import signals_of

    rows = translator.score([unit.source for unit in units], [unit.given for unit in units])
    truncations = {"source_truncated", "translation_truncated"}
    return [
        None if truncations & {finding.code for finding in row.findings} else signals_of(row)
        for row in rows
    ]


def _sum_up(materials: list[Material], recorder: GatedRecorder, is_written: bool) -> None:
    log_file_warnings(materials)
    lines = [str(recorder.summary), *recorder.outcome.lines(is_written)]
    if untranslated_count := sum(material.untranslated_count for material in materials):
        lines.append(
            f"{untranslated_count:,} segments have no translation to review. "
            "--fail-on missing lists them."
        )
    if unchanged_count := sum(material.unchanged_count for material in materials):
        lines.append(f"{unchanged_count:,} segments have not changed, and were not reviewed.")
    log.info("\n".join([*lines, *recorder.closing_lines()]))
