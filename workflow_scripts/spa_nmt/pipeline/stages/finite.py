"""Stops a job before it writes a score that is not a finite number."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from spa_nmt.common.errors import SpaError
from spa_nmt.records import Record


def check_finite(values: ArrayLike, description: str) -> None:
    if not np.isfinite(values).all():
        raise SpaError(
            f"{description} is not finite, so nothing was written. The model's weights are "
            "probably damaged.",
            "If it was trained here, lower its learning rate, or use a `training.precision` other "
            "than fp16.",
        )


def finite_records(records: Iterable[Record]) -> Iterator[Record]:
    for line, record in enumerate(records, 1):
        _check_record(record, line)
        yield record


def _check_record(record: Record, line: int) -> None:
    """Checks every number that a table or a calibration reads of one sentence."""
    values_by_name: list[tuple[str, ArrayLike]] = [("encoder state", record.encoder_mean)]
    for hypothesis in record.hypotheses:
        values_by_name.append(("log-probability", hypothesis.log_probs))
        values_by_name.extend(hypothesis.measures.items())
    if record.token_distance is not None:
        values_by_name.append(("token distance", record.token_distance))
    if record.source_leverages is not None:
        values_by_name.append(("leverage", record.source_leverages))
    if record.dropout:
        log_probs = [record.dropout.plain_log_prob, *record.dropout.sample_log_probs]
        values_by_name.append(("log-probability under dropout", log_probs))
    for name, values in values_by_name:
        check_finite(values, f"The {name} of sentence {line}")
