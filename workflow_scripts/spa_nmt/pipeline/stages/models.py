"""The stages that use a finished model: they import, decode, score, calibrate and bundle."""

import re
from collections.abc import Iterable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from spa_nmt.backends.interface import truncated
from spa_nmt.common.artefacts import (
    CALIBRATION,
    ENCODER,
    LABELS,
    MODEL,
    QUALITY,
    RECORDS,
    TRAINING_TEXT,
    split_prefix,
)
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import atomic, file_hash, read_json
from spa_nmt.common.progress import Ticker, log
from spa_nmt.corpora.binarised import Binarised
from spa_nmt.models.bundle import Bundle
from spa_nmt.models.checkpoint import load_checkpoint, save_checkpoint
from spa_nmt.models.huggingface.weights import import_weights
from spa_nmt.models.weights import Checkpoint
from spa_nmt.pipeline.stages.devices import job_device
from spa_nmt.pipeline.stages.finite import check_finite, finite_records
from spa_nmt.pipeline.stages.task import Result, Task, check_unchanged
from spa_nmt.records import Record, save_records
from spa_nmt.tables.regression import loss_warning, validation_bleu
from spa_nmt.tables.student_check import StudentCheck
from spa_nmt.translate.quality.head import fitted_settings
from spa_nmt.translate.translator import Translator
from spa_nmt.uncertainty.calibration import Calibration, SourceFit, load_fitted, source_fit_from
from spa_nmt.uncertainty.distance import EncoderGaussian
from spa_nmt.uncertainty.training_text import TrainingText

ENCODER_SAMPLE = 20_000  # training sentences that the Gaussian of encoder states is fitted to


def assembled_model(task: Task) -> Bundle:
    task.load_plugins()
    checkpoints = [task.path(ref) for ref in task["checkpoints"]]
    return Bundle.assemble(checkpoints, task.tokenizer(), **task["decoding"])


def translator_of(task: Task, model: Bundle) -> Translator:
    engine = task.config["engine"]
    device = str(job_device(task))
    translator = Translator(
        model, device, task.precision, engine["decode_tokens"], engine["backend"]
    )
    if fit := _encoder_fit(task):
        translator.decoder.token_distance = fit.tokens
    if task.is_preflight:  # the first call loads libraries, which would count against the speed
        list(translator.records(["1"]))
    return translator


def _encoder_fit(task: Task) -> SourceFit | None:
    if not task.get("encoder"):
        return None
    return source_fit_from(task.path(f"{task['encoder']}/{ENCODER}").read_bytes())


def import_model(task: Task) -> Result:
    hub_model = task.hub_model()
    checkpoint: Checkpoint
    if hub_model and task.get("as_base"):
        from spa_nmt.models.adapted.importing import import_base  # which needs transformers

        checkpoint = import_base(hub_model, task.tokenizer(), task.folder)
    elif hub_model:
        checkpoint = import_weights(hub_model, task.tokenizer())
    else:
        file = task.job.context["file"]
        check_unchanged(file)
        checkpoint = load_checkpoint(Path(file["path"]), task.tokenizer().sizes)
    save_checkpoint(task.folder / MODEL, checkpoint)
    return {"spent": {}}  # nobody knows how long it was trained


def fit_encoder(task: Task) -> None:
    translator = translator_of(task, assembled_model(task))
    sources = task.text_set(task["valid"])["sources"]
    try:
        fit = translator.fit_encoder(sources, task.get("recipe") or "encoder")
    except SpaError as error:
        raise SpaError(
            f"data.valid is too small. {error} Add some, or set evaluation.ood_recipe: combined."
        ) from None
    check_finite(fit.held_out, "The ood_score of a validation sentence")
    with atomic(task.folder / ENCODER) as path:
        path.write_bytes(fit.to_bytes())


def _gathered(task: Task, stream: Iterable[Record], count: int) -> list[Record]:
    """Lets the model work through so many sentences, and checks and reports each as it comes."""
    records = []
    tick = Ticker()
    with task.meter.working():
        for line, record in enumerate(finite_records(stream), 1):
            records.append(record)
            task.meter.count_tokens(len(record.best.ids))
            tick(f"{task.job.label}: {line:,} of {count:,} sentences")
    return records


def decode(task: Task) -> Result:
    model = assembled_model(task)
    translator = translator_of(task, model)
    translator.quiet = True  # many sets are meant to be foreign, so that is no cause for a warning
    sources = task.text_set(task["set"])["sources"]
    records = _gathered(task, translator.records(sources), len(sources))
    about = {"decoding": translator.settings, "student": model.student}
    save_records(task.folder / RECORDS, records, about)
    return {"parameters": model.parameters, "device": task.meter.device_name}


