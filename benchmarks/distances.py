"""The AUROC of recipes of ood_score: on validation prose at matched lengths, and on whole files.

    python benchmarks/distances.py BUNDLE [--recipes leverage encoder two_encoders]

docs/studies/t5-study.md has the figures.
"""

import argparse
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

import inputs
from judgements import rated_labels, talk_rows
from source_scores import FOREIGN, IN_DOMAIN, SHIFTED, calibration_texts, load, measured
from spa_nmt import Translator
from spa_nmt.evaluation.bootstrap import interval, resample_counts
from spa_nmt.evaluation.detection import auroc, match_lengths, resampled_auroc
from spa_nmt.records import Record
from spa_nmt.tables.grids import bracketed, pivot
from spa_nmt.training.reviewer import real_errors
from spa_nmt.translate.calibrating import sentence_embedder
from spa_nmt.uncertainty.calibration import Calibration

VALIDATION_NEWS = f"{inputs.RUSSIAN_NEWS}.en"
VALIDATION_LINES = 500  # of each shifted set, and twice as many of the news
RESAMPLES = 1000

Measure = tuple[str, str]  # a calibration text, and a recipe or a plain measure
Scores = dict[Measure, np.ndarray]  # a value for each line
Calibrations = dict[Measure, Calibration]


def _validation_sets() -> dict[str, list[str]]:
    """Returns prose that is in none of the files of the test."""
    tested = set(inputs.lines(SHIFTED[0]))
    abstracts = real_errors.load("bio_mqm", inputs.downloader())
    sets = {
        "Abstracts": [
            pair.source
            for pair in abstracts
            if pair.languages[0] == "en" and pair.source not in tested
        ],
        "Wikipedia": rated_labels("dev").sources,
        "Talks": [source for _, source, _, _ in talk_rows()],
    }
    return {name: list(dict.fromkeys(lines))[:VALIDATION_LINES] for name, lines in sets.items()}


def _scores(
    translator: Translator, calibrations: Calibrations, lines: list[str]
) -> tuple[Scores, list[int]]:
    """Returns each line's measures, and its length in tokens."""
    by_line = measured(translator, list(calibrations.values()), lines)
    by_calibration: list[tuple[Record, ...]] = list(zip(*by_line, strict=True))
    scores: dict[Measure, list] = defaultdict(list)
    for (measure, calibration), records in zip(calibrations.items(), by_calibration, strict=True):
        if calibration.needs_embeddings:
            calibration.add_embeddings(records, sentence_embedder(None, None))
        for record in records:
            scores[measure].append(calibration.score(record))
            if calibration.recipe == "leverage" and record.source_leverages is not None:
                scores[measure[0], "mean leverage alone"].append(record.source_leverages.mean())
    lengths = [len(record.source_ids) for record in by_calibration[0]]
    return {measure: np.array(values) for measure, values in scores.items()}, lengths


def _print_validation(translator: Translator, calibrations: Calibrations) -> None:
    scores_of = partial(_scores, translator, calibrations)
    news, news_lengths = scores_of(inputs.lines(VALIDATION_NEWS)[: 2 * VALIDATION_LINES])
    aurocs: dict[Measure, dict[str, float]] = {measure: {} for measure in news}
    for name, lines in _validation_sets().items():
        scores, lengths = scores_of(lines)
        inside, outside = match_lengths(news_lengths, lengths)
        for measure, by_set in aurocs.items():
            by_set[name] = auroc(news[measure][inside], scores[measure][outside])
    cells = [
        (measure, name, f"{value:.1f}")
        for measure, by_set in aurocs.items()
        for name, value in (by_set | {"Mean": np.mean(list(by_set.values()))}).items()
    ]
    title = f"AUROC against {VALIDATION_NEWS}, at matched lengths"
    print(pivot(title, ["Calibration", "Measure"], cells).markdown())


def _print_test(translator: Translator, calibrations: Calibrations) -> None:
    scores = {}
    counts = {}
    for stream, path in enumerate((IN_DOMAIN, *SHIFTED, FOREIGN)):
        scores[path], lengths = _scores(translator, calibrations, inputs.lines(path))
        counts[path] = resample_counts(len(lengths), RESAMPLES, stream)

    cells = []
    for measure, inside in scores[IN_DOMAIN].items():
        by_file = {
            path: resampled_auroc(inside, scores[path][measure], counts[IN_DOMAIN], counts[path])
            for path in (*SHIFTED, FOREIGN)
        }
        by_file["Mean"] = np.mean([by_file[path] for path in SHIFTED], 0)
        for column, values in by_file.items():
            cells.append((measure, column, bracketed(".1f", values[0], *interval(values))))
    title = f"AUROC against {IN_DOMAIN} (95% interval)"
    print(pivot(title, ["Calibration", "Measure"], cells).markdown())

    cells = [
        (measure, path, f"{(file[measure] > calibration.threshold).mean():.1%}")
        for measure, calibration in calibrations.items()
        for path, file in scores.items()
    ]
    print(pivot("Flagged, at a rate of 5%", ["Calibration", "Recipe"], cells).markdown())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("bundle", type=Path, help="from English, such as t5-small's")
    parser.add_argument("--recipes", nargs="+", default=["leverage", "encoder", "two_encoders"])
    options = parser.parse_args()
    translator = load(options.bundle)
    calibrations = {
        (name, recipe): translator.calibrate(lines, save=False, recipe=recipe)
        for name, lines in calibration_texts().items()
        for recipe in options.recipes
    }
    _print_validation(translator, calibrations)
    _print_test(translator, calibrations)


if __name__ == "__main__":
    main()
