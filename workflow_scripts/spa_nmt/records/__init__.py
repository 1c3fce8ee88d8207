"""Decode records: all that decoding learned about each sentence, so that no table decodes again."""

from spa_nmt.records.record import DropoutSamples, Hypothesis, Record, TemperatureSamples
from spa_nmt.records.storage import load_records, save_records

__all__ = [
    "DropoutSamples",
    "Hypothesis",
    "Record",
    "TemperatureSamples",
    "load_records",
    "save_records",
]