def score(task: Task) -> None:
    translator = translator_of(task, assembled_model(task))
    labels = read_json(task.path(f"{task['labels']}/{LABELS}"))
    stream = translator.scored_records(labels["sources"], labels["translations"])
    records = _gathered(task, stream, len(labels["sources"]))
    save_records(task.folder / RECORDS, records, {"decoding": translator.settings})


def calibrate(task: Task) -> None:
    """Saves what ood_score knows of the training text and, if data.valid allows, a calibration."""
    rate = task["false_alarm_rate"]
    unigrams = task.unigrams()
    if unigrams is None:
        unigrams = np.array(task.tokenizer().source.counts)

    if encoder_fit := _encoder_fit(task):
        text = TrainingText(encoder_fit.sentence, unigrams)
        fit = partial(Calibration.of_encoder, encoder_fit, rate, {"precision": task.precision})
    else:
        translator = translator_of(task, assembled_model(task))
        valid = task.records(task["valid"])
        if task["corpus"]:
            text = TrainingText(EncoderGaussian.fit(_training_states(task, translator)), unigrams)
            fit = partial(Calibration.fit, valid, rate, translator.settings, text)
        else:  # the calibration is not handed this text, since it must hold sentences out of it
            states = np.stack([record.encoder_mean for record in valid])
            text = TrainingText(EncoderGaussian.fit(states), unigrams)
            fit = partial(Calibration.fit, valid, rate, translator.settings, None)

    text.save(task.folder / TRAINING_TEXT)
    try:
        fit(unigrams).save(task.folder / CALIBRATION)
    except SpaError as error:
        log.warning(f"Warning: data.valid is too small to {task.job.label}. {error}")


def _training_states(task: Task, translator: Translator) -> np.ndarray:
    """Returns the mean encoder state of each of a sample of the training sources, [n, d]."""
    corpus = Binarised(task.path(task["corpus"]) / split_prefix("train", "source"))
    count = min(ENCODER_SAMPLE, len(corpus))
    sample = np.sort(np.random.default_rng(0).choice(len(corpus), count, replace=False))
    decoder = translator.decoder
    states = decoder.encoder_means([truncated(corpus[line], decoder.max_source) for line in sample])
    check_finite(states, "The encoder state of a training sentence")
    return states


def bundle(task: Task) -> None:
    model = assembled_model(task)
    model.training_text, model.calibration = load_fitted(task.path(task["calibration"]))
    calibration = model.calibration
    if calibration and calibration.recipe == "combined" and calibration.text_is_stand_in:
        model.training_text = None  # data.valid only stood in for it
    model.about = task["about"]
    if task.get("validation"):
        scores = validation_bleu(task, task["validation"])
        model.about["validation_bleu"] = scores
        warning = loss_warning(task.job.label, scores)
        if warning and not task.is_preflight:
            log.warning(warning)
    if task.get("check"):
        check = StudentCheck.read(task.result(task["check"]))
        fault = check.fault()
        model.about["student_check"] = {**asdict(check), "fault": fault and fault.explanation}
    # A calibration that the workflow did not make is the user's own, and the new bundle keeps it.
    folder = task.folder.parent
    is_ours = is_workflows_calibration(folder / CALIBRATION, task.root)
    made_by_workflow = [file_hash(folder / CALIBRATION)] if is_ours else []
    is_second_order = model.decoding.estimator == "second_order"
    model.save(
        folder, made_by_workflow, _fitted_to_samples(folder, model) if is_second_order else ()
    )


def is_workflows_calibration(path: Path, results: Path) -> bool:
    """Says whether a job made this. A later release may have saved it under its own version."""

    def contents(calibration: Path) -> bytes:
        return re.sub(rb'"version": \d+', b"", calibration.read_bytes(), count=1)

    of_jobs = results.glob(f"calibration/*/{CALIBRATION}")
    return path.exists() and contents(path) in map(contents, of_jobs)


def _fitted_to_samples(folder: Path, model: Bundle) -> list[str]:
    """Names the files in a bundle's folder that expect sampled TU and KU, whose sizes differ."""
    settings = {}
    if (folder / CALIBRATION).exists():
        settings[CALIBRATION] = read_json(folder / CALIBRATION)["decoding"]
    if (folder / QUALITY).exists():
        settings[QUALITY] = fitted_settings(folder / QUALITY)
    return [name for name in settings if settings[name].get("estimator") == "sampled"]
