"""Jobs that use a finished model: import one, decode with it, calibrate it, and publish its bundle."""

from functools import partial
from pathlib import Path

import numpy as np

from spa_nmt.backends.interface import truncated
from spa_nmt.common.artefacts import (
    CALIBRATION,
    ENCODER,
    LABELS,
    MODEL,
    RECORDS,
    TRAINING_TEXT,
    split_prefix,
)
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic, file_hash, read_json
from spa_nmt.common.progress import Ticker, log
from spa_nmt.data.binarised import Binarised
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.checkpoint import load_checkpoint, save_checkpoint
from spa_nmt.models.huggingface.weights import import_weights
from spa_nmt.pipeline.stages.devices import device_name, job_device
from spa_nmt.pipeline.stages.task import Result, Task, check_unchanged
from spa_nmt.records import save_records
from spa_nmt.tables.regression import loss_warning, validation_bleu
from spa_nmt.translate.translator import Translator
from spa_nmt.uncertainty.calibration import Calibration, TrainingText, load_fitted
from spa_nmt.uncertainty.distance import EncoderGaussian
from spa_nmt.uncertainty.encoder_fit import EncoderFit

ENCODER_SAMPLE = 20_000  # training sentences that the encoder's Gaussian is fitted to


def _assembled(task: Task) -> Bundle:
    task.load_plugins()
    checkpoints = [task.path(ref) for ref in task["checkpoints"]]
    return Bundle.assemble(checkpoints, task.tokenizer(), **task["decoding"])


def import_model(task: Task) -> Result:
    if model := task.hub_model():
        checkpoint = import_weights(model, task.tokenizer())
    else:
        check_unchanged(file := task.job.context["file"])
        checkpoint = load_checkpoint(Path(file["path"]), task.tokenizer().sizes)
    save_checkpoint(task.folder / MODEL, checkpoint)
    return {"spent": {}}


def translator_of(task: Task, model: Bundle | None = None) -> Translator:
    engine, device = task.config["engine"], str(job_device(task))
    translator = Translator(
        model or _assembled(task), device, "fp32", engine["decode_tokens"], engine["backend"]
    )
    if fit := _encoder_fit(task):
        translator.decoder.token_distance = fit.tokens
    return translator


def _encoder_fit(task: Task) -> EncoderFit | None:
    return (
        EncoderFit.from_bytes(task.path(f"{task['encoder']}/{ENCODER}").read_bytes())
        if task.get("encoder")
        else None
    )


def fit_encoder(task: Task) -> None:
    translator = translator_of(task)
    try:
        fit = translator.fit_encoder(task.text_set(task["valid"])["sources"])
    except SpaError as error:
        raise SpaError(
            f"data.valid is too small. {error} Add some, or set evaluation.ood_recipe: combined."
        ) from None
    with atomic(task.folder / ENCODER) as path:
        path.write_bytes(fit.to_bytes())


def decode(task: Task) -> Result:
    translator = translator_of(task, model := _assembled(task))
    translator.quiet = True  # foreign text is the point of many sets
    sources, records, tick = task.text_set(task["set"])["sources"], [], Ticker()
    for record in translator.records(sources):
        records.append(record)
        tick(f"{task.job.label}: {len(records):,} of {len(sources):,} sentences")
    save_records(
        task.folder / RECORDS, records, {"decoding": translator.settings, "student": model.student}
    )
    return {"parameters": model.parameters, "device": device_name(job_device(task))}


def score(task: Task) -> None:
    translator, labels = translator_of(task), read_json(task.path(f"{task['labels']}/{LABELS}"))
    records = list(translator.scored_records(labels["sources"], labels["translations"]))
    save_records(task.folder / RECORDS, records, {"decoding": translator.settings})


def calibrate(task: Task) -> None:
    rate, unigrams = task["false_alarm_rate"], task.unigrams()
    if fit := _encoder_fit(task):
        text, fitted = (
            TrainingText(fit.sentence, unigrams),
            partial(Calibration.of_encoder, fit, rate, {"precision": "fp32"}),
        )
    else:
        translator, corpus = (
            translator_of(task),
            Binarised(task.path(task["corpus"]) / split_prefix("train", "source")),
        )
        sample = np.sort(
            np.random.default_rng(0).choice(
                len(corpus), min(ENCODER_SAMPLE, len(corpus)), replace=False
            )
        )
        means = translator.decoder.encoder_means(
            [truncated(corpus[n], translator.decoder.max_source) for n in sample]
        )
        text = TrainingText(EncoderGaussian.fit(means), unigrams)
        fitted = partial(
            Calibration.fit, task.records(task["valid"]), rate, translator.settings, text
        )
    text.save(task.folder / TRAINING_TEXT)
    try:
        fitted(unigrams).save(task.folder / CALIBRATION)
    except SpaError as error:
        log.warning(f"Warning: data.valid is too small to {task.job.label}. {error}")


def bundle(task: Task) -> None:
    model = _assembled(task)
    model.training_text, model.calibration = load_fitted(task.path(task["calibration"]))
    model.about = task["about"]
    if task.get("validation"):
        scores = model.about["validation_bleu"] = validation_bleu(task, task["validation"])
        if warning := loss_warning(task.job.label, scores):
            log.warning(warning)
    model.save(
        task.folder.parent,
        {file_hash(path) for path in task.root.glob(f"calibration/*/{CALIBRATION}")},
    )
