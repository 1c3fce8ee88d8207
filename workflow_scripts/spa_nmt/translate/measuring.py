"""Makes the row of one plain sentence from its decode record."""

import math
from dataclasses import replace
from typing import Any

from spa_nmt.records import Hypothesis, Record
from spa_nmt.review.checks import run_checks
from spa_nmt.review.findings import Finding
from spa_nmt.segments.segment import Segment
from spa_nmt.text.tokenizer import Side, Tokenizer
from spa_nmt.translate import faults
from spa_nmt.translate.error_score import error_scorer
from spa_nmt.translate.rows import Row, Word, padded
from spa_nmt.translate.unfamiliar import ranked_words
from spa_nmt.uncertainty.calibration import Calibration
from spa_nmt.uncertainty.sequences import MEASURES, Context, measures_of


def make_row(
    line: int,
    record: Record,
    tokenizer: Tokenizer,
    calibration: Calibration | None,
    searched: bool,
    nbest: int = 1,
    decoding_faults: list[Finding] | None = None,
) -> Row:
    """Returns a record's figures, words and findings.

    searched: whether the model made the translation, and did not only score it.
    decoding_faults: the findings behind the record's warnings. A stored record has none.
    """
    has_added_lines = searched and _adds_lines(record.best, record.source)
    if searched:
        record = _on_one_line(record)
    best = record.best
    target = tokenizer.target
    languages = (tokenizer.source.language, target.language)
    row = Row.of(record.source, line=line, words=_words(best, target), **_described(best, target))

    if decoding_faults is None:
        decoding_faults = [faults.stored_warning(warning) for warning in record.warnings]
    findings = decoding_faults + run_checks(Segment(record.source), Segment(best.text), languages)
    if searched and tokenizer.special.unknown in best.ids:
        findings.append(faults.UNSPELLABLE_TEXT)
    if has_added_lines:
        findings.append(faults.LINE_BREAK_ADDED)
    row.set_faults(findings)

    error_score = error_scorer(languages, is_prompted=tokenizer.prompt is not None)
    context = Context(calibration=calibration, error_score=error_score)
    if best.is_scored:
        _add_measures(row, record, context, searched)
    else:
        row.bleu_variance = MEASURES["bleu_variance"].compute(record, context)
    if calibration and row.flagged:
        unfamiliarity = calibration.unfamiliarity(record)
        if unfamiliarity is not None:
            row.ranked_words = ranked_words(record, tokenizer, unfamiliarity)
    if nbest > 1:
        row.nbest = [_described(hypothesis, target) for hypothesis in record.hypotheses[:nbest]]
    return padded(row, nbest)


def _adds_lines(hypothesis: Hypothesis, source: str) -> bool:
    return len(hypothesis.text.splitlines()) > 1 and len(source.splitlines()) <= 1


def _on_one_line(record: Record) -> Record:
    """Joins the lines that a language model wrote for a source of one line."""
    hypotheses = [
        replace(hypothesis, text=" ".join(hypothesis.text.split()))
        if _adds_lines(hypothesis, record.source)
        else hypothesis
        for hypothesis in record.hypotheses
    ]
    return replace(record, hypotheses=hypotheses)


def _described(hypothesis: Hypothesis, target: Side) -> dict[str, Any]:
    """Returns a hypothesis as an entry of `nbest`."""
    return {
        "translation": hypothesis.text,
        "tokens": target.pieces(hypothesis.ids) if hypothesis.is_scored else [],
        "log_prob": hypothesis.log_prob if hypothesis.is_scored else None,
        "total_uncertainty": hypothesis.mean("TU"),
        "knowledge_uncertainty": hypothesis.mean("KU"),
    }


def _words(hypothesis: Hypothesis, target: Side) -> list[Word]:
    if not len(hypothesis.log_probs):
        return [Word(text, None, None, None) for text in hypothesis.text.split()]
    log_probs = hypothesis.log_probs.tolist()
    words = []
    for text, start, stop in target.word_spans(hypothesis.ids, hypothesis.text):
        span = slice(start, stop)
        log_prob = sum(log_probs[span])
        if math.isnan(log_prob):  # a server gave one of its tokens no score
            words.append(Word(text, None, None, None))
            continue
        total = hypothesis.mean("TU", span)
        knowledge = hypothesis.mean("KU", span)
        words.append(Word(text, log_prob, total, knowledge))
    if words and not hypothesis.is_scored and all(word.log_prob is not None for word in words):
        words[-1] = Word(words[-1].text, None, None, None)  # the end token is in no word
    return words


def _add_measures(row: Row, record: Record, context: Context, searched: bool) -> None:
    for name, measure in measures_of("decoding", "score").items():
        if hasattr(row, name):
            setattr(row, name, measure.compute(record, context))
    for name, measure in measures_of("plugin").items():
        value = measure.compute(record, context)
        row.measures[name] = None if value is None else float(value)
    if context.calibration and row.ood_score is not None:
        row.flagged = row.ood_score > context.calibration.threshold
    if searched:
        row.beam_total_uncertainty = MEASURES["TU"].compute(record, context)
        row.beam_knowledge_uncertainty = MEASURES["KU"].compute(record, context)
