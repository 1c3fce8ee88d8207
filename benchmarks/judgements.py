"""The figures of docs/judgements.md: python benchmarks/judgements.py BUNDLE MLQE_FOLDER MQM_SEGMENTS [PART...]

MLQE_FOLDER holds da.{train,dev}.tsv and pe.{train,dev}.{src,mt,tags}. The parts are ratings, words and transfer.
PRECISION=int8 in the environment makes it quicker.
"""

import csv
import os
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from spa_nmt import Translator
from spa_nmt.data.labels import Labels, read_labels
from spa_nmt.data.reader import TextFile
from spa_nmt.evaluation.agreement import confusion, group_counts, matthews, metrics
from spa_nmt.evaluation.bootstrap import interval
from spa_nmt.review.error_score import error_scorer
from spa_nmt.review.quality.features import Features, features
from spa_nmt.review.quality.head import QualityHead
from spa_nmt.tables.agreement import label_free_scores, lengths
from spa_nmt.uncertainty.sequences import Context

PRECISION = os.environ.get("PRECISION", "fp32")


def read(translator: Translator, labels: Labels) -> tuple[list[Features], dict[str, np.ndarray]]:
    found, records, started = [], [], time.process_time()
    for record in translator.scored_records(labels.sources, labels.translations):
        sentence, words = features(record, translator.tokenizer)
        found.append(
            Features(sentence, words[: None if labels.bad_words else 0].astype(np.float16))
        )
        records.append(
            replace(record, hypotheses=[replace(record.best, states=None, embeddings=None)])
        )
    print(f"read {len(found)} rows in {time.process_time() - started:.0f} CPU-seconds", flush=True)
    scores = label_free_scores(records, Context(error_score=error_scorer(("en", "de")))) | lengths(
        labels
    )
    return found, {name: scores[name] for name in ("length", "TU", "mean_log_prob", "error_score")}


def some(labels: Labels, places: np.ndarray) -> Labels:
    columns = (labels.sources, labels.translations, labels.quality)
    return Labels(*([column[place] for place in places] for column in columns), labels.sign)


def doubt(head: QualityHead, found: list[Features]) -> np.ndarray:
    return -np.array([head.quality(own.sentence) for own in found])


def show(title: str, labels: Labels, scores: dict[str, np.ndarray]) -> None:
    judged, counts = (
        (np.array(labels.quality), labels.bad(None)),
        group_counts(labels.groups(), 1000),
    )
    every = {name: metrics(*judged, own, counts) for name, own in scores.items()}
    for name, found in every.items():
        print(
            title,
            name,
            *(f"{key} {own[0]:.3f}" for key, own in found.items()),
            np.round(interval(found["pearson"]), 3),
        )
    gap = every["error_score"]["pearson"] - every["mean_log_prob"]["pearson"]
    print(
        title,
        f"error_score minus mean_log_prob {gap[0]:.3f}",
        np.round(interval(gap), 3),
        flush=True,
    )


def ratings(translator: Translator, folder: Path) -> QualityHead:
    options = {"columns": ["original", "translation", "z_mean"]}
    train, dev = (
        read_labels(TextFile(folder / f"da.{split}.tsv"), options) for split in ("train", "dev")
    )
    (seen, _), (found, scores) = read(translator, train), read(translator, dev)
    started, head = time.process_time(), QualityHead.fit(seen, train, {})
    print(
        f"fitted in {time.process_time() - started:.0f} CPU-seconds; cross-validated {head.about['pearson']:.3f}"
    )
    show("dev", dev, scores | {"quality": doubt(head, found)})
    for size in (200, 500, 1000, 2000, 4000):
        draws = [np.random.default_rng(seed).permutation(len(train))[:size] for seed in range(5)]
        heads = [QualityHead.fit([seen[n] for n in own], some(train, own), {}) for own in draws]
        print(
            size,
            "labels",
            np.round([np.corrcoef(-doubt(own, found), dev.quality)[0, 1] for own in heads], 3),
        )
    for acceptable in (-0.5, 0.0):
        bounded = QualityHead.fit(seen, train, {}, acceptable)
        accepted, bad = (
            np.array([bounded.accepts(-own) for own in doubt(bounded, found)]),
            dev.bad(acceptable),
        )
        print(
            f"acceptable {acceptable}: {bad.sum()} bad; {accepted.sum()} accepted, {bad[accepted].sum()} of them bad"
        )
    return head


def words(translator: Translator, folder: Path) -> None:
    def tagged(split: str) -> Labels:
        *texts, tags = (
            (folder / f"pe.{split}.{part}").read_text().splitlines()
            for part in ("src", "mt", "tags")
        )
        bad = [[tag == "BAD" for tag in line.split()[1::2]] for line in tags]
        return Labels(*texts, [-float(np.mean(own)) for own in bad], -1, bad)

    train, dev = tagged("train"), tagged("dev")
    head, (found, _) = QualityHead.fit(read(translator, train)[0], train, {}), read(translator, dev)
    assert head.words and dev.bad_words
    marked = (head.words.probabilities(own.words) >= float(head.words.threshold) for own in found)
    cells = np.array(
        [confusion(np.array(bad), own) for bad, own in zip(dev.bad_words, marked, strict=True)]
    )
    values = matthews(group_counts(dev.groups(), 1000) @ cells)
    print(
        f"MCC {values[0]:.3f}",
        np.round(interval(values), 3),
        f"validation {head.about['mcc']:.3f}",
        flush=True,
    )


def transfer(translator: Translator, path: Path, head: QualityHead) -> None:
    """Each talk is also judged by a head that was fitted to the others."""
    labels = read_labels(
        TextFile(path), {"columns": ["source", "target", "mqm"], "lower_is_better": True}
    )
    with path.open(encoding="utf-8") as stream:
        talks = np.array(
            [row["doc"] for row in csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE)]
        )
    (found, scores), unseen = read(translator, labels), np.zeros(len(labels))
    for talk in np.unique(talks):
        others = np.flatnonzero(talks != talk)
        own = QualityHead.fit([found[n] for n in others], some(labels, others), {})
        unseen[talks == talk] = doubt(own, found)[talks == talk]
    show(
        "mqm",
        labels,
        scores
        | {"quality, from the ratings": doubt(head, found), "quality, from other talks": unseen},
    )


def main(bundle: str, mlqe: str, mqm: str, *parts: str) -> None:
    translator, chosen = (
        Translator.load(bundle, precision=PRECISION),
        set(parts or ("ratings", "words", "transfer")),
    )
    translator.decoder.keeps_states = True
    if chosen & {"ratings", "transfer"}:
        head = ratings(translator, Path(mlqe))
    if "words" in chosen:
        words(translator, Path(mlqe))
    if "transfer" in chosen:
        transfer(translator, Path(mqm), head)


if __name__ == "__main__":
    main(*sys.argv[1:])
