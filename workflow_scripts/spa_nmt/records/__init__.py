"""Decode records: all that decoding found out about each sentence, so that no table decodes again."""

import json
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from spa_nmt.common.errors import SpaError, check_version
from spa_nmt.common.files import atomic

VERSION = 1


@dataclass
class Hypothesis:
    """`ids` ends with the end token. `log_probs` and each of `measures` hold one value for each id."""

    ids: list[int]
    log_probs: np.ndarray
    measures: dict[str, np.ndarray] = field(default_factory=dict)
    text: str = ""
    # For a quality head, and never saved: the state that predicted each id, and that id's embedding at length 1.
    states: np.ndarray | None = field(default=None, repr=False)
    embeddings: np.ndarray | None = field(default=None, repr=False)

    @property
    def log_prob(self) -> float:
        return float(sum(self.log_probs.tolist()))

    def mean(self, measure: str, positions: slice = slice(None)) -> float | None:
        if measure not in self.measures:
            return None
        values = self.measures[measure][positions].tolist()  # numpy is slower at so few
        return sum(values) / len(values) if values else np.nan


@dataclass
class DropoutSamples:
    """The translations with dropout on, and the one with it off, scored without dropout and under each sample."""

    texts: list[str]
    plain_text: str
    plain_length: int
    plain_log_prob: float
    sample_log_probs: list[float]
    bleu_variance: float


@dataclass
class Record:
    """One sentence. The first hypothesis is the translation."""

    source_ids: list[int]
    encoder_mean: np.ndarray
    hypotheses: list[Hypothesis]
    dropout: DropoutSamples | None = None
    warnings: list[str] = field(default_factory=list)
    source: str = ""
    token_distance: float | None = None  # for the `encoder` recipe of ood_score

    @property
    def best(self) -> Hypothesis:
        return self.hypotheses[0]


def save_records(path: Path, records: list[Record], about: dict[str, Any]) -> None:
    """An .npz of flat arrays and one JSON text; docs/formats.md lists them."""
    hypotheses = [hypothesis for record in records for hypothesis in record.hypotheses]
    sentences = [
        {
            "source": record.source,
            "source_ids": record.source_ids,
            "warnings": record.warnings,
            "dropout": record.dropout and asdict(record.dropout),
            "hypotheses": [{"text": h.text, "ids": h.ids} for h in record.hypotheses],
        }
        | ({} if record.token_distance is None else {"token_distance": record.token_distance})
        for record in records
    ]
    names = list(hypotheses[0].measures)
    described = json.dumps(
        {"version": VERSION, "about": about, "measures": names, "sentences": sentences}
    )
    arrays: dict[str, Any] = {
        "json": np.frombuffer(described.encode(), np.uint8),
        "encoder_mean": np.stack([record.encoder_mean for record in records]),
        "log_probs": np.concatenate([h.log_probs for h in hypotheses]),
        **{
            f"token_{name}": np.concatenate([h.measures[name] for h in hypotheses])
            for name in names
        },
    }
    with atomic(path) as partial, partial.open("wb") as out:
        np.savez_compressed(out, **arrays)


def load_records(path: Path) -> list[Record]:
    try:
        with np.load(path) as archive:
            arrays = dict(archive)
        described = json.loads(arrays["json"].tobytes())
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
        raise SpaError(f"{path} is damaged ({error}). Delete its folder and run again.") from None
    check_version(str(path), described.get("version"), VERSION)
    records, start = [], 0
    for sentence, encoder_mean in zip(described["sentences"], arrays["encoder_mean"], strict=True):
        hypotheses = []
        for hypothesis in sentence["hypotheses"]:
            span = slice(start, start := start + len(hypothesis["ids"]))
            measures = {name: arrays[f"token_{name}"][span] for name in described["measures"]}
            hypotheses.append(
                Hypothesis(
                    hypothesis["ids"], arrays["log_probs"][span], measures, hypothesis["text"]
                )
            )
        dropout = sentence["dropout"] and DropoutSamples(**sentence["dropout"])
        records.append(
            Record(
                sentence["source_ids"],
                encoder_mean,
                hypotheses,
                dropout,
                sentence["warnings"],
                sentence["source"],
                sentence.get("token_distance"),
            )
        )
    return records
