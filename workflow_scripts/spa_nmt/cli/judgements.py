"""The handlers of `spa calibrate` and `spa evaluate`."""

import csv
from argparse import Namespace

import numpy as np

from spa_nmt.cli.inputs import input_lines, with_bar
from spa_nmt.cli.loading import load_translator
from spa_nmt.common.artefacts import CALIBRATION, QUALITY
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic
from spa_nmt.common.progress import log
from spa_nmt.data.labels import Labels, read_labels
from spa_nmt.data.reader import TextFile
from spa_nmt.evaluation.agreement import agreement, chance, group_counts, matthews
from spa_nmt.evaluation.bootstrap import interval
from spa_nmt.review.error_score import error_scorer
from spa_nmt.review.quality.acceptance import CONFIDENCE
from spa_nmt.review.quality.head import QualityHead
from spa_nmt.review.reviewer import Reviewer
from spa_nmt.tables import agreement as table
from spa_nmt.tables.figures import save
from spa_nmt.tables.grids import bracketed, pivot
from spa_nmt.translate.learning import labelled_scores
from spa_nmt.uncertainty.sequences import Context

RESAMPLES = 1000
_LABEL_OPTIONS = (
    "columns",
    "word_tags",
    "post_edits",
    "lower_is_better",
    "separator",
    "quoted",
    "sheet",
)


def _labels(options: Namespace) -> Labels:
    if not options.columns:
        raise SpaError("--labels needs --columns SOURCE,TRANSLATION,LABEL.")
    given = {
        name: value for name in _LABEL_OPTIONS if (value := getattr(options, name)) is not None
    }
    labels = read_labels(TextFile(options.labels, encoding=options.encoding), given)
    labels.bad(options.acceptable)  # refuses one that is off the scale, before any work
    return labels


def _describe(head: QualityHead, options: Namespace) -> None:
    about = head.about
    log.info(f"Wrote {options.model / QUALITY}, from {about['labels']:,} labels.")
    log.info(f"Its cross-validated Pearson is {about['pearson']:.2f}.")
    if head.words:
        log.info(
            f"Words have an error_probability, with a Matthews correlation of {about['mcc']:.2f} on unseen rows."
        )
    if about["acceptable"] is None:
        return
    promise = f"at most {100 * about['max_risk']:g}% of the accepted rows are worse than {about['acceptable']:g}"
    promise += f", with {CONFIDENCE:.0%} confidence"
    if about["threshold"] is None:
        log.warning(
            f"Warning: on {about['held_out']:,} held-out labels, no threshold can promise that {promise}. "
            "No row will be accepted. Add labels, raise --max-risk, or ask less of --acceptable."
        )
    else:
        share = f"about {about['accepted_share']:.0%} of all"
        log.info(
            f"Rows of quality {about['threshold']:.3g} or more are accepted, {share}: {promise}."
        )


def calibrate(options: Namespace) -> None:
    """Each of the two is a file of its own, so fitting one keeps the other."""
    if not options.input and not options.labels:
        raise SpaError(
            "Give -i with in-domain source text, or --labels with judged translations, or both."
        )
    for name in (*_LABEL_OPTIONS, "acceptable"):
        if getattr(options, name) is not None and not options.labels:
            raise SpaError(
                f"--{name.replace('_', '-')} goes with --labels. Add that, or remove it."
            )
    if options.max_risk is not None and options.acceptable is None:
        raise SpaError("--max-risk needs --acceptable, the worst label that will do.")
    labels, translator = (
        options.labels and _labels(options),
        load_translator(options, False, Reviewer(meaning=False)),
    )
    if options.input:
        lines = with_bar(
            input_lines(options.input, options.encoding), options.input, options.encoding
        )
        fitted = translator.calibrate(lines, options.false_alarm_rate, recipe=options.recipe)
        log.info(
            f"Wrote {options.model / CALIBRATION}: ood_score combines {', '.join(fitted.features)}. "
            f"A line is flagged above {fitted.threshold:.3f}, which {fitted.sentences:,} sentences set "
            f"for a false-alarm rate of {fitted.false_alarm_rate:.1%}."
        )
    if labels:
        risk = 0.1 if options.max_risk is None else options.max_risk
        _describe(translator.fit_quality(labels, options.acceptable, risk), options)


def evaluate(options: Namespace) -> None:
    path = options.output / "agreement.tsv"
    if options.output.is_file() or (
        path.exists() and options.labels.exists() and path.samefile(options.labels)
    ):
        raise SpaError(
            f"{options.output} is a file, or holds the labels as {path.name}. Name another folder."
        )
    labels, translator = (
        _labels(options),
        load_translator(options, reviewer=Reviewer(meaning=False)),
    )
    records, quality, cells = labelled_scores(translator, labels)
    fitted, (source, target) = translator.calibration, translator.tokenizer.sides
    context = Context(
        1.0,
        fitted.text if fitted else None,
        fitted,
        error_score=error_scorer((source.language, target.language)),
    )
    scores = table.label_free_scores(records, context) | (
        {"quality": -np.array(quality)} if quality else {}
    )
    judged = np.array(labels.quality), labels.bad(options.acceptable)
    counts = group_counts(labels.groups(), RESAMPLES)
    found = [
        *agreement([scores | table.lengths(labels)], *judged, counts),
        *chance(*judged, RESAMPLES),
    ]
    save(
        table.figure([table.Row("", options.labels.name, *own) for own in found]),
        options.output / "agreement",
    )
    if len(cells):
        found.append(
            (
                "error_probability",
                "mcc",
                float((values := matthews(counts @ cells))[0]),
                *interval(values),
            )
        )
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as out:
        lines = (
            [measure, metric, *(f"{value:.6g}" for value in values)]
            for measure, metric, *values in found
        )
        csv.writer(out, delimiter="\t", lineterminator="\n").writerows(
            [["measure", "metric", "value", "ci_low", "ci_high"], *lines]
        )
    shown = (
        ((own[0],), table.TITLES.get(own[1], "MCC"), bracketed(".2f", *own[2:]))
        for own in found
        if own[1] not in ("caught_5", "caught_20")
    )
    title = f"Agreement with {len(labels):,} labels, of which {judged[1].sum():,} count as bad (95% interval)"
    print(pivot(title, ["Measure"], shown).markdown())
    log.info(f"Wrote {path}, and its figure beside it.")
