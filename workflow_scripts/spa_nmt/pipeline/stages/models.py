"""Jobs that use a finished model: import one, decode with it, calibrate it, and publish its bundle."""

from pathlib import Path

import numpy as np

from spa_nmt.backends.torch.decoder import truncated
from spa_nmt.common.artefacts import CALIBRATION, MODEL, RECORDS, TRAINING_TEXT, split_prefix
from spa_nmt.common.errors import SpaError
from spa_nmt.common.files import file_hash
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


def decode(task: Task) -> Result:
    device, model = job_device(task), _assembled(task)
    translator = Translator(model, str(device), batch_tokens=task.config["engine"]["decode_tokens"])
    translator.quiet = True  # foreign text is the point of many sets
    sources, records, tick = task.text_set(task["set"])["sources"], [], Ticker()
    for record in translator.records(sources):
        records.append(record)
        tick(f"{task.job.label}: {len(records):,} of {len(sources):,} sentences")
    save_records(task.folder / RECORDS, records, {"decoding": translator.settings, "student": model.student})
    return {"parameters": model.parameters, "device": device_name(device)}


def calibrate(task: Task) -> None:
    translator = Translator(
        _assembled(task), str(job_device(task)), batch_tokens=task.config["engine"]["decode_tokens"]
    )
    corpus = Binarised(task.path(task["corpus"]) / split_prefix("train", "source"))
    sample = np.sort(np.random.default_rng(0).choice(len(corpus), min(ENCODER_SAMPLE, len(corpus)), replace=False))
    means = translator.decoder.encoder_means([truncated(corpus[n], translator.decoder.max_source) for n in sample])
    text = TrainingText(EncoderGaussian.fit(means), task.unigrams())
    text.save(task.folder / TRAINING_TEXT)
    records = task.records(task["valid"])
    try:
        fitted = Calibration.fit(records, task["false_alarm_rate"], translator.settings, text, text.unigrams)
    except SpaError as error:
        log.warning(f"Warning: data.valid is too small to {task.job.label}. {error}")
    else:
        fitted.save(task.folder / CALIBRATION)


def bundle(task: Task) -> None:
    model = _assembled(task)
    model.training_text, model.calibration = load_fitted(task.path(task["calibration"]))
    model.about = task["about"]
    if task.get("validation"):
        scores = model.about["validation_bleu"] = validation_bleu(task, task["validation"])
        if warning := loss_warning(task.job.label, scores):
            log.warning(warning)
    model.save(task.folder.parent, {file_hash(path) for path in task.root.glob(f"calibration/*/{CALIBRATION}")})
