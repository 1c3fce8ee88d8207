"""The file of a set's records: an .npz of flat arrays and one JSON text (see docs/formats.md)."""

import json
import zipfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from spa_nmt.common.errors import SpaError, check_version
from spa_nmt.common.files import atomic
from spa_nmt.records.record import DropoutSamples, Hypothesis, Record, TemperatureSamples

VERSION = 2


def _json_part(record: Record) -> dict[str, Any]:
    sentence: dict[str, Any] = {
        "source": record.source,
        "source_ids": record.source_ids,
        "warnings": record.warnings,
        "dropout": asdict(record.dropout) if record.dropout else None,
        "hypotheses": [
            {"text": hypothesis.text, "ids": hypothesis.ids} for hypothesis in record.hypotheses
        ],
    }
    if record.token_distance is not None:
        sentence["token_distance"] = record.token_distance
    if record.source_leverages is not None:
        sentence["source_leverages"] = record.source_leverages.tolist()
    if record.samples:
        sentence["samples"] = asdict(record.samples)
    return sentence


def save_records(path: Path, records: list[Record], about: dict[str, Any]) -> None:
    """Writes the records, with `about` as a note of what made them."""
    hypotheses = [hypothesis for record in records for hypothesis in record.hypotheses]
    measure_names = list(hypotheses[0].measures)
    contents = {
        "version": VERSION,
        "about": about,
        "measures": measure_names,
        "sentences": [_json_part(record) for record in records],
    }
    arrays: dict[str, Any] = {
        "json": np.frombuffer(json.dumps(contents).encode(), np.uint8),
        "encoder_mean": np.stack([record.encoder_mean for record in records]),
        "log_probs": np.concatenate([hypothesis.log_probs for hypothesis in hypotheses]),
    }
    for name in measure_names:
        values = [hypothesis.measures[name] for hypothesis in hypotheses]
        arrays[f"token_{name}"] = np.concatenate(values)
    with atomic(path) as partial, partial.open("wb") as out:
        np.savez_compressed(out, **arrays)


def load_records(path: Path) -> list[Record]:
    """Returns a record for each sentence. Raises SpaError if the file is damaged or too new."""
    try:
        with np.load(path) as archive:
            arrays = dict(archive)
        contents = json.loads(arrays["json"].tobytes())
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
        raise SpaError(
            f"{path} is damaged ({error}).", "Delete its folder and run again."
        ) from None
    check_version(str(path), contents.get("version"), VERSION)

    records = []
    start = 0  # the token arrays hold all hypotheses end to end
    for sentence, encoder_mean in zip(contents["sentences"], arrays["encoder_mean"], strict=True):
        hypotheses = []
        for saved in sentence["hypotheses"]:
            tokens = slice(start, start + len(saved["ids"]))
            start = tokens.stop
            measures = {name: arrays[f"token_{name}"][tokens] for name in contents["measures"]}
            log_probs = arrays["log_probs"][tokens]
            hypotheses.append(Hypothesis(saved["ids"], log_probs, measures, saved["text"]))
        record = Record(
            source_ids=sentence["source_ids"],
            encoder_mean=encoder_mean,
            hypotheses=hypotheses,
            dropout=DropoutSamples(**sentence["dropout"]) if sentence["dropout"] else None,
            warnings=sentence["warnings"],
            source=sentence["source"],
            token_distance=sentence.get("token_distance"),
        )
        if "source_leverages" in sentence:
            record.source_leverages = np.array(sentence["source_leverages"], np.float32)
        if "samples" in sentence:
            record.samples = TemperatureSamples(**sentence["samples"])
        records.append(record)
    return records
