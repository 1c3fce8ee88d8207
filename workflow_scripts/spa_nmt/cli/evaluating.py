"""The handler of `spa evaluate`."""

import csv
from argparse import Namespace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from spa_nmt.cli.judgements import label_languages, labels_of
from spa_nmt.cli.resuming import keeping_rulings
from spa_nmt.cli.reviewers import reviewer_from, say_what_is_off
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic
from spa_nmt.common.progress import log
from spa_nmt.documents.labels import Labels
from spa_nmt.evaluation.agreement import agreement, chance, group_counts, matthews
from spa_nmt.evaluation.bootstrap import interval
from spa_nmt.review.summary import Summary
from spa_nmt.review.verdict import Verdict
from spa_nmt.tables import agreement as table
from spa_nmt.tables.figures import FIGURE_FORMATS, save
from spa_nmt.tables.grids import bracketed, pivot
from spa_nmt.tables.risk import risk_scores, verdicts_on
from spa_nmt.translate.error_score import error_scorer
from spa_nmt.translate.learning import labelled_scores, unseen_labels
from spa_nmt.uncertainty.scores import Scores
from spa_nmt.uncertainty.sequences import Context

if TYPE_CHECKING:
    from spa_nmt.translate.translator import Translator

RESAMPLES = 1000
_METRICS_NOT_PRINTED = ("caught_5", "caught_20")  # so that the table fits a terminal


class _Result(NamedTuple):
    """One line of agreement.tsv."""

    measure: str
    metric: str
    value: float
    ci_low: float
    ci_high: float


def evaluate(options: Namespace) -> None:
    """Measures how well each score agrees with the labels, and writes a table and a figure."""
    path = options.output / "agreement.tsv"
    holds_labels = path.exists() and options.labels.exists() and path.samefile(options.labels)
    if options.output.is_file() or holds_labels:
        raise SpaError(
            f"{options.output} is a file, or holds the labels as {path.name}.",
            "Name another folder.",
        )
    labels = labels_of(options)
    if options.model:
        from spa_nmt.cli.loading import load_translator  # only a bundle may need torch

        translator = load_translator(options)
        if translator.quality_head:
            labels = unseen_labels(translator.quality_head, labels)
        scores, word_confusions = _scores_with_bundle(labels, translator, path)
    else:
        scores = _scores_without_bundle(labels, options, path)
        word_confusions = np.empty(0)
    scores |= table.outside_scores(labels) | table.lengths(labels)

    quality = np.array(labels.quality)
    bad = labels.bad(options.acceptable)
    counts = group_counts(labels.groups(), RESAMPLES)
    results = [
        _Result(*result)
        for result in (*agreement([scores], quality, bad, counts), *chance(quality, bad, RESAMPLES))
    ]
    has_figure = _draw(results, options.labels.name, path.with_suffix(""))
    if len(word_confusions):
        values = matthews(counts @ word_confusions)
        results.append(_Result("error_probability", "mcc", float(values[0]), *interval(values)))
    _write(results, path)
    _print(results, f"Agreement with {len(labels):,} labels, of which {bad.sum():,} count as bad")
    if has_figure:
        log.info(f"Wrote {path}, and its figure beside it.")
    else:
        log.info(f"Wrote {path}. For a figure of it too: pip install matplotlib")


def _scores_with_bundle(
    labels: Labels, translator: "Translator", output: Path
) -> tuple[Scores, np.ndarray]:
    """Returns each measure's doubts, and each row's confusion of words if there is a word head."""
    say_what_is_off(translator.reviewer)
    records, quality, word_confusions = labelled_scores(translator, labels)
    calibration = translator.calibration
    source, target = translator.tokenizer.sides
    is_prompted = translator.tokenizer.prompt is not None
    context = Context(
        text=calibration.text if calibration else None,
        calibration=calibration,
        error_score=error_scorer((source.language, target.language), is_prompted),
    )
    scores = table.label_free_scores(records, context)
    if quality:
        scores["quality"] = -np.array(quality)
    with keeping_rulings(translator.reviewer, output):
        verdicts = verdicts_on(records, translator.tokenizer, translator.reviewer)
    return scores | _risks(verdicts), word_confusions


def _scores_without_bundle(labels: Labels, options: Namespace, output: Path) -> Scores:
    languages = label_languages(options)
    reviewer = reviewer_from(options, meaning=True)
    with keeping_rulings(reviewer, output):
        verdicts = reviewer.review(labels.sources, labels.translations, *languages)
    return _risks(verdicts)


def _risks(verdicts: list[Verdict]) -> Scores:
    summary = Summary.of(verdicts)
    if summary.ruled_rows or summary.judge_failures:
        log.info(str(summary))
    return risk_scores(verdicts)


def _draw(results: list[_Result], title: str, stem: Path) -> bool:
    """Writes the figure if matplotlib is installed, and says whether it did."""
    if not find_spec("matplotlib"):
        for suffix in FIGURE_FORMATS:  # An earlier run's figure would pass for this table's.
            stem.with_suffix(f".{suffix}").unlink(missing_ok=True)
        return False
    save(table.figure([table.Row("", title, *result) for result in results]), stem)
    return True


def _write(results: list[_Result], path: Path) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream, delimiter="\t", lineterminator="\n")
        writer.writerow(_Result._fields)
        for measure, metric, *figures in results:
            writer.writerow([measure, metric, *(f"{figure:.6g}" for figure in figures)])


def _print(results: list[_Result], title: str) -> None:
    cells = [
        (
            (result.measure,),
            table.TITLES.get(result.metric, "MCC"),
            bracketed(".2f", result.value, result.ci_low, result.ci_high),
        )
        for result in results
        if result.metric not in _METRICS_NOT_PRINTED
    ]
    print(pivot(f"{title} (95% interval)", ["Measure"], cells).markdown())
