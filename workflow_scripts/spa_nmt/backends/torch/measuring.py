"""Measures each token's uncertainty, from the states that a search or a forced pass kept."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from spa_nmt.backends.interface import check_finite
from spa_nmt.kernels.tensors import chunk_rows, spans
from spa_nmt.models.network import Network
from spa_nmt.students import Student
from spa_nmt.uncertainty.tokens import ensemble_measures, joined


def token_measures(
    networks: Sequence[Network], states: Sequence[Tensor], student: Student, noise: Tensor | None
) -> dict[str, np.ndarray]:
    """Returns n values of each measure, from each member's [n, d] states.

    Several networks are measured as an ensemble, and a single one as its kind of `student` says.
    """
    first = networks[0]
    parts = []
    for chunk in spans(len(states[0]), chunk_rows(first.vocabulary_size, first.device, small=True)):
        if len(networks) > 1:
            member_log_probs = (
                network.logits(member_states[chunk]).log_softmax(-1)
                for network, member_states in zip(networks, states, strict=True)
            )
            parts.append(ensemble_measures(member_log_probs))
        else:
            rows = states[0][chunk]
            parts.append(student.measure_chunk(first.logits(rows), first.raw_scale(rows), noise))
    measures = {name: values.cpu().numpy() for name, values in joined(parts).items()}
    check_finite(*measures.values())
    return measures
