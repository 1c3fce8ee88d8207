"""Keeps a local model's records for a run that may be killed, and takes those of one that was."""

import base64
from collections.abc import Callable
from typing import Any

import numpy as np

from spa_nmt.common.unfinished import Unfinished
from spa_nmt.records import DropoutSamples, Hypothesis, Record, TemperatureSamples

# Takes the ids of sources, and perhaps those of their targets, and gives a record for each.
Work = Callable[..., list[Record]]


def resumable(unfinished: Unfinished | None, task: str, work: Work) -> Work:
    """Returns `work`, made to skip what an earlier run did and to keep what it does itself.

    task: tells this work from any other that the model does with the same ids.
    """
    if unfinished is None:
        return work

    def resumed(*sides: list[list[int]]) -> list[Record]:
        requests = [[task, *ids] for ids in zip(*sides, strict=True)]
        earlier = enumerate(map(unfinished.result_of, requests))
        records = {place: _record_from(stored) for place, stored in earlier if stored}
        missing = [place for place in range(len(requests)) if place not in records]
        if missing:
            new_records = work(*([side[place] for place in missing] for side in sides))
            for place, record in zip(missing, new_records, strict=True):
                unfinished.add(requests[place], _stored(record))
                records[place] = record
        return [records[place] for place in range(len(requests))]

    return resumed


def _stored(value: Any) -> Any:
    """Returns a record, or a part of one, as JSON holds it. Arrays keep every bit."""
    if isinstance(value, np.ndarray):
        return [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]
    if isinstance(value, Record):
        return _stored(vars(value)) | {"hypotheses": list(map(_stored, value.hypotheses))}
    if isinstance(value, Hypothesis | DropoutSamples | TemperatureSamples):
        return _stored(vars(value))
    if isinstance(value, dict):
        return {name: _stored(part) for name, part in value.items() if part is not None}
    return value.item() if isinstance(value, np.generic) else value


def _array_from(stored: list[Any]) -> np.ndarray:
    dtype, shape, content = stored
    return np.frombuffer(bytearray(base64.b64decode(content)), dtype).reshape(shape)


def _record_from(stored: dict[str, Any]) -> Record:
    for name in stored.keys() & {"encoder_mean", "source_leverages"}:
        stored[name] = _array_from(stored[name])
    stored["hypotheses"] = list(map(_hypothesis_from, stored["hypotheses"]))
    if "dropout" in stored:
        stored["dropout"] = DropoutSamples(**stored["dropout"])
    if "samples" in stored:
        stored["samples"] = TemperatureSamples(**stored["samples"])
    return Record(**stored)


def _hypothesis_from(stored: dict[str, Any]) -> Hypothesis:
    for name in stored.keys() & {"log_probs", "states", "embeddings"}:
        stored[name] = _array_from(stored[name])
    stored["measures"] = {name: _array_from(array) for name, array in stored["measures"].items()}
    return Hypothesis(**stored)
